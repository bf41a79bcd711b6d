/* Stacks are most of a chunk, and most of their frames repeat. So a frame is looked up by its bytes, undecoded. */
#include "formats/jfr/resolver.h"

#define FRAME_KEY_SIZE 16
#define SMALLEST_CACHE 256U
#define LARGEST_CACHE (1U << 17)
#define CHUNK_BYTES_A_CACHE_ENTRY 64

static uint32_t special_frame(struct resolver *resolver, struct slice name) {
    return dictionary_add_frame(resolver->dictionary, name, 0, FRAME_UNKNOWN);
}

static uint32_t no_stack(struct resolver *resolver) {
    if (!resolver->no_stack) {
        uint32_t location = special_frame(resolver, SLICE(FRAME_NAME_NO_STACK));
        resolver->no_stack = dictionary_add_stack(resolver->dictionary, &location, 1);
    }
    return resolver->no_stack;
}

static bool prepare_cache(struct resolver *resolver, const struct jfr_type *frame_type) {
    if (resolver->frame_cache) return resolver->cached_type == frame_type;
    uint32_t capacity = SMALLEST_CACHE;
    while (capacity < LARGEST_CACHE && capacity < resolver->chunk->bytes.size / CHUNK_BYTES_A_CACHE_ENTRY) capacity *= 2;
    resolver->frame_cache = ARENA_NEW(&resolver->chunk->scratch, struct cached_frame, capacity);
    resolver->frame_mask = capacity - 1;
    resolver->cached_type = frame_type;
    return resolver->frame_cache;
}

static uint32_t decode_frame(struct resolver *resolver, const struct jfr_plan *plan, struct cursor *in) {
    uint64_t slots[SLOT_TOTAL];
    slots[FRAME_METHOD] = slots[FRAME_LINE] = slots[FRAME_TYPE] = 0;
    jfr_plan_run(plan, in, resolver->chunk->bytes.data, slots);
    return resolve_frame(resolver, plan, slots);
}

/* A cache, not a table: two frames share a pair of entries, and a third pushes one out. Crafted collisions can
 * only cost the decoding that a miss costs. */
static ALWAYS_INLINE uint32_t cached_frame(struct resolver *resolver, const struct jfr_plan *plan, const uint8_t *at, size_t size) {
    static const uint8_t ones[2 * FRAME_KEY_SIZE] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};
    const uint8_t *mask = ones + FRAME_KEY_SIZE - size;
    uint64_t low = load_word(at) & load_word(mask), high = load_word(at + 8) & load_word(mask + 8);
    uint64_t hash = (low ^ high * 0xc2b2ae3d27d4eb4fU) * 0x9e3779b97f4a7c15U;
    struct cached_frame *pair = &resolver->frame_cache[hash >> 46 & resolver->frame_mask & ~1U];
    if (LIKELY(pair[0].bytes[0] == low && pair[0].bytes[1] == high && pair[0].location)) return pair[0].location;
    if (pair[1].bytes[0] == low && pair[1].bytes[1] == high && pair[1].location) return pair[1].location;
    struct cursor in = {.at = at, .end = at + FRAME_KEY_SIZE};
    struct cached_frame fresh = {{low, high}, decode_frame(resolver, plan, &in)};
    pair[pair[0].location != 0] = fresh;
    return fresh.location;
}

static void read_frames(struct resolver *resolver, const struct jfr_type *type, struct cursor in, uint32_t *out, size_t count) {
    const uint32_t varints = type->only_varints;
    const bool cacheable = varints && varints <= FRAME_KEY_SIZE && prepare_cache(resolver, type);
    for (const uint32_t *end = out + count; out != end; out++) {
        size_t size = 0;
        if (LIKELY(cacheable && cursor_left(&in) >= FRAME_KEY_SIZE)) {
            /* The usual layout is spelled out, so that its loop unrolls. */
            size = LIKELY(varints == 4) ? jfr_short_run_size(in.at, 4) : jfr_short_run_size(in.at, varints);
            if (UNLIKELY(!size)) {
                struct cursor past = in;
                jfr_skip_varints(&past, varints);
                size = (size_t)(past.at - in.at);
            }
        }
        if (LIKELY(size && size <= FRAME_KEY_SIZE)) {
            *out = cached_frame(resolver, type->plan, in.at, size);
            in.at += size;
        } else {
            struct cursor escaping = in;
            *out = decode_frame(resolver, type->plan, &escaping);
            in = escaping;
        }
    }
}

/* Reads up to the frames' count, without stepping over the frames as the plan would. NULL if there are none. */
static const struct jfr_field *find_frames(struct resolver *resolver, const struct jfr_plan *plan, struct cursor *in, bool *truncated) {
    const struct jfr_field *frames = plan->fields[STACK_FRAMES];
    if (plan->meaning != MEANS_STACK || !frames || frames->shape != SHAPE_ARRAY || frames->item_shape != SHAPE_STRUCT || !frames->type)
        return NULL;
    const struct jfr_plan *frame_plan = jfr_chunk_plan(resolver->chunk, frames->type);
    if (!frame_plan || frame_plan->meaning != MEANS_FRAME || !frames->type->skip_count) return NULL;
    struct cursor own = *in;
    for (const struct jfr_step *step = plan->steps; step != plan->steps + plan->step_count; step++) {
        if (step->field == frames) *in = own;
        if (step->field == frames && step + 1 == plan->steps + plan->step_count) break;
        uint64_t value = step->is_varint ? jfr_varint(&own) : jfr_read_other_field(&own, step->field, resolver->chunk->bytes.data);
        if (step->slot == STACK_TRUNCATED) *truncated = value;
    }
    return frames;
}

uint32_t resolve_new_stack(struct resolver *resolver, const struct jfr_field *field, struct pool_entry *entry) {
    const struct jfr_plan *plan = entry ? jfr_chunk_plan(resolver->chunk, field->type) : NULL;
    if (!plan) return no_stack(resolver);
    struct cursor in = jfr_chunk_cursor(resolver->chunk, entry->offset);
    bool truncated = false;
    const struct jfr_field *frames = find_frames(resolver, plan, &in, &truncated);
    uint64_t depth = frames ? jfr_varint(&in) : 0;
    if (depth > resolver->max_depth) {
        depth = resolver->max_depth;
        truncated = true;
    }
    if (!depth) return entry->resolved = no_stack(resolver);
    if (!VECTOR_RESERVE(&resolver->frames, depth + 1)) {
        resolver->dictionary->failed = true;
        return 0;
    }
    read_frames(resolver, frames->type, in, resolver->frames.items, depth);
    if (truncated) resolver->frames.items[depth++] = special_frame(resolver, SLICE(FRAME_NAME_TRUNCATED));
    return entry->resolved = dictionary_add_stack(resolver->dictionary, resolver->frames.items, depth);
}
