#include "app/offline_correlation.h"

#include "base/clock.h"
#include "base/compression.h"
#include "base/file.h"
#include "formats/otlp/json.h"
#include "formats/otlp/traces.h"
#include "processors/correlate/correlate.h"
#include "processors/correlate/span_samples.h"

#define LARGEST_FILE (4 * GIB)
#define LINE_BYTES (1 * MIB) /* Of protobuf, for each line written. */
/* Time here is the recording's own, so these only bound memory. A label that follows later than `wait` is
 * missed. */
#define OFFLINE_SETTINGS "match_by: []\nwait: 5m\nmax_span_duration: 24h\n"

struct offline_correlation {
    struct component *component;
    void *shard;
    int64_t now_ns;
    offline_batch_handler *on_batch;
    void *context;
    struct map durations; /* By span ID, 1 + the duration. */
    uint64_t real_spans;
    struct processor_output output; /* Between calls, only spans. */
    size_t output_spans;            /* So many of the output's first messages are known to be spans. */
};

static bool consume(struct offline_correlation *correlation, struct message *message, struct error *err) {
    bool ok = correlate_processor.processor->consume(correlation->shard, message, correlation->now_ns,
                                                     &correlation->output, err);
    message_release(message);
    return ok;
}

static bool add_spans(struct offline_correlation *correlation, struct resource_spans *part,
                      struct error *err) {
    VECTOR_EACH(span, &part->spans->spans) {
        uint64_t duration = (uint64_t)MAX(span->end_ns - span->start_ns, 0);
        if (!map_put(&correlation->durations, id_number(span->span_id), duration + 1))
            return error_no_memory(err);
    }
    correlation->real_spans += part->spans->spans.count;
    struct message message = {
        .signal = SIGNAL_TRACES, .payload = PAYLOAD_SPANS, .spans = part->spans, .resource = part->resource};
    *part = (struct resource_spans){0};
    return consume(correlation, &message, err);
}

static bool add_request(struct offline_correlation *correlation, struct slice protobuf, struct error *err) {
    struct otlp_traces traces = {0};
    bool ok = otlp_traces_read(protobuf, &traces, err), is_added = true;
    VECTOR_EACH(part, &traces.parts) is_added = is_added && add_spans(correlation, part, err);
    otlp_traces_free(&traces);
    return ok && is_added;
}

/* A file exporter may have written other signals between the traces. */
static bool add_json(struct offline_correlation *correlation, struct slice json, struct error *err) {
    enum otlp_message kind;
    if (otlp_json_sniff(json, &kind) && kind != OTLP_TRACES_REQUEST) return true;
    struct buffer protobuf = {0};
    bool ok = otlp_from_json(OTLP_TRACES_REQUEST, json, &protobuf, err) &&
              add_request(correlation, buffer_slice(&protobuf), err);
    buffer_free(&protobuf);
    return ok;
}

static bool add_lines(struct offline_correlation *correlation, struct slice rest, struct error *err) {
    size_t bad_lines = 0;
    for (size_t number = 1; rest.size; number++) {
        struct slice line = slice_trim(slice_split(&rest, '\n'));
        struct error fault;
        if (!line.size || add_json(correlation, line, &fault)) continue;
        if (!bad_lines++ || fault.kind == ERROR_SYSTEM) {
            *err = fault;
            error_wrap(err, "line %zu", number);
        }
        if (fault.kind == ERROR_SYSTEM) return false;
    }
    if (!bad_lines) return true;
    err->kind = ERROR_DAMAGED;
    return error_wrap(err, "%zu line%s could not be read", bad_lines, bad_lines == 1 ? "" : "s");
}

static bool add_text(struct offline_correlation *correlation, struct slice bytes, struct error *err) {
    struct slice rest = slice_trim(bytes), text = rest, first_line = slice_trim(slice_split(&rest, '\n'));
    /* Protobuf starts with a newline too, and its first size may be the code of a brace. */
    bool is_json = slice_starts_with(text, SLICE("{")) && !slice_starts_with(bytes, SLICE("\n{\n")) &&
                   !slice_starts_with(bytes, SLICE("\n{\x12"));
    if (!is_json)
        return add_request(correlation, bytes, err) || error_wrap(err, "neither OTLP JSON nor OTLP protobuf");
    return slice_is(first_line, "{") ? add_json(correlation, text, err) : add_lines(correlation, text, err);
}

static bool add_file(struct offline_correlation *correlation, const char *path, struct error *err) {
    struct buffer packed = {0}, storage = {0};
    struct slice plain = {0};
    if (!file_read(path, LARGEST_FILE, &packed, err)) {
        buffer_free(&packed);
        return false;
    }
    bool is_whole = compression_open(buffer_slice(&packed), LARGEST_FILE, &storage, &plain, err);
    bool ok = (is_whole || err->kind == ERROR_DAMAGED) && add_text(correlation, plain, err) && is_whole;
    buffer_free(&packed);
    buffer_free(&storage);
    if (ok && !correlation->real_spans)
        ok = error_set(err, ERROR_INPUT, "it holds no spans; give what a file exporter wrote for traces");
    if (!ok && !correlation->real_spans && err->kind == ERROR_DAMAGED) err->kind = ERROR_INPUT;
    return ok || error_wrap(err, "%s", path);
}

static bool start(struct offline_correlation *correlation, const char *settings, struct error *err) {
    struct buffer yaml = {0};
    buffer_printf(&yaml, OFFLINE_SETTINGS "%s", settings);
    const char *text = buffer_terminate(&yaml);
    if (!yaml.failed)
        correlation->component = component_open(&correlate_processor, text,
                                                SIGNAL_BIT(SIGNAL_PROFILES) | SIGNAL_BIT(SIGNAL_TRACES), err);
    bool is_refused = !yaml.failed && !correlation->component;
    buffer_free(&yaml);
    if (is_refused) return false;
    correlation->shard =
        correlation->component ? correlate_processor.processor->shard_new(correlation->component) : NULL;
    if (!correlation->shard) return error_no_memory(err);
    correlate_shard_work_offline(correlation->shard);
    return true;
}

bool offline_correlation_open(struct offline_correlation **correlation, const char *path,
                              const char *settings, offline_batch_handler *on_batch, void *context,
                              struct error *err) {
    *correlation = calloc(1, sizeof **correlation);
    if (!*correlation) return error_no_memory(err);
    (*correlation)->on_batch = on_batch;
    (*correlation)->context = context;
    if (start(*correlation, settings, err) && add_file(*correlation, path, err)) return true;
    if (err->kind != ERROR_DAMAGED) {
        offline_correlation_close(*correlation);
        *correlation = NULL;
    }
    return false;
}

void offline_correlation_close(struct offline_correlation *correlation) {
    if (!correlation) return;
    if (correlation->shard) correlate_processor.processor->shard_free(correlation->shard);
    component_close(correlation->component);
    processor_output_free(&correlation->output);
    map_free(&correlation->durations);
    free(correlation);
}

static bool hand_over(struct offline_correlation *correlation, struct error *err) {
    struct processor_output *output = &correlation->output;
    bool ok = (!output->lost[ITEM_SAMPLES] && !output->lost[ITEM_SPANS]) || error_no_memory(err);
    for (size_t i = correlation->output_spans; i < output->messages.count; i++) {
        struct message message = message_take(&output->messages.items[i]);
        if (message.payload == PAYLOAD_SPANS)
            output->messages.items[correlation->output_spans++] = message_take(&message);
        if (message.payload == PAYLOAD_PROFILES)
            ok = ok && correlation->on_batch(correlation->context, message.batch, err);
        message_release(&message);
    }
    output->messages.count = correlation->output_spans;
    return ok;
}

bool offline_correlation_add(struct offline_correlation *correlation, struct batch *batch,
                             struct error *err) {
    struct message message = {.signal = SIGNAL_PROFILES, .payload = PAYLOAD_PROFILES, .batch = batch};
    correlate_processor.processor->tick(correlation->shard, correlation->now_ns, &correlation->output);
    correlation->now_ns += MAX(0, MIN(sane_time(batch->end_ns) - sane_time(batch->start_ns), 60 * NS_PER_S));
    return consume(correlation, &message, err) && hand_over(correlation, err);
}

static bool append_lines(const struct message *message, struct buffer *lines, struct error *err) {
    struct buffer request = {0};
    bool ok = true;
    for (size_t first = 0; ok && first < message->spans->spans.count;) {
        struct span_range range = otlp_traces_fit(message->resource, message->spans, first, LINE_BYTES);
        request.size = 0;
        ok = otlp_traces_write(message->resource, message->spans, range, &request, err) &&
             otlp_to_json(OTLP_TRACES_REQUEST, buffer_slice(&request), lines, err);
        buffer_byte(lines, '\n');
        first += range.count;
    }
    buffer_free(&request);
    return ok && (!lines->failed || error_no_memory(err));
}

bool offline_correlation_finish(struct offline_correlation *correlation, struct buffer *lines,
                                struct error *err) {
    correlate_processor.processor->flush(correlation->shard, correlation->now_ns, &correlation->output);
    bool ok = hand_over(correlation, err);
    VECTOR_EACH(message, &correlation->output.messages)
        ok = ok && (!lines || append_lines(message, lines, err));
    return ok;
}

bool offline_correlation_span_duration(const struct offline_correlation *correlation,
                                       const uint8_t span_id[SPAN_ID_SIZE], int64_t *duration_ns) {
    uint64_t stored = map_get(&correlation->durations, id_number(span_id));
    if (stored) *duration_ns = (int64_t)(stored - 1);
    return stored != 0;
}

struct offline_summary offline_correlation_summary(const struct offline_correlation *correlation) {
    return (struct offline_summary){correlation->real_spans,
                                    atomic_load(&correlation->component->flows[ITEM_SPANS][FLOW_CREATED])};
}
