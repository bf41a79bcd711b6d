/* app/recordings/offline_correlation.h: joins recordings with a file of spans, as the gateway would.
 * Spans meet samples by their IDs alone, whichever service or instance they name. */
#pragma once

#include "formats/otlp/traces.h"
#include "pipeline/api/processor.h"
#include "query/collection.h"

/* Zero it, and set the first group. */
struct offline_correlation {
    /* It is borrowed. The first batch takes all the spans out. They come back, with their inferred spans, by
     * the time that offline_correlation_finish() returns. */
    struct otlp_traces *traces;
    /* It gets each batch, with its links completed and its endpoints set. */
    struct collection *collection;

    struct component *component; /* It is NULL before the first batch. */
    void *shard;
    int64_t now_ns;
    struct processor_output output;
    uint64_t real_spans, inferred_spans;
};

/* Takes the batch, even on failure. It must not be shared, since the collection knows it by its address. It
 * reaches the collection in this call, a later one, or the finish. */
bool offline_correlation_add(struct offline_correlation *correlation, struct batch *batch, struct error *err);
bool offline_correlation_finish(struct offline_correlation *correlation, struct error *err);
void offline_correlation_free(struct offline_correlation *correlation);
