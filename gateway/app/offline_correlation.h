/* app/offline_correlation.h: `convert --spans`: joins recordings with a file of spans, as the gateway would.
 * Spans meet samples by their IDs alone, whichever service or instance they name.
 *
 *     offline_correlation_open(&correlation, path, "", on_batch, context, &err);
 *     for each chunk: offline_correlation_add(correlation, batch, &err);
 *     offline_correlation_finish(correlation, &lines, &err);
 *     offline_correlation_close(correlation);
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "model/batch.h"

struct offline_correlation;

/* Gets the batches in the order added, with links completed and endpoints set. It borrows the batch, and may
 * retain or change it. A failure ends the call that it ran in. */
typedef bool offline_batch_handler(void *context, struct batch *batch, struct error *err);

/* The file is OTLP JSON, one request a line or one in all, or OTLP protobuf; plain or compressed. `settings`
 * is YAML for the correlate processor, as keys on lines of their own, or "". After ERROR_DAMAGED,
 * `*correlation` has the good lines; after any other error it is NULL. */
bool offline_correlation_open(struct offline_correlation **correlation, const char *path,
                              const char *settings, offline_batch_handler *on_batch, void *context,
                              struct error *err);
void offline_correlation_close(struct offline_correlation *correlation); /* Accepts NULL. */

/* Takes the batch, even on failure. It reaches the handler in this call, a later one, or the finish. */
bool offline_correlation_add(struct offline_correlation *correlation, struct batch *batch, struct error *err);

/* Hands over the last batches. Unless `lines` is NULL, appends all spans to it, real and inferred, as OTLP
 * JSON lines. */
bool offline_correlation_finish(struct offline_correlation *correlation, struct buffer *lines,
                                struct error *err);

/* False if the file has no such span. For a whole request, ask with a link's `root_id`. */
bool offline_correlation_span_duration(const struct offline_correlation *correlation,
                                       const uint8_t span_id[SPAN_ID_SIZE], int64_t *duration_ns);

struct offline_summary {
    uint64_t real_spans, inferred_spans;
};

struct offline_summary
offline_correlation_summary(const struct offline_correlation *correlation); /* After the finish. */
