/* formats/common/numbering.h: gives the dictionary entries that an output uses dense numbers, from 1, in the
 * order of their first use. Unused entries so stay out of it. */
#pragma once

#include "base/wire.h"
#include "model/dictionary.h"

struct numbering {
    uint32_t *numbers; /* By index in the dictionary; 0 until used. */
    uint32_t *indices; /* By number. */
    uint32_t count;
};

/* `size` is that of the dictionary's table. False when memory runs out. */
bool numbering_init(struct numbering *numbering, struct arena *arena, size_t size);

/* Index 0 keeps number 0. Takes no branch: first uses come at random. */
static ALWAYS_INLINE uint32_t number_of(struct numbering *numbering, uint32_t index) {
    uint32_t number = numbering->numbers[index], count = numbering->count, is_new = !number & (index != 0);
    numbering->indices[(size_t)count + 1] = index;
    numbering->count = count += is_new;
    return numbering->numbers[index] = number | (count & -is_new);
}

/* pprof and OTLP make one location of a frame and those that it was inlined into: a chain. */
struct location_numbering {
    const struct dictionary *dictionary;
    uint32_t count;
    uint32_t *encoded; /* By location, its number as a varint. NULL with chains, or millions of locations. */
    uint32_t *firsts;  /* With `encoded`: by number, its location. */
    /* Without `encoded`: */
    uint32_t *numbers;             /* By location, for those that stand alone. */
    VECTOR(struct indices) chains; /* By number less 1. The innermost frame is first. */
    struct index chain_index;
    bool failed;
};

/* The first `reserved` numbers, 0 or 1 of them, are the caller's. */
bool location_numbering_init(struct location_numbering *numbering, struct arena *arena,
                             const struct dictionary *dictionary, uint32_t reserved);
void location_numbering_free(struct location_numbering *numbering);

static inline struct indices location_chain(const struct location_numbering *numbering, uint32_t number) {
    return LIKELY(numbering->firsts) ? (struct indices){&numbering->firsts[number], 1}
                                     : numbering->chains.items[number - 1];
}

/* Writes a stack's location numbers as varints. There must be room for 5 bytes a frame, and 3 more. */
uint8_t *location_numbering_put(struct location_numbering *numbering, struct indices frames, uint8_t *at);

/* A field whose size is known only at its end. Its content moves if `likely_size` takes another number of
 * bytes than the real one, so there must be room for 4 more. */
struct sized_field {
    uint8_t *size_at, *content;
};

static ALWAYS_INLINE struct sized_field open_sized_field(uint8_t *at, uint32_t number, size_t likely_size) {
    *at = (uint8_t)WIRE_TAG(number, WIRE_BYTES);
    return (struct sized_field){at + 1, at + 2 + (likely_size >= 128)};
}

/* Gives the new end. */
static ALWAYS_INLINE uint8_t *close_sized_field(struct sized_field field, uint8_t *end) {
    size_t size = (size_t)(end - field.content);
    uint8_t *content = field.size_at + wire_varint_size(size);
    if (UNLIKELY(content != field.content)) memmove(content, field.content, size);
    wire_put_varint(field.size_at, size);
    return content + size;
}
