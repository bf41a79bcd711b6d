#include "formats/perf/perf_map.h"

#include "formats/common/lines.h"

static bool add_line(struct perf_map *map, struct lines *lines) {
    struct slice name = lines->line;
    uint64_t start, size;
    if (!name.size || name.data[0] == '#') return true;
    if (!parse_hex(take_word(&name), &start) || !parse_hex(take_word(&name), &size) || !name.size ||
        start + size < start) {
        lines_reject(lines, "expected a start and a size in hex, then a name");
        return true;
    }
    struct perf_symbol symbol = {start, start + size, arena_copy(&map->names, name)};
    return !map->names.failed && VECTOR_PUSH(&map->symbols, symbol) &&
           VECTOR_PUSH(&map->edges, symbol.start) && VECTOR_PUSH(&map->edges, symbol.end);
}

static int compare_edges(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static size_t edges_up_to(const struct perf_map *map, uint64_t address) {
    size_t low = 0, high = map->edges.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (map->edges.items[middle] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* `skip` leads from a named stretch towards the next unnamed one. Each walk shortens the way. */
static size_t next_unnamed(size_t *skip, size_t edge) {
    while (skip[edge] != edge) edge = skip[edge] = skip[skip[edge]];
    return edge;
}

/* From the last line back, so that each stretch is named once however many lines overlap. */
static bool name_stretches(struct perf_map *map) {
    VECTOR_SORT(&map->edges, compare_edges);
    size_t count = map->edges.count + 1, *skip = calloc(count, sizeof *skip);
    map->name_from_edge = skip ? ARENA_NEW(&map->names, struct slice, count) : NULL;
    for (size_t edge = 0; skip && edge < count; edge++) skip[edge] = edge;
    for (size_t i = map->symbols.count; map->name_from_edge && i--;) {
        const struct perf_symbol *symbol = &map->symbols.items[i];
        size_t edge = edges_up_to(map, symbol->start) - 1, end = edges_up_to(map, symbol->end) - 1;
        while ((edge = next_unnamed(skip, edge)) < end) {
            map->name_from_edge[edge] = symbol->name;
            skip[edge] = edge + 1;
        }
    }
    free(skip);
    return map->name_from_edge != NULL;
}

bool perf_map_read(struct perf_map *map, struct slice text, struct error *err) {
    struct lines lines;
    lines_open(&lines, text);
    bool fits = true;
    while (fits && lines_next(&lines)) fits = add_line(map, &lines);
    bool whole = lines_close(&lines, map->symbols.count > 0, err);
    return fits && name_stretches(map) ? whole : error_no_memory(err);
}

struct slice perf_map_find(const struct perf_map *map, uint64_t address) {
    size_t count = edges_up_to(map, address);
    return count ? map->name_from_edge[count - 1] : (struct slice){0};
}

void perf_map_free(struct perf_map *map) {
    arena_free(&map->names);
    VECTOR_FREE(&map->symbols);
    VECTOR_FREE(&map->edges);
}
