/* formats/jfr/labels.h: the ways in which agents say which span a sample belongs to. */
#pragma once

#include "formats/jfr/resolver.h"

struct snapshot_entry {
    struct slice bytes;
    bool resolved;
    uint32_t attributes;
    uint64_t span_id;
};

/* Zero it and set the first two. */
struct label_reader {
    struct resolver *resolver;
    struct batch *batch;
    struct map tags;      /* A pooled tag's key, to 1 + the position of an activation that has it. */
    struct map endpoints; /* Datadog: a local root's ID, to an attribute. */
    /* pyroscope-java's snapshot: IDs to 1 + positions in `entries`. */
    struct map strings, contexts;
    VECTOR(struct snapshot_entry) entries;
    struct {
        uint64_t fields[SLOT_OWN - SLOT_SPAN_ID];
        uint32_t link, attributes;
    } last; /* Neighbouring samples mostly share their labels. */
    VECTOR(uint32_t) frames;
    struct buffer key, text;
};

void label_reader_free(struct label_reader *labels);

/* Reads what the samples' own label fields refer to. A bad snapshot is noted as damage. */
void labels_prepare(struct label_reader *labels, struct slice snapshot);

/* Labels that pyroscope-java and Datadog put on the sample itself. */
void labels_read_inline(struct label_reader *labels, const uint64_t *slots, struct sample *sample);

/* A `profiler.Span` event or an OpenTelemetry scope, as an activation. One that names no span is left out. */
void labels_read_activation(struct label_reader *labels, const struct jfr_plan *plan,
                            const struct bound_field *thread, const uint64_t *slots);
