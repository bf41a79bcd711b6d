/* base/index.h: a hash index over an array that the caller owns and compares. Items are numbered from 1,
 * and are never removed. A zeroed index is ready.
 *
 *     if (!index_reserve(&index, 1)) ...out of memory...
 *     struct index_slot *slot;
 *     INDEX_PROBE(&index, hash, slot) if (slot->hash == hash && same(items[slot->item], key)) return
 * slot->item; index_fill(&index, slot, hash, new_item);
 */
#pragma once

#include "base/util.h"

struct index_slot {
    uint32_t hash, item;
};

struct index {
    struct index_slot *slots;
    uint32_t mask;
    uint32_t count, room; /* Items in it, and how many it takes before it must grow. */
};

bool index_grow(struct index *index, size_t extra); /* The slow half of index_reserve(). */

static inline bool index_reserve(struct index *index, size_t extra) {
    return LIKELY(extra <= index->room - index->count) || index_grow(index, extra);
}

/* Visits the slots that may hold `hash`, and ends on the empty one. Needs an earlier index_reserve(). */
#define INDEX_PROBE(index, hash_value, slot)                                                                 \
    for ((slot) = &(index)->slots[(hash_value) & (index)->mask]; (slot)->item;                               \
         (slot) = &(index)->slots[((uint32_t)((slot) - (index)->slots) + 1) & (index)->mask])

static inline void index_prefetch(const struct index *index, uint32_t hash) {
    if (index->slots) __builtin_prefetch(&index->slots[hash & index->mask]);
}

static inline void index_fill(struct index *index, struct index_slot *slot, uint32_t hash, uint32_t item) {
    *slot = (struct index_slot){hash, item};
    index->count++;
}

static inline size_t index_bytes(const struct index *index) {
    return index->slots ? ((size_t)index->mask + 1) * sizeof(struct index_slot) : 0;
}

void index_clear(struct index *index); /* Keeps its memory. */
void index_free(struct index *index);
