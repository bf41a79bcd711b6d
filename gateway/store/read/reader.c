#include "base/clock.h"
#include "formats/otlp/attributes.h"
#include "store/format/redaction.h"
#include "store/read/matcher.h"
#include "store/read/reader_state.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* A query reads most pages once, so 512 KiB of cache serve as well as more. */
#define READER_PRAGMAS "PRAGMA cache_size = -512"

static bool begin_reading(struct database *database, const char *path, struct error *err) {
    int64_t application;
    if (access(path, R_OK)) return error_errno(err, "cannot read");
    if (!database_inspect(database, path, &store_format, err) ||
        !database_execute(database, READER_PRAGMAS, err) ||
        !database_ask(database, "PRAGMA application_id", NULL, &application, err))
        return false;
    return application == store_format.application_id ||
           error_set(err, ERROR_INPUT, "it is not a profgate store; name the `path` of a store exporter");
}

static bool is_being_salvaged(const char *path) {
    char aside[PATH_MAX];
    snprintf(aside, sizeof aside, "%s" STORE_SALVAGE_SUFFIX, path);
    return !access(aside, F_OK);
}

struct store_reader *store_reader_open(const char *path, struct error *err) {
    struct store_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        error_no_memory(err);
        return NULL;
    }
    reader->limits.most_rows = STORE_MOST_PROFILE_ROWS;
    reader->damage = is_being_salvaged(path);
    if (begin_reading(&reader->database, path, err)) return reader;
    error_wrap(err, "%s", path);
    store_reader_close(reader);
    return NULL;
}

void store_reader_close(struct store_reader *reader) {
    if (!reader) return;
    database_close(&reader->database);
    VECTOR_EACH(resource, &reader->resources) resource_release(*resource);
    VECTOR_FREE(&reader->resources);
    map_free(&reader->sources);
    column_reader_free(&reader->blob);
    arena_free(&reader->arena);
    free(reader);
}

void store_reader_limit(struct store_reader *reader, struct store_limits limits) {
    if (limits.deadline_ns) reader->limits.deadline_ns = limits.deadline_ns;
    if (limits.cancelled) reader->limits.cancelled = limits.cancelled;
    if (limits.most_rows) reader->limits.most_rows = limits.most_rows;
}

size_t store_reader_damage(const struct store_reader *reader) {
    return reader->damage;
}

uint32_t store_reader_lower_bounds(const struct store_reader *reader) {
    return reader->lower_bounds;
}

bool reader_may_go_on(const struct store_reader *reader, struct error *err) {
    const struct store_limits *limits = &reader->limits;
    if (limits->cancelled && atomic_load(limits->cancelled))
        return error_set(err, ERROR_RETRYABLE, "the query was cancelled");
    return !limits->deadline_ns || clock_monotonic_ns() < limits->deadline_ns ||
           error_set(err, ERROR_RETRYABLE, "the query took too long; choose a shorter time");
}

bool reader_begin(struct store_reader *reader, struct error *err) {
    return database_run(&reader->database, "BEGIN", NULL, err);
}

void reader_end(struct store_reader *reader) {
    struct error ignored;
    database_run(&reader->database, "ROLLBACK", NULL, &ignored);
}

bool reader_tolerates(struct store_reader *reader, const struct error *err) {
    reader->damage += err->kind == ERROR_DAMAGED;
    return err->kind == ERROR_DAMAGED;
}

bool reader_end_rows(struct store_reader *reader, struct rows *rows, bool ok) {
    return (rows_end(rows) || reader_tolerates(reader, rows->err)) && ok;
}

void *reader_keep(struct store_reader *reader, const void *items, size_t size) {
    return size ? (void *)arena_copy(&reader->arena, slice_from(items, size)).data : NULL;
}

bool reader_check(const struct store_reader *reader, struct error *err) {
    return !reader->arena.failed || error_no_memory(err);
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
    struct source source = {.id = id,
                            .tenant = arena_copy(&reader->arena, rows_bytes(row, 0)),
                            .service = arena_copy(&reader->arena, rows_bytes(row, 1)),
                            .resource = reader_own(reader, resource)};
    struct source *kept = reader_keep(reader, &source, sizeof source);
    return (source.resource && !reader->arena.failed &&
            map_put_pointer(&reader->sources, (uint64_t)id, kept)) ||
           error_no_memory(err);
}

bool reader_source(struct store_reader *reader, int64_t id, const struct source **source, struct error *err) {
    if ((*source = map_get_pointer(&reader->sources, (uint64_t)id))) return true;
    struct rows rows =
        rows_begin(&reader->database, "SELECT tenant, service, resource FROM sources WHERE id = ?",
                   PARAMETERS(value_int(id)), err);
    bool ok = !rows_next(&rows) || read_source(reader, id, &rows, err);
    *source = map_get_pointer(&reader->sources, (uint64_t)id);
    return reader_end_rows(reader, &rows, ok);
}

bool reader_sources(struct store_reader *reader, const struct store_filter *filter, struct sources *sources,
                    struct error *err) {
    struct rows rows = rows_begin(
        &reader->database,
        filter->service.size ? "SELECT id FROM sources WHERE tenant = ? AND service = ? ORDER BY id"
                             : "SELECT id FROM sources WHERE tenant = ? ORDER BY service, id",
        PARAMETERS(value_string(filter->tenant), value_string(filter->service)), err);
    bool ok = true;
    while (ok && rows_next(&rows)) {
        const struct source *source;
        ok = reader_may_go_on(reader, err) && reader_source(reader, rows_number(&rows, 0), &source, err) &&
             (!source || VECTOR_PUSH(&sources->list, source) || error_no_memory(err));
    }
    return reader_end_rows(reader, &rows, ok);
}

bool reader_matching_sources(struct store_reader *reader, const struct store_filter *filter,
                             struct sources *sources, struct error *err) {
    struct matcher matcher;
    if (!matcher_init(&matcher, filter, (struct slice){0}, err) ||
        !reader_sources(reader, filter, sources, err))
        return false;
    uint64_t wanted = 0;
    size_t kept = 0;
    VECTOR_EACH(source, &sources->list) wanted |= matcher_test_resource(&matcher, (*source)->resource).tested;
    VECTOR_EACH(source, &sources->list)
        if (matcher_test_resource(&matcher, (*source)->resource).passed == wanted)
            sources->list.items[kept++] = *source;
    sources->list.count = kept;
    return true;
}

static bool may_go_on(void *reader, struct error *err) {
    return reader_may_go_on(reader, err);
}

bool reader_find_keys(struct store_reader *reader, struct keys *keys, struct row_ids *blocks,
                      struct error *err) {
    struct key_search search = {.database = &reader->database, .may_go_on = may_go_on, .context = reader};
    bool ok = key_index_find(&search, keys, blocks, err);
    reader->damage += search.damage;
    return ok;
}

bool reader_blocks(struct store_reader *reader, const struct source *source, enum block_kind kind,
                   const struct store_filter *filter, struct row_ids *blocks, struct error *err) {
    if (!reader_may_go_on(reader, err)) return false;
    struct rows rows =
        rows_begin(&reader->database,
                   "SELECT id FROM blocks WHERE source = ? AND kind = ? AND end_ns >= ? AND start_ns < ?",
                   PARAMETERS(value_int(source->id), value_int(kind), value_int(filter_from(filter)),
                              value_int(filter_to(filter))),
                   err);
    bool ok = true;
    while (ok && rows_next(&rows))
        ok = VECTOR_PUSH(&blocks->list, rows_number(&rows, 0)) || error_no_memory(err);
    return reader_end_rows(reader, &rows, ok);
}

static bool visit_block(struct store_reader *reader, int64_t id, struct block_walk walk, struct error *err) {
    struct rows rows = rows_begin(
        &reader->database,
        walk.wants_body ? "SELECT source, body, stored_ns FROM blocks WHERE id = ? AND kind = ?"
                        : "SELECT source, summary, stored_ns FROM blocks WHERE id = ? AND kind = ?",
        PARAMETERS(value_int(id), value_int(walk.kind)), err);
    struct block block = {.id = id};
    bool ok = !rows_next(&rows) || reader_source(reader, rows_number(&rows, 0), &block.source, err);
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
        if (!reader_may_go_on(reader, err) || !visit_block(reader, *id, walk, err)) return false;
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
