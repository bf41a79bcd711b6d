#include "base/map.h"
#include "formats/otlp/attributes.h"
#include "formats/otlp/traces.h"

enum { REQUEST_GROUPS = 1, GROUP_SCOPES = 2, SCOPE_SPANS = 2 };
#define LONGEST_HEADER (1 + WIRE_LONGEST_VARINT)

/* The spans of one scope, as a chain of positions in the range, counted from 1. */
struct chain {
    size_t size; /* Of the ScopeSpans. */
    uint32_t first;
};

static size_t field_size(size_t size) {
    return 1 + wire_varint_size(size) + size;
}

static uint8_t *put_raw(uint8_t *at, struct slice bytes) {
    return bytes.size ? mempcpy(at, bytes.data, bytes.size) : at;
}

/* Gives the size of all the scopes' fields. */
static size_t chain_spans(const struct span_list *list, struct span_range range, struct chain *chains,
                          uint32_t *next) {
    for (size_t i = range.count; i > 0; i--) {
        const struct span *span = &list->spans.items[range.first + i - 1];
        struct chain *chain = &chains[span->scope];
        if (!chain->first) chain->size = span_list_scope_of(list, span).size;
        chain->size += field_size(span->bytes.size);
        next[i] = chain->first;
        chain->first = (uint32_t)i;
    }
    size_t size = 0;
    for (size_t i = 0; i < list->scopes.count; i++)
        if (chains[i].first) size += field_size(chains[i].size);
    return size;
}

bool otlp_traces_write(const struct resource *resource, const struct span_list *list, struct span_range range,
                       struct buffer *out, struct error *err) {
    range.first = MIN(range.first, list->spans.count);
    range.count = MIN(range.count, list->spans.count - range.first);
    struct buffer head = {0};
    otlp_resource_write(&head, resource);
    struct slice request_fields = otlp_resource_request_fields(resource);
    struct chain *chains = calloc(list->scopes.count + 1, sizeof *chains);
    uint32_t *next = reallocarray(NULL, range.count + 1, sizeof *next);
    bool ok = chains && next && !head.failed;

    size_t size = ok ? head.size + chain_spans(list, range, chains, next) : 0;
    uint8_t *at = ok ? buffer_reserve(out, field_size(size) + request_fields.size) : NULL;
    if (at) {
        at = put_raw(wire_put_header(at, REQUEST_GROUPS, size), buffer_slice(&head));
        for (size_t scope = 0; scope < list->scopes.count; scope++) {
            if (!chains[scope].first) continue;
            at = put_raw(wire_put_header(at, GROUP_SCOPES, chains[scope].size), list->scopes.items[scope]);
            for (uint32_t i = chains[scope].first; i; i = next[i])
                at = wire_put_bytes(at, SCOPE_SPANS, list->spans.items[range.first + i - 1].bytes);
        }
        buffer_end_at(out, put_raw(at, request_fields));
    }
    free(chains);
    free(next);
    buffer_free(&head);
    return at || error_no_memory(err);
}

/* No less than otlp_resource_write() writes. */
static size_t resource_size_bound(const struct resource *resource) {
    if (!resource) return 0;
    size_t size = field_size(resource->schema_url.size) + resource->other_fields.size + LONGEST_HEADER;
    VECTOR_EACH(attribute, &resource->attributes) {
        size_t value = value_has_bytes(attribute->value) ? attribute->value.text.size : WIRE_LONGEST_VARINT;
        size += LONGEST_HEADER + field_size(attribute->key.size) + field_size(field_size(value));
    }
    return size;
}

struct span_range otlp_traces_fit(const struct resource *resource, const struct span_list *list, size_t first,
                                  size_t most_bytes) {
    struct map seen_scopes = {0};
    size_t frame = LONGEST_HEADER + resource_size_bound(resource), spans = 0, end = first;
    size_t repeated = 0; /* What the next request would have to say again. */
    for (; end < list->spans.count; end++) {
        const struct span *span = &list->spans.items[end];
        if ((end == first || span->scope != span[-1].scope) && !map_get(&seen_scopes, span->scope)) {
            map_put(&seen_scopes, span->scope, 1); /* If it fails, the scope is counted twice. */
            frame += LONGEST_HEADER + span_list_scope_of(list, span).size;
        }
        if (end == first) repeated = frame;
        size_t size = field_size(span->bytes.size);
        /* A resource that all but fills a request would otherwise be sent again with every few spans. */
        bool mostly_repeats = repeated > most_bytes / 2 && repeated > 64 * KIB && spans < repeated;
        if (end > first && frame + spans + size > most_bytes && !mostly_repeats) break;
        spans += size;
    }
    map_free(&seen_scopes);
    return (struct span_range){first, end - first};
}
