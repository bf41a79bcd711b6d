/* base/map.h: a hash map from any 64-bit number to a non-zero number or pointer. A zeroed map is ready. */
#pragma once

#include "base/hash.h"

struct map_entry {
    uint64_t key;
    union {
        uint64_t value; /* 0 in an empty entry. */
        void *pointer;
    };
};

struct map {
    struct map_entry *entries;
    size_t capacity, count;
};

/* The key's entry, or the empty one where it would go. The map must have a capacity. */
static inline struct map_entry *map_entry_for(const struct map *map, uint64_t key) {
    size_t mask = map->capacity - 1, at = hash_pair(key, 0) & mask;
    while (map->entries[at].value && map->entries[at].key != key) at = (at + 1) & mask;
    return &map->entries[at];
}

static inline void map_prefetch(const struct map *map, uint64_t key) {
    if (map->capacity) __builtin_prefetch(&map->entries[hash_pair(key, 0) & (map->capacity - 1)]);
}

/* 0, or NULL, for a key that is not there. */
static inline uint64_t map_get(const struct map *map, uint64_t key) {
    return map->count ? map_entry_for(map, key)->value : 0;
}

static inline void *map_get_pointer(const struct map *map, uint64_t key) {
    return map->count ? map_entry_for(map, key)->pointer : NULL;
}

/* All three give false when memory runs out. */
bool map_reserve(struct map *map, size_t extra);
bool map_put(struct map *map, uint64_t key, uint64_t value);
bool map_put_pointer(struct map *map, uint64_t key, void *pointer);

uint64_t map_remove(struct map *map, uint64_t key); /* Gives the old value. Not inside MAP_EACH. */
void map_clear(struct map *map);                    /* Keeps its memory. */
void map_free(struct map *map);

/* In no fixed order. */
#define MAP_EACH(entry, map)                                                                                 \
    for (struct map_entry * (entry) = (map)->entries; (entry) && (entry) < (map)->entries + (map)->capacity; \
         (entry)++)                                                                                          \
        if ((entry)->value)
