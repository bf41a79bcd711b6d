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

/* Has no entries, and may be searched. */
extern const struct pool_table jfr_empty_table;

static inline struct pool_table jfr_pool_table(const struct pool *pool) {
    return pool->count ? pool->table : jfr_empty_table;
}

static ALWAYS_INLINE uint32_t jfr_pool_home(const struct pool_table *table, uint64_t key) {
    return (uint32_t)(key * hash_stride >> table->shift);
}

/* For a missing key, which stands for null, the entry's offset is 0. Never write to that one. */
static ALWAYS_INLINE struct pool_entry *jfr_pool_find(const struct pool_table *table, uint64_t key) {
    for (uint32_t at = jfr_pool_home(table, key);; at = (at + 1) & table->mask) {
        struct pool_entry *entry = &table->entries[table->slots[at]];
        if (LIKELY(entry->key == key) || !entry->offset) return entry;
    }
}

/* A field, with the pool that its keys are looked up in. That is empty if the field is absent or no key. */
struct bound_field {
    const struct jfr_field *field;
    struct pool_table table;
};

/* Gives false once the chunk's text budget is spent. */
static ALWAYS_INLINE bool jfr_pool_run(struct jfr_chunk *chunk, const struct jfr_plan *plan,
                                       const struct pool_entry *entry, uint64_t *slots) {
    if (chunk->text_budget < 0) return false;
    /* Each look costs its value's bytes, whether or not it finds text. */
    const uint8_t *start = chunk->bytes.data + entry->offset;
    if (LIKELY(plan->plain_room <= chunk->bytes.size - entry->offset)) {
        chunk->text_budget -= jfr_plan_run_plain(plan, start, slots) - start;
        return true;
    }
    struct cursor in = jfr_chunk_cursor(chunk, entry->offset);
    jfr_plan_run_checked(plan, &in, chunk->bytes.data, slots);
    chunk->text_budget -= in.at - start;
    return !in.failed;
}

/* Reads the fields of a pool's value. NULL unless its type has that meaning. */
const struct jfr_plan *jfr_pool_read(struct jfr_chunk *chunk, struct jfr_type *type,
                                     const struct pool_entry *entry, enum jfr_meaning meaning,
                                     uint64_t *slots);

/* A field as text, through any keys: a string, a symbol, a class's or a thread's name. Empty if it has none.
 * Valid until the chunk is closed. It may be Java's modified UTF-8. */
struct slice jfr_field_text(struct jfr_chunk *chunk, const struct jfr_field *field, uint64_t raw);

/* For a field whose text is wanted often. Its table is empty unless it is a key to a plain string. */
struct bound_field jfr_bind_text(struct jfr_chunk *chunk, const struct jfr_field *field);

/* The string's first byte, which is its kind. Where the table has none, the chunk's, which is no kind. */
static ALWAYS_INLINE const uint8_t *jfr_bound_string(const struct jfr_chunk *chunk,
                                                     const struct bound_field *bound, uint64_t raw) {
    return chunk->bytes.data + jfr_pool_find(&bound->table, raw)->offset;
}

/* As jfr_field_text(), given what jfr_bound_string() found. Indexing has shown that the pools' strings lie
 * inside the chunk. */
static ALWAYS_INLINE struct slice jfr_bound_text(struct jfr_chunk *chunk, const struct bound_field *bound,
                                                 uint64_t raw, const uint8_t *string) {
    if (UNLIKELY(string[0] != STRING_UTF8 || string[1] >= 0x80 || chunk->text_budget < 0))
        return bound->field ? jfr_field_text(chunk, bound->field, raw) : (struct slice){0};
    chunk->text_budget -= string[1];
    return slice_from(string + 2, string[1]);
}

static inline struct slice jfr_text(struct jfr_chunk *chunk, const struct jfr_plan *plan,
                                    const uint64_t *slots, int slot) {
    return plan->fields[slot] ? jfr_field_text(chunk, plan->fields[slot], slots[plan->read_into[slot]])
                              : (struct slice){0};
}
