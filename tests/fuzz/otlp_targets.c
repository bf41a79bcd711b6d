/* OTLP traces, and OTLP's JSON. */
#include "targets.h"

#include "formats/otlp/response.h"
#include "formats/otlp/span.h"
#include "formats/otlp/traces.h"
#include "sketch.h"

/* All that was let through must read again whole, as a backend would have to. */
static bool write_and_read_again(const struct resource_spans *part, struct buffer *json) {
    struct buffer request = {0};
    struct otlp_traces again = {0};
    struct error err;
    bool ok =
        must_work(otlp_traces_write(part->resource, part->spans, SPAN_RANGE_ALL, &request, &err), &err) &&
        must_work(otlp_traces_read(buffer_slice(&request), &again, &err), &err) &&
        (otlp_to_json(OTLP_TRACES_REQUEST, buffer_slice(&request), json, &err) || err.kind != ERROR_SYSTEM);
    if (ok && again.parts.items->spans->spans.count != part->spans->spans.count) abort();
    otlp_traces_free(&again);
    buffer_free(&request);
    return ok;
}

static bool edit_every_span(const struct span_list *list) {
    const struct span_edit edit = {.parent_id = (const uint8_t *)"12345678",
                                   .set = &(struct resource_attribute){SLICE("user"), value_int(1)},
                                   .set_count = 1};
    struct buffer edited = {0};
    VECTOR_EACH(span, &list->spans) {
        struct span checked;
        struct error err;
        edited.size = 0;
        otlp_span_edit(span->bytes, &edit, &edited);
        if (!edited.failed) must_work(otlp_span_check(buffer_slice(&edited), &checked, &err), &err);
    }
    bool ok = !edited.failed;
    buffer_free(&edited);
    return ok;
}

static uint64_t run_traces(struct slice input) {
    struct otlp_traces traces = {0};
    struct buffer json = {0};
    struct error err;
    bool ok = otlp_traces_read(input, &traces, &err);
    VECTOR_EACH(part, &traces.parts) ok &= write_and_read_again(part, &json) && edit_every_span(part->spans);
    uint64_t sum = ok ? 1 + json.size : 0;
    otlp_traces_free(&traces);
    buffer_free(&json);
    return sum;
}

static void seed_traces(struct seeds *seeds) {
    seeds_take(seeds, example_traces());
}

static enum otlp_message take_message_kind(struct slice *input) {
    enum otlp_message message = input->size ? input->data[0] % (OTLP_STATUS + 1) : 0;
    *input = slice_skip(*input, 1);
    return message;
}

static uint64_t run_from_json(struct slice input) {
    enum otlp_message message = take_message_kind(&input), sniffed;
    struct buffer protobuf = {0}, json = {0};
    struct error err;
    otlp_json_sniff(input, &sniffed);
    otlp_json_check(input, &err);
    bool ok = otlp_from_json(message, input, &protobuf, &err) &&
              otlp_to_json(message, buffer_slice(&protobuf), &json, &err);
    uint64_t sum = ok ? json.size : 0;
    buffer_free(&protobuf);
    buffer_free(&json);
    return sum;
}

/* Whatever the bytes were, what comes out is JSON. */
static uint64_t run_to_json(struct slice input) {
    enum otlp_message message = take_message_kind(&input);
    struct buffer json = {0}, protobuf = {0};
    struct error err;
    int64_t rejected;
    struct slice text;
    otlp_response_read(input, &rejected, &text);
    bool ok = otlp_to_json(message, input, &json, &err) &&
              (otlp_from_json(message, buffer_slice(&json), &protobuf, &err) ||
               (err.kind != ERROR_TOO_LARGE && must_work(false, &err)));
    uint64_t sum = ok ? 1 + protobuf.size : 0;
    buffer_free(&protobuf);
    buffer_free(&json);
    return sum;
}

static void seed_message(struct seeds *seeds, enum otlp_message message, struct buffer protobuf) {
    struct buffer seed = {0};
    struct error err;
    buffer_byte(&seed, (uint8_t)message);
    if (seeds->target->run == run_from_json)
        must_work(otlp_to_json(message, buffer_slice(&protobuf), &seed, &err), &err);
    else
        buffer_append(&seed, buffer_slice(&protobuf));
    buffer_free(&protobuf);
    seeds_take(seeds, seed);
}

static void seed_messages(struct seeds *seeds) {
    seed_message(seeds, OTLP_TRACES_REQUEST, example_traces());
    seed_message(seeds, OTLP_PROFILES_REQUEST, example_profiles());
    seed_message(seeds, OTLP_METRICS_REQUEST,
                 sketch_protobuf(OTLP_METRICS_REQUEST,
                                 "{'resourceMetrics':[{'scopeMetrics':[{'metrics':[{'exponentialHistogram':{'"
                                 "dataPoints':[{'scale':-2,'sum':'NaN','positive':"
                                 "{'bucketCounts':[1,2]}}]}},{'histogram':{'dataPoints':[{'bucketCounts':[1],"
                                 "'explicitBounds':[1e-9]}]}}]}]}]}"));
    seed_message(seeds, OTLP_TRACES_RESPONSE,
                 sketch_protobuf(OTLP_TRACES_RESPONSE,
                                 "{'partialSuccess':{'rejectedSpans':1,'errorMessage':'<\\u0001'}}"));
}

const struct target otlp_targets[] = {
    {"otlp_traces", run_traces, seed_traces, false},
    {"otlp_from_json", run_from_json, seed_messages, false},
    {"otlp_to_json", run_to_json, seed_messages, false},
    {0},
};
