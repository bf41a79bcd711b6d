/* What the store holds: its tenants, and their services. */
#include "query/plausible_time.h"
#include "store/format/span_block.h"
#include "store/read/reader.h"
#include "store/read/series.h"

bool store_tenants(struct store_reader *reader, struct store_texts *tenants, struct error *err) {
    struct text_list texts = {0};
    struct rows rows = rows_begin(&reader->database, "SELECT DISTINCT tenant FROM sources", NULL, err);
    bool ok = true;
    while (ok && rows_next(&rows))
        ok = VECTOR_PUSH(&texts.list, arena_copy(&reader->dataset.arena, rows_bytes(&rows, 0))) ||
             error_no_memory(err);
    *tenants = reader_keep_texts(reader, &texts);
    return reader_finish(reader, reader_end_rows(reader, &rows, ok), err);
}

/* What is known of one service so far. */
struct service_summary {
    struct store_reader *reader;
    const struct selection *selection;
    struct dictionary *dictionary;
    struct store_service service;
    struct extent plausible, stated; /* The second has the times that cannot be true too. */
    bool is_in_time;
    struct map instances; /* The hashes of their IDs. */
    VECTOR(struct store_type) types;
};

#define SELECT_BLOCKS                                                                                        \
    "SELECT id, start_ns, end_ns, stored_ns FROM blocks WHERE source = ?1 AND kind = ?2 AND "

/* ?3 is the earliest plausible time, and ?4 the latest. The block that ends first is nearly always the one
 * that starts first. */
static const char first_blocks[] = SELECT_BLOCKS "end_ns >= ?3 ORDER BY end_ns LIMIT 64";
static const char last_blocks[] = SELECT_BLOCKS "end_ns <= ?4 ORDER BY end_ns DESC LIMIT 4096";
static const char blocks_into_the_future[] =
    SELECT_BLOCKS "end_ns > ?4 AND start_ns <= ?4 ORDER BY end_ns DESC LIMIT 64";
static const char very_last_block[] = SELECT_BLOCKS "1 ORDER BY end_ns DESC LIMIT 1";

static void add_if_plausible(struct extent *extent, int64_t time_ns, int64_t stored_ns) {
    if (time_is_plausible(time_ns, stored_ns)) extent_add(extent, time_ns);
}

static bool add_spans(void *context, const struct block *block, struct error *err) {
    struct span_block spans = {0};
    bool ok = span_block_open(&spans, block->blob, err);
    for (struct span span; ok && span_block_next_span(&spans, &span);) {
        add_if_plausible(context, span.start_ns, block->stored_ns);
        add_if_plausible(context, span.end_ns, block->stored_ns);
    }
    span_block_free(&spans);
    return ok;
}

static bool add_blocks(struct service_summary *summary, const struct store_source *source,
                       enum block_kind kind, const char *sql, struct error *err) {
    struct store_reader *reader = summary->reader;
    struct rows rows =
        rows_begin(&reader->database, sql,
                   PARAMETERS(value_int(source->id), value_int(kind), value_int(EARLIEST_PLAUSIBLE_NS),
                              value_int(clock_epoch_ns() + PLAUSIBLE_CLOCK_SKEW_NS)),
                   err);
    struct extent *plausible = &summary->plausible;
    bool ok = true;
    while (ok && rows_next(&rows)) {
        int64_t id = rows_number(&rows, 0), start_ns = rows_number(&rows, 1), end_ns = rows_number(&rows, 2),
                stored_ns = rows_number(&rows, 3);
        if (sql == last_blocks && end_ns < plausible->end_ns) break;
        if (start_ns > 0) extent_add(&summary->stated, start_ns);
        extent_add(&summary->stated, end_ns);
        add_if_plausible(plausible, start_ns, stored_ns);
        add_if_plausible(plausible, end_ns, stored_ns);
        bool may_hide_later = time_is_ahead(end_ns, stored_ns) && !time_is_ahead(start_ns, stored_ns) &&
                              stored_ns > plausible->end_ns;
        bool may_hide_earlier = sql == first_blocks && start_ns < EARLIEST_PLAUSIBLE_NS;
        if (kind != BLOCK_SPANS || !(may_hide_later || may_hide_earlier)) continue;
        struct block_walk walk = {source->tenant, kind, true, add_spans, plausible};
        ok = reader_visit_block(reader, id, walk, err);
    }
    return reader_end_rows(reader, &rows, ok);
}

/* Only the blocks at either end of the index by time are looked at. One that has a wrong time beside right
 * ones is opened, if it holds spans. */
static bool note_times(struct service_summary *summary, const struct store_source *source,
                       enum block_kind kind, struct error *err) {
    const char *const queries[] = {last_blocks, blocks_into_the_future, very_last_block, first_blocks};
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        if (!add_blocks(summary, source, kind, queries[i], err)) return false;
    return true;
}

static bool note_type(struct service_summary *summary, const struct store_series *series) {
    const struct profile_kind_info *info = profile_kind_info(series->type.kind);
    struct slice name =
        *info->name ? slice_of(info->name) : dictionary_string(summary->dictionary, series->type.type);
    VECTOR_EACH(known, &summary->types)
        if (slice_equal(known->name, name)) return true;
    struct arena *arena = &summary->reader->dataset.arena;
    struct store_type type = {arena_copy(arena, name),
                              arena_copy(arena, dictionary_string(summary->dictionary, series->type.unit)),
                              series->type.kind};
    return VECTOR_PUSH(&summary->types, type);
}

static bool note_types(struct service_summary *summary, const struct store_source *source,
                       struct error *err) {
    struct series_list all = {0};
    bool ok = series_of_source(summary->reader, source, summary->dictionary, &all, err);
    VECTOR_EACH(series, &all.list) {
        if (!ok || series->is_redundant) continue;
        int64_t has_profile;
        ok = reader_ask(summary->reader, "SELECT 1 FROM " PROFILES_IN_TIME " AND series = ?1",
                        IN_TIME(series->id, 0, summary->selection), &has_profile, err);
        bool has_rollup = false;
        if (ok && !has_profile)
            ok = reader_has_rollup(summary->reader, source->id, series->id, summary->selection, &has_rollup,
                                   err);
        if (ok && (has_profile || has_rollup) && !note_type(summary, series)) ok = error_no_memory(err);
    }
    VECTOR_FREE(&all.list);
    return ok;
}

static bool note_rollups(struct service_summary *summary, const struct store_source *source, bool *is_in_time,
                         struct error *err) {
    static const char sql[] = "SELECT min(start_ns), max(end_ns) FROM rollups"
                              "  WHERE source = ? AND start_ns >= ? AND end_ns <= ?";
    struct store_reader *reader = summary->reader;
    *is_in_time = false;
    if (!reader->has_rollups) return true;
    struct rows rows = rows_begin(&reader->database, sql,
                                  PARAMETERS(value_int(source->id), value_int(EARLIEST_PLAUSIBLE_NS),
                                             value_int(clock_epoch_ns() + PLAUSIBLE_CLOCK_SKEW_NS)),
                                  err);
    if (rows_next(&rows) && rows_number(&rows, 0))
        extent_join(&summary->plausible, rows_number(&rows, 0), rows_number(&rows, 1));
    bool has_requests = false;
    bool ok = reader_end_rows(reader, &rows, true) &&
              reader_has_rollup(reader, source->id, -1, summary->selection, is_in_time, err) &&
              reader_has_rollup(reader, source->id, 0, summary->selection, &has_requests, err);
    summary->service.has_spans |= has_requests;
    return ok;
}

static bool note_source(struct service_summary *summary, const struct store_source *source,
                        struct error *err) {
    int64_t last[BLOCK_SPANS + 1];
    for (enum block_kind kind = BLOCK_CHUNK; kind <= BLOCK_SPANS; kind++)
        if (!note_times(summary, source, kind, err) ||
            !reader_last_block(summary->reader, source->id, kind, summary->selection, &last[kind], err))
            return false;
    bool has_rollups;
    if (!note_rollups(summary, source, &has_rollups, err)) return false;
    if (!last[BLOCK_CHUNK] && !last[BLOCK_SPANS] && !has_rollups) return true;
    summary->is_in_time = true;
    summary->service.has_spans |= last[BLOCK_SPANS] != 0;
    struct slice instance = resource_text(source->resource, "service.instance.id");
    if (instance.size && !map_put(&summary->instances, hash_bytes(instance), 1)) return error_no_memory(err);
    return note_types(summary, source, err);
}

static int compare_types(const void *first, const void *second) {
    const struct store_type *a = first, *b = second;
    return a->kind != b->kind ? COMPARE(a->kind, b->kind) : slice_compare(a->name, b->name);
}

static struct store_service finish(struct service_summary *summary) {
    struct store_service service = summary->service;
    /* A service whose clock is always wrong has only the times that it stated. */
    struct extent extent =
        summary->plausible.start_ns <= summary->plausible.end_ns ? summary->plausible : summary->stated;
    service.first_ns = extent.start_ns;
    service.last_ns = extent.end_ns;
    service.instance_count = summary->instances.count;
    map_free(&summary->instances);
    VECTOR_SORT(&summary->types, compare_types);
    service.types =
        reader_keep(summary->reader, summary->types.items, summary->types.count * sizeof *service.types);
    service.type_count = summary->types.count;
    VECTOR_FREE(&summary->types);
    return service;
}

bool store_services(struct store_reader *reader, const struct selection *selection,
                    const struct store_service **services, size_t *count, struct error *err) {
    struct sources sources = {0};
    struct dictionary dictionary;
    bool ok = (dictionary_init(&dictionary) || error_no_memory(err)) &&
              reader_sources(reader, selection, &sources, err);
    struct store_service *list =
        ARENA_NEW(&reader->dataset.arena, struct store_service, sources.list.count + 1);
    *services = list;
    *count = 0;
    for (size_t next = 0; ok && list && next < sources.list.count;) {
        struct service_summary summary = {.reader = reader,
                                          .selection = selection,
                                          .dictionary = &dictionary,
                                          .service = {.name = sources.list.items[next]->service},
                                          .plausible = EXTENT_EMPTY,
                                          .stated = EXTENT_EMPTY};
        while (ok && next < sources.list.count &&
               slice_equal(sources.list.items[next]->service, summary.service.name))
            ok = reader_may_go_on(reader, err) && note_source(&summary, sources.list.items[next++], err);
        list[*count] = finish(&summary);
        *count += summary.is_in_time;
    }
    reader->dataset.arena.failed |= dictionary.failed;
    dictionary_free(&dictionary);
    VECTOR_FREE(&sources.list);
    return reader_finish(reader, ok, err);
}

bool store_resolve_start(struct store_reader *reader, struct selection *selection, struct error *err) {
    if (selection->from.origin != TIME_AFTER_START && selection->to.origin != TIME_AFTER_START) return true;
    struct selection at_any_time = selection_of_service(selection->tenant, selection->service);
    const struct store_service *services;
    size_t count;
    if (!store_services(reader, &at_any_time, &services, &count, err)) return false;
    int64_t start_ns = count ? INT64_MAX : 0;
    for (size_t i = 0; i < count; i++) start_ns = MIN(start_ns, services[i].first_ns);
    selection_resolve_start(selection, start_ns);
    return true;
}
