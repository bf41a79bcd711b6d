/* formats/common/numbering.h: gives the dictionary entries that an output uses dense numbers, from 1, in the
 * order of their first use. Unused entries so stay out of it. */
#pragma once

#include "model/dictionary.h"

struct numbering {
    uint32_t *numbers; /* By index in the dictionary; 0 until used. */
    uint32_t *indices; /* By number. */
    uint32_t count;
};

/* `size` is that of the dictionary's table. False when memory runs out. */
bool numbering_init(struct numbering *numbering, struct arena *arena, size_t size);

/* Index 0 keeps number 0. */
static inline uint32_t number_of(struct numbering *numbering, uint32_t index) {
    uint32_t number = numbering->numbers[index];
    if (LIKELY(number) || !index) return number;
    numbering->indices[++numbering->count] = index;
    return numbering->numbers[index] = numbering->count;
}

/* pprof and OTLP make one location of a frame and those that it was inlined into: a chain. */
struct location_numbering {
    const struct dictionary *dictionary;
    uint32_t *encoded;  /* By location, its number as a varint. NULL with chains, or millions of locations. */
    uint32_t *numbers;  /* By location, for those that stand alone. */
    uint32_t *identity; /* Each location's own index, for chains of one to point at. */
    VECTOR(struct indices) chains; /* By number less 1. The innermost frame is first. */
    struct index chain_index;
    bool failed;
};

bool location_numbering_init(struct location_numbering *numbering, struct arena *arena,
                             const struct dictionary *dictionary);
void location_numbering_free(struct location_numbering *numbering);

/* Writes a stack's location numbers as varints. There must be room for 5 bytes a frame, and 3 more. */
uint8_t *location_numbering_put(struct location_numbering *numbering, struct indices frames, uint8_t *at);

/* Fills in the size of what was written after `size_at`, where two bytes were kept for it. Moves it if the
 * size takes another number of bytes, so there must be room for 3 more. Gives the new end. */
uint8_t *close_sized_field(uint8_t *size_at, uint8_t *end);
