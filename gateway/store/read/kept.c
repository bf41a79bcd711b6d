#include "store/read/kept.h"

#include "formats/otlp/span.h"
#include "query/collection.h"
#include "store/format/block.h"
#include "store/read/rollups.h"

#define KEPT_OF_TENANT "kept_requests JOIN sources ON sources.id = source WHERE tenant = ?1"

/* The span borrows from `blob`. */
static bool read_root(struct column_reader *blob, struct slice bytes, struct span *root, struct error *err) {
    return column_reader_unpack(blob, bytes, COLUMNS_ALL, err) &&
           (otlp_span_check(buffer_slice(&blob->bytes), root, err) || columns_fail(err));
}

static bool read_deleted_until(struct store_reader *reader, int64_t *until_ns, struct error *err) {
    struct rollup_progress progress = {0};
    bool ok = !reader->has_rollups || rollup_progress_read(&reader->database, &progress, err) ||
              reader_tolerates(reader, err);
    *until_ns = progress.deleted_until_ns;
    return ok;
}

static bool visit_request(const struct rows *row, const struct store_source *source,
                          struct column_reader *blob, struct request_visitor visitor, struct error *err) {
    struct span span;
    if (!read_root(blob, rows_bytes(row, 2), &span, err)) return false;
    struct slice name = otlp_span_name(span.bytes);
    struct root_span root = {.failed = span.failed,
                             .start_ns = span.start_ns,
                             .duration_ns = MAX(span.end_ns - span.start_ns, 0),
                             .span_id = id_number(span.span_id),
                             .span = span.bytes,
                             .count = 1};
    struct request_block block = {.id = -rows_number(row, 0),
                                  .arrived_ns = rows_number(row, 1),
                                  .resource = source->resource,
                                  .names = &name,
                                  .name_count = 1,
                                  .list = {&root, 1, 1}};
    return visitor.visit(visitor.context, &block, err);
}

bool kept_walk_requests(struct store_reader *reader, const struct selection *selection,
                        const struct sources *sources, struct request_visitor visitor, struct error *err) {
    static const char sql[] = "SELECT id, stored_ns, root FROM kept_requests"
                              "  WHERE source = ?1 AND start_ns <= ?2 AND start_ns >= ?3 AND start_ns < ?4";
    int64_t until_ns;
    struct column_reader blob = {0};
    bool ok = read_deleted_until(reader, &until_ns, err);
    for (size_t i = 0; ok && until_ns && i < sources->list.count; i++) {
        const struct store_source *source = sources->list.items[i];
        struct rows rows = rows_begin(&reader->database, sql, IN_TIME(source->id, until_ns, selection), err);
        while (ok && rows_next(&rows))
            ok = visit_request(&rows, source, &blob, visitor, err) || reader_tolerates(reader, err);
        ok = reader_end_rows(reader, &rows, ok) && reader_may_go_on(reader, err);
    }
    column_reader_free(&blob);
    return ok;
}

/* A copy in memory. Its blocks are texts in the first column. */
struct kept_copy {
    struct column_reader blob;
    int64_t start_ns, stored_ns;
};

/* If there is none, the copy has no blocks. */
static bool read_copy(struct store_reader *reader, struct slice tenant, const uint8_t *trace_id,
                      struct kept_copy *copy, struct error *err) {
    if (!reader->has_rollups) return true;
    static const char sql[] = "SELECT start_ns, stored_ns, blocks FROM " KEPT_OF_TENANT
                              " AND trace = ?2 ORDER BY kept_requests.id DESC LIMIT 1";
    struct rows rows = rows_begin(&reader->database, sql,
                                  PARAMETERS(value_string(tenant), value_int(kept_trace_key(trace_id))), err);
    bool ok = true;
    if (rows_next(&rows)) {
        copy->start_ns = rows_number(&rows, 0);
        copy->stored_ns = rows_number(&rows, 1);
        ok = column_reader_unpack(&copy->blob, rows_bytes(&rows, 2), COLUMNS_ALL, err) ||
             reader_tolerates(reader, err);
    }
    return reader_end_rows(reader, &rows, ok);
}

/* Goes on to the copy's next block of that kind. */
static bool next_block(struct kept_copy *copy, enum block_kind kind, struct slice *encoded,
                       struct block_fields *fields) {
    while (cursor_left(&copy->blob.columns[KEPT_BLOCKS])) {
        *encoded = column_text(&copy->blob.columns[KEPT_BLOCKS]);
        if (block_read_fields(*encoded, fields) && fields->numbers[FIELD_KIND] == kind) return true;
    }
    return false;
}

/* It lasts as long as the reader. NULL on failure. */
static struct resource *resource_of(struct store_reader *reader, const struct block_fields *fields,
                                    struct error *err) {
    struct resource *resource = otlp_resource_read(fields->bytes[FIELD_RESOURCE], err);
    if (resource && !(resource = reader_own(reader, resource))) error_no_memory(err);
    return resource;
}

bool kept_walk_spans(struct store_reader *reader, const uint8_t *trace_id, struct block_walk walk,
                     struct error *err) {
    struct kept_copy copy = {0};
    struct block_fields fields;
    bool ok = read_copy(reader, walk.tenant, trace_id, &copy, err);
    for (struct slice encoded; ok && next_block(&copy, BLOCK_SPANS, &encoded, &fields);) {
        struct store_source source = {.tenant = walk.tenant, .resource = resource_of(reader, &fields, err)};
        struct block block = {
            .source = &source, .stored_ns = copy.stored_ns, .blob = fields.bytes[FIELD_BODY]};
        ok = (source.resource && walk.visit(walk.context, &block, err)) || reader_tolerates(reader, err);
    }
    column_reader_free(&copy.blob);
    return ok;
}

bool kept_find_trace(struct store_reader *reader, struct slice tenant, struct link *link, struct error *err) {
    if (!reader->has_rollups) return true;
    struct value span_id = value_int((int64_t)id_number(link->span_id));
    struct rows rows = rows_begin(&reader->database, "SELECT root FROM " KEPT_OF_TENANT " AND span = ?2",
                                  PARAMETERS(value_string(tenant), span_id), err);
    bool ok = true;
    struct span root;
    if (rows_next(&rows)) {
        if (read_root(&reader->blob, rows_bytes(&rows, 0), &root, err))
            memcpy(link->trace_id, root.trace_id, TRACE_ID_SIZE);
        else
            ok = reader_tolerates(reader, err);
    }
    return reader_end_rows(reader, &rows, ok);
}

static bool collect_block(struct store_reader *reader, struct collection *collection, struct slice encoded,
                          const struct block_fields *fields, struct error *err) {
    struct resource *resource = resource_of(reader, fields, err);
    struct batch *batch = resource ? batch_new() : NULL;
    if (resource && !batch) return error_no_memory(err);
    if (batch && block_decode_batch(encoded, batch, err) &&
        collection_announce(collection, batch, resource, 0, err))
        return collection_add(collection, batch, err);
    batch_release(batch);
    return false;
}

static bool find_only_trace(struct store_reader *reader, const struct selection *selection, struct link *link,
                            struct error *err) {
    *link = (struct link){0};
    if (selection->traces.count == 1) *link = selection->traces.items[0];
    if (selection->traces.count || selection->spans.count != 1) return true;
    *link = selection->spans.items[0];
    return kept_find_trace(reader, selection->tenant, link, err);
}

bool kept_read_profile(struct store_reader *reader, const struct selection *selection,
                       struct profile_options options, struct selected_profile *profile, struct error *err) {
    int64_t until_ns = 0;
    struct link link;
    if (selection_tests_ids(selection) && !read_deleted_until(reader, &until_ns, err)) return false;
    if (!until_ns) return true;
    if (!find_only_trace(reader, selection, &link, err)) return false;
    struct kept_copy copy = {0};
    bool ok = read_copy(reader, selection->tenant, link.trace_id, &copy, err);
    if (ok && copy.stored_ns && copy.start_ns <= until_ns) {
        struct collection collection = {
            .dataset = &reader->dataset, .selection = *selection, .options = options};
        struct block_fields fields;
        for (struct slice encoded; ok && next_block(&copy, BLOCK_CHUNK, &encoded, &fields);)
            ok = collect_block(reader, &collection, encoded, &fields, err);
        ok = ok && collection_finish(&collection, profile, err);
        collection_free(&collection);
    }
    column_reader_free(&copy.blob);
    return reader_finish(reader, ok, err);
}
