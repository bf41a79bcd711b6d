/* base/util.h: small macros and arithmetic that every layer uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
#define QUOTED(text) #text
#define DIGITS_OF(macro) QUOTED(macro) /* A number, as a string literal. */
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline)) /* For the rare half of a hot loop. */

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* For numbers from the input: these stop at the ends of the range instead of overflowing. */
static inline int64_t clamped_add(int64_t a, int64_t b) {
    int64_t sum;
    if (UNLIKELY(__builtin_add_overflow(a, b, &sum))) return b < 0 ? INT64_MIN : INT64_MAX;
    return sum;
}

static inline int64_t clamped_subtract(int64_t a, int64_t b) {
    int64_t difference;
    if (UNLIKELY(__builtin_sub_overflow(a, b, &difference))) return b < 0 ? INT64_MAX : INT64_MIN;
    return difference;
}

static inline int64_t clamped_multiply(int64_t a, int64_t b) {
    int64_t product;
    if (UNLIKELY(__builtin_mul_overflow(a, b, &product))) return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
    return product;
}

/* value * part / whole with no overflow on the way, for 0 <= part <= whole and whole > 0. */
static inline int64_t share_of(int64_t value, int64_t part, int64_t whole) {
    return (int64_t)((__int128)value * part / whole);
}

/* `condition ? a : b` with no branch, for a condition that is 0 or 1 at random. */
static inline uint32_t choose_flat(uint32_t condition, uint32_t a, uint32_t b) {
    return b ^ ((a ^ b) & -condition);
}

/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
