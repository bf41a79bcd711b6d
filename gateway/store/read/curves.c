/* Each JVM's memory counters and GC pauses. */
#include "store/read/reader_state.h"

struct plotting {
    struct store_reader *reader;
    const struct store_filter *filter;
    struct map texts; /* The few names and causes, by their hash. */
    VECTOR(struct jvm_memory) memory;
    VECTOR(struct store_pause) pauses;
    size_t points; /* Of the JVMs before. */
};

static struct slice keep_text(struct plotting *plotting, struct slice text) {
    const void *known = map_get_pointer(&plotting->texts, hash_bytes(text));
    if (known || !text.size) return slice_from(known, text.size);
    text = arena_copy(&plotting->reader->arena, text);
    if (text.size) map_put_pointer(&plotting->texts, hash_bytes(text), (void *)text.data);
    return text;
}

static bool read_memory(struct plotting *plotting, struct cursor *in) {
    for (int64_t fields[MEMORY_FIELDS] = {0}; cursor_left(in);) {
        struct jvm_memory point;
        for (size_t i = 0; i < MEMORY_FIELDS; i++) fields[i] = column_near(in, fields[i]);
        memcpy(&point, fields, sizeof point);
        if (filter_has_time(plotting->filter, point.time_ns) && !VECTOR_PUSH(&plotting->memory, point))
            return false;
    }
    return true;
}

static bool read_pauses(struct plotting *plotting, struct cursor *in) {
    for (struct store_pause pause = {0}; cursor_left(in);) {
        pause.start_ns = column_near(in, pause.start_ns);
        pause.end_ns = column_near(in, pause.start_ns);
        pause.name = keep_text(plotting, column_text(in));
        pause.cause = keep_text(plotting, column_text(in));
        bool overlaps =
            pause.end_ns >= filter_from(plotting->filter) && pause.start_ns < filter_to(plotting->filter);
        if (overlaps && !VECTOR_PUSH(&plotting->pauses, pause)) return false;
    }
    return true;
}

static bool read_curves(void *context, const struct block *block, struct error *err) {
    struct plotting *plotting = context;
    struct column_reader *blob = &plotting->reader->blob;
    if (!column_reader_unpack(blob, block->blob, COLUMN_BIT(SUMMARY_MEMORY) | COLUMN_BIT(SUMMARY_PAUSES),
                              err))
        return false;
    if (!read_memory(plotting, &blob->columns[SUMMARY_MEMORY]) ||
        !read_pauses(plotting, &blob->columns[SUMMARY_PAUSES]))
        return error_no_memory(err);
    size_t most = plotting->reader->limits.most_rows;
    if (plotting->points + plotting->memory.count + plotting->pauses.count > most)
        return error_set(err, ERROR_TOO_LARGE, "the curves have more than %zu points; choose a shorter time",
                         most);
    return column_reader_check(blob, err);
}

/* Both kinds of point start with their time. */
static int compare_times(const void *a, const void *b) {
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static struct store_curves finish(struct plotting *plotting, const struct source *source) {
    VECTOR_SORT(&plotting->memory, compare_times);
    VECTOR_SORT(&plotting->pauses, compare_times);
    struct store_curves curves = {.resource = source->resource,
                                  .memory = reader_keep(plotting->reader, plotting->memory.items,
                                                        plotting->memory.count * sizeof *curves.memory),
                                  .memory_count = plotting->memory.count,
                                  .pauses = reader_keep(plotting->reader, plotting->pauses.items,
                                                        plotting->pauses.count * sizeof *curves.pauses),
                                  .pause_count = plotting->pauses.count};
    plotting->points += curves.memory_count + curves.pause_count;
    plotting->memory.count = plotting->pauses.count = 0;
    return curves;
}

bool store_curves(struct store_reader *reader, const struct store_filter *filter,
                  const struct store_curves **jvms, size_t *count, struct error *err) {
    struct plotting plotting = {.reader = reader, .filter = filter};
    struct block_walk walk = {filter->tenant, BLOCK_CHUNK, false, read_curves, &plotting};
    struct sources sources = {0};
    struct row_ids blocks = {0};
    bool ok = reader_matching_sources(reader, filter, &sources, err);
    struct store_curves *list = ARENA_NEW(&reader->arena, struct store_curves, sources.list.count + 1);
    *jvms = list;
    *count = 0;
    VECTOR_EACH(source, &sources.list) {
        blocks.list.count = 0;
        ok = ok && reader_check(reader, err) &&
             reader_blocks(reader, *source, BLOCK_CHUNK, filter, &blocks, err) &&
             reader_walk(reader, &blocks, walk, err);
        if (ok && (plotting.memory.count || plotting.pauses.count))
            list[(*count)++] = finish(&plotting, *source);
    }
    VECTOR_FREE(&sources.list);
    VECTOR_FREE(&blocks.list);
    VECTOR_FREE(&plotting.memory);
    VECTOR_FREE(&plotting.pauses);
    map_free(&plotting.texts);
    return ok && reader_check(reader, err);
}
