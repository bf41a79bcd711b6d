/* What the store holds: its tenants, and their services. */
#include "store/read/series.h"
#include "store/read/time_range.h"

bool store_tenants(struct store_reader *reader, struct store_texts *tenants, struct error *err) {
    struct text_list texts = {0};
    struct rows rows = rows_begin(&reader->database, "SELECT DISTINCT tenant FROM sources", NULL, err);
    bool ok = true;
    while (ok && rows_next(&rows))
        ok = VECTOR_PUSH(&texts.list, arena_copy(&reader->arena, rows_bytes(&rows, 0))) ||
             error_no_memory(err);
    *tenants = reader_keep_texts(reader, &texts);
    return reader_end_rows(reader, &rows, ok) && reader_check(reader, err);
}

struct ranked_type {
    struct store_type type;
    enum profile_kind kind;
};

/* Of one service. */
struct survey {
    struct store_reader *reader;
    const struct store_filter *filter;
    struct dictionary *dictionary;
    struct store_service service;
    struct time_range range;
    bool is_in_time;
    struct text_list versions, instances;
    VECTOR(struct ranked_type) types;
};

static bool has_rows_in_time(struct survey *survey, const char *sql, int64_t owner, enum block_kind kind,
                             bool *has, struct error *err) {
    int64_t found;
    bool ok =
        database_ask(&survey->reader->database, sql,
                     PARAMETERS(value_int(filter_from(survey->filter)), value_int(filter_to(survey->filter)),
                                value_int(owner), value_int(kind)),
                     &found, err);
    *has = found;
    return ok || reader_tolerates(survey->reader, err);
}

static bool note_type(struct survey *survey, const struct series *series) {
    const struct profile_kind_info *info = profile_kind_info(series->type.kind);
    struct slice name =
        *info->name ? slice_of(info->name) : dictionary_string(survey->dictionary, series->type.type);
    VECTOR_EACH(known, &survey->types)
        if (slice_equal(known->type.name, name)) return true;
    struct arena *arena = &survey->reader->arena;
    struct store_type type = {arena_copy(arena, name),
                              arena_copy(arena, dictionary_string(survey->dictionary, series->type.unit)),
                              series->is_snapshot};
    return VECTOR_PUSH(&survey->types, (struct ranked_type){type, series->type.kind});
}

static bool note_types(struct survey *survey, const struct source *source, struct error *err) {
    struct series_list all = {0};
    bool ok = series_of_source(survey->reader, source, survey->dictionary, &all, err), has = false;
    VECTOR_EACH(series, &all.list) {
        if (!ok || series->is_redundant) continue;
        ok = has_rows_in_time(survey,
                              "SELECT 1 FROM profiles WHERE end_ns >= ? AND start_ns < ? AND series = ?",
                              series->id, 0, &has, err) &&
             (!has || note_type(survey, series) || error_no_memory(err));
    }
    VECTOR_FREE(&all.list);
    return ok;
}

static bool note_text(struct text_list *texts, const struct source *source, const char *key) {
    struct slice text = resource_text(source->resource, key);
    return !text.size || VECTOR_PUSH(&texts->list, text);
}

static bool note_source(struct survey *survey, const struct source *source, struct error *err) {
    bool has[BLOCK_SPANS + 1];
    for (enum block_kind kind = BLOCK_CHUNK; kind <= BLOCK_SPANS; kind++)
        if (!time_range_add(&survey->range, survey->reader, source, kind, err) ||
            !has_rows_in_time(
                survey, "SELECT 1 FROM blocks WHERE end_ns >= ? AND start_ns < ? AND source = ? AND kind = ?",
                source->id, kind, &has[kind], err))
            return false;
    if (!has[BLOCK_CHUNK] && !has[BLOCK_SPANS]) return true;
    survey->is_in_time = true;
    survey->service.has_spans |= has[BLOCK_SPANS];
    if (!note_text(&survey->versions, source, "service.version") ||
        !note_text(&survey->instances, source, "service.instance.id"))
        return error_no_memory(err);
    return note_types(survey, source, err);
}

static int compare_types(const void *first, const void *second) {
    const struct ranked_type *a = first, *b = second;
    return a->kind != b->kind ? COMPARE(a->kind, b->kind) : slice_compare(a->type.name, b->type.name);
}

static struct store_service finish(struct survey *survey) {
    struct store_service service = survey->service;
    struct extent extent = time_range_result(&survey->range);
    service.first_ns = extent.start_ns;
    service.last_ns = extent.end_ns;
    service.versions = reader_keep_texts(survey->reader, &survey->versions);
    service.instances = reader_keep_texts(survey->reader, &survey->instances);
    VECTOR_SORT(&survey->types, compare_types);
    struct store_type *types = ARENA_NEW(&survey->reader->arena, struct store_type, survey->types.count + 1);
    VECTOR_EACH(ranked, &survey->types)
        if (types) types[service.type_count++] = ranked->type;
    service.types = types;
    VECTOR_FREE(&survey->types);
    return service;
}

bool store_services(struct store_reader *reader, const struct store_filter *filter,
                    const struct store_service **services, size_t *count, struct error *err) {
    struct sources sources = {0};
    struct dictionary dictionary;
    bool ok = (dictionary_init(&dictionary) || error_no_memory(err)) &&
              reader_sources(reader, filter, &sources, err);
    struct store_service *list = ARENA_NEW(&reader->arena, struct store_service, sources.list.count + 1);
    *services = list;
    *count = 0;
    for (size_t next = 0; ok && list && next < sources.list.count;) {
        struct survey survey = {.reader = reader,
                                .filter = filter,
                                .dictionary = &dictionary,
                                .service = {.name = sources.list.items[next]->service},
                                .range = {EXTENT_EMPTY, EXTENT_EMPTY}};
        while (ok && next < sources.list.count &&
               slice_equal(sources.list.items[next]->service, survey.service.name)) {
            ok = reader_may_go_on(reader, err) && reader_begin(reader, err) &&
                 note_source(&survey, sources.list.items[next++], err);
            reader_end(reader);
        }
        list[*count] = finish(&survey);
        *count += survey.is_in_time;
    }
    reader->arena.failed |= dictionary.failed;
    dictionary_free(&dictionary);
    VECTOR_FREE(&sources.list);
    return ok && reader_check(reader, err);
}
