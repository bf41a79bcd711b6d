/* When the store has data: for a selection, and for each version of a service. */
#include "query/plausible_time.h"
#include "store/read/reader.h"
#include "store/read/reader_state.h"

struct stretches {
    VECTOR(struct extent) list;
};

static bool add_stretches(struct store_reader *reader, const char *sql, const struct value *parameters,
                          const struct selection *selection, struct stretches *stretches, struct error *err) {
    if (!reader_may_go_on(reader, err)) return false;
    struct rows rows = rows_begin(&reader->database, sql, parameters, err);
    bool ok = true;
    while (ok && rows_next(&rows)) {
        struct extent stretch = {selection_clamp(selection, rows_number(&rows, 0)),
                                 selection_clamp(selection, rows_number(&rows, 1))};
        if (stretch.start_ns < EARLIEST_PLAUSIBLE_NS) stretch.start_ns = stretch.end_ns;
        ok = VECTOR_PUSH(&stretches->list, stretch) || error_no_memory(err);
    }
    return reader_end_rows(reader, &rows, ok);
}

static int compare_starts(const void *a, const void *b) {
    return COMPARE(((const struct extent *)a)->start_ns, ((const struct extent *)b)->start_ns);
}

/* Joins the stretches from `first` on where they overlap, and gives their length. */
static int64_t join_stretches(struct stretches *stretches, size_t first) {
    if (stretches->list.count == first) return 0;
    struct extent *items = stretches->list.items + first;
    size_t count = stretches->list.count - first, kept = 1;
    qsort(items, count, sizeof *items, compare_starts);
    for (size_t i = 1; i < count; i++) {
        if (items[i].start_ns <= items[kept - 1].end_ns)
            extent_add(&items[kept - 1], items[i].end_ns);
        else
            items[kept++] = items[i];
    }
    stretches->list.count = first + kept;
    int64_t length_ns = 0;
    for (size_t i = 0; i < kept; i++)
        length_ns = clamped_add(length_ns, clamped_subtract(items[i].end_ns, items[i].start_ns));
    return length_ns;
}

static bool add_source(struct store_reader *reader, const struct store_source *source,
                       const struct selection *selection, struct stretches *stretches, int64_t *jvm_ns,
                       struct error *err) {
    static const char blocks[] = "SELECT start_ns, end_ns FROM " BLOCKS_IN_TIME;
    size_t first = stretches->list.count;
    if (!add_stretches(reader, blocks, IN_TIME(source->id, BLOCK_CHUNK, selection), selection, stretches,
                       err))
        return false;
    *jvm_ns = clamped_add(*jvm_ns, join_stretches(stretches, first));
    bool ok =
        add_stretches(reader, blocks, IN_TIME(source->id, BLOCK_SPANS, selection), selection, stretches, err);
    if (ok && reader->has_rollups)
        ok = add_stretches(reader, "SELECT start_ns, end_ns FROM " ROLLUPS_IN_TIME,
                           IN_TIME(source->id, 0, selection), selection, stretches, err);
    join_stretches(stretches, first);
    return ok;
}

static struct extent extent_of(const struct stretches *stretches) {
    struct extent extent = EXTENT_EMPTY;
    VECTOR_EACH(stretch, &stretches->list) extent_join(&extent, stretch->start_ns, stretch->end_ns);
    return extent;
}

bool store_coverage(struct store_reader *reader, const struct selection *selection,
                    struct store_coverage *coverage, struct error *err) {
    *coverage = (struct store_coverage){0};
    struct sources sources = {0};
    struct stretches stretches = {0};
    bool ok = reader_matching_sources(reader, selection, &sources, err);
    VECTOR_EACH(source, &sources.list)
        ok = ok && add_source(reader, *source, selection, &stretches, &coverage->jvm_ns, err);
    coverage->covered_ns = join_stretches(&stretches, 0);
    coverage->extent = extent_of(&stretches);
    VECTOR_FREE(&sources.list);
    VECTOR_FREE(&stretches.list);
    return reader_finish(reader, ok, err);
}

static int compare_versions(const void *first, const void *second) {
    const struct store_version *a = first, *b = second;
    int order = COMPARE(a->extent.start_ns, b->extent.start_ns);
    return order ? order : slice_compare(a->name, b->name);
}

static struct slice version_of(struct store_reader *reader, const struct resource *resource) {
    const struct value *value = resource_get(resource, SLICE(VERSION_ATTRIBUTE));
    struct buffer text = {0};
    if (value) value_append_text(&text, *value);
    struct slice name = arena_copy(&reader->dataset.arena, buffer_slice(&text));
    reader->dataset.arena.failed |= text.failed;
    buffer_free(&text);
    return name;
}

bool store_versions(struct store_reader *reader, const struct selection *selection,
                    const struct store_version **versions, size_t *count, struct error *err) {
    struct sources sources = {0};
    struct stretches stretches = {0};
    bool ok = reader_matching_sources(reader, selection, &sources, err);
    struct store_version *list =
        ARENA_NEW(&reader->dataset.arena, struct store_version, sources.list.count + 1);
    *versions = list;
    *count = 0;
    for (size_t i = 0; ok && list && i < sources.list.count; i++) {
        struct slice name = version_of(reader, sources.list.items[i]->resource);
        int64_t jvm_ns = 0;
        stretches.list.count = 0;
        ok = !name.size || add_source(reader, sources.list.items[i], selection, &stretches, &jvm_ns, err);
        if (!stretches.list.count) continue;
        size_t at = 0;
        while (at < *count && !slice_equal(list[at].name, name)) at++;
        if (at == *count) list[(*count)++] = (struct store_version){name, EXTENT_EMPTY};
        struct extent extent = extent_of(&stretches);
        extent_join(&list[at].extent, extent.start_ns, extent.end_ns);
    }
    if (list) qsort(list, *count, sizeof *list, compare_versions);
    VECTOR_FREE(&sources.list);
    VECTOR_FREE(&stretches.list);
    return reader_finish(reader, ok, err);
}
