/* formats/jfr/varint.h: JFR's integers. They are protobuf's, but the ninth byte gives all eight of its bits.
 */
#pragma once

#include "base/cursor.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#define HIGH_BITS 0x8080808080808080U
#define JFR_LONGEST_VARINT ((size_t)9)
#define JFR_SHORT_RUN_ROOM ((size_t)32)
#define JFR_BLOCK_SIZE ((size_t)64)

static inline uint64_t load_word(const uint8_t *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static inline uint64_t jfr_varint_bytewise(struct cursor *in) {
    uint64_t value = 0;
    for (int shift = 0; shift < 56; shift += 7) {
        uint8_t byte = cursor_u8(in);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
    return value | (uint64_t)cursor_u8(in) << 56;
}

/* The low seven bits of each byte, side by side. */
static inline uint64_t join_septets(uint64_t word) {
    word = (word & 0x007f007f007f007fU) | (word & 0x7f007f007f007f00U) >> 1;
    word = (word & 0x00003fff00003fffU) | (word & 0x3fff00003fff0000U) >> 2;
    return (word & 0x000000000fffffffU) | (word & 0x0fffffff00000000U) >> 4;
}

/* The `take` functions need JFR_LONGEST_VARINT bytes at `*at`. This one is for times. It has no branch on the
 * exact length, which is hard to predict. */
static ALWAYS_INLINE uint64_t jfr_take_long_varint(const uint8_t **at) {
    uint64_t word = load_word(*at), ends = ~word & HIGH_BITS;
    if (UNLIKELY(!ends)) {
        *at += JFR_LONGEST_VARINT;
        return join_septets(word) | (uint64_t)(*at)[-1] << 56;
    }
    *at += (size_t)((unsigned)__builtin_ctzll(ends) / 8) + 1;
    return join_septets(word & (ends ^ (ends - 1)));
}

/* Keys mostly fit four bytes, which take fewer steps. */
static ALWAYS_INLINE uint64_t jfr_take_varint(const uint8_t **at) {
    uint32_t half = (uint32_t)load_word(*at), ends = ~half & (uint32_t)HIGH_BITS;
    if (UNLIKELY(!ends)) return jfr_take_long_varint(at);
    *at += (size_t)((unsigned)__builtin_ctz(ends) / 8) + 1;
    half &= ends ^ (ends - 1);
    half = (half & 0x007f007f) | (half >> 1 & 0x3f803f80);
    return (half & 0x3fff) | (half >> 2 & 0x0fffc000);
}

/* For numbers that are nearly always below 128. */
static ALWAYS_INLINE uint64_t jfr_take_small_varint(const uint8_t **at) {
    return LIKELY(**at < 0x80) ? *(*at)++ : jfr_take_varint(at);
}

static ALWAYS_INLINE uint64_t jfr_varint(struct cursor *in) {
    return LIKELY(cursor_left(in) >= JFR_LONGEST_VARINT) ? jfr_take_varint(&in->at) : jfr_varint_bytewise(in);
}

/* For numbers that are mostly below 128. */
static ALWAYS_INLINE uint64_t jfr_small_varint(struct cursor *in) {
    return LIKELY(in->at != in->end && *in->at < 0x80) ? *in->at++ : jfr_varint(in);
}

/* A bit for each of 16 bytes that has its high bit set, and so says that its varint goes on. */
static inline uint32_t continuations_by_words(const uint8_t *at) {
    const uint64_t gather = 0x0002040810204081U;
    return (uint32_t)((load_word(at) & HIGH_BITS) * gather >> 56 |
                      (load_word(at + 8) & HIGH_BITS) * gather >> 56 << 8);
}

static inline uint32_t continuations(const uint8_t *at) {
#if defined(__SSE2__)
    return (uint32_t)_mm_movemask_epi8(_mm_loadu_si128((const __m128i *)at));
#else
    return continuations_by_words(at);
#endif
}

static inline uint32_t continuations_32(const uint8_t *at) {
    return continuations(at) | continuations(at + 16) << 16;
}

static inline uint64_t block_continuations(const uint8_t *at) {
    return continuations_32(at) | (uint64_t)continuations_32(at + 32) << 32;
}

/* Eight continuations in a row make a nine-byte varint, whose last byte may look like one more. */
static inline bool has_longest_varint(uint64_t bits) {
    bits &= bits >> 1;
    bits &= bits >> 2;
    return bits & bits >> 4;
}

/* The size of `count` varints that end within JFR_SHORT_RUN_ROOM of `at`. Else 0, as for a nine-byte one. */
static ALWAYS_INLINE size_t jfr_short_run_size(const uint8_t *at, size_t count) {
    uint32_t going_on = continuations_32(at), ends = ~going_on;
    for (size_t i = 1; i < count; i++) ends &= ends - 1;
    if (UNLIKELY(!ends || has_longest_varint(going_on & (ends ^ (ends - 1))))) return 0;
    return (size_t)(unsigned)__builtin_ctz(ends) + 1;
}

void jfr_skip_varints(struct cursor *in, uint64_t count);
