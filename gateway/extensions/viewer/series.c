/* Figures by time: the heat map, and the heap and GC curves. */
#include "extensions/viewer/query.h"

#define MOST_JVMS 100

static void write_range(struct query *query) {
    answer_instant(&query->out, "from_us", query->own.selection.from.ns);
    answer_instant(&query->out, "to_us", query->own.selection.to.ns);
}

bool query_heat(struct query *query, struct error *err) {
    const struct parameters *own = &query->own;
    const int64_t *cells;
    if (!query_choose_type(query, err) || !store_heat_map(query->reader, &own->selection, (size_t)own->cells,
                                                          own->export.encoding.counts, &cells, err))
        return false;
    write_range(query);
    answer_numbers(&query->out, "cells", cells, (size_t)own->cells);
    query_write_lower_bounds(query);
    return true;
}

bool query_memory(struct query *query, struct error *err) {
    static const char *const keys[CURVE_COUNT] = {"heap_used", "heap_committed", "gc_pause_ns", "gc_pauses"};
    struct store_curves jvms[MOST_JVMS + 1];
    size_t count = COUNT_OF(jvms), points = (size_t)query->own.points;
    if (!store_curves(query->reader, &query->own.selection, points, jvms, &count, err)) return false;
    struct buffer *out = &query->out;
    write_range(query);
    json_flag(out, "truncated", count > MOST_JVMS);
    json_open(out, "jvms", '[');
    for (size_t i = 0; i < MIN(count, MOST_JVMS); i++) {
        json_open(out, NULL, '{');
        json_text(out, "instance", resource_text(jvms[i].resource, "service.instance.id"));
        for (enum curve curve = 0; curve < CURVE_COUNT; curve++) {
            json_open(out, keys[curve], '[');
            for (size_t cell = 0; cell < points; cell++)
                answer_if_known(out, NULL, jvms[i].cells[curve][cell]);
            json_close(out, ']');
        }
        json_close(out, '}');
    }
    json_close(out, ']');
    return true;
}
