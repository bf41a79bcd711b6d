/* formats/jfr/resolver.h: turns pool keys into dictionary entries, each once for a chunk. */
#pragma once

#include "formats/jfr/pools.h"

#define MOST_AWAITED_STACKS 4096

/* A frame's varints say where they end, so no frame starts with another. A short frame's bytes, padded with
 * zeros, so tell it from all others. Nearly all of async-profiler's are short. */
struct distinct_frame {
    uint64_t word;   /* Its bytes, or a hash of them if they are more than eight. */
    uint32_t offset; /* In the chunk. */
    uint32_t location;
};

struct frame_cache {
    const struct jfr_type *type;
    VECTOR(struct distinct_frame) frames; /* In the order of first use, so a frame's callers lie beside it. */
    uint16_t *slots;                      /* Numbers of frames; 0 in an empty slot. */
    size_t mask;
    uint64_t masks[sizeof(uint64_t) + 1]; /* Of a word's first bytes, by their count. */
    uint8_t sizes[256]; /* By the continuation bits of a word: the size of the frame in it, or 0 if longer. */
};

struct stack_layout {
    const struct jfr_type *type;
    const struct jfr_field *frames; /* NULL if it has none that can be read. */
    bool is_usual;                  /* `truncated`, then the frames. */
};

/* The way from a frame to its names, worked out once. */
struct frame_layout {
    const struct jfr_plan *plan, *method_plan, *class_plan; /* The last two may be NULL. */
    bool is_usual;                                          /* Method, line, another varint, type. */
    bool has_usual_methods;                                 /* Class, name, descriptor. */
    struct bound_field method, kind, method_class, method_name, method_descriptor, class_name;
};

/* Samples whose stacks are not resolved yet. Both arrays have room for MOST_AWAITED_STACKS. */
struct awaited_stacks {
    struct awaited_stack {
        struct pool_entry *entry;
        uint32_t *stack;
    } * items;
    struct new_stack {
        struct pool_entry *entry;
        size_t depth;
    } * distinct;
    size_t count;
};

struct resolved_method {
    uint32_t function, mapping;
    bool is_native;
};

struct resolved_class {
    struct slice written;
    struct slice name; /* Valid UTF-8, with DICTIONARY_NAME_PADDING after it. */
    uint32_t attributes, mapping;
};

/* Zero it, set the first four, and call resolver_prepare(). */
struct resolver {
    struct jfr_chunk *chunk;
    struct dictionary *dictionary;
    bool raw_names;
    size_t max_depth;
    size_t expected_methods, expected_stacks;
    struct stack_layout stack_layout;
    struct frame_layout frame_layout;
    struct awaited_stacks awaited;
    struct frame_cache frame_cache;
    VECTOR(struct resolved_method) methods;
    VECTOR(struct resolved_class) classes;
    struct buffer name;
    uint32_t no_stack;
    uint64_t slots[SLOT_TOTAL]; /* For the frame or the method that is being read. */
};

bool resolver_prepare(struct resolver *resolver); /* False when memory runs out. */
void resolver_free(struct resolver *resolver);

/* For a key field whose entries' `resolved` belongs to `use`. */
struct bound_field resolver_bind(struct resolver *resolver, const struct jfr_field *field, enum pool_use use);

/* The slow halves of the four below. */
void resolve_new_stack(struct resolver *resolver, const struct jfr_field *field, struct pool_entry *entry,
                       uint32_t *stack);
uint32_t resolve_new_thread(struct resolver *resolver, const struct jfr_field *field, uint64_t key,
                            struct pool_entry *entry);
uint32_t resolve_new_state(struct resolver *resolver, const struct jfr_field *field,
                           struct pool_entry *entry);
uint32_t resolve_new_class_attributes(struct resolver *resolver, const struct bound_field *bound,
                                      uint64_t raw);

/* `*stack` may be set only by the next resolve_awaited_stacks(), and must stay where it is until then. */
static ALWAYS_INLINE void resolve_stack(struct resolver *resolver, const struct bound_field *bound,
                                        uint64_t key, uint32_t *stack) {
    struct pool_entry *entry = jfr_pool_find(&bound->table, key);
    *stack = entry->resolved;
    if (!entry->resolved) resolve_new_stack(resolver, bound->field, entry, stack);
}

void resolve_awaited_stacks(struct resolver *resolver);

static ALWAYS_INLINE uint32_t resolve_thread(struct resolver *resolver, const struct bound_field *bound,
                                             uint64_t key) {
    struct pool_entry *entry = jfr_pool_find(&bound->table, key);
    return LIKELY(entry->resolved) ? entry->resolved : resolve_new_thread(resolver, bound->field, key, entry);
}

/* An attribute list with the thread's state; 0 for async-profiler's STATE_DEFAULT, which marks a CPU sample.
 */
static ALWAYS_INLINE uint32_t resolve_state(struct resolver *resolver, const struct bound_field *bound,
                                            uint64_t key) {
    if (!bound->field) return 0;
    struct pool_entry *entry = jfr_pool_find(&bound->table, key);
    if (LIKELY(entry->resolved)) return entry->resolved - 1;
    return entry->offset ? resolve_new_state(resolver, bound->field, entry) : 0;
}

/* An attribute list with the class that a field names. */
static ALWAYS_INLINE uint32_t resolve_class_attributes(struct resolver *resolver,
                                                       const struct bound_field *bound, uint64_t raw) {
    uint32_t known = jfr_pool_find(&bound->table, raw)->resolved;
    uint32_t list = known ? resolver->classes.items[known - 1].attributes : 0;
    return LIKELY(list) ? list : resolve_new_class_attributes(resolver, bound, raw);
}

/* A class's name as users know it: with dots, `byte[]` for `[B`. Valid until the resolver's next call. */
struct slice resolve_class_text(struct resolver *resolver, struct slice name);

/* Empties `name`, and starts it again. */
static inline struct buffer *resolver_fresh_name(struct resolver *resolver, struct slice start) {
    resolver->name.size = 0;
    buffer_append(&resolver->name, start);
    return &resolver->name;
}

/* Works out `frame_layout`. */
void resolver_bind_frames(struct resolver *resolver, const struct jfr_plan *frame_plan);

/* Sets their locations. False when memory runs out. */
bool resolve_frames(struct resolver *resolver, struct distinct_frame *frames, size_t count);
