#include "store/read/reader_state.h"

#include "base/clock.h"
#include "formats/otlp/attributes.h"
#include "query/matcher.h"
#include "store/format/redaction.h"

/* Taking a snapshot costs system calls, which would dominate if each block had its own. Keeping one makes the
 * writer wait when its log is full. This is long beside the first, and short beside the writer's patience. */
#define LONGEST_SNAPSHOT_NS (5 * NS_PER_MS)

static void end_snapshot(struct store_reader *reader) {
    struct error ignored;
    /* Statements that are still being stepped outlast a commit. It fails if one of them has met damage. */
    if (reader->snapshot_until_ns) database_run(&reader->database, "COMMIT", NULL, &ignored);
    database_roll_back(&reader->database);
    reader->snapshot_until_ns = 0;
}

bool reader_may_go_on(struct store_reader *reader, struct error *err) {
    const struct store_limits *limits = &reader->limits;
    int64_t now_ns = clock_monotonic_ns();
    if (limits->cancelled && atomic_load(limits->cancelled))
        return error_set(err, ERROR_RETRYABLE, "the query was cancelled");
    if (limits->deadline_ns && now_ns >= limits->deadline_ns)
        return error_set(err, ERROR_RETRYABLE, "the query took too long; choose a shorter time");
    if (now_ns < reader->snapshot_until_ns) return true;
    end_snapshot(reader);
    reader->snapshot_until_ns = now_ns + LONGEST_SNAPSHOT_NS;
    return database_run(&reader->database, "BEGIN", NULL, err);
}

bool reader_tolerates(struct store_reader *reader, const struct error *err) {
    reader->dataset.damage += err->kind == ERROR_DAMAGED;
    return err->kind == ERROR_DAMAGED;
}

bool reader_end_rows(struct store_reader *reader, struct rows *rows, bool ok) {
    return (rows_end(rows) || reader_tolerates(reader, rows->err)) && ok;
}

void *reader_keep(struct store_reader *reader, const void *items, size_t size) {
    return size ? (void *)arena_copy(&reader->dataset.arena, slice_from(items, size)).data : NULL;
}

bool reader_finish(struct store_reader *reader, bool ok, struct error *err) {
    end_snapshot(reader);
    return ok && (!reader->dataset.arena.failed || error_no_memory(err));
}

struct resource *reader_own(struct store_reader *reader, struct resource *resource) {
    if (resource && VECTOR_PUSH(&reader->resources, resource)) return resource;
    resource_release(resource);
    return NULL;
}

static struct resource *unpack_resource(struct store_reader *reader, struct slice blob, struct error *err) {
    if (!column_reader_unpack(&reader->blob, blob, COLUMNS_ALL, err)) return NULL;
    struct cursor *bytes = &reader->blob.columns[RESOURCE_BYTES];
    struct resource *resource = otlp_resource_read(cursor_take(bytes, cursor_left(bytes)), err);
    if (resource)
        redaction_apply(resource);
    else if (err->kind != ERROR_SYSTEM)
        columns_fail(err);
    return resource;
}

static struct resource *resource_of_service(struct slice service) {
    struct resource *resource = resource_new();
    if (resource && resource_set(resource, SLICE("service.name"), value_string(service))) return resource;
    resource_release(resource);
    return NULL;
}

/* A source whose resource is damaged keeps its name, and so its blocks. */
static bool read_source(struct store_reader *reader, int64_t id, const struct rows *row, struct error *err) {
    struct resource *resource = unpack_resource(reader, rows_bytes(row, 2), err);
    if (!resource && !reader_tolerates(reader, err)) return false;
    if (!resource) resource = resource_of_service(rows_bytes(row, 1));
    struct store_source source = {.id = id,
                                  .tenant = arena_copy(&reader->dataset.arena, rows_bytes(row, 0)),
                                  .service = arena_copy(&reader->dataset.arena, rows_bytes(row, 1)),
                                  .resource = reader_own(reader, resource)};
    struct store_source *kept = reader_keep(reader, &source, sizeof source);
    return (source.resource && !reader->dataset.arena.failed &&
            map_put_pointer(&reader->sources, (uint64_t)id, kept)) ||
           error_no_memory(err);
}

bool reader_find_source(struct store_reader *reader, int64_t id, const struct store_source **source,
                        struct error *err) {
    if ((*source = map_get_pointer(&reader->sources, (uint64_t)id))) return true;
    struct rows rows =
        rows_begin(&reader->database, "SELECT tenant, service, resource FROM sources WHERE id = ?",
                   PARAMETERS(value_int(id)), err);
    bool ok = !rows_next(&rows) || read_source(reader, id, &rows, err);
    *source = map_get_pointer(&reader->sources, (uint64_t)id);
    return reader_end_rows(reader, &rows, ok);
}

bool reader_sources(struct store_reader *reader, const struct selection *selection, struct sources *sources,
                    struct error *err) {
    struct rows rows = rows_begin(
        &reader->database,
        selection->service.size ? "SELECT id FROM sources WHERE tenant = ? AND service = ? ORDER BY id"
                                : "SELECT id FROM sources WHERE tenant = ? ORDER BY service, id",
        PARAMETERS(value_string(selection->tenant), value_string(selection->service)), err);
    bool ok = true;
    while (ok && rows_next(&rows)) {
        const struct store_source *source;
        if (selection->source && selection->source != rows_number(&rows, 0)) continue;
        ok = reader_may_go_on(reader, err) &&
             reader_find_source(reader, rows_number(&rows, 0), &source, err) &&
             (!source || VECTOR_PUSH(&sources->list, source) || error_no_memory(err));
    }
    return reader_end_rows(reader, &rows, ok);
}

bool reader_matching_sources(struct store_reader *reader, const struct selection *selection,
                             struct sources *sources, struct error *err) {
    struct matcher matcher;
    matcher_init(&matcher, selection);
    if (!reader_sources(reader, selection, sources, err)) return false;
    size_t kept = 0;
    VECTOR_EACH(source, &sources->list) matcher_note_resource(&matcher, (*source)->resource);
    VECTOR_EACH(source, &sources->list)
        if (matcher_has_resource(&matcher, (*source)->resource)) sources->list.items[kept++] = *source;
    sources->list.count = kept;
    return true;
}

static bool may_go_on(void *reader, struct error *err) {
    return reader_may_go_on(reader, err);
}

bool reader_find_keys(struct store_reader *reader, struct keys keys, struct row_ids *blocks,
                      struct error *err) {
    struct key_search search = {&reader->database, may_go_on, reader, .keys = keys};
    bool ok = key_index_find(&search, err);
    reader->dataset.damage += search.damage;
    *blocks = search.blocks;
    return ok;
}

bool reader_blocks(struct store_reader *reader, const struct store_source *source, enum block_kind kind,
                   const struct selection *selection, struct row_ids *blocks, struct error *err) {
    if (!reader_may_go_on(reader, err)) return false;
    struct rows rows = rows_begin(&reader->database, "SELECT id FROM " BLOCKS_IN_TIME,
                                  IN_TIME(source->id, kind, selection), err);
    bool ok = true;
    while (ok && rows_next(&rows))
        ok = VECTOR_PUSH(&blocks->list, rows_number(&rows, 0)) || error_no_memory(err);
    return reader_end_rows(reader, &rows, ok);
}

bool reader_ask(struct store_reader *reader, const char *sql, const struct value *parameters, int64_t *answer,
                struct error *err) {
    return database_ask(&reader->database, sql, parameters, answer, err) || reader_tolerates(reader, err);
}

bool reader_last_block(struct store_reader *reader, int64_t source, enum block_kind kind,
                       const struct selection *selection, int64_t *id, struct error *err) {
    return reader_ask(reader, "SELECT id FROM " BLOCKS_IN_TIME " ORDER BY end_ns DESC LIMIT 1",
                      IN_TIME(source, kind, selection), id, err);
}

bool reader_has_rollup(struct store_reader *reader, int64_t source, int64_t series,
                       const struct selection *selection, bool *has_one, struct error *err) {
    const char *sql =
        series < 0 ? "SELECT 1 FROM " ROLLUPS_IN_TIME : "SELECT 1 FROM " ROLLUPS_IN_TIME " AND series = ?2";
    int64_t answer = 0;
    bool ok =
        !reader->has_rollups || reader_ask(reader, sql, IN_TIME(source, series, selection), &answer, err);
    *has_one = answer;
    return ok;
}

bool reader_visit_block(struct store_reader *reader, int64_t id, struct block_walk walk, struct error *err) {
    if (!reader_may_go_on(reader, err)) return false;
    struct rows rows = rows_begin(
        &reader->database,
        walk.wants_body ? "SELECT source, body, stored_ns FROM blocks WHERE id = ? AND kind = ?"
                        : "SELECT source, summary, stored_ns FROM blocks WHERE id = ? AND kind = ?",
        PARAMETERS(value_int(id), value_int(walk.kind)), err);
    struct block block = {.id = id};
    bool ok = !rows_next(&rows) || reader_find_source(reader, rows_number(&rows, 0), &block.source, err);
    if (ok && block.source && slice_equal(block.source->tenant, walk.tenant)) {
        block.blob = rows_bytes(&rows, 1);
        block.stored_ns = rows_number(&rows, 2);
        ok = walk.visit(walk.context, &block, err) || reader_tolerates(reader, err);
    }
    return reader_end_rows(reader, &rows, ok);
}

bool reader_walk(struct store_reader *reader, const struct row_ids *blocks, struct block_walk walk,
                 struct error *err) {
    VECTOR_EACH(id, &blocks->list)
        if (!reader_visit_block(reader, *id, walk, err)) return false;
    return true;
}

static int compare_texts(const void *a, const void *b) {
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

struct store_texts reader_keep_texts(struct store_reader *reader, struct text_list *texts) {
    struct slice *items = texts->list.items;
    size_t count = 0;
    VECTOR_SORT(&texts->list, compare_texts);
    VECTOR_EACH(text, &texts->list)
        if (!count || !slice_equal(*text, items[count - 1])) items[count++] = *text;
    const struct slice *kept = reader_keep(reader, items, count * sizeof *items);
    VECTOR_FREE(&texts->list);
    return (struct store_texts){kept, kept ? count : 0};
}
