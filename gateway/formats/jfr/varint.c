#include "formats/jfr/varint.h"

#define LOW_BITS 0x0101010101010101U

/* In each byte, how many bits are set in it and in those below it. The builtin that counts bits is a library
 * call unless the build requires the instruction. */
static uint64_t running_counts(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555U;
    bits = (bits & 0x3333333333333333U) + (bits >> 2 & 0x3333333333333333U);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fU) * LOW_BITS;
}

static unsigned first_byte_reaching(uint64_t counts, uint64_t wanted) {
    return (unsigned)__builtin_ctzll(((counts | HIGH_BITS) - wanted * LOW_BITS) & HIGH_BITS) / 8;
}

/* The position of the `rank`th set bit, from 1: first its byte, then its place in that byte. */
static unsigned find_bit(uint64_t bits, uint64_t counts, uint64_t rank) {
    unsigned start = 8 * first_byte_reaching(counts, rank);
    uint64_t spread = (bits >> start & 0xff) * LOW_BITS & 0x8040201008040201U;
    uint64_t counts_within = ((spread + ~HIGH_BITS) >> 7 & LOW_BITS) * LOW_BITS;
    return start + first_byte_reaching(counts_within, rank - (counts << 8 >> start & 0xff));
}

void jfr_skip_varints(struct cursor *in, uint64_t count) {
    struct cursor own = *in;
    while (count > 3 && cursor_left(&own) >= JFR_BLOCK_SIZE) {
        uint64_t going_on = block_continuations(own.at);
        if (UNLIKELY(has_longest_varint(going_on))) {
            for (int i = 0; i < 16 && count; i++, count--) jfr_varint(&own);
            continue;
        }
        uint64_t ends = ~going_on, counts = running_counts(ends), found = counts >> 56;
        if (found >= count) {
            in->at = own.at + find_bit(ends, counts, count) + 1;
            return;
        }
        own.at += JFR_BLOCK_SIZE - (unsigned)__builtin_clzll(ends);
        count -= found;
    }
    for (; count && !own.failed; count--) jfr_varint(&own);
    *in = own;
}
