/* formats/perf/perf_symbols.h: gives perf's frames their names and kinds. */
#pragma once

#include "base/map.h"
#include "formats/perf/perf_line.h"
#include "formats/perf/perf_map.h"
#include "model/batch.h"

struct process_map {
    struct perf_map map;
    struct slice file_name; /* `perf-PID.map` if the map is for that process alone, else empty. */
};

/* Zero it, and set `dictionary`. Failed allocations set the dictionary's `failed`. */
struct perf_symbols {
    struct dictionary *dictionary;
    VECTOR(struct process_map) maps;
    VECTOR(uint32_t) frames;     /* Locations, leaf first. The caller empties it. */
    struct map location_of_line; /* By the line's hash. */
    struct buffer name;
};

bool perf_symbols_add_map(struct perf_symbols *symbols, const struct perf_map_file *file, struct slice script,
                          struct error *err);

/* Appends to `frames`: more than one, if the map lists methods that were inlined there. */
void perf_symbols_add_frame(struct perf_symbols *symbols, const struct perf_frame *frame);
bool perf_symbols_add_line(struct perf_symbols *symbols, struct slice line); /* False if it is no frame. */
void perf_symbols_free(struct perf_symbols *symbols);
