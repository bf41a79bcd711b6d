/* Figures by time: the heat map, and the heap and GC curves. */
#include "extensions/viewer/query.h"

#define MOST_JVMS 100

/* A range in equal parts. They are whole nanoseconds, so the last may reach a little past the range. */
struct parts {
    int64_t from_ns, to_ns, each_ns;
    size_t count;
};

static struct parts divide_range(struct query *query, int64_t count) {
    const struct store_filter *filter = &query->own.filter;
    answer_instant(&query->out, "from_us", filter->from_ns);
    answer_instant(&query->out, "to_us", filter->to_ns);
    return (struct parts){filter->from_ns, filter->to_ns, (filter->to_ns - filter->from_ns - 1) / count + 1,
                          (size_t)count};
}

/* NULL outside the range. */
static int64_t *part_at(const struct parts *parts, int64_t *values, int64_t time_ns) {
    return time_ns < parts->from_ns || time_ns >= parts->to_ns
               ? NULL
               : &values[(time_ns - parts->from_ns) / parts->each_ns];
}

bool query_heat(struct query *query, struct error *err) {
    struct parts parts = divide_range(query, query->own.cells);
    int64_t *cells = ARENA_NEW(&query->arena, int64_t, parts.count);
    if (!cells) return error_no_memory(err);
    struct store_heat_map map = {
        .start_ns = parts.from_ns, .cell_ns = parts.each_ns, .cell_count = parts.count};
    *(query->own.encoding.counts ? &map.counts : &map.values) = cells;
    if (!query_choose_type(query, err) || !store_heat_map(query->reader, &query->own.filter, &map, err))
        return false;
    answer_numbers(&query->out, "cells", cells, parts.count);
    query_write_lower_bounds(query);
    return true;
}

static void write_peaks(struct buffer *out, const char *key, const struct parts *parts,
                        const struct store_curves *jvm, size_t field, int64_t *peaks) {
    for (size_t i = 0; i < parts->count; i++) peaks[i] = -1;
    for (size_t i = 0; i < jvm->memory_count; i++) {
        int64_t *peak = part_at(parts, peaks, jvm->memory[i].time_ns);
        if (peak) *peak = MAX(*peak, *(const int64_t *)((const char *)&jvm->memory[i] + field));
    }
    answer_open(out, key, '[');
    for (size_t i = 0; i < parts->count; i++) answer_if_known(out, NULL, peaks[i]);
    buffer_byte(out, ']');
}

static void write_pauses(struct buffer *out, const char *key, const struct parts *parts,
                         const struct store_curves *jvm, bool as_counts, int64_t *sums) {
    memset(sums, 0, parts->count * sizeof *sums);
    for (size_t i = 0; i < jvm->pause_count; i++) {
        const struct store_pause *pause = &jvm->pauses[i];
        int64_t *sum = part_at(parts, sums, pause->start_ns);
        if (sum)
            *sum =
                clamped_add(*sum, as_counts ? 1 : MAX(clamped_subtract(pause->end_ns, pause->start_ns), 0));
    }
    answer_numbers(out, key, sums, parts->count);
}

bool query_memory(struct query *query, struct error *err) {
    const struct store_curves *jvms;
    size_t count;
    if (!store_curves(query->reader, &query->own.filter, &jvms, &count, err)) return false;
    struct parts parts = divide_range(query, query->own.points);
    int64_t *values = ARENA_NEW(&query->arena, int64_t, parts.count);
    if (!values) return error_no_memory(err);
    struct buffer *out = &query->out;
    answer_flag(out, "truncated", count > MOST_JVMS);
    answer_open(out, "jvms", '[');
    for (size_t i = 0; i < MIN(count, MOST_JVMS); i++) {
        answer_open(out, NULL, '{');
        answer_text(out, "instance", resource_text(jvms[i].resource, "service.instance.id"));
        write_peaks(out, "heap_used", &parts, &jvms[i], offsetof(struct jvm_memory, heap_used), values);
        write_peaks(out, "heap_committed", &parts, &jvms[i], offsetof(struct jvm_memory, heap_committed),
                    values);
        write_pauses(out, "gc_pause_ns", &parts, &jvms[i], false, values);
        write_pauses(out, "gc_pauses", &parts, &jvms[i], true, values);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
    return true;
}
