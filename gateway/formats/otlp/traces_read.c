#include "base/map.h"
#include "formats/otlp/shape.h"
#include "formats/otlp/span.h"
#include "formats/otlp/traces.h"

#define GROUP_TAG WIRE_TAG(1, WIRE_BYTES)
#define MEMBER_TAG WIRE_TAG(2, WIRE_BYTES) /* A group's scopes, and a scope's spans. */

struct traces_reading {
    struct otlp_traces *traces;
    struct buffer scope;
    struct map lists_by_resource;
    size_t rejected;
    struct error first_fault;
};

struct census {
    size_t spans, bytes;
};

static void reject(struct traces_reading *reading, size_t spans, const struct error *why) {
    if (!reading->rejected) reading->first_fault = *why;
    reading->rejected += spans;
}

/* False if the frame around the spans is broken, so that they cannot even be counted. */
static bool count_spans(struct slice group, struct census *census) {
    struct cursor scopes = cursor_over(group);
    for (struct wire_field scope; wire_next(&scopes, &scope);) {
        if (scope.tag >> 3 <= 3 && (scope.tag & 7) != WIRE_BYTES) return false;
        if (scope.tag != MEMBER_TAG) continue;
        struct cursor in = cursor_over(scope.bytes);
        for (struct wire_field field; wire_next(&in, &field);) {
            census->spans += field.tag == MEMBER_TAG;
            census->bytes += field.whole.size;
        }
        if (in.failed) return false;
    }
    return !scopes.failed;
}

static bool read_scope(struct traces_reading *reading, struct slice bytes, struct span_list *list) {
    size_t spans = 0;
    reading->scope.size = 0;
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        spans += field.tag == MEMBER_TAG;
        if (field.tag != MEMBER_TAG) buffer_append(&reading->scope, field.whole);
    }
    if (reading->scope.failed) return false;
    if (!spans) return true;

    struct error why;
    const char *fault = otlp_shape_fault(SHAPE_SCOPE_GROUP, buffer_slice(&reading->scope));
    _Static_assert(OTLP_LARGEST_SCOPE == 16384, "the message names the limit");
    if (reading->scope.size > OTLP_LARGEST_SCOPE)
        fault = "the name and attributes are past the limit of 16 KiB";
    if (fault) {
        error_set(&why, ERROR_INPUT, "in a scope, %s", fault);
        reject(reading, spans, &why);
        return true;
    }
    uint32_t position;
    if (!span_list_add_scope(list, buffer_slice(&reading->scope), &position)) return false;
    in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag != MEMBER_TAG) continue;
        struct span span;
        if (field.bytes.size < SPAN_ID_SIZE) {
            /* A row is forty times the size of an empty span. */
            if (!reading->rejected)
                error_set(&why, ERROR_INPUT, "a span is empty: it has no IDs and no times");
            reject(reading, 1, &why);
        } else if (!otlp_span_check(field.bytes, &span, &why)) {
            reject(reading, 1, &why);
        } else {
            span.scope = position;
            if (!span_list_add_in_scope(list, &span)) return false;
        }
    }
    return true;
}

static bool not_a_request(struct error *err) {
    return error_set(err, ERROR_INPUT,
                     "this is not a whole OTLP traces request: its protobuf is malformed or cut short");
}

static uint64_t hash_of_resource(struct slice group) {
    uint64_t hash = 0;
    struct cursor in = cursor_over(group);
    for (struct wire_field field; wire_next(&in, &field);)
        if (field.tag != MEMBER_TAG) hash = hash_pair(hash, hash_bytes(field.whole));
    return hash;
}

/* False when memory runs out. */
static bool read_spans(struct traces_reading *reading, struct slice group, struct span_list *list) {
    bool ok = true;
    struct cursor in = cursor_over(group);
    for (struct wire_field field; ok && wire_next(&in, &field);)
        if (field.tag == MEMBER_TAG) ok = read_scope(reading, field.bytes, list);
    return ok;
}

static bool read_group(struct traces_reading *reading, struct slice group, struct error *err) {
    struct census census = {0};
    if (!count_spans(group, &census)) return not_a_request(err);
    if (!census.spans) return true;

    /* Spring Boot's tracing gives each span a group of its own, in no order. Apart, a root could leave
     * `correlate` before its children had come. */
    uint64_t key = hash_of_resource(group);
    struct span_list *earlier = map_get_pointer(&reading->lists_by_resource, key);
    if (earlier) return read_spans(reading, group, earlier) || error_no_memory(err);

    struct resource_spans part = {.resource = otlp_resource_read(group, err)};
    if (!part.resource) {
        if (err->kind != ERROR_SYSTEM) reject(reading, census.spans, err);
        return err->kind != ERROR_SYSTEM;
    }
    part.spans = span_list_new();
    bool ok = part.spans &&
              span_list_reserve(part.spans, MIN(census.spans, census.bytes / SPAN_ID_SIZE), census.bytes) &&
              read_spans(reading, group, part.spans);
    if (ok && part.spans->spans.count) {
        ok = map_put_pointer(&reading->lists_by_resource, key, part.spans) &&
             VECTOR_PUSH(&reading->traces->parts, part);
        if (ok) return true;
    }
    resource_release(part.resource);
    span_list_release(part.spans);
    return ok || error_no_memory(err);
}

static void drop_parts_from(struct otlp_traces *traces, size_t first) {
    while (traces->parts.count > first) {
        struct resource_spans *part = &traces->parts.items[--traces->parts.count];
        resource_release(part->resource);
        span_list_release(part->spans);
    }
}

bool otlp_traces_read(struct slice request, struct otlp_traces *traces, struct error *err) {
    struct traces_reading reading = {.traces = traces};
    struct buffer unknown = {0};
    size_t first = traces->parts.count;
    bool ok = true;
    struct cursor in = cursor_over(request);
    for (struct wire_field field; ok && wire_next(&in, &field);) {
        if (field.tag == GROUP_TAG)
            ok = read_group(&reading, field.bytes, err);
        else if (field.tag >> 3 == 1)
            cursor_fail(&in);
        else
            buffer_append(&unknown, field.whole);
        if (ok && traces->parts.count - first > OTLP_MOST_RESOURCES)
            ok = error_set(err, ERROR_TOO_LARGE,
                           "the request has more resources than the limit of %d; send smaller batches",
                           OTLP_MOST_RESOURCES);
    }
    if (ok && in.failed) ok = not_a_request(err);
    if (ok && unknown.failed) ok = error_no_memory(err);
    if (ok && unknown.size && traces->parts.count > first)
        ok = otlp_resource_keep_request_fields(traces->parts.items[first].resource, buffer_slice(&unknown)) ||
             error_no_memory(err);
    buffer_free(&unknown);
    buffer_free(&reading.scope);
    map_free(&reading.lists_by_resource);
    if (!ok) drop_parts_from(traces, first);
    if (!ok || !reading.rejected) return ok;
    traces->rejected += reading.rejected;
    return error_set(err, ERROR_DAMAGED, "%zu span%s rejected: %s", reading.rejected,
                     reading.rejected == 1 ? " was" : "s were", reading.first_fault.text);
}

void otlp_traces_free(struct otlp_traces *traces) {
    drop_parts_from(traces, 0);
    VECTOR_FREE(&traces->parts);
    traces->rejected = 0;
}
