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
};

/* A zeroed one is ready. */
struct groups {
    VECTOR(struct group) list; /* In the order of their first samples. */
    struct index index;
    /* Short cuts past the index. Each is NULL, or zeroed and borrowed. */
    uint32_t *by_stack;  /* Finds the groups whose key is only a stack. */
    uint32_t *by_thread; /* The group of each thread's last sample: an idle thread stays where it is. */
};

static ALWAYS_INLINE uint32_t groups_push(struct groups *groups, struct group_key key) {
    return VECTOR_PUSH(&groups->list, (struct group){.key = key}) ? (uint32_t)groups->list.count : 0;
}

static ALWAYS_INLINE bool group_has_key(const struct groups *groups, uint32_t number, struct group_key key) {
    const struct group_key *known = &groups->list.items[number - 1].key;
    return !((known->stack ^ key.stack) | (known->thread ^ key.thread) | (known->link ^ key.link) |
             (known->attributes ^ key.attributes));
}

static ALWAYS_INLINE uint32_t groups_find_by_hash(struct groups *groups, struct group_key key) {
    if (!index_reserve(&groups->index, 1)) return 0;
    uint32_t hash = (uint32_t)hash_pair((uint64_t)key.thread << 32 | key.stack,
                                        (uint64_t)key.attributes << 32 | key.link);
    struct index_slot *slot;
    INDEX_PROBE(&groups->index, hash, slot) {
        if (LIKELY(slot->hash == hash && group_has_key(groups, slot->item, key))) return slot->item;
    }
    uint32_t added = groups_push(groups, key);
    if (added) index_fill(&groups->index, slot, hash, added);
    return added;
}

/* The group's position plus 1. 0 when memory runs out. */
static ALWAYS_INLINE uint32_t groups_find(struct groups *groups, struct group_key key) {
    if (groups->by_stack && !(key.thread | key.link | key.attributes)) {
        uint32_t *known = &groups->by_stack[key.stack];
        if (!*known) *known = groups_push(groups, key);
        return *known;
    }
    uint32_t *last = groups->by_thread ? &groups->by_thread[key.thread] : NULL;
    if (last && *last && group_has_key(groups, *last, key)) return *last;
    uint32_t found = groups_find_by_hash(groups, key);
    if (last) *last = found;
    return found;
}

/* NULL when memory runs out. Valid until the next call. */
static ALWAYS_INLINE struct group *groups_add(struct groups *groups, struct group_key key,
                                              const struct sample *sample) {
    uint32_t found = groups_find(groups, key);
    if (!found) return NULL;
    struct group *group = &groups->list.items[found - 1];
    group->value = clamped_add(group->value, sample->value);
    group->count = clamped_add(group->count, sample->count);
    return group;
}

/* Makes room for a usual profile at once, and no more, since a long one may have few groups. */
static inline bool groups_expect(struct groups *groups, size_t rows) {
    rows = MIN(rows, (size_t)4096);
    return (groups->by_stack || index_reserve(&groups->index, 2 * rows)) &&
           VECTOR_RESERVE(&groups->list, rows);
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
