#include "formats/jfr/pools.h"

#include <inttypes.h>

#define MOST_HOPS 8
#define USUAL_ENTRY_ROOM (JFR_LONGEST_VARINT + JFR_SHORT_RUN_ROOM + 1)

struct pool_part {
    struct pool_part *next; /* From an earlier checkpoint. */
    size_t offset;
    uint32_t count;
};

static uint32_t no_slots[2];
static struct pool_entry no_entries[1];
const struct pool_table jfr_empty_table = {no_slots, no_entries, .mask = 1, .shift = 63};

/* Does nothing, and gives false, if the key is there. */
static ALWAYS_INLINE bool insert(const struct pool_table *table, uint32_t number, uint64_t key,
                                 uint32_t offset) {
    uint32_t at = jfr_pool_home(table, key);
    for (; table->slots[at]; at = (at + 1) & table->mask)
        if (table->entries[table->slots[at]].key == key) return false;
    table->slots[at] = number;
    table->entries[number] = (struct pool_entry){.key = key, .offset = offset};
    return true;
}

static bool reserve(struct jfr_chunk *chunk, struct pool *pool, size_t extra) {
    if (extra <= pool->capacity - pool->count) return true;
    size_t capacity = MAX(pool->count + extra, MIN(2 * (size_t)pool->capacity, GIB)), slots = 8;
    while (slots < 3 * capacity) slots *= 2;
    const struct pool_table grown = {
        .slots = ARENA_NEW(&chunk->scratch, uint32_t, slots),
        .entries = arena_alloc(&chunk->scratch, (capacity + 1) * sizeof(struct pool_entry)),
        .mask = (uint32_t)(slots - 1),
        .shift = (uint32_t)__builtin_clzll(slots - 1)};
    if (!grown.slots || !grown.entries) return false;
    grown.entries[0] = (struct pool_entry){0};
    for (uint32_t i = 1; i <= pool->count; i++)
        insert(&grown, i, pool->table.entries[i].key, pool->table.entries[i].offset);
    pool->table = grown;
    pool->capacity = (uint32_t)capacity;
    return true;
}

/* How to step over a pool's values. Symbols, methods, classes and stacks are nearly all of them. */
struct value_layout {
    enum { LAYOUT_OTHER, LAYOUT_STRING, LAYOUT_VARINTS, LAYOUT_ARRAY } kind;
    uint32_t varints; /* In a value, or in each item of its array. */
    uint32_t flags;   /* 1 if a byte follows the varints, or precedes the array. */
};

static struct value_layout layout_of(const struct jfr_type *type) {
    const struct jfr_skip *skip = type->is_readable && type->skip_count == 1 ? type->skips : NULL;
    if (type->is_one_string) return (struct value_layout){.kind = LAYOUT_STRING};
    if (!skip || skip->bytes > 1 || type->shape != SHAPE_STRUCT) return (struct value_layout){0};
    const struct jfr_field *field = skip->field;
    if (!field && skip->varints && skip->varints <= 8)
        return (struct value_layout){LAYOUT_VARINTS, skip->varints, skip->bytes};
    if (field && !skip->varints && field->shape == SHAPE_ARRAY && field->item_shape == SHAPE_STRUCT &&
        field->type && field->type->only_varints)
        return (struct value_layout){LAYOUT_ARRAY, field->type->only_varints, skip->bytes};
    return (struct value_layout){0};
}

/* The value's end, or NULL if it needs jfr_skip_value(). */
static ALWAYS_INLINE const uint8_t *skip_usual_value(struct value_layout layout, const uint8_t *at,
                                                     const uint8_t *end) {
    if (layout.kind == LAYOUT_STRING) {
        if (UNLIKELY(*at++ != STRING_UTF8)) return NULL;
        uint64_t size = jfr_take_small_varint(&at);
        return LIKELY(size <= (size_t)(end - at)) ? at + size : NULL;
    }
    if (layout.kind == LAYOUT_VARINTS) {
        size_t size = jfr_short_run_size(at, layout.varints);
        return LIKELY(size) ? at + size + layout.flags : NULL;
    }
    at += layout.flags;
    uint64_t items = jfr_take_small_varint(&at);
    if (items > (size_t)(end - at)) return NULL;
    struct cursor in = {.at = at, .end = end};
    jfr_skip_varints(&in, items * layout.varints);
    return in.failed ? NULL : in.at;
}

/* Takes entries for as long as they have the layout and lie well inside. Gives the number that it left. */
static ALWAYS_INLINE uint32_t walk_usual_entries(const uint8_t *start, struct cursor *in,
                                                 struct value_layout layout, uint32_t count,
                                                 struct pool *pool) {
    if (cursor_left(in) < USUAL_ENTRY_ROOM) return count;
    const struct pool_table table = pool ? pool->table : jfr_empty_table;
    const uint8_t *at = in->at, *end = in->end;
    uint32_t next = pool ? pool->count + 1 : 0;
    for (; count && at <= end - USUAL_ENTRY_ROOM; count--) {
        const uint8_t *value = at;
        uint64_t key = jfr_take_varint(&value);
        const uint8_t *past = skip_usual_value(layout, value, end);
        if (UNLIKELY(!past)) break;
        if (pool) next += insert(&table, next, key, (uint32_t)(value - start));
        at = past;
    }
    in->at = at;
    if (pool) pool->count = next - 1;
    return count;
}

/* Each case is compiled for its one layout. */
static NEVER_INLINE uint32_t walk_by_layout(const uint8_t *start, struct cursor *in,
                                            struct value_layout layout, uint32_t count, struct pool *pool) {
    switch (layout.kind) {
    case LAYOUT_STRING:
        return walk_usual_entries(start, in, (struct value_layout){.kind = LAYOUT_STRING}, count, pool);
    case LAYOUT_ARRAY: return walk_usual_entries(start, in, layout, count, pool);
    case LAYOUT_VARINTS:
        /* Methods and classes. */
        if (layout.varints == 4)
            return walk_usual_entries(start, in, (struct value_layout){LAYOUT_VARINTS, 4, layout.flags},
                                      count, pool);
        return walk_usual_entries(start, in, layout, count, pool);
    default: return count;
    }
}

/* `pool` may be NULL, to step over the entries. */
static void walk_entries(struct jfr_chunk *chunk, struct cursor *in, const struct jfr_type *type,
                         uint32_t count, struct pool *pool) {
    if (pool && !reserve(chunk, pool, count)) pool = NULL;
    const struct value_layout layout = layout_of(type);
    for (; count && !in->failed; count--) {
        if (layout.kind) count = walk_by_layout(chunk->bytes.data, in, layout, count, pool);
        if (!count) break;
        uint64_t key = jfr_varint(in);
        if (pool)
            pool->count += insert(&pool->table, pool->count + 1, key, (uint32_t)(in->at - chunk->bytes.data));
        jfr_skip_value(in, type);
    }
}

void jfr_pool_index_parts(struct jfr_chunk *chunk, const struct jfr_type *type) {
    struct pool *pool = &chunk->uses[type->number].pool;
    /* They were put in front as they were found, the last checkpoint's first. */
    struct pool_part *latest = NULL;
    for (struct pool_part *part = pool->parts, *next; part; part = next) {
        next = part->next;
        part->next = latest;
        latest = part;
    }
    pool->parts = NULL;
    for (const struct pool_part *part = latest; part; part = part->next) {
        struct cursor in = jfr_chunk_cursor(chunk, part->offset);
        walk_entries(chunk, &in, type, part->count, pool);
    }
}

static bool is_always_needed(const struct jfr_type *type) {
    return slice_is(type->name, "jdk.types.StackTrace") || slice_is(type->name, "jdk.types.Method") ||
           slice_is(type->name, "jdk.types.Symbol") || slice_is(type->name, "java.lang.Class");
}

static void walk_pool(struct jfr_chunk *chunk, struct cursor *in, const struct jfr_type *type,
                      uint32_t count) {
    struct pool *pool = &chunk->uses[type->number].pool;
    if (is_always_needed(type)) {
        walk_entries(chunk, in, type, count, pool);
        return;
    }
    struct pool_part *part = ARENA_NEW(&chunk->scratch, struct pool_part, 1);
    if (part) {
        *part = (struct pool_part){pool->parts, (size_t)(in->at - chunk->bytes.data), count};
        pool->parts = part;
    }
    walk_entries(chunk, in, type, count, NULL);
}

/* Gives the distance to the checkpoint before in `delta`. */
static bool walk_checkpoint(struct jfr_chunk *chunk, size_t offset, size_t *entries_left, size_t *bytes_left,
                            int64_t *delta) {
    struct jfr_event event;
    /* Real checkpoints don't overlap, so a chain that is longer than the chunk runs in a circle. */
    if (!jfr_event_at(chunk, offset, &event) || event.type_id != JFR_CHECKPOINT_TYPE ||
        event.size > *bytes_left)
        return false;
    *bytes_left -= event.size;
    struct cursor in = event.fields;
    in.end = chunk->bytes.data + offset + event.size;
    jfr_skip_varints(&in, 2);
    *delta = (int64_t)jfr_varint(&in);
    cursor_u8(&in);
    for (uint64_t pools = jfr_varint(&in); pools && !in.failed; pools--) {
        const struct jfr_type *type = jfr_type_by_id(chunk->metadata, jfr_varint(&in));
        uint64_t count = jfr_varint(&in);
        if (!count) continue;
        if (!type || count > cursor_left(&in)) return false;
        if (count >= *entries_left) {
            *entries_left = 0;
            return false;
        }
        *entries_left -= count;
        walk_pool(chunk, &in, type, (uint32_t)count);
    }
    return !in.failed && in.at == in.end;
}

bool jfr_pools_index(struct jfr_chunk *chunk, size_t max_entries, struct error *err) {
    if (!max_entries) max_entries = JFR_DEFAULT_MAX_POOL_ENTRIES;
    size_t entries_left = MIN(max_entries, GIB) + 1, bytes_left = chunk->bytes.size;
    int64_t offset = (int64_t)chunk->header.checkpoint_offset, delta = 0;
    while (walk_checkpoint(chunk, (size_t)offset, &entries_left, &bytes_left, &delta)) {
        if (!delta) return !chunk->scratch.failed || error_no_memory(err);
        int64_t before = clamped_add(offset, delta);
        if (before < (int64_t)JFR_HEADER_SIZE || before >= (int64_t)chunk->bytes.size) break;
        offset = before;
    }
    if (!entries_left)
        return error_set(err, ERROR_TOO_LARGE,
                         "the chunk's constant pools have more than %zu entries (max_pool_entries)",
                         max_entries);
    return error_set(err, ERROR_INPUT,
                     "the constant pools at byte %" PRId64
                     " of the chunk are corrupt, so its stacks cannot be read",
                     offset);
}

const struct jfr_plan *jfr_pool_read(struct jfr_chunk *chunk, struct jfr_type *type,
                                     const struct pool_entry *entry, enum jfr_meaning meaning,
                                     uint64_t *slots) {
    const struct jfr_plan *plan = jfr_chunk_plan(chunk, type);
    return plan && plan->meaning == meaning && jfr_pool_run(chunk, plan, entry, slots) ? plan : NULL;
}

/* Moves from a value in a pool to the field that names it. False if there is none. */
static bool follow_name(struct jfr_chunk *chunk, struct jfr_type *type, const struct pool_entry *entry,
                        const struct jfr_field **field, uint64_t *raw) {
    uint64_t slots[SLOT_TOTAL];
    const struct jfr_plan *plan = jfr_chunk_plan(chunk, type);
    if (!plan || plan->meaning < MEANS_METHOD || !jfr_pool_run(chunk, plan, entry, slots)) return false;
    int slot = plan->meaning == MEANS_METHOD   ? METHOD_NAME
               : plan->meaning == MEANS_THREAD ? THREAD_JAVA_NAME
                                               : NAMED_BY;
    *field = plan->fields[slot];
    if (*field) *raw = slots[plan->read_into[slot]];
    return *field;
}

/* A string that must be copied is copied once, however often it is named. */
static struct slice decode_once(struct jfr_chunk *chunk, struct cursor *in, uint8_t kind) {
    const uint64_t offset = (uint64_t)(in->at - chunk->bytes.data);
    const struct slice *known = map_get_pointer(&chunk->decoded, offset);
    if (known) return *known;
    struct slice text = jfr_decode_string(in, kind, &chunk->scratch);
    if (!text.size || text.data + text.size == in->at) return text;
    struct slice *kept = ARENA_NEW(&chunk->scratch, struct slice, 1);
    if (kept) *kept = text;
    chunk->scratch.failed |= !kept || !map_put_pointer(&chunk->decoded, offset, kept);
    return text;
}

struct slice jfr_field_text(struct jfr_chunk *chunk, const struct jfr_field *field, uint64_t raw) {
    enum jfr_shape shape = field->shape;
    struct jfr_type *type = field->type;
    for (int hops = 0; hops < MOST_HOPS && type && chunk->text_budget >= 0; hops++) {
        if (shape == SHAPE_KEY) {
            const struct pool_table table = jfr_pool_table(jfr_pool_of(chunk, type));
            const struct pool_entry *entry = jfr_pool_find(&table, raw);
            if (!entry->offset) break;
            raw = entry->offset;
            if (!type->is_one_string) {
                if (!follow_name(chunk, type, entry, &field, &raw)) break;
                shape = field->shape;
                type = field->type;
                continue;
            }
        } else if (shape != SHAPE_STRING) {
            break;
        }
        struct cursor in = jfr_chunk_cursor(chunk, raw);
        uint8_t kind = cursor_u8(&in);
        if (kind != STRING_POOLED) {
            struct slice text = LIKELY(kind == STRING_UTF8) ? cursor_take(&in, jfr_small_varint(&in))
                                                            : decode_once(chunk, &in, kind);
            chunk->text_budget -= (int64_t)text.size;
            return text;
        }
        raw = jfr_varint(&in);
        shape = SHAPE_KEY;
        type = chunk->metadata->string_type;
    }
    return (struct slice){0};
}

struct bound_field jfr_bind_text(struct jfr_chunk *chunk, const struct jfr_field *field) {
    bool is_pooled = field && field->shape == SHAPE_KEY && field->type && field->type->is_one_string;
    return (struct bound_field){field, is_pooled ? jfr_pool_table(jfr_pool_of(chunk, field->type))
                                                 : jfr_empty_table};
}
