#include "app/recordings/offline_correlation.h"

#include "base/clock.h"
#include "processors/correlate/correlate.h"
#include "processors/correlate/span_samples.h"

/* Time here is the recording's own, so these only bound memory. A label that follows later than `wait` is
 * missed. */
#define OFFLINE_SETTINGS "match_by: []\nwait: 5m\nmax_span_duration: 24h\n"
#define LONGEST_STEP_NS (60 * NS_PER_S) /* One chunk, however long, must not use up `wait`. */

static bool consume(struct offline_correlation *correlation, struct message *message, struct error *err) {
    bool ok = correlate_processor.processor->consume(correlation->shard, message, correlation->now_ns,
                                                     &correlation->output, err);
    message_release(message);
    return ok;
}

static bool start(struct offline_correlation *correlation, struct error *err) {
    correlation->component = component_open(&correlate_processor, OFFLINE_SETTINGS,
                                            SIGNAL_BIT(SIGNAL_PROFILES) | SIGNAL_BIT(SIGNAL_TRACES), err);
    if (!correlation->component) return false;
    correlation->shard = correlate_processor.processor->shard_new(correlation->component);
    if (!correlation->shard) return error_no_memory(err);
    correlate_shard_work_offline(correlation->shard);
    VECTOR_EACH(part, &correlation->traces->parts) {
        correlation->real_spans += part->spans->spans.count;
        struct message message = {.signal = SIGNAL_TRACES,
                                  .payload = PAYLOAD_SPANS,
                                  .spans = part->spans,
                                  .resource = part->resource};
        *part = (struct resource_spans){0};
        if (!consume(correlation, &message, err)) return false;
    }
    correlation->traces->parts.count = 0;
    return true;
}

static bool keep_spans(struct otlp_traces *traces, const struct message *message, struct error *err) {
    if (!VECTOR_RESERVE(&traces->parts, 1)) return error_no_memory(err);
    traces->parts.items[traces->parts.count++] =
        (struct resource_spans){resource_retain(message->resource), span_list_retain(message->spans)};
    return true;
}

static bool hand_over(struct offline_correlation *correlation, struct error *err) {
    struct processor_output *output = &correlation->output;
    bool ok = (!output->lost[ITEM_SAMPLES] && !output->lost[ITEM_SPANS]) || error_no_memory(err);
    VECTOR_EACH(message, &output->messages) {
        if (ok && message->payload == PAYLOAD_SPANS) ok = keep_spans(correlation->traces, message, err);
        if (ok && message->payload == PAYLOAD_PROFILES) {
            message->batch->labels = LABELS_COMPLETE;
            ok = collection_add(correlation->collection, batch_retain(message->batch), err);
        }
        message_release(message);
    }
    output->messages.count = 0;
    return ok;
}

bool offline_correlation_add(struct offline_correlation *correlation, struct batch *batch,
                             struct error *err) {
    struct message message = {.signal = SIGNAL_PROFILES, .payload = PAYLOAD_PROFILES, .batch = batch};
    if (!correlation->shard && !start(correlation, err)) {
        batch_release(batch);
        return false;
    }
    correlate_processor.processor->tick(correlation->shard, correlation->now_ns, &correlation->output);
    correlation->now_ns +=
        MAX(0, MIN(sane_time(batch->end_ns) - sane_time(batch->start_ns), LONGEST_STEP_NS));
    return consume(correlation, &message, err) && hand_over(correlation, err);
}

bool offline_correlation_finish(struct offline_correlation *correlation, struct error *err) {
    if (!correlation->shard) return true;
    correlate_processor.processor->flush(correlation->shard, correlation->now_ns, &correlation->output);
    correlation->inferred_spans = correlation->component->flows[ITEM_SPANS][FLOW_CREATED];
    return hand_over(correlation, err);
}

void offline_correlation_free(struct offline_correlation *correlation) {
    if (correlation->shard) correlate_processor.processor->shard_free(correlation->shard);
    component_close(correlation->component);
    processor_output_free(&correlation->output);
}
