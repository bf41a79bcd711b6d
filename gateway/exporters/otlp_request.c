#include "exporters/otlp_request.h"

#include "base/wire.h"
#include "formats/otlp/profiles_read.h"
#include "formats/otlp/profiles_write.h"
#include "formats/otlp/traces.h"

const char *const exporter_compressions[] = {"none", "gzip", "zstd", NULL};

static const struct {
    enum otlp_message request, response;
} messages[SIGNAL_COUNT] = {
    [SIGNAL_PROFILES] = {OTLP_PROFILES_REQUEST, OTLP_PROFILES_RESPONSE},
    [SIGNAL_TRACES] = {OTLP_TRACES_REQUEST, OTLP_TRACES_RESPONSE},
    [SIGNAL_METRICS] = {OTLP_METRICS_REQUEST, OTLP_METRICS_RESPONSE},
    [SIGNAL_LOGS] = {OTLP_LOGS_REQUEST, OTLP_LOGS_RESPONSE},
};

enum otlp_message otlp_response_of(enum signal signal) {
    return messages[signal].response;
}

/* Metrics and logs nest alike: resources in field 1, their scopes in field 2, and the records in field 2 of
 * those. */
enum level { LEVEL_REQUEST, LEVEL_RESOURCE, LEVEL_SCOPE };

struct record_range {
    size_t first, end, seen;
};

/* Copies the records in `range` with all that surrounds them, and tells whether there were any. */
static bool copy_records(struct slice parent, enum level level, struct record_range *range,
                         struct buffer *out) {
    uint32_t children = level == LEVEL_REQUEST ? 1 : 2;
    bool any = false;
    struct cursor in = cursor_over(parent);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag != WIRE_TAG(children, WIRE_BYTES)) {
            buffer_append(out, field.whole);
        } else if (level == LEVEL_SCOPE) {
            bool wanted = range->seen >= range->first && range->seen < range->end;
            if (wanted) buffer_append(out, field.whole);
            any |= wanted;
            range->seen++;
        } else {
            size_t before = out->size, start = wire_begin(out, children);
            bool filled = copy_records(field.bytes, level + 1, range, out);
            wire_end(out, start);
            if (!filled) out->size = before;
            any |= filled;
        }
    }
    return any;
}

static size_t count_records(struct slice request) {
    struct record_range none = {0};
    struct buffer scratch = {0};
    copy_records(request, LEVEL_REQUEST, &none, &scratch);
    buffer_free(&scratch);
    return none.seen;
}

static bool write_protobuf(const struct otlp_source *source, size_t first, size_t count, struct buffer *out,
                           double *load, struct error *err) {
    const struct message *message = source->message;
    if (message->payload == PAYLOAD_PROFILES) {
        struct otlp_profiles_options options = {{first, count}, source->shape, source->pieces};
        return otlp_profiles_write_shaped(message->resource, message->batch, &options, out, load, err);
    }
    if (message->payload == PAYLOAD_SPANS)
        return otlp_traces_write(message->resource, message->spans, (struct span_range){first, count}, out,
                                 err);
    if (message->opaque_is_json)
        return otlp_from_json(messages[message->signal].request, message->opaque->bytes, out, err);
    if (count == SIZE_MAX) {
        buffer_append(out, message->opaque->bytes);
    } else {
        copy_records(message->opaque->bytes, LEVEL_REQUEST, &(struct record_range){first, first + count, 0},
                     out);
    }
    return !out->failed || error_no_memory(err);
}

static bool write_items(const void *pointer, size_t first, size_t count, struct buffer *out, double *load,
                        struct error *err) {
    const struct otlp_source *source = pointer;
    if (source->encoding == OTLP_ENCODING_PROTO) return write_protobuf(source, first, count, out, load, err);
    struct buffer protobuf = {0};
    bool ok = write_protobuf(source, first, count, &protobuf, load, err) &&
              otlp_to_json(messages[source->message->signal].request, buffer_slice(&protobuf), out, err);
    buffer_free(&protobuf);
    return ok;
}

static size_t profile_end(const void *pointer, size_t row) {
    const struct otlp_source *source = pointer;
    size_t end = 0;
    VECTOR_EACH(profile, &source->message->batch->profiles) {
        end += (*profile)->samples.count;
        if (end > row) break;
    }
    return end;
}

struct cutter otlp_cutter(const struct otlp_source *source, size_t most_bytes) {
    const struct message *message = source->message;
    size_t total =
        message->payload == PAYLOAD_OPAQUE ? count_records(message->opaque->bytes) : message_items(message);
    struct cutter cutter = {.write = write_items, .source = source, .total = total, .most_bytes = most_bytes};
    /* Pieces may meet Pyroscope's rate limit, which refuses each profile of a request by itself. */
    if (message->payload == PAYLOAD_PROFILES && source->shape == OTLP_PROFILE_SUMS)
        cutter.part_end = profile_end;
    return cutter;
}

bool otlp_request_write(const struct otlp_source *source, struct buffer *out, struct error *err) {
    const struct message *message = source->message;
    bool as_it_is =
        message->payload == PAYLOAD_OPAQUE && message->opaque_is_json &&
        source->encoding == OTLP_ENCODING_JSON &&
        slice_find(message->opaque->bytes, SLICE("\n")) == SLICE_NOT_FOUND; /* A request is one line. */
    if (!as_it_is) return write_items(source, 0, SIZE_MAX, out, &(double){0}, err);
    buffer_append(out, message->opaque->bytes);
    return !out->failed || error_no_memory(err);
}

static bool not_one_resource(struct error *err) {
    return error_set(err, ERROR_INPUT, "a queued request does not hold exactly one resource");
}

static bool read_profiles(struct slice request, struct message *message, struct error *err) {
    struct otlp_profiles read = {0};
    bool ok = otlp_profiles_read(request, OTLP_NUMBERING_CURRENT, &read, err) &&
              (read.parts.count == 1 || not_one_resource(err));
    if (ok) {
        message->payload = PAYLOAD_PROFILES;
        message->batch = batch_retain(read.parts.items[0].batch);
        message->resource = resource_retain(read.parts.items[0].resource);
    }
    otlp_profiles_free(&read);
    return ok;
}

static bool read_spans(struct slice request, struct message *message, struct error *err) {
    struct otlp_traces read = {0};
    bool ok = otlp_traces_read(request, &read, err) && (read.parts.count == 1 || not_one_resource(err));
    if (ok) {
        message->payload = PAYLOAD_SPANS;
        message->spans = span_list_retain(read.parts.items[0].spans);
        message->resource = resource_retain(read.parts.items[0].resource);
    }
    otlp_traces_free(&read);
    return ok;
}

static bool read_protobuf(struct slice request, struct message *message, struct error *err) {
    if (message->signal == SIGNAL_PROFILES) return read_profiles(request, message, err);
    if (message->signal == SIGNAL_TRACES) return read_spans(request, message, err);
    message->payload = PAYLOAD_OPAQUE;
    message->opaque = blob_copy(request);
    return message->opaque || error_no_memory(err);
}

bool otlp_request_read(enum signal signal, enum otlp_encoding encoding, struct slice request,
                       struct message *message, struct error *err) {
    *message = (struct message){.signal = signal};
    if (encoding == OTLP_ENCODING_PROTO) return read_protobuf(request, message, err);
    struct buffer protobuf = {0};
    bool ok = otlp_from_json(messages[signal].request, request, &protobuf, err) &&
              read_protobuf(buffer_slice(&protobuf), message, err);
    buffer_free(&protobuf);
    return ok;
}
