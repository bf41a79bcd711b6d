/* Requests by their start and their duration, for a picture of latency over time. */
#include "base/clock.h"
#include "extensions/viewer/query.h"
#include "query/requests.h"

/* The rows begin at these tenths of each power of ten, from a microsecond on, since people read them off. */
static const int64_t row_tenths[] = {10, 15, 20, 30, 50, 70};
#define DECADES 12
#define ROWS (1 + DECADES * COUNT_OF(row_tenths))
#define LEAST_ROWS 6

struct latency_cell {
    int64_t requests, failed;
};

struct latency_map {
    const struct selection *selection;
    int64_t bounds_ns[ROWS + 1];
    int64_t columns;
    struct latency_cell *cells; /* Row by row. */
    size_t first_row, end_row;  /* They bound those that have requests. */
};

static void set_bounds(struct latency_map *map) {
    size_t row = 1;
    for (int64_t tenth_ns = NS_PER_US / 10; row < ROWS; tenth_ns *= 10)
        for (size_t i = 0; i < COUNT_OF(row_tenths); i++) map->bounds_ns[row++] = row_tenths[i] * tenth_ns;
    map->bounds_ns[ROWS] = 2 * map->bounds_ns[ROWS - 1];
}

static bool count_requests(void *context, struct request_block *block, struct error *err) {
    (void)err;
    struct latency_map *map = context;
    int64_t from_ns = map->selection->from.ns, length_ns = clamped_subtract(map->selection->to.ns, from_ns);
    VECTOR_EACH(request, &block->list) {
        size_t row = 0;
        while (row + 1 < ROWS && request->duration_ns >= map->bounds_ns[row + 1]) row++;
        int64_t column =
            MIN(share_of(map->columns, request->start_ns - from_ns, length_ns), map->columns - 1);
        struct latency_cell *cell = &map->cells[row * (size_t)map->columns + (size_t)column];
        cell->requests += request->count;
        cell->failed += request->failed ? request->count : 0;
        map->first_row = MIN(map->first_row, row);
        map->end_row = MAX(map->end_row, row + 1);
    }
    return true;
}

static void write_cells(struct buffer *out, const struct latency_map *map) {
    json_open(out, "cells", '[');
    for (size_t row = map->first_row; row < map->end_row; row++) {
        for (int64_t column = 0; column < map->columns; column++) {
            const struct latency_cell *cell = &map->cells[row * (size_t)map->columns + (size_t)column];
            if (!cell->requests) continue;
            json_open(out, NULL, '{');
            json_number(out, "column", column);
            json_number(out, "row", (int64_t)(row - map->first_row));
            json_number(out, "requests", cell->requests);
            json_number(out, "failed", cell->failed);
            json_close(out, '}');
        }
    }
    json_close(out, ']');
}

bool query_latency(struct query *query, struct error *err) {
    struct latency_map map = {&query->own.selection, .columns = query->own.points,
                              .first_row = ROWS - LEAST_ROWS};
    map.cells = ARENA_NEW(&query->arena, struct latency_cell, ROWS * (size_t)map.columns);
    if (!map.cells) return error_no_memory(err);
    set_bounds(&map);
    if (!requests_walk(query->dataset, map.selection, REQUESTS_ROLLED_UP | REQUESTS_BY_MINUTE,
                       (struct request_visitor){count_requests, &map}, err))
        return false;
    if (map.end_row) map.end_row = MAX(map.end_row, map.first_row + LEAST_ROWS);
    size_t bounds = map.end_row ? map.end_row - map.first_row + 1 : 0;
    answer_numbers(&query->out, "bounds_ns", map.bounds_ns + map.first_row, bounds);
    write_cells(&query->out, &map);
    return true;
}
