#include "store/format/span_block.h"

#include "formats/otlp/span.h"
#include "store/format/block.h"
#include "store/format/key_index.h"

#include <assert.h>

static bool has_own_column(uint32_t tag) {
    return tag == WIRE_TAG(OTLP_SPAN_TRACE_ID, WIRE_BYTES) || tag == WIRE_TAG(OTLP_SPAN_ID, WIRE_BYTES) ||
           tag == WIRE_TAG(OTLP_SPAN_PARENT_ID, WIRE_BYTES) ||
           tag == WIRE_TAG(OTLP_SPAN_START, WIRE_FIXED64) || tag == WIRE_TAG(OTLP_SPAN_END, WIRE_FIXED64);
}

static void put_other_fields(struct buffer *column, struct slice span, struct buffer *scratch) {
    struct cursor in = cursor_over(span);
    scratch->size = 0;
    for (struct wire_field field; wire_next(&in, &field);)
        if (!has_own_column(field.tag)) buffer_append(scratch, field.whole);
    column_put_text(column, buffer_slice(scratch));
    column->failed |= scratch->failed;
}

/* Its number in a column that has each text once. */
static uint64_t number_of_text(struct map *numbers, struct buffer *column, struct slice text) {
    uint64_t key = hash_bytes(text), number = map_get(numbers, key);
    if (number) return number - 1;
    column_put_text(column, text);
    column->failed |= !map_put(numbers, key, numbers->count + 1);
    return numbers->count - 1;
}

static void put_spans(struct buffer *columns, const struct span_list *list, const struct span *first,
                      const struct span *end) {
    struct map scopes = {0};
    struct id_writer ids = {0};
    struct buffer scratch = {0}, *references = &columns[SPAN_REFERENCES];
    for (const struct span *span = first; span < end; span++) {
        column_put(&columns[SPAN_SCOPE_NUMBERS],
                   number_of_text(&scopes, &columns[SPAN_SCOPES], span_list_scope_of(list, span)));
        id_put(&ids, references, &columns[SPAN_IDS], span->trace_id, TRACE_ID_SIZE);
        id_put(&ids, references, &columns[SPAN_IDS], span->span_id, SPAN_ID_SIZE);
        id_put(&ids, references, &columns[SPAN_IDS], span->parent_id, SPAN_ID_SIZE);
        column_put_near(&columns[SPAN_STARTS], span->start_ns, span == first ? 0 : span[-1].start_ns);
        column_put_near(&columns[SPAN_ENDS], span->end_ns, span->start_ns);
        put_other_fields(&columns[SPAN_FIELDS], span->bytes, &scratch);
    }
    map_free(&scopes);
    map_free(&ids.numbers);
    buffer_free(&scratch);
}

static void put_requests(struct buffer *columns, const struct span *first, const struct span *end) {
    struct map names = {0};
    int64_t last_start_ns = 0;
    for (const struct span *span = first; span < end; span++) {
        if (!span_is_local_root(span)) continue;
        uint64_t name = number_of_text(&names, &columns[REQUEST_NAMES], otlp_span_name(span->bytes));
        column_put(&columns[REQUEST_NAME_NUMBERS], name * 2 + span->failed);
        column_put_near(&columns[REQUEST_STARTS], span->start_ns, last_start_ns);
        column_put(&columns[REQUEST_DURATIONS], (uint64_t)MAX(span->end_ns - span->start_ns, 0));
        buffer_append(&columns[REQUEST_SPAN_IDS], slice_from(span->span_id, SPAN_ID_SIZE));
        last_start_ns = span->start_ns;
    }
    map_free(&names);
}

bool block_encode_spans(const struct resource *resource, const struct span_list *list,
                        struct span_range range, struct buffer *out, struct error *err) {
    const struct span *first = list->spans.items + range.first,
                      *end = first + MIN(range.count, list->spans.count - range.first);
    size_t start = out->size;
    struct extent extent = EXTENT_EMPTY;
    struct keys keys = {0};
    for (const struct span *span = first; span < end; span++) {
        if (span->start_ns) extent_add(&extent, span->start_ns);
        if (span->end_ns) extent_add(&extent, span->end_ns);
        keys_add(&keys, span->trace_id, TRACE_ID_SIZE);
        keys_add(&keys, span->span_id, SPAN_ID_SIZE);
    }
    block_put_source(out, BLOCK_SPANS, resource);
    block_put_extent(out, extent.start_ns <= extent.end_ns ? extent : (struct extent){0});
    wire_write_bytes(out, FIELD_KEYS, keys_finish(&keys));
    struct column_writer writer = {0};
    put_requests(writer.columns, first, end);
    bool ok = block_put_columns(out, FIELD_SUMMARY, &writer, err);
    put_spans(writer.columns, list, first, end);
    ok = ok && block_put_columns(out, FIELD_BODY, &writer, err);
    wire_write_fixed64(out, FIELD_DIGEST, hash_stable(slice_skip(buffer_slice(out), start), 0));
    column_writer_free(&writer);
    VECTOR_FREE(&keys.list);
    return ok && (!(out->failed || keys.failed) || error_no_memory(err));
}

void span_block_free(struct span_block *block) {
    column_reader_free(&block->blob);
    VECTOR_FREE(&block->texts);
}

bool span_block_open(struct span_block *block, struct slice blob, struct error *err) {
    static_assert((int)SPAN_SCOPES == REQUEST_NAMES, "a body and a summary have their texts in one column");
    block->texts.count = 0;
    block->ids = (struct id_reader){0};
    block->last_start_ns = 0;
    if (!column_reader_unpack(&block->blob, blob, COLUMNS_ALL, err)) return false;
    for (struct cursor *texts = &block->blob.columns[SPAN_SCOPES]; cursor_left(texts);)
        if (!VECTOR_PUSH(&block->texts, column_text(texts))) return error_no_memory(err);
    return true;
}

bool span_block_next_span(struct span_block *block, struct span *span) {
    struct cursor *columns = block->blob.columns, *references = &columns[SPAN_REFERENCES];
    if (!cursor_left(&columns[SPAN_SCOPE_NUMBERS])) return false;
    *span = (struct span){.scope = column_below(&columns[SPAN_SCOPE_NUMBERS], block->texts.count)};
    id_get(&block->ids, references, &columns[SPAN_IDS], span->trace_id, TRACE_ID_SIZE);
    id_get(&block->ids, references, &columns[SPAN_IDS], span->span_id, SPAN_ID_SIZE);
    id_get(&block->ids, references, &columns[SPAN_IDS], span->parent_id, SPAN_ID_SIZE);
    span->start_ns = block->last_start_ns = column_near(&columns[SPAN_STARTS], block->last_start_ns);
    span->end_ns = column_near(&columns[SPAN_ENDS], span->start_ns);
    span->bytes = column_text(&columns[SPAN_FIELDS]);
    return !columns[SPAN_SCOPE_NUMBERS].failed;
}

static void write_id(struct buffer *out, uint32_t field, const uint8_t *id, size_t size) {
    if (!id_is_zero(id, size)) wire_write_bytes(out, field, slice_from(id, size));
}

bool span_block_complete(struct span *span, struct arena *arena, struct error *err) {
    struct buffer bytes = {0};
    write_id(&bytes, OTLP_SPAN_TRACE_ID, span->trace_id, TRACE_ID_SIZE);
    write_id(&bytes, OTLP_SPAN_ID, span->span_id, SPAN_ID_SIZE);
    write_id(&bytes, OTLP_SPAN_PARENT_ID, span->parent_id, SPAN_ID_SIZE);
    wire_write_fixed64(&bytes, OTLP_SPAN_START, (uint64_t)span->start_ns);
    wire_write_fixed64(&bytes, OTLP_SPAN_END, (uint64_t)span->end_ns);
    buffer_append(&bytes, span->bytes);
    struct slice whole = arena_copy(arena, buffer_slice(&bytes));
    bool has_memory = !bytes.failed && !arena->failed;
    buffer_free(&bytes);
    if (!has_memory) return error_no_memory(err);
    return otlp_span_check(whole, span, err) || columns_fail(err);
}

bool span_block_add_fields(struct span_block *body, struct request_block *requests, struct error *err) {
    struct root_span *next = requests->list.items;
    size_t left = requests->list.count;
    for (struct span span; left && span_block_next_span(body, &span);) {
        if (id_number(span.span_id) != next->span_id || span.start_ns != next->start_ns) continue;
        next->span = span.bytes;
        next++;
        left--;
    }
    return column_reader_check(&body->blob, err);
}

bool span_block_read_requests(struct span_block *block, struct slice summary, struct request_block *requests,
                              struct error *err) {
    if (!span_block_open(block, summary, err)) return false;
    requests->names = block->texts.items;
    requests->name_count = block->texts.count;
    requests->list.count = 0;
    for (struct root_span request; span_block_next_request(block, &request);)
        if (!VECTOR_PUSH(&requests->list, request)) return error_no_memory(err);
    return column_reader_check(&block->blob, err);
}

bool span_block_next_request(struct span_block *block, struct root_span *request) {
    struct cursor *columns = block->blob.columns;
    if (!cursor_left(&columns[REQUEST_NAME_NUMBERS])) return false;
    uint32_t code = column_below(&columns[REQUEST_NAME_NUMBERS], block->texts.count * 2);
    *request = (struct root_span){.name = code / 2, .failed = code % 2, .count = 1};
    request->start_ns = block->last_start_ns = column_near(&columns[REQUEST_STARTS], block->last_start_ns);
    request->duration_ns = (int64_t)(wire_varint(&columns[REQUEST_DURATIONS]) & INT64_MAX);
    request->span_id = cursor_little_endian(&columns[REQUEST_SPAN_IDS], SPAN_ID_SIZE);
    return !columns[REQUEST_NAME_NUMBERS].failed;
}
