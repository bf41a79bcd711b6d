/* formats/common/groups.h: gathers the samples that differ only in their time. */
#pragma once

#include "base/hash.h"
#include "model/batch.h"

struct group_key {
    uint32_t stack, thread, link, attributes;
};

struct group {
    struct group_key key;
    int64_t value, count;
    size_t rows, value_bytes; /* How many samples, and the size of their values as varints. */
};

/* A zeroed one is ready. */
struct groups {
    VECTOR(struct group) list; /* In the order of their first samples. */
    struct index index;
};

/* NULL when memory runs out. Valid until the next call. */
static ALWAYS_INLINE struct group *groups_add(struct groups *groups, struct group_key key,
                                              const struct sample *sample) {
    if (!index_reserve(&groups->index, 1)) return NULL;
    uint32_t hash = (uint32_t)hash_pair((uint64_t)key.thread << 32 | key.stack,
                                        (uint64_t)key.attributes << 32 | key.link);
    struct index_slot *slot;
    INDEX_PROBE(&groups->index, hash, slot) {
        if (slot->hash == hash && memcmp(&groups->list.items[slot->item - 1].key, &key, sizeof key) == 0)
            break;
    }
    if (!slot->item) {
        if (!VECTOR_PUSH(&groups->list, (struct group){.key = key})) return NULL;
        index_fill(&groups->index, slot, hash, (uint32_t)groups->list.count);
    }
    struct group *group = &groups->list.items[slot->item - 1];
    group->value = clamped_add(group->value, sample->value);
    group->count = clamped_add(group->count, sample->count);
    return group;
}

/* Makes room for a usual profile at once, and no more, since a long one may have few groups. */
static inline bool groups_expect(struct groups *groups, size_t rows) {
    rows = MIN(rows, (size_t)2048);
    return index_reserve(&groups->index, rows) && VECTOR_RESERVE(&groups->list, rows);
}

static inline void groups_free(struct groups *groups) {
    VECTOR_FREE(&groups->list);
    index_free(&groups->index);
}

/* The part of `range` that lies in a profile. Takes the profile's rows off the front of `range`. */
struct sample_rows {
    const struct sample *items;
    size_t count;
};

static inline struct sample_rows take_rows(const struct profile *profile, struct sample_range *range) {
    size_t first = MIN(range->first, profile->samples.count),
           count = MIN(range->count, profile->samples.count - first);
    range->first -= first;
    range->count -= count;
    return (struct sample_rows){count ? profile->samples.items + first : NULL, count};
}
