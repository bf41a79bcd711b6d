#include "formats/jfr/varint.h"

#define BLOCK_SIZE 64

/* The builtin is a library call unless the build requires the instruction. */
static unsigned count_bits(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555U;
    bits = (bits & 0x3333333333333333U) + (bits >> 2 & 0x3333333333333333U);
    return (unsigned)(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fU) * 0x0101010101010101U >> 56);
}

void jfr_skip_varints(struct cursor *in, uint64_t count) {
    struct cursor own = *in;
    while (count > 4 && cursor_left(&own) >= BLOCK_SIZE) {
        uint64_t going_on = 0;
        for (int i = 0; i < BLOCK_SIZE; i += 16) going_on |= (uint64_t)continuations(own.at + i) << i;
        if (has_longest_varint(going_on)) {
            for (int i = 0; i < 16 && count; i++, count--) jfr_varint(&own);
            continue;
        }
        uint64_t ends = ~going_on, found = count_bits(ends);
        if (found <= count) {
            own.at += BLOCK_SIZE - __builtin_clzll(ends);
            count -= found;
        } else {
            while (--count) ends &= ends - 1;
            own.at += __builtin_ctzll(ends) + 1;
        }
    }
    for (; count && !own.failed; count--) jfr_varint(&own);
    *in = own;
}
