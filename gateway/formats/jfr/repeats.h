/* formats/jfr/repeats.h: an idle thread gives the same execution sample over and over, but for its time. Such
 * a sample is looked up by the bytes that follow the time, undecoded. A cache: a new sample takes an old
 * one's place. */
#pragma once

#include "base/arena.h"
#include "formats/jfr/varint.h"

#define LONGEST_REPEAT sizeof(uint64_t)

struct repeat {
    uint64_t bytes;
    uint32_t stack, thread, attributes;
    uint8_t size; /* Of `bytes`; 0 in an empty entry. */
    bool is_wall;
};

struct repeats {
    struct repeat *entries; /* NULL where samples seldom repeat. */
    unsigned shift;
};

static inline struct repeats repeats_new(struct arena *arena, size_t samples, size_t stacks) {
    const size_t fewest_samples = 1024, fewest_samples_a_stack = 16, samples_an_entry = 4, most_bits = 13;
    if (samples < MAX(fewest_samples, stacks * fewest_samples_a_stack)) return (struct repeats){0};
    unsigned bits = 1;
    while (bits < most_bits && samples_an_entry << bits < samples) bits++;
    return (struct repeats){ARENA_NEW(arena, struct repeat, (size_t)1 << bits), 64 - bits};
}

/* The one entry that may hold these bytes. */
static ALWAYS_INLINE struct repeat *repeats_entry(const struct repeats *repeats, uint64_t bytes) {
    return &repeats->entries[bytes * 0x9e3779b97f4a7c15U >> repeats->shift];
}
