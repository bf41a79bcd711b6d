#include "formats/common/numbering.h"

#include "base/hash.h"
#include "base/wire.h"

bool numbering_init(struct numbering *numbering, struct arena *arena, size_t size) {
    *numbering = (struct numbering){.numbers = ARENA_NEW(arena, uint32_t, size),
                                    .indices = arena_alloc(arena, size * sizeof(uint32_t))};
    return numbering->numbers && numbering->indices;
}

bool location_numbering_init(struct location_numbering *numbering, struct arena *arena,
                             const struct dictionary *dictionary) {
    size_t count = dictionary->locations.count;
    *numbering = (struct location_numbering){.dictionary = dictionary,
                                             .numbers = ARENA_NEW(arena, uint32_t, count),
                                             .identity = arena_alloc(arena, count * sizeof(uint32_t))};
    bool is_simple = count < (1U << 21) - 2;
    VECTOR_EACH(location, &dictionary->locations) is_simple &= !location->continues;
    if (is_simple) numbering->encoded = ARENA_NEW(arena, uint32_t, count);
    return numbering->numbers && numbering->identity && VECTOR_RESERVE(&numbering->chains, count);
}

void location_numbering_free(struct location_numbering *numbering) {
    VECTOR_FREE(&numbering->chains);
    index_free(&numbering->chain_index);
}

static uint32_t add_chain(struct location_numbering *numbering, struct indices chain) {
    numbering->failed |= !VECTOR_PUSH(&numbering->chains, chain);
    return (uint32_t)numbering->chains.count;
}

static uint32_t number_alone(struct location_numbering *numbering, uint32_t location) {
    numbering->identity[location] = location;
    return numbering->numbers[location] =
               add_chain(numbering, (struct indices){&numbering->identity[location], 1});
}

static uint32_t number_chain(struct location_numbering *numbering, struct indices chain) {
    if (chain.count == 1)
        return numbering->numbers[chain.items[0]] ? numbering->numbers[chain.items[0]]
                                                  : number_alone(numbering, chain.items[0]);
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

static uint8_t *put_chains(struct location_numbering *numbering, struct indices frames, uint8_t *at) {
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
    uint32_t second = number >= 1U << 7, third = number >= 1U << 14;
    return (number & 0x7f) | second << 7 | (number & 0x3f80) << 1 | third << 15 | (number & 0x1fc000) << 2 |
           (1 + second + third) << 24;
}

uint8_t *location_numbering_put(struct location_numbering *numbering, struct indices frames, uint8_t *at) {
    if (UNLIKELY(!numbering->encoded)) return put_chains(numbering, frames, at);
    uint32_t *encoded = numbering->encoded;
    for (const uint32_t *frame = frames.items; frame != frames.items + frames.count; frame++) {
        uint32_t word = encoded[*frame];
        if (UNLIKELY(!word)) word = encoded[*frame] = ready_made(number_alone(numbering, *frame));
        memcpy(at, &word, sizeof word);
        at += word >> 24;
    }
    return at;
}

uint8_t *close_sized_field(uint8_t *size_at, uint8_t *end) {
    size_t size = (size_t)(end - size_at) - 2, needed = wire_varint_size(size);
    if (needed != 2) memmove(size_at + needed, size_at + 2, size);
    return wire_put_varint(size_at, size) + size;
}
