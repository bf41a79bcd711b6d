#include "store/read/scan.h"

static void add_to_cell(const struct store_heat_map *map, size_t cell, int64_t count, int64_t value) {
    if (map->counts) map->counts[cell] = clamped_add(map->counts[cell], count);
    if (map->values) map->values[cell] = clamped_add(map->values[cell], value);
}

static size_t cell_at(const struct store_heat_map *map, int64_t time_ns) {
    uint64_t cell =
        time_ns < map->start_ns ? 0 : ((uint64_t)time_ns - (uint64_t)map->start_ns) / (uint64_t)map->cell_ns;
    return MIN(cell, map->cell_count - 1);
}

/* A cell at a time, and past the cells that none of its samples falls in. */
static void spread(const struct store_heat_map *map, const struct sample *sample) {
    int64_t given = 0;
    for (int64_t first = 0, end; first < sample->count; first = end) {
        size_t cell = cell_at(map, sample_time_at(sample, first));
        end = sample_count_before(
            sample, clamped_add(map->start_ns, clamped_multiply((int64_t)cell + 1, map->cell_ns)));
        if (end <= first) end = sample->count;
        int64_t due = share_of(sample->value, end, sample->count);
        add_to_cell(map, cell, end - first, due - given);
        given = due;
    }
}

static bool add_samples(void *context, const struct scanned *scanned, struct error *err) {
    (void)err;
    const struct store_heat_map *map = context;
    for (const struct sample *sample = scanned->rows.items;
         sample < scanned->rows.items + scanned->rows.count; sample++) {
        if (sample->time_ns && sample->span_ns && sample->count > 1)
            spread(map, sample);
        else
            add_to_cell(map, cell_at(map, sample->time_ns ? sample->time_ns : scanned->start_ns),
                        sample->count, sample->value);
    }
    return true;
}

bool store_heat_map(struct store_reader *reader, const struct store_filter *filter,
                    const struct store_heat_map *map, struct error *err) {
    if (!map->cell_count || map->cell_ns <= 0) return true;
    struct store_filter within = *filter;
    within.from_ns = MAX(filter_from(filter), map->start_ns);
    within.to_ns = MIN(filter_to(filter),
                       clamped_add(map->start_ns, clamped_multiply((int64_t)map->cell_count, map->cell_ns)));
    struct dictionary types;
    struct scan_order order = {&within, KEEP_TIMES, &types, NULL, add_samples, (void *)map};
    bool ok = dictionary_init(&types) ? scan_profiles(reader, &order, err) : error_no_memory(err);
    if (ok && types.failed) ok = error_no_memory(err);
    dictionary_free(&types);
    return ok;
}
