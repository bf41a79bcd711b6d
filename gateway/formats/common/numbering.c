#include "formats/common/numbering.h"

#include "base/hash.h"

bool numbering_init(struct numbering *numbering, struct arena *arena, size_t size) {
    *numbering = (struct numbering){.numbers = ARENA_NEW(arena, uint32_t, size),
                                    .indices = arena_alloc(arena, (size + 1) * sizeof(uint32_t))};
    return numbering->numbers && numbering->indices;
}

bool location_numbering_init(struct location_numbering *numbering, struct arena *arena,
                             const struct dictionary *dictionary, uint32_t reserved) {
    size_t count = dictionary->locations.count;
    *numbering = (struct location_numbering){.dictionary = dictionary, .count = reserved};
    if (count < (1U << 21) - 2 && !dictionary->has_inlined_chains) {
        numbering->encoded = ARENA_NEW(arena, uint32_t, count);
        numbering->firsts = arena_alloc(arena, (count + 2) * sizeof(uint32_t));
        return numbering->encoded && numbering->firsts;
    }
    numbering->numbers = ARENA_NEW(arena, uint32_t, count);
    return numbering->numbers && (!reserved || VECTOR_PUSH(&numbering->chains, (struct indices){0}));
}

void location_numbering_free(struct location_numbering *numbering) {
    VECTOR_FREE(&numbering->chains);
    index_free(&numbering->chain_index);
}

static uint32_t add_chain(struct location_numbering *numbering, struct indices chain) {
    numbering->failed |= !VECTOR_PUSH(&numbering->chains, chain);
    return numbering->count = (uint32_t)numbering->chains.count;
}

static uint32_t number_chain(struct location_numbering *numbering, struct indices chain) {
    if (chain.count == 1) {
        uint32_t *number = &numbering->numbers[chain.items[0]];
        if (!*number) *number = add_chain(numbering, chain);
        return *number;
    }
    numbering->failed |= !index_reserve(&numbering->chain_index, 1);
    if (numbering->failed) return 0;
    struct slice bytes = slice_from(chain.items, chain.count * sizeof(uint32_t));
    uint32_t hash = (uint32_t)hash_bytes(bytes);
    struct index_slot *slot;
    INDEX_PROBE(&numbering->chain_index, hash, slot) {
        struct indices known = numbering->chains.items[slot->item - 1];
        if (slice_equal(slice_from(known.items, known.count * sizeof(uint32_t)), bytes)) return slot->item;
    }
    uint32_t number = add_chain(numbering, chain);
    if (!numbering->failed) index_fill(&numbering->chain_index, slot, hash, number);
    return number;
}

static NEVER_INLINE uint8_t *put_chains(struct location_numbering *numbering, struct indices frames,
                                        uint8_t *at) {
    for (size_t first = 0, end; first < frames.count; first = end) {
        for (end = first + 1;
             end < frames.count && numbering->dictionary->locations.items[frames.items[end - 1]].continues;)
            end++;
        at =
            wire_put_varint(at, number_chain(numbering, (struct indices){frames.items + first, end - first}));
    }
    return at;
}

/* A varint of up to three bytes, with its size in the fourth. */
static uint32_t ready_made(uint32_t number) {
    if (number < 1U << 7) return number | 1U << 24;
    uint32_t low = (number & 0x7f) | 0x80 | (number & 0x3f80) << 1;
    return number < 1U << 14 ? low | 2U << 24 : low | 0x8000 | (number & 0x1fc000) << 2 | 3U << 24;
}

uint8_t *location_numbering_put(struct location_numbering *numbering, struct indices frames, uint8_t *at) {
    if (UNLIKELY(!numbering->encoded)) return put_chains(numbering, frames, at);
    uint32_t *encoded = numbering->encoded, *firsts = numbering->firsts, count = numbering->count;
    for (const uint32_t *frame = frames.items; frame != frames.items + frames.count; frame++) {
        uint32_t word = encoded[*frame];
        if (UNLIKELY(!word)) {
            firsts[++count] = *frame;
            word = encoded[*frame] = ready_made(count);
        }
        memcpy(at, &word, sizeof word);
        at += word >> 24;
    }
    numbering->count = count;
    return at;
}
