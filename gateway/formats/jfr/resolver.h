/* formats/jfr/resolver.h: turns pool keys into dictionary entries, each once for a chunk. */
#pragma once

#include "formats/jfr/pools.h"

/* Frames by their bytes. Nearly all of async-profiler's fit one word, and the JDK's two. */
struct frame_cache {
    struct cached_frame *entries;
    uint64_t *second_words; /* Beside each entry that is longer than one. */
    unsigned shift;
    const struct jfr_type *type;
};

struct resolved_method {
    uint32_t function, mapping;
    bool is_native;
    bool native_by_frame; /* The frame's type said so, and the descriptor was not asked. */
};

struct resolved_class {
    struct slice written, name;
    uint32_t attributes, mapping;
};

/* Zero it and set the first four. */
struct resolver {
    struct jfr_chunk *chunk;
    struct dictionary *dictionary;
    bool raw_names;
    size_t max_depth;
    size_t expected_frames; /* Distinct ones. */
    struct frame_cache frame_cache;
    VECTOR(uint32_t) frames;
    VECTOR(struct resolved_method) methods;
    VECTOR(struct resolved_class) classes;
    struct buffer name;
    uint32_t no_stack;
};

void resolver_free(struct resolver *resolver);

/* The entry for a key field, whose `resolved` belongs to `use`. NULL for null. */
static ALWAYS_INLINE struct pool_entry *
resolver_entry(struct resolver *resolver, const struct jfr_field *field, uint64_t key, enum pool_use use) {
    if (!field || field->shape != SHAPE_KEY || !field->type) return NULL;
    struct pool *pool = jfr_pool_of(resolver->chunk, field->type);
    if (UNLIKELY(pool->use != use)) {
        if (pool->use) return NULL;
        pool->use = use;
    }
    return jfr_pool_find(pool, key);
}

/* The slow halves of the three below. `entry` may be NULL. */
uint32_t resolve_new_stack(struct resolver *resolver, const struct jfr_field *field,
                           struct pool_entry *entry);
uint32_t resolve_new_thread(struct resolver *resolver, const struct jfr_field *field, uint64_t key,
                            struct pool_entry *entry);
uint32_t resolve_new_state(struct resolver *resolver, const struct jfr_field *field,
                           struct pool_entry *entry);

static ALWAYS_INLINE uint32_t resolve_stack(struct resolver *resolver, const struct jfr_field *field,
                                            uint64_t key) {
    struct pool_entry *entry = resolver_entry(resolver, field, key, POOL_OF_STACKS);
    return entry && entry->resolved ? entry->resolved : resolve_new_stack(resolver, field, entry);
}

static ALWAYS_INLINE uint32_t resolve_thread(struct resolver *resolver, const struct jfr_field *field,
                                             uint64_t key) {
    struct pool_entry *entry = resolver_entry(resolver, field, key, POOL_OF_THREADS);
    return entry && entry->resolved ? entry->resolved : resolve_new_thread(resolver, field, key, entry);
}

/* An attribute list with the thread's state; 0 for async-profiler's STATE_DEFAULT, which marks a CPU sample.
 */
static ALWAYS_INLINE uint32_t resolve_state(struct resolver *resolver, const struct jfr_field *field,
                                            uint64_t key) {
    struct pool_entry *entry = resolver_entry(resolver, field, key, POOL_OF_STATES);
    return !entry ? 0 : entry->resolved ? entry->resolved - 1 : resolve_new_state(resolver, field, entry);
}

/* An attribute list with the class that a field names. */
uint32_t resolve_class_attributes(struct resolver *resolver, const struct jfr_field *field, uint64_t raw);

/* A class's name as users know it: with dots, `byte[]` for `[B`. Valid until the resolver's next call. */
struct slice resolve_class_text(struct resolver *resolver, struct slice name);

/* The location of a frame's fields. */
uint32_t resolve_frame(struct resolver *resolver, const struct jfr_plan *plan, const uint64_t *slots);
