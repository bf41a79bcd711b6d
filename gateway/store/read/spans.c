/* Reads requests and traces from blocks of spans. */
#include "formats/otlp/span.h"
#include "store/format/span_block.h"
#include "store/read/dataset_ops.h"
#include "store/read/kept.h"
#include "store/read/reader.h"
#include "store/read/rollups.h"

struct request_reading {
    struct store_reader *reader;
    unsigned reach;
    struct rollup_plan plan;
    struct request_visitor visitor;
    struct span_block summary, body;
    struct request_block block;
};

static bool add_fields(void *context, const struct block *block, struct error *err) {
    struct request_reading *reading = context;
    return span_block_open(&reading->body, block->blob, err) &&
           span_block_add_fields(&reading->body, &reading->block, err);
}

static bool read_requests(void *context, const struct block *block, struct error *err) {
    struct request_reading *reading = context;
    struct request_block *requests = &reading->block;
    if (!span_block_read_requests(&reading->summary, block->blob, requests, err)) return false;
    requests->id = block->id;
    requests->arrived_ns = block->stored_ns;
    requests->resource = block->source->resource;
    struct block_walk body = {block->source->tenant, BLOCK_SPANS, true, add_fields, reading};
    bool needs_body = (reading->reach & REQUESTS_WITH_SPANS) && requests->list.count;
    if (needs_body && !reader_visit_block(reading->reader, block->id, body, err)) return false;
    size_t kept = 0;
    VECTOR_EACH(request, &requests->list)
        if (request->start_ns >= rollup_plan_from(&reading->plan, block->id))
            requests->list.items[kept++] = *request;
    requests->list.count = kept;
    return reading->visitor.visit(reading->visitor.context, requests, err);
}

bool reader_walk_requests(struct dataset *dataset, const struct selection *selection, unsigned reach,
                          struct request_visitor visitor, struct error *err) {
    struct store_reader *reader = reader_of(dataset);
    struct request_reading reading = {.reader = reader, .reach = reach, .visitor = visitor};
    struct block_walk walk = {selection->tenant, BLOCK_SPANS, false, read_requests, &reading};
    struct sources sources = {0};
    struct row_ids blocks = {0};
    bool ok = rollups_plan(reader, selection, false, &reading.plan, err) &&
              reader_matching_sources(reader, selection, &sources, err);
    if (!(reach & REQUESTS_ROLLED_UP)) reading.plan = ROLLUP_PLAN_NONE;
    if (ok && reading.plan.boundary_ns != INT64_MIN)
        ok = rollups_walk_requests(reader, selection, &sources, &reading.plan, reach & REQUESTS_BY_MINUTE,
                                   visitor, err);
    VECTOR_EACH(source, &sources.list)
        ok = ok && reader_blocks(reader, *source, BLOCK_SPANS, selection, &blocks, err);
    row_ids_sort(&blocks);
    for (size_t i = blocks.list.count; ok && i--;)
        if (rollup_plan_from(&reading.plan, blocks.list.items[i]) != INT64_MAX)
            ok = reader_visit_block(reader, blocks.list.items[i], walk, err);
    if (ok && (reach & REQUESTS_KEPT)) ok = kept_walk_requests(reader, selection, &sources, visitor, err);
    VECTOR_FREE(&sources.list);
    VECTOR_FREE(&blocks.list);
    VECTOR_FREE(&reading.block.list);
    span_block_free(&reading.summary);
    span_block_free(&reading.body);
    return reader_finish(reader, ok, err);
}

static bool walk_blocks_with_id(struct store_reader *reader, const uint8_t *id, size_t id_size,
                                struct block_walk walk, struct error *err) {
    struct keys keys = {0};
    struct row_ids blocks = {0};
    keys_add(&keys, id, id_size);
    bool ok = reader_find_keys(reader, keys, &blocks, err) && reader_walk(reader, &blocks, walk, err);
    VECTOR_FREE(&blocks.list);
    return reader_finish(reader, ok, err);
}

struct trace_reading {
    struct arena *arena;
    struct trace *trace;
    struct span_block stored;
    struct buffer abridged;
};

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
static bool abridge_if_due(struct trace_reading *reading, struct span *span) {
    if (span->bytes.size <= reading->trace->whole_bytes) {
        reading->trace->whole_bytes -= span->bytes.size;
        return false;
    }
    struct buffer *kept = &reading->abridged;
    struct cursor in = cursor_over(span->bytes);
    kept->size = 0;
    for (struct wire_field field; wire_next(&in, &field);)
        if (!is_detail(&field)) buffer_append(kept, field.whole);
    if (kept->failed || kept->size == span->bytes.size) return false;
    span->bytes = buffer_slice(kept);
    return true;
}

static bool read_spans(void *context, const struct block *block, struct error *err) {
    struct trace_reading *reading = context;
    if (!span_block_open(&reading->stored, block->blob, err)) return false;
    struct trace_span next = {.resource = block->source->resource};
    while (span_block_next_span(&reading->stored, &next.span)) {
        if (memcmp(next.span.trace_id, reading->trace->id, TRACE_ID_SIZE) != 0) continue;
        /* A span that was sent twice must take its room only once. */
        if (map_get(&reading->trace->seen, id_number(next.span.span_id))) continue;
        next.is_abridged = abridge_if_due(reading, &next.span);
        if (!span_block_complete(&next.span, reading->arena, err) ||
            !trace_add(reading->trace, next, block->stored_ns, err))
            return false;
    }
    return column_reader_check(&reading->stored.blob, err);
}

bool reader_read_trace(struct dataset *dataset, struct slice tenant, struct trace *trace, struct error *err) {
    struct trace_reading reading = {.arena = &dataset->arena, .trace = trace};
    struct block_walk walk = {tenant, BLOCK_SPANS, true, read_spans, &reading};
    bool ok = walk_blocks_with_id(reader_of(dataset), trace->id, TRACE_ID_SIZE, walk, err) &&
              kept_walk_spans(reader_of(dataset), trace->id, walk, err);
    span_block_free(&reading.stored);
    buffer_free(&reading.abridged);
    return ok;
}

static bool look_for_span(void *context, const struct block *block, struct error *err) {
    struct link *link = context;
    struct span_block stored = {0};
    bool ok = span_block_open(&stored, block->blob, err);
    for (struct span span; ok && span_block_next_span(&stored, &span);)
        if (!memcmp(span.span_id, link->span_id, SPAN_ID_SIZE))
            memcpy(link->trace_id, span.trace_id, TRACE_ID_SIZE);
    span_block_free(&stored);
    return ok;
}

bool reader_find_trace(struct dataset *dataset, struct slice tenant, int64_t block, struct link *link,
                       struct error *err) {
    struct store_reader *reader = reader_of(dataset);
    struct block_walk walk = {tenant, BLOCK_SPANS, true, look_for_span, link};
    if (block > 0) return reader_finish(reader, reader_visit_block(reader, block, walk, err), err);
    if (!block && !walk_blocks_with_id(reader, link->span_id, SPAN_ID_SIZE, walk, err)) return false;
    return !id_is_zero(link->trace_id, TRACE_ID_SIZE) || kept_find_trace(reader, tenant, link, err);
}

struct span_search {
    struct arena *arena;
    uint64_t span_id;
    struct span *found;
};

static bool copy_span(void *context, const struct block *block, struct error *err) {
    struct span_search *search = context;
    struct span_block stored = {0};
    bool ok = span_block_open(&stored, block->blob, err);
    for (struct span span; ok && !search->found->bytes.size && span_block_next_span(&stored, &span);) {
        if (id_number(span.span_id) != search->span_id) continue;
        ok = span_block_complete(&span, search->arena, err);
        if (ok) *search->found = span;
    }
    span_block_free(&stored);
    return ok;
}

bool store_find_span(struct store_reader *reader, struct slice tenant, int64_t block, uint64_t span_id,
                     struct span *span, struct error *err) {
    *span = (struct span){0};
    if (!span_id) return true;
    struct span_search search = {&reader->dataset.arena, span_id, span};
    struct block_walk walk = {tenant, BLOCK_SPANS, true, copy_span, &search};
    if (block > 0) return reader_finish(reader, reader_visit_block(reader, block, walk, err), err);
    struct link link = {0};
    memcpy(link.span_id, &span_id, SPAN_ID_SIZE);
    return kept_find_trace(reader, tenant, &link, err) && kept_walk_spans(reader, link.trace_id, walk, err);
}
