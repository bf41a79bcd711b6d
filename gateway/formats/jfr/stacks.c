/* Stacks are most of a chunk, and most of their frames repeat. So a frame is looked up by its bytes,
 * undecoded. */
#include "formats/jfr/resolver.h"

#define FRAME_KEY_SIZE 16
#define SMALLEST_CACHE_BITS 8
#define LARGEST_CACHE_BITS 18
#define MOST_PROBES 8

struct cached_frame {
    uint64_t first_word;
    uint32_t location; /* 0 in an empty entry. */
    uint32_t size;
};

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

static size_t cache_capacity(const struct frame_cache *cache) {
    return ((size_t)1 << (64 - cache->shift)) + MOST_PROBES;
}

static bool prepare_cache(struct resolver *resolver, const struct jfr_type *frame_type) {
    struct frame_cache *cache = &resolver->frame_cache;
    if (cache->entries) return cache->type == frame_type;
    unsigned bits = SMALLEST_CACHE_BITS;
    while (bits < LARGEST_CACHE_BITS && (size_t)1 << bits < resolver->expected_frames * 3 / 2) bits++;
    cache->shift = 64 - bits;
    cache->type = frame_type;
    cache->second_words = arena_alloc(&resolver->chunk->scratch, cache_capacity(cache) * sizeof(uint64_t));
    if (cache->second_words)
        cache->entries = ARENA_NEW(&resolver->chunk->scratch, struct cached_frame, cache_capacity(cache));
    return cache->entries;
}

static uint32_t decode_frame(struct resolver *resolver, const struct jfr_plan *plan, struct cursor *in) {
    uint64_t slots[SLOT_TOTAL];
    slots[FRAME_METHOD] = slots[FRAME_LINE] = slots[FRAME_TYPE] = 0;
    jfr_plan_run(plan, in, resolver->chunk->bytes.data, slots);
    return resolve_frame(resolver, plan, slots);
}

static ALWAYS_INLINE size_t home_of(const struct frame_cache *cache, uint64_t first_word,
                                    uint64_t second_word) {
    uint64_t mixed = (first_word ^ second_word * 0xc2b2ae3d27d4eb4fU) * 0xff51afd7ed558ccdU;
    return (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15U >> cache->shift;
}

/* A cache, not a table: where a run is full, an entry makes way. Crafted collisions can only cost the
 * decoding that a miss costs. */
static uint32_t find_frame(struct resolver *resolver, const uint8_t *at, size_t size) {
    static const uint8_t ones[2 * FRAME_KEY_SIZE] = {255, 255, 255, 255, 255, 255, 255, 255,
                                                     255, 255, 255, 255, 255, 255, 255, 255};
    const struct frame_cache *cache = &resolver->frame_cache;
    const uint8_t *mask = ones + FRAME_KEY_SIZE - size;
    uint64_t first_word = load_word(at) & load_word(mask),
             second_word = load_word(at + 8) & load_word(mask + 8);
    size_t home = home_of(cache, first_word, second_word), i = home;
    for (; i < home + MOST_PROBES && cache->entries[i].location; i++) {
        const struct cached_frame *entry = &cache->entries[i];
        if (entry->first_word == first_word && entry->size == size &&
            (size <= 8 || cache->second_words[i] == second_word))
            return entry->location;
    }
    if (i == home + MOST_PROBES) i = home;
    struct cursor in = {.at = at, .end = at + FRAME_KEY_SIZE};
    cache->entries[i] =
        (struct cached_frame){first_word, decode_frame(resolver, cache->type->plan, &in), (uint32_t)size};
    if (size > 8) cache->second_words[i] = second_word;
    return cache->entries[i].location;
}

/* The usual layout, of four varints, for as long as a frame fits a word and is in the cache. Gives the end of
 * what it filled. Varints that end within a word say where they do, so the word alone tells one frame from
 * another. */
static ALWAYS_INLINE uint32_t *read_known_frames(const struct frame_cache *cache, struct cursor *in,
                                                 uint32_t *out, const uint32_t *end) {
    const struct frame_cache own = *cache;
    const uint8_t *at = in->at;
    for (end = out + MIN((size_t)(end - out), cursor_left(in) / 8); out != end; out++) {
        uint64_t word = load_word(at), ends = ~word & HIGH_BITS;
        ends &= ends - 1;
        ends &= ends - 1;
        ends &= ends - 1;
        if (!ends) break;
        word &= ends ^ (ends - 1);
        const struct cached_frame *entry = &own.entries[home_of(&own, word, 0)];
        entry += entry->first_word != word;
        if (entry->first_word != word || !entry->location) break;
        *out = entry->location;
        at += (unsigned)__builtin_ctzll(ends) / 8 + 1;
    }
    in->at = at;
    return out;
}

static void read_frames(struct resolver *resolver, const struct jfr_type *type, struct cursor in,
                        uint32_t *out, size_t count) {
    const uint32_t varints = type->only_varints;
    const bool cacheable = varints && varints <= FRAME_KEY_SIZE && prepare_cache(resolver, type),
               usual = cacheable && varints == 4;
    for (const uint32_t *end = out + count; out != end; out++) {
        if (usual) out = read_known_frames(&resolver->frame_cache, &in, out, end);
        if (out == end) break;
        struct cursor past = in;
        size_t size = 0;
        if (LIKELY(cacheable && cursor_left(&in) >= FRAME_KEY_SIZE)) {
            size = usual ? jfr_short_run_size(in.at, 4) : jfr_short_run_size(in.at, varints);
            if (UNLIKELY(!size)) {
                jfr_skip_varints(&past, varints);
                size = (size_t)(past.at - in.at);
            }
        }
        if (LIKELY(size && size <= FRAME_KEY_SIZE)) {
            *out = find_frame(resolver, in.at, size);
            in.at += size;
        } else {
            past = in;
            *out = decode_frame(resolver, type->plan, &past);
            in = past;
        }
    }
}

/* Reads up to the frames' count, without stepping over the frames as the plan would. NULL if there are none.
 */
static const struct jfr_field *find_frames(struct resolver *resolver, const struct jfr_plan *plan,
                                           struct cursor *in, bool *truncated) {
    const struct jfr_field *frames = plan->fields[STACK_FRAMES];
    if (plan->meaning != MEANS_STACK || !frames || frames->shape != SHAPE_ARRAY ||
        frames->item_shape != SHAPE_STRUCT || !frames->type)
        return NULL;
    const struct jfr_plan *frame_plan = jfr_chunk_plan(resolver->chunk, frames->type);
    if (!frame_plan || frame_plan->meaning != MEANS_FRAME || !frames->type->skip_count) return NULL;
    struct cursor own = *in;
    for (const struct jfr_step *step = plan->steps; step != plan->steps + plan->step_count; step++) {
        if (step->field == frames) *in = own;
        if (step->field == frames && step + 1 == plan->steps + plan->step_count) break;
        uint64_t value = step->is_varint
                             ? jfr_varint(&own)
                             : jfr_read_other_field(&own, step->field, resolver->chunk->bytes.data);
        if (step->slot == STACK_TRUNCATED) *truncated = value;
    }
    return frames;
}

uint32_t resolve_new_stack(struct resolver *resolver, const struct jfr_field *field,
                           struct pool_entry *entry) {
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
