#include "formats/jfr/pools.h"

#include <inttypes.h>

#define MOST_HOPS 8

struct pool_part {
    struct pool_part *next; /* From an earlier checkpoint. */
    size_t offset;
    uint32_t count;
};

static bool reserve(struct jfr_chunk *chunk, struct pool *pool, size_t extra) {
    size_t old_capacity = pool->entries ? (size_t)pool->mask + 1 : 0, capacity = 8;
    if (pool->count + extra <= old_capacity / 2) return true;
    while (capacity / 2 < pool->count + extra) capacity *= 2;
    const struct pool_entry *old = pool->entries;
    struct pool_entry *entries = ARENA_NEW(&chunk->scratch, struct pool_entry, capacity);
    if (!entries) return false;
    pool->entries = entries;
    pool->mask = (uint32_t)(capacity - 1);
    pool->shift = (uint32_t)__builtin_clzll(pool->mask);
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].offset) *jfr_pool_probe(pool, old[i].key) = old[i];
    return true;
}

/* `pool` may be NULL, to step over the entries. */
static void walk_entries(struct jfr_chunk *chunk, struct cursor *cursor, const struct jfr_type *type,
                         uint32_t count, struct pool *pool) {
    if (pool && !reserve(chunk, pool, count)) pool = NULL;
    bool strings = type->is_one_string;
    /* Methods and classes are a few varints, and perhaps a flag. */
    const struct jfr_skip *skip = type->is_readable && type->skip_count == 1 ? type->skips : NULL;
    const size_t varints = skip && !skip->field && skip->bytes <= 1 && skip->varints <= 8 ? skip->varints : 0,
                 flag_size = skip ? skip->bytes : 0;
    struct cursor in = *cursor;
    for (; count && !in.failed; count--) {
        uint64_t key = jfr_varint(&in);
        struct pool_entry *entry = pool ? jfr_pool_probe(pool, key) : NULL;
        if (entry && !entry->offset) {
            *entry = (struct pool_entry){.key = key, .offset = (uint32_t)(in.at - chunk->bytes.data)};
            pool->count++;
        }
        size_t size = varints && cursor_left(&in) >= 17 ? jfr_short_run_size(in.at, varints) : 0;
        if (size) {
            in.at += size + flag_size;
        } else if (strings) {
            jfr_skip_string(&in);
        } else {
            *cursor = in;
            jfr_skip_value(cursor, type);
            in = *cursor;
        }
    }
    *cursor = in;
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
    if (!plan || plan->meaning != meaning || chunk->text_budget < 0) return NULL;
    struct cursor in = jfr_chunk_cursor(chunk, entry->offset);
    jfr_plan_run(plan, &in, chunk->bytes.data, slots);
    /* Each look costs its value's bytes, whether or not it finds text. */
    chunk->text_budget -= in.at - (chunk->bytes.data + entry->offset);
    return in.failed ? NULL : plan;
}

/* Moves from a value in a pool to the field that names it. False if there is none. */
static bool follow_name(struct jfr_chunk *chunk, struct jfr_type *type, const struct pool_entry *entry,
                        const struct jfr_field **field, uint64_t *raw) {
    uint64_t slots[SLOT_TOTAL];
    const struct jfr_plan *plan = jfr_chunk_plan(chunk, type);
    if (!plan || plan->meaning < MEANS_METHOD || !jfr_pool_read(chunk, type, entry, plan->meaning, slots))
        return false;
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

struct slice jfr_follow_to_text(struct jfr_chunk *chunk, const struct jfr_field *field, uint64_t raw) {
    enum jfr_shape shape = field->shape;
    struct jfr_type *type = field->type;
    for (int hops = 0; hops < MOST_HOPS && type && chunk->text_budget >= 0; hops++) {
        if (shape == SHAPE_KEY) {
            const struct pool_entry *entry = jfr_pool_find(jfr_pool_of(chunk, type), raw);
            if (!entry) break;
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
