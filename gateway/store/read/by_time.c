/* Adds figures up by time: the heat map of samples, and each JVM's heap and GC curves. */
#include "store/read/reader.h"
#include "store/read/scan.h"

#include <assert.h>

struct plot {
    struct store_reader *reader;
    const struct selection *selection;
    size_t cell_count;
    int64_t cell_ns;
    bool counts;
    int64_t *heat;
    struct store_curves jvm; /* Its resource is NULL until it has a point. */
};

static struct plot plot_of(struct store_reader *reader, const struct selection *selection,
                           size_t cell_count) {
    assert(cell_count && selection->from.ns != INT64_MIN);
    int64_t length_ns = MAX(clamped_subtract(selection->to.ns, selection->from.ns), 1);
    return (struct plot){reader, selection, cell_count, .cell_ns = (length_ns - 1) / (int64_t)cell_count + 1};
}

static size_t cell_at(const struct plot *plot, int64_t time_ns) {
    int64_t offset_ns = MAX(clamped_subtract(time_ns, plot->selection->from.ns), 0);
    return MIN((size_t)(offset_ns / plot->cell_ns), plot->cell_count - 1);
}

static void add_to(int64_t *cell, int64_t amount) {
    *cell = clamped_add(*cell, amount);
}

/* It goes a cell at a time, and past the cells that none of the batched samples falls in. */
static void spread(const struct plot *plot, const struct sample *sample) {
    int64_t given = 0;
    for (int64_t first = 0, end; first < sample->count; first = end) {
        size_t cell = cell_at(plot, sample_time_at(sample, first));
        int64_t cell_end_ns =
            clamped_add(plot->selection->from.ns, clamped_multiply((int64_t)cell + 1, plot->cell_ns));
        end = sample_count_before(sample, cell_end_ns);
        if (end <= first) end = sample->count;
        int64_t due = share_of(sample->value, end, sample->count);
        add_to(&plot->heat[cell], plot->counts ? end - first : due - given);
        given = due;
    }
}

static bool add_samples(void *context, const struct scanned *scanned, struct error *err) {
    (void)err;
    const struct plot *plot = context;
    for (size_t i = 0; i < scanned->rows.count; i++) {
        const struct sample *sample = &scanned->rows.items[i];
        if (sample->time_ns && sample->span_ns && sample->count > 1)
            spread(plot, sample);
        else
            add_to(&plot->heat[cell_at(plot, sample->time_ns ? sample->time_ns : scanned->start_ns)],
                   plot->counts ? sample->count : sample->value);
    }
    return true;
}

bool store_heat_map(struct store_reader *reader, const struct selection *selection, size_t cell_count,
                    bool counts, const int64_t **cells, struct error *err) {
    struct plot plot = plot_of(reader, selection, cell_count);
    plot.counts = counts;
    *cells = plot.heat = ARENA_NEW(&reader->dataset.arena, int64_t, cell_count);
    struct dictionary types;
    struct scan_options options = {
        selection, KEEP_TIMES, &types, NULL, add_samples, &plot, .without_stacks = true};
    bool ok =
        dictionary_init(&types) && plot.heat ? scan_profiles(reader, &options, err) : error_no_memory(err);
    if (ok && types.failed) ok = error_no_memory(err);
    dictionary_free(&types);
    return ok;
}

/* Makes the JVM's curves at its first point. It gives false when memory runs out. */
static bool begin_curves(struct plot *plot, const struct block *block) {
    for (enum curve curve = 0; !plot->jvm.resource && curve < CURVE_COUNT; curve++) {
        int64_t *cells = plot->jvm.cells[curve] =
            ARENA_NEW(&plot->reader->dataset.arena, int64_t, plot->cell_count);
        if (!cells) return false;
        for (size_t i = 0; curve <= CURVE_HEAP_COMMITTED && i < plot->cell_count; i++) cells[i] = -1;
    }
    plot->jvm.resource = block->source->resource;
    return true;
}

static bool read_curves(void *context, const struct block *block, struct error *err) {
    struct plot *plot = context;
    struct column_reader *blob = &plot->reader->blob;
    if (!column_reader_unpack(blob, block->blob, COLUMN_BIT(SUMMARY_MEMORY) | COLUMN_BIT(SUMMARY_PAUSES),
                              err))
        return false;
    int64_t **curves = plot->jvm.cells;
    struct cursor *memory = &blob->columns[SUMMARY_MEMORY], *pauses = &blob->columns[SUMMARY_PAUSES];
    for (int64_t fields[MEMORY_FIELDS] = {0}; cursor_left(memory);) {
        struct jvm_memory point;
        for (size_t i = 0; i < MEMORY_FIELDS; i++) fields[i] = column_near(memory, fields[i]);
        memcpy(&point, fields, sizeof point);
        if (!selection_has_time(plot->selection, point.time_ns)) continue;
        if (!begin_curves(plot, block)) return error_no_memory(err);
        size_t cell = cell_at(plot, point.time_ns);
        curves[CURVE_HEAP_USED][cell] = MAX(curves[CURVE_HEAP_USED][cell], point.heap_used);
        curves[CURVE_HEAP_COMMITTED][cell] = MAX(curves[CURVE_HEAP_COMMITTED][cell], point.heap_committed);
    }
    for (int64_t start_ns = 0; cursor_left(pauses);) {
        start_ns = column_near(pauses, start_ns);
        int64_t length_ns = column_near(pauses, 0);
        /* No answer shows a pause's name and cause. */
        column_text(pauses);
        column_text(pauses);
        if (!selection_has_time(plot->selection, start_ns)) continue;
        if (!begin_curves(plot, block)) return error_no_memory(err);
        add_to(&curves[CURVE_PAUSE_NS][cell_at(plot, start_ns)], MAX(length_ns, 0));
        add_to(&curves[CURVE_PAUSES][cell_at(plot, start_ns)], 1);
    }
    return column_reader_check(blob, err);
}

bool store_curves(struct store_reader *reader, const struct selection *selection, size_t cell_count,
                  struct store_curves *jvms, size_t *count, struct error *err) {
    struct plot plot = plot_of(reader, selection, cell_count);
    struct block_walk walk = {selection->tenant, BLOCK_CHUNK, false, read_curves, &plot};
    struct sources sources = {0};
    struct row_ids blocks = {0};
    size_t room = *count;
    *count = 0;
    bool ok = reader_matching_sources(reader, selection, &sources, err);
    for (size_t i = 0; ok && i < sources.list.count && *count < room; i++) {
        blocks.list.count = 0;
        plot.jvm.resource = NULL;
        ok = reader_blocks(reader, sources.list.items[i], BLOCK_CHUNK, selection, &blocks, err) &&
             reader_walk(reader, &blocks, walk, err);
        if (plot.jvm.resource) jvms[(*count)++] = plot.jvm;
    }
    VECTOR_FREE(&sources.list);
    VECTOR_FREE(&blocks.list);
    return reader_finish(reader, ok, err);
}
