/* Adds samples up by time, for a heat map. */
#include "store/read/reader.h"
#include "store/read/scan.h"

#include <assert.h>

struct plot {
    const struct selection *selection;
    size_t cell_count;
    int64_t cell_ns;
    bool counts;
    int64_t *heat;
};

static struct plot plot_of(const struct selection *selection, size_t cell_count, bool counts, int64_t *heat) {
    assert(cell_count && selection->from.ns != INT64_MIN);
    int64_t length_ns = MAX(clamped_subtract(selection->to.ns, selection->from.ns), 1);
    return (struct plot){selection, cell_count, (length_ns - 1) / (int64_t)cell_count + 1, counts, heat};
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

static void add_sample(const struct plot *plot, const struct sample *sample, int64_t usual_time_ns) {
    if (sample->time_ns && sample->span_ns && sample->count > 1)
        spread(plot, sample);
    else
        add_to(&plot->heat[cell_at(plot, sample->time_ns ? sample->time_ns : usual_time_ns)],
               plot->counts ? sample->count : sample->value);
}

void store_add_to_cells(const struct selection *selection, size_t cell_count, bool counts,
                        const struct sample *sample, int64_t *cells) {
    struct plot plot = plot_of(selection, cell_count, counts, cells);
    add_sample(&plot, sample, selection->from.ns);
}

static bool add_samples(void *context, const struct scanned *scanned, struct error *err) {
    (void)err;
    for (size_t i = 0; i < scanned->rows.count; i++)
        add_sample(context, &scanned->rows.items[i], scanned->start_ns);
    return true;
}

bool store_heat_map(struct store_reader *reader, const struct selection *selection, size_t cell_count,
                    bool counts, const int64_t **cells, struct error *err) {
    struct plot plot =
        plot_of(selection, cell_count, counts, ARENA_NEW(&reader->dataset.arena, int64_t, cell_count));
    *cells = plot.heat;
    struct dictionary types;
    struct scan_options options = {
        selection, KEEP_TIMES, &types, NULL, add_samples, &plot, .without_stacks = true};
    bool ok =
        dictionary_init(&types) && plot.heat ? scan_profiles(reader, &options, err) : error_no_memory(err);
    if (ok && types.failed) ok = error_no_memory(err);
    dictionary_free(&types);
    return ok;
}
