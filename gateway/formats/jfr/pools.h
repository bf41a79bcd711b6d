/* formats/jfr/pools.h: finds the values in a chunk's constant pools. */
#pragma once

#include "formats/jfr/chunk.h"

/* Walks all checkpoints once. Where a key recurs, the last checkpoint wins. */
bool jfr_pools_index(struct jfr_chunk *chunk, size_t max_entries, struct error *err);

void jfr_pool_index_parts(struct jfr_chunk *chunk,
                          const struct jfr_type *type); /* The slow half of jfr_pool_of(). */

static inline struct pool *jfr_pool_of(struct jfr_chunk *chunk, const struct jfr_type *type) {
    struct pool *pool = &chunk->uses[type->number].pool;
    if (UNLIKELY(pool->parts)) jfr_pool_index_parts(chunk, type);
    return pool;
}

/* The key's entry, or the empty one where it would go. The pool must have entries. */
static ALWAYS_INLINE struct pool_entry *jfr_pool_probe(const struct pool *pool, uint64_t key) {
    uint32_t at = (uint32_t)(key * hash_stride >> pool->shift);
    while (pool->entries[at].key != key && pool->entries[at].offset) at = (at + 1) & pool->mask;
    return &pool->entries[at];
}

/* NULL for a missing key, which stands for null. */
static ALWAYS_INLINE struct pool_entry *jfr_pool_find(const struct pool *pool, uint64_t key) {
    struct pool_entry *entry = pool->count ? jfr_pool_probe(pool, key) : NULL;
    return entry && entry->offset ? entry : NULL;
}

/* Reads the fields of a pool's value. NULL unless its type has that meaning. */
const struct jfr_plan *jfr_pool_read(struct jfr_chunk *chunk, struct jfr_type *type,
                                     const struct pool_entry *entry, enum jfr_meaning meaning,
                                     uint64_t *slots);

/* The slow half of jfr_field_text(). */
struct slice jfr_follow_to_text(struct jfr_chunk *chunk, const struct jfr_field *field, uint64_t raw);

/* A field as text, through any keys: a string, a symbol, a class's or a thread's name. Empty if it has none.
 * Valid until the chunk is closed. It may be Java's modified UTF-8. */
static inline struct slice jfr_field_text(struct jfr_chunk *chunk, const struct jfr_field *field,
                                          uint64_t raw) {
    const struct pool_entry *entry = field->shape == SHAPE_KEY && field->type && field->type->is_one_string
                                         ? jfr_pool_find(jfr_pool_of(chunk, field->type), raw)
                                         : NULL;
    struct cursor in = jfr_chunk_cursor(chunk, entry ? entry->offset : 0);
    if (UNLIKELY(!entry || cursor_u8(&in) != STRING_UTF8 || chunk->text_budget < 0))
        return jfr_follow_to_text(chunk, field, raw);
    struct slice text = cursor_take(&in, jfr_small_varint(&in));
    chunk->text_budget -= (int64_t)text.size;
    return text;
}

static inline struct slice jfr_text(struct jfr_chunk *chunk, const struct jfr_plan *plan,
                                    const uint64_t *slots, int slot) {
    return plan->fields[slot] ? jfr_field_text(chunk, plan->fields[slot], slots[plan->read_into[slot]])
                              : (struct slice){0};
}
