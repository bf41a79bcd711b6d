/* formats/perf/perf_map.h: looks addresses up in a perf map: lines of `START SIZE name`, in hex. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"

/* A /tmp/perf-PID.map, which names the code that a JIT compiler made. */
struct perf_map_file {
    const char *path; /* For errors, and for the PID in it. */
    struct slice text;
};

struct perf_symbol {
    uint64_t start, end;
    struct slice name;
};

/* Zero it first. */
struct perf_map {
    struct arena names;
    VECTOR(struct perf_symbol) symbols; /* In the file's order. */
    VECTOR(uint64_t) edges;             /* Every start and end, sorted. */
    struct slice *name_from_edge;       /* Of the addresses from each edge to the next. */
};

/* Where lines overlap the later wins, since code memory is reused. Usable after ERROR_DAMAGED too. */
bool perf_map_read(struct perf_map *map, struct slice text, struct error *err);
struct slice perf_map_find(const struct perf_map *map, uint64_t address); /* Empty if no line covers it. */
void perf_map_free(struct perf_map *map);
