/* processors/correlate/timeline.h: copies what a batch says about each span into that span's trail. */
#pragma once

#include "model/batch.h"
#include "processors/correlate/trails.h"

struct evidence {
    const struct batch *batch;
    /* When labels have followed, the batch comes again, and only activations from this position on are news.
     */
    size_t first_activation;
    bool is_relabelled;
    uint16_t stream;
    int64_t now_ns;
    const struct correlate_settings *settings;
    struct trails *trails;
};

/* The trail of a link's span, made if need be. NULL for no span, an unsampled one, or when memory runs out.
 */
struct trail *evidence_trail(const struct evidence *evidence, const struct link *link);
void evidence_prefetch_trail(const struct evidence *evidence, uint32_t link); /* Well before that. */

/* Both give false when memory runs out. */
bool timeline_add_runs(const struct evidence *evidence);
bool timeline_add_totals(const struct evidence *evidence);
