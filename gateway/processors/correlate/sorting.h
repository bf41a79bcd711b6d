/* processors/correlate/sorting.h: sorts for lists that are short or nearly in order, where qsort() spends
 * most of its time on calls. They are inlined with their comparison. */
#pragma once

#include "base/vector.h"

#include <assert.h>
#include <string.h>

#define SORT_LARGEST_ITEM 160
#define SORT_MOVES_AN_ITEM 8

typedef int sort_order(const void *left, const void *right);

static ALWAYS_INLINE void sort_nearly_sorted(void *items, size_t count, size_t size, sort_order *compare) {
    _Alignas(8) uint8_t moved[SORT_LARGEST_ITEM];
    uint8_t *first = items;
    size_t moves = 0;
    assert(size <= sizeof moved);
    for (size_t i = 1; i < count; i++) {
        uint8_t *at = first + i * size;
        if (compare(at - size, at) <= 0) continue;
        if (moves > SORT_MOVES_AN_ITEM * count) {
            qsort(items, count, size, compare);
            return;
        }
        memcpy(moved, at, size);
        for (; at > first && compare(at - size, moved) > 0; at -= size, moves++) memcpy(at, at - size, size);
        memcpy(at, moved, size);
    }
}

#define VECTOR_SORT_NEARLY(vector, compare)                                                                  \
    sort_nearly_sorted((vector)->items, (vector)->count, sizeof *(vector)->items, compare)

/* Items start with a uint32_t below `groups`. Gives a copy in the order of that, and within each group of
 * `compare`; NULL when memory runs out. */
static ALWAYS_INLINE void *sort_in_groups(const void *items, size_t count, size_t size, size_t groups,
                                          sort_order *compare) {
    const uint8_t *source = items;
    size_t *ends = calloc(groups + 1, sizeof *ends);
    uint8_t *sorted = ends ? reallocarray(NULL, count + 1, size) : NULL;
    if (sorted) {
        for (size_t i = 0; i < count; i++) ends[*(const uint32_t *)(source + i * size) + 1]++;
        for (size_t group = 0; group < groups; group++) ends[group + 1] += ends[group];
        for (size_t i = 0; i < count; i++)
            memcpy(sorted + ends[*(const uint32_t *)(source + i * size)]++ * size, source + i * size, size);
        for (size_t group = 0, first = 0; group < groups; first = ends[group++])
            sort_nearly_sorted(sorted + first * size, ends[group] - first, size, compare);
    }
    free(ends);
    return sorted;
}
