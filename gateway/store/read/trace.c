#include "store/read/trace.h"
#include "formats/common/indexed.h"
#include "formats/otlp/span.h"
#include "store/format/plausible_time.h"
#include "store/format/span_block.h"

struct gathering {
    struct store_reader *reader;
    const uint8_t *id;
    uint8_t *trace_id;
    struct span_block block;
    struct map seen;
    struct map scopes; /* Their copies in the reader's arena, by a hash. */
    size_t whole_bytes_left;
    struct buffer abridged;
    VECTOR(struct store_span) spans;
};

static bool walk_blocks_with(struct gathering *gathering, struct slice tenant, size_t id_size,
                             bool (*visit)(void *context, const struct block *block, struct error *err),
                             struct error *err) {
    struct store_reader *reader = gathering->reader;
    struct keys keys = {0};
    struct row_ids blocks = {0};
    keys_add(&keys, gathering->id, id_size);
    bool ok =
        reader_find_keys(reader, &keys, &blocks, err) &&
        reader_walk(reader, &blocks, (struct block_walk){tenant, BLOCK_SPANS, true, visit, gathering}, err);
    VECTOR_FREE(&keys.list);
    VECTOR_FREE(&blocks.list);
    span_block_free(&gathering->block);
    return ok;
}

static bool is_inferred(const struct span *span) {
    struct value value;
    return otlp_span_attribute(span->bytes, SLICE("is_inferred"), &value) && value.kind == VALUE_BOOL &&
           value.integer;
}

/* What a waterfall and the choice of a span's samples read stays. */
static bool is_detail(const struct wire_field *field) {
    struct slice key;
    struct value value;
    switch (field->tag) {
    case WIRE_TAG(OTLP_SPAN_ATTRIBUTES, WIRE_BYTES):
        if (!otlp_attribute_read(field->bytes, &key, &value) || value_has_bytes(value)) return true;
        return !slice_is(key, "is_inferred") && !slice_is(key, ATTRIBUTE_THREAD_ID) &&
               !slice_starts_with(key, SLICE("profgate."));
    case WIRE_TAG(OTLP_SPAN_EVENTS, WIRE_BYTES):
        return !slice_starts_with(otlp_field_bytes(field->bytes, OTLP_EVENT_NAME), SLICE("profgate."));
    case WIRE_TAG(OTLP_SPAN_LINKS, WIRE_BYTES): return true;
    default: return false;
    }
}

/* Says whether the span lost anything. Its bytes then last until the next call. */
static bool abridge_if_due(struct gathering *gathering, struct span *span) {
    if (span->bytes.size <= gathering->whole_bytes_left) {
        gathering->whole_bytes_left -= span->bytes.size;
        return false;
    }
    struct buffer *kept = &gathering->abridged;
    struct cursor in = cursor_over(span->bytes);
    kept->size = 0;
    for (struct wire_field field; wire_next(&in, &field);)
        if (!is_detail(&field)) buffer_append(kept, field.whole);
    if (kept->failed || kept->size == span->bytes.size) return false;
    span->bytes = buffer_slice(kept);
    return true;
}

static void drop_implausible_length(struct span *span, int64_t stored_ns) {
    if (length_is_plausible(span->start_ns, span->end_ns, stored_ns)) return;
    if (span->start_ns < EARLIEST_PLAUSIBLE_NS)
        span->start_ns = span->end_ns;
    else
        span->end_ns = span->start_ns;
}

static struct slice keep_scope(struct gathering *gathering, struct slice scope) {
    const void *known = map_get_pointer(&gathering->scopes, hash_bytes(scope));
    if (known) return slice_from(known, scope.size);
    scope = arena_copy(&gathering->reader->arena, scope);
    if (scope.size) map_put_pointer(&gathering->scopes, hash_bytes(scope), (void *)scope.data);
    return scope;
}

static bool keep_span(struct gathering *gathering, const struct block *block, struct span span,
                      struct error *err) {
    struct arena *arena = &gathering->reader->arena;
    if (gathering->spans.count == STORE_MOST_TRACE_SPANS)
        return error_set(err, ERROR_TOO_LARGE, "the trace has more than %d spans", STORE_MOST_TRACE_SPANS);
    struct store_span kept = {.span = span,
                              .scope = keep_scope(gathering, gathering->block.texts.items[span.scope]),
                              .resource = block->source->resource};
    kept.is_abridged = abridge_if_due(gathering, &kept.span);
    drop_implausible_length(&kept.span, block->stored_ns);
    if (!span_block_complete(&kept.span, arena, err)) return false;
    kept.is_inferred = is_inferred(&kept.span);
    return (VECTOR_PUSH(&gathering->spans, kept) && map_put(&gathering->seen, id_number(span.span_id), 1)) ||
           error_no_memory(err);
}

static bool gather_spans(void *context, const struct block *block, struct error *err) {
    struct gathering *gathering = context;
    bool ok = span_block_open_body(&gathering->block, block->blob, err);
    for (struct span span; ok && span_block_next_span(&gathering->block, &span);)
        if (!memcmp(span.trace_id, gathering->id, TRACE_ID_SIZE) &&
            !map_get(&gathering->seen, id_number(span.span_id)))
            ok = keep_span(gathering, block, span, err);
    return ok && column_reader_check(&gathering->block.blob, err);
}

/* Of two that start together, the one that may hold the other comes first. */
static int compare_starts(const void *first, const void *second) {
    const struct span *a = &((const struct store_span *)first)->span,
                      *b = &((const struct store_span *)second)->span;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns) : COMPARE(b->end_ns, a->end_ns);
}

bool store_trace(struct store_reader *reader, struct slice tenant, const uint8_t trace_id[TRACE_ID_SIZE],
                 size_t whole_bytes, const struct store_span **spans, size_t *count, struct error *err) {
    struct gathering gathering = {.reader = reader, .id = trace_id, .whole_bytes_left = whole_bytes};
    bool ok = walk_blocks_with(&gathering, tenant, TRACE_ID_SIZE, gather_spans, err);
    VECTOR_SORT(&gathering.spans, compare_starts);
    *spans = reader_keep(reader, gathering.spans.items, gathering.spans.count * sizeof **spans);
    *count = *spans ? gathering.spans.count : 0;
    VECTOR_FREE(&gathering.spans);
    map_free(&gathering.seen);
    map_free(&gathering.scopes);
    buffer_free(&gathering.abridged);
    return ok && reader_check(reader, err);
}

static bool look_for_span(void *context, const struct block *block, struct error *err) {
    struct gathering *gathering = context;
    if (!span_block_open_body(&gathering->block, block->blob, err)) return false;
    for (struct span span; span_block_next_span(&gathering->block, &span);)
        if (!memcmp(span.span_id, gathering->id, SPAN_ID_SIZE))
            memcpy(gathering->trace_id, span.trace_id, TRACE_ID_SIZE);
    return true;
}

bool trace_of_span(struct store_reader *reader, struct slice tenant, const uint8_t span_id[SPAN_ID_SIZE],
                   uint8_t trace_id[TRACE_ID_SIZE], struct error *err) {
    struct gathering gathering = {.reader = reader, .id = span_id, .trace_id = trace_id};
    memset(trace_id, 0, TRACE_ID_SIZE);
    return walk_blocks_with(&gathering, tenant, SPAN_ID_SIZE, look_for_span, err);
}

bool trace_of_span_in(struct store_reader *reader, struct slice tenant, int64_t block,
                      const uint8_t span_id[SPAN_ID_SIZE], uint8_t trace_id[TRACE_ID_SIZE],
                      struct error *err) {
    struct gathering gathering = {.reader = reader, .id = span_id, .trace_id = trace_id};
    struct row_ids blocks = {.list = {.items = &block, .count = 1}};
    memset(trace_id, 0, TRACE_ID_SIZE);
    bool ok = reader_walk(reader, &blocks,
                          (struct block_walk){tenant, BLOCK_SPANS, true, look_for_span, &gathering}, err);
    span_block_free(&gathering.block);
    return ok;
}
