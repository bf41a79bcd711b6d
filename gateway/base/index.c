#include "base/index.h"

#include <stdlib.h>
#include <string.h>

#define MOST_ITEMS ((size_t)1 << 30)

bool index_grow(struct index *index, size_t extra) {
    if (extra > MOST_ITEMS - index->count) return false;
    size_t capacity = 16;
    while (capacity / 2 < index->count + extra) capacity *= 2;
    struct index grown = {.slots = calloc(capacity, sizeof(struct index_slot)),
                          .mask = (uint32_t)(capacity - 1),
                          .room = (uint32_t)(capacity / 2)};
    if (!grown.slots) return false;
    for (size_t i = 0; index->count && i <= index->mask; i++) {
        struct index_slot old = index->slots[i], *slot;
        if (!old.item) continue;
        INDEX_PROBE(&grown, old.hash, slot) {
        }
        index_fill(&grown, slot, old.hash, old.item);
    }
    free(index->slots);
    *index = grown;
    return true;
}

void index_clear(struct index *index) {
    if (index->count) memset(index->slots, 0, index_bytes(index));
    index->count = 0;
}

void index_free(struct index *index) {
    free(index->slots);
    *index = (struct index){0};
}
