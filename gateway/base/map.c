#include "base/map.h"

#include <assert.h>
#include <stdlib.h>

static_assert(sizeof(void *) == sizeof(uint64_t), "an entry's value and pointer must overlap exactly");

bool map_reserve(struct map *map, size_t extra) {
    if (extra <= map->capacity / 2 - map->count) return true;
    if (extra > SIZE_MAX / 256) return false;
    struct map grown = {.capacity = 16, .count = map->count};
    while (grown.capacity / 2 < map->count + extra) grown.capacity *= 2;
    grown.entries = calloc(grown.capacity, sizeof(struct map_entry));
    if (!grown.entries) return false;
    MAP_EACH(entry, map) *map_entry_for(&grown, entry->key) = *entry;
    free(map->entries);
    *map = grown;
    return true;
}

bool map_put(struct map *map, uint64_t key, uint64_t value) {
    assert(value);
    if (!map_reserve(map, 1)) return false;
    struct map_entry *entry = map_entry_for(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){.key = key, .value = value};
    return true;
}

bool map_put_pointer(struct map *map, uint64_t key, void *pointer) {
    return map_put(map, key, (uintptr_t)pointer);
}

uint64_t map_remove(struct map *map, uint64_t key) {
    struct map_entry *entry = map->count ? map_entry_for(map, key) : NULL;
    if (!entry || !entry->value) return 0;
    uint64_t value = entry->value;
    size_t mask = map->capacity - 1, hole = (size_t)(entry - map->entries);
    /* Later entries of the run move up, since a look-up stops at the first empty one. */
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        size_t home = hash_pair(map->entries[at].key, 0) & mask;
        if (((at - home) & mask) < ((at - hole) & mask)) continue;
        map->entries[hole] = map->entries[at];
        hole = at;
    }
    map->entries[hole] = (struct map_entry){0};
    map->count--;
    return value;
}

void map_clear(struct map *map) {
    if (map->count) memset(map->entries, 0, map->capacity * sizeof(struct map_entry));
    map->count = 0;
}

void map_free(struct map *map) {
    free(map->entries);
    *map = (struct map){0};
}
