#include "receivers/otlp_parse.h"

#include "formats/otlp/attributes.h"
#include "formats/otlp/json.h"
#include "formats/otlp/traces.h"

/* Takes the message. */
static bool emit(const struct otlp_parse *received, struct message message, struct error *err) {
    if ((!received->adapt || received->adapt(&message, err)) &&
        ingress_stamp(received->settings, received->incoming, message.resource, err))
        return parse_emit(received->parsing, &message, err);
    message_release(&message);
    return false;
}

/* Gives whether there is anything to emit after a failed read. */
static bool take_good_part(const struct otlp_parse *received, size_t parts, size_t rejected,
                           const struct error *err) {
    if (err->kind != ERROR_DAMAGED || !parts) return false;
    parse_reject(received->parsing, rejected, err->text);
    return true;
}

static bool emit_traces(const struct otlp_parse *received, struct slice request, struct error *err) {
    struct otlp_traces traces = {0};
    bool ok = otlp_traces_read(request, &traces, err) ||
              take_good_part(received, traces.parts.count, traces.rejected, err);
    for (size_t i = 0; ok && i < traces.parts.count; i++) {
        struct resource_spans part = traces.parts.items[i];
        traces.parts.items[i] = (struct resource_spans){0};
        ok = emit(received,
                  (struct message){.payload = PAYLOAD_SPANS, .spans = part.spans, .resource = part.resource},
                  err);
    }
    otlp_traces_free(&traces);
    return ok;
}

static bool emit_profiles(struct otlp_parse *received, struct slice request, struct error *err) {
    struct otlp_profiles profiles = {.keeps_units = received->keeps_units};
    bool ok = otlp_profiles_read(request, received->when_ambiguous, &profiles, err) ||
              take_good_part(received, profiles.parts.count, profiles.rejected, err);
    received->was_ambiguous = ok && profiles.ambiguous;
    for (size_t i = 0; ok && i < profiles.parts.count; i++) {
        struct resource_profiles part = profiles.parts.items[i];
        profiles.parts.items[i] = (struct resource_profiles){0};
        ok = emit(
            received,
            (struct message){.payload = PAYLOAD_PROFILES, .batch = part.batch, .resource = part.resource},
            err);
    }
    otlp_profiles_free(&profiles);
    return ok;
}

/* Rewrites one ResourceMetrics or ResourceLogs. Its scopes are copied unopened. */
static bool stamp_group(const struct otlp_parse *received, struct slice group, struct buffer *out,
                        struct error *err) {
    struct resource *resource = otlp_resource_read(group, err);
    bool ok = resource && ingress_stamp(received->settings, received->incoming, resource, err);
    if (ok) {
        size_t start = wire_begin(out, 1);
        otlp_resource_write(out, resource);
        struct cursor in = cursor_over(group);
        for (struct wire_field field; wire_next(&in, &field);)
            if (field.tag == WIRE_TAG(2, WIRE_BYTES)) buffer_append(out, field.whole);
        wire_end(out, start);
    }
    resource_release(resource);
    return ok;
}

/* A Collector behind us would else take our own address for the sender's. */
static bool stamp_opaque(const struct otlp_parse *received, struct slice request, struct buffer *out,
                         struct error *err) {
    struct cursor in = cursor_over(request);
    size_t groups = 0;
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag != WIRE_TAG(1, WIRE_BYTES))
            buffer_append(out, field.whole);
        else if (++groups > OTLP_MOST_RESOURCES)
            return error_set(err, ERROR_TOO_LARGE, "a request may have %d resources at most",
                             OTLP_MOST_RESOURCES);
        else if (!stamp_group(received, field.bytes, out, err))
            return false;
    }
    return true;
}

/* Only the syntax is checked, so that rubbish is refused here and not by a backend after our reply.
 */
static bool check_opaque(struct slice request, bool is_json, struct error *err) {
    if (is_json) return otlp_json_check(request, err);
    struct cursor in = cursor_over(request);
    for (struct wire_field field; wire_next(&in, &field);) {
    }
    return !in.failed || error_set(err, ERROR_INPUT, "the body is not protobuf, or is cut short");
}

static bool emit_opaque(const struct otlp_parse *received, struct slice request, bool is_json,
                        struct error *err) {
    if (!check_opaque(request, is_json, err) || !parse_reserve(received->parsing, request.size, err))
        return false;
    struct buffer copy = {0};
    if (!slice_of(received->settings->sender_attribute).size) {
        buffer_append(&copy, request);
    } else if (!stamp_opaque(received, request, &copy, err)) {
        buffer_free(&copy);
        return false;
    }
    struct message message = {
        .payload = PAYLOAD_OPAQUE, .opaque = blob_take(&copy), .opaque_is_json = is_json};
    return message.opaque ? parse_emit(received->parsing, &message, err) : error_no_memory(err);
}

static bool emit_protobuf(struct otlp_parse *received, struct slice request, struct error *err) {
    if (!request.size) return true;
    switch (received->incoming->signal) {
    case SIGNAL_TRACES:
        return parse_reserve(received->parsing, request.size, err) && emit_traces(received, request, err);
    case SIGNAL_PROFILES:
        return parse_reserve(received->parsing, request.size, err) && emit_profiles(received, request, err);
    default: return emit_opaque(received, request, false, err);
    }
}

bool otlp_parse_run(struct otlp_parse *received, struct slice request, struct error *err) {
    static const enum otlp_message messages[SIGNAL_COUNT] = {
        [SIGNAL_PROFILES] = OTLP_PROFILES_REQUEST,
        [SIGNAL_TRACES] = OTLP_TRACES_REQUEST,
        [SIGNAL_METRICS] = OTLP_METRICS_REQUEST,
        [SIGNAL_LOGS] = OTLP_LOGS_REQUEST,
    };
    enum signal signal = received->incoming->signal;
    if (!received->is_json) return emit_protobuf(received, request, err);
    if ((signal == SIGNAL_METRICS || signal == SIGNAL_LOGS) &&
        !slice_of(received->settings->sender_attribute).size)
        return emit_opaque(received, request, true, err);
    struct buffer protobuf = {0};
    bool ok = parse_reserve(received->parsing, request.size, err) &&
              otlp_from_json(messages[signal], request, &protobuf, err) &&
              emit_protobuf(received, buffer_slice(&protobuf), err);
    buffer_free(&protobuf);
    return ok;
}
