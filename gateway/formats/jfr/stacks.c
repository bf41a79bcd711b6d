/* Stacks are most of a chunk, and most of their frames repeat. So a frame is looked up by its bytes,
 * undecoded. Many stacks are read at once: first as numbers of distinct frames, which then become locations.
 */
#include "formats/jfr/resolver.h"

#define SMALLEST_CACHE_BITS 10
#define LARGEST_CACHE_BITS 17
#define SLOTS_A_METHOD 8
#define MOST_PROBES 8
#define MOST_CACHED_FRAME_SIZE 64
#define STACKS_AHEAD 4

/* Empty slots lead to this frame. No varint ends in its word, so it is like no short frame. */
#define TRUNCATION_FRAME 0
#define TRUNCATION_WORD UINT64_MAX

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

static size_t slot_count(const struct frame_cache *cache) {
    return cache->mask + 1 + MOST_PROBES;
}

/* The cache serves the first type of frame that it can. */
static void prepare_cache(struct resolver *resolver, const struct jfr_type *frame_type) {
    struct frame_cache *cache = &resolver->frame_cache;
    if (cache->type || !frame_type->only_varints) return;
    unsigned bits = SMALLEST_CACHE_BITS;
    while (bits < LARGEST_CACHE_BITS && (size_t)1 << bits < resolver->expected_methods * SLOTS_A_METHOD)
        bits++;
    cache->mask = ((size_t)1 << bits) - 1;
    cache->slots = ARENA_NEW(&resolver->chunk->scratch, uint16_t, slot_count(cache));
    if (!cache->slots) return;
    cache->type = frame_type;
    for (size_t size = 0; size < COUNT_OF(cache->masks); size++)
        cache->masks[size] = load_word(mask_of_first(size));
    for (unsigned going_on = 0; going_on < COUNT_OF(cache->sizes); going_on++) {
        unsigned ends = ~going_on & 0xff;
        for (uint32_t i = 1; i < frame_type->only_varints && ends; i++) ends &= ends - 1;
        cache->sizes[going_on] = ends ? (uint8_t)(__builtin_ctz(ends) + 1) : 0;
    }
}

static ALWAYS_INLINE size_t home_of(size_t mask, uint64_t word) {
    return word * 0x9e3779b97f4a7c15U >> (64 - LARGEST_CACHE_BITS) & mask;
}

/* There is room. */
static ALWAYS_INLINE uint32_t add_frame(struct resolver *resolver, const uint8_t *at, uint64_t word) {
    struct distinct_frame *frame = &resolver->frame_cache.frames.items[resolver->frame_cache.frames.count];
    frame->word = word;
    frame->offset = (uint32_t)(at - resolver->chunk->bytes.data);
    return (uint32_t)resolver->frame_cache.frames.count++;
}

/* A cache, not a table: where a run of slots is full, a frame makes way. Crafted collisions can only cost the
 * decoding that a miss costs. `long_size` is 0 for a frame that is its word. */
static ALWAYS_INLINE uint32_t find_frame(struct resolver *resolver, const uint8_t *at, uint64_t word,
                                         size_t long_size) {
    const struct frame_cache *cache = &resolver->frame_cache;
    const struct slice bytes = resolver->chunk->bytes;
    uint16_t *home = &cache->slots[home_of(cache->mask, word)], *slot = home;
    for (; *slot && slot != home + MOST_PROBES; slot++) {
        const struct distinct_frame *known = &cache->frames.items[*slot];
        if (known->word == word && (!long_size || (known->offset + long_size <= bytes.size &&
                                                   memcmp(bytes.data + known->offset, at, long_size) == 0)))
            return *slot;
    }
    uint32_t number = add_frame(resolver, at, word);
    if (LIKELY(number <= UINT16_MAX)) *(slot == home + MOST_PROBES ? home : slot) = (uint16_t)number;
    return number;
}

static NEVER_INLINE uint32_t find_short_frame(struct resolver *resolver, const uint8_t *at, uint64_t word) {
    return find_frame(resolver, at, word, 0);
}

/* Reads frames for as long as each fits a word. One look at a block's continuation bits gives the sizes of
 * eight. Gives the end of what it filled. */
static ALWAYS_INLINE uint32_t *read_short_frames(struct resolver *resolver, const uint8_t **from,
                                                 uint32_t *out, const uint32_t *end) {
    const struct frame_cache *cache = &resolver->frame_cache;
    const struct distinct_frame *frames = cache->frames.items;
    const uint16_t *slots = cache->slots;
    const uint8_t *at = *from,
                  *last_block = resolver->chunk->bytes.data + resolver->chunk->bytes.size - JFR_BLOCK_SIZE;
    while (out != end && at <= last_block) {
        uint64_t going_on = block_continuations(at);
        for (const uint32_t *stop = out + MIN((size_t)(end - out), JFR_BLOCK_SIZE / 8); out != stop; out++) {
            size_t size = cache->sizes[going_on & 0xff];
            if (UNLIKELY(!size)) goto done;
            uint64_t word = load_word(at) & cache->masks[size];
            uint32_t number = slots[home_of(cache->mask, word)];
            *out = LIKELY(frames[number].word == word) ? number : find_short_frame(resolver, at, word);
            going_on >>= size;
            at += size;
        }
    }
done:
    *from = at;
    return out;
}

/* Gives the frame's end. */
static NEVER_INLINE const uint8_t *read_any_frame(struct resolver *resolver, const uint8_t *at,
                                                  uint32_t *number) {
    const struct jfr_type *type = resolver->stack_layout.frames->type;
    struct cursor in = jfr_chunk_cursor(resolver->chunk, (size_t)(at - resolver->chunk->bytes.data));
    bool is_cached = type == resolver->frame_cache.type && cursor_left(&in) >= JFR_SHORT_RUN_ROOM;
    size_t size = is_cached && type->only_varints <= 8 ? jfr_short_run_size(at, type->only_varints) : 0;
    if (!size) {
        jfr_skip_value(&in, type);
        size = (size_t)(in.at - at);
    }
    if (is_cached && size > sizeof(uint64_t) && size <= MOST_CACHED_FRAME_SIZE) {
        /* With all its high bits set, the word is like no short frame's. */
        uint64_t word = (load_word(at) + load_word(at + size - 8) * 0xc2b2ae3d27d4eb4fU) | HIGH_BITS;
        *number = find_frame(resolver, at, word, size);
    } else {
        *number = add_frame(resolver, at, TRUNCATION_WORD);
    }
    return at + size;
}

static NEVER_INLINE void read_frames(struct resolver *resolver, const uint8_t *at, uint32_t *out,
                                     size_t count) {
    const bool is_cached = resolver->stack_layout.frames->type == resolver->frame_cache.type;
    for (const uint32_t *end = out + count; out != end; out++) {
        if (LIKELY(is_cached)) out = read_short_frames(resolver, &at, out, end);
        if (LIKELY(out == end)) break;
        at = read_any_frame(resolver, at, out);
    }
}

/* Gives the offset of the frames' count, without stepping over the frames if no field that we want follows.
 */
static NEVER_INLINE size_t find_frames(struct resolver *resolver, size_t offset, bool *truncated) {
    const struct jfr_plan *plan = resolver->stack_layout.type->plan;
    const uint8_t *bytes = resolver->chunk->bytes.data;
    struct cursor in = jfr_chunk_cursor(resolver->chunk, offset);
    for (const struct jfr_step *step = plan->steps; step != plan->steps + plan->step_count; step++) {
        if (step->field == resolver->stack_layout.frames) {
            offset = (size_t)(in.at - bytes);
            if (step + 1 == plan->steps + plan->step_count) break;
        }
        uint64_t value = step->is_varint ? jfr_varint(&in) : jfr_read_other_field(&in, step->field, bytes);
        if (step->slot == STACK_TRUNCATED) *truncated = value;
    }
    return offset;
}

/* Appends the numbers of its frames to the dictionary's. False when memory runs out. */
static bool read_stack(struct resolver *resolver, struct new_stack *stack) {
    const struct stack_layout *layout = &resolver->stack_layout;
    struct frame_cache *cache = &resolver->frame_cache;
    size_t offset = stack->entry->offset;
    bool truncated = layout->is_usual && resolver->chunk->bytes.data[offset];
    offset = layout->is_usual ? offset + 1 : find_frames(resolver, offset, &truncated);
    struct cursor in = jfr_chunk_cursor(resolver->chunk, offset);
    uint64_t written_depth = jfr_small_varint(&in), depth = MIN(written_depth, resolver->max_depth);
    truncated = depth && (truncated || written_depth > depth);
    stack->depth = depth + truncated;
    uint32_t *numbers = dictionary_append_frames(resolver->dictionary, stack->depth);
    if (!numbers || !VECTOR_RESERVE(&cache->frames, depth)) return false;
    read_frames(resolver, in.at, numbers, depth);
    if (UNLIKELY(truncated)) {
        numbers[depth] = TRUNCATION_FRAME;
        uint32_t *location = &cache->frames.items[TRUNCATION_FRAME].location;
        if (!*location) *location = special_frame(resolver, SLICE(FRAME_NAME_TRUNCATED));
    }
    return true;
}

/* Takes stacks until the cache is full. Gives the first that it left, or NULL when memory runs out. */
static struct new_stack *add_some_stacks(struct resolver *resolver, struct new_stack *stacks,
                                         const struct new_stack *end) {
    struct frame_cache *cache = &resolver->frame_cache;
    struct dictionary *dictionary = resolver->dictionary;
    const size_t most_frames = cache->slots ? slot_count(cache) / 2 : UINT16_MAX;
    if (cache->frames.count >= most_frames) {
        if (cache->slots) memset(cache->slots, 0, slot_count(cache) * sizeof *cache->slots);
        cache->frames.count = TRUNCATION_FRAME + 1;
    }
    size_t first_frame = cache->frames.count, first = dictionary->stacks.members.count;
    struct new_stack *left = stacks;
    for (; left != end && cache->frames.count < most_frames; left++) {
        if (end - left > STACKS_AHEAD) {
            const uint8_t *ahead = resolver->chunk->bytes.data + left[STACKS_AHEAD].entry->offset;
            for (size_t i = 0; i < 3; i++) __builtin_prefetch((const void *)((uintptr_t)ahead + 64 * i));
        }
        if (!read_stack(resolver, left)) return NULL;
    }
    if (!resolve_frames(resolver, cache->frames.items + first_frame, cache->frames.count - first_frame))
        return NULL;
    const struct distinct_frame *frames = cache->frames.items;
    uint32_t *members = dictionary->stacks.members.items;
#pragma GCC unroll 4
    for (size_t i = first; i < dictionary->stacks.members.count; i++)
        members[i] = frames[members[i]].location;
    for (const struct new_stack *stack = stacks; stack != left; first += stack++->depth)
        stack->entry->resolved =
            stack->depth
                ? dictionary_add_stack(dictionary, dictionary->stacks.members.items + first, stack->depth)
                : no_stack(resolver);
    return left;
}

static bool add_stacks(struct resolver *resolver, struct new_stack *stacks, size_t count) {
    struct frame_cache *cache = &resolver->frame_cache;
    if (!cache->frames.count &&
        !(VECTOR_RESERVE(&cache->frames, 2 * resolver->expected_methods) &&
          VECTOR_PUSH(&cache->frames, (struct distinct_frame){.word = TRUNCATION_WORD})))
        return false;
    for (const struct new_stack *end = stacks + count; stacks && stacks != end;)
        stacks = add_some_stacks(resolver, stacks, end);
    return stacks;
}

void resolve_awaited_stacks(struct resolver *resolver) {
    struct awaited_stacks *awaited = &resolver->awaited;
    if (!awaited->count) return;
    size_t count = 0;
    for (size_t i = 0; i < awaited->count; i++) {
        struct pool_entry *entry = awaited->items[i].entry;
        awaited->distinct[count].entry = entry;
        count += !entry->resolved;
        entry->resolved = UINT32_MAX;
    }
    if (resolver->dictionary->failed || !add_stacks(resolver, awaited->distinct, count)) {
        resolver->dictionary->failed = true;
        for (size_t i = 0; i < count; i++) awaited->distinct[i].entry->resolved = 0;
    }
    for (size_t i = 0; i < awaited->count; i++) *awaited->items[i].stack = awaited->items[i].entry->resolved;
    awaited->count = 0;
}

static void learn_layout(struct resolver *resolver, struct jfr_type *type) {
    resolver->stack_layout = (struct stack_layout){.type = type};
    const struct jfr_plan *plan = jfr_chunk_plan(resolver->chunk, type);
    const struct jfr_field *frames = plan && plan->meaning == MEANS_STACK ? plan->fields[STACK_FRAMES] : NULL;
    if (!frames || frames->shape != SHAPE_ARRAY || frames->item_shape != SHAPE_STRUCT || !frames->type)
        return;
    const struct jfr_plan *frame_plan = jfr_chunk_plan(resolver->chunk, frames->type);
    if (!frame_plan || frame_plan->meaning != MEANS_FRAME || !frames->type->skip_count) return;
    resolver->stack_layout.frames = frames;
    resolver->stack_layout.is_usual = plan->step_count == 2 && plan->steps[0].slot == STACK_TRUNCATED &&
                                      plan->steps[0].field->shape == SHAPE_BOOLEAN;
    resolver_bind_frames(resolver, frame_plan);
    prepare_cache(resolver, frames->type);
}

void resolve_new_stack(struct resolver *resolver, const struct jfr_field *field, struct pool_entry *entry,
                       uint32_t *stack) {
    struct awaited_stacks *awaited = &resolver->awaited;
    if (UNLIKELY(entry->offset && resolver->stack_layout.type != field->type)) {
        resolve_awaited_stacks(resolver);
        learn_layout(resolver, field->type);
    }
    if (UNLIKELY(!entry->offset || !resolver->stack_layout.frames)) {
        *stack = no_stack(resolver);
        return;
    }
    awaited->items[awaited->count++] = (struct awaited_stack){entry, stack};
    if (awaited->count == MOST_AWAITED_STACKS) resolve_awaited_stacks(resolver);
}
