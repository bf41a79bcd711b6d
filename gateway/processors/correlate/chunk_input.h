/* processors/correlate/chunk_input.h: a chunk that is being read, and the way to its spans' entries. */
#pragma once

#include "model/batch.h"
#include "processors/correlate/recordings.h"

struct chunk_input {
    const struct batch *batch;
    /* When labels have followed, the batch comes again, and only activations from this position on are news.
     */
    size_t first_activation;
    bool is_relabelled;
    struct recordings *recordings;
    uint16_t recording;
    const struct recording *known; /* That recording, which has this chunk's pauses already. */
    int64_t now_ns;
    const struct correlate_settings *settings;
    struct span_table *span_table;
};

/* The entry of a link's span, made if need be. NULL for no span, an unsampled one, or when memory runs out.
 */
struct span_samples *chunk_samples_of(const struct chunk_input *chunk, const struct link *link);
void chunk_prefetch_samples(const struct chunk_input *chunk, uint32_t link); /* Well before that. */
