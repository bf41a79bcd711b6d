/* base/slice.h: borrowed bytes. A slice is not NUL-terminated, and `data` may be NULL when it is empty. */
#pragma once

#include "base/util.h"

#include <string.h>

struct slice {
    const uint8_t *data;
    size_t size;
};

#define SLICE(literal) ((struct slice){(const uint8_t *)("" literal), sizeof(literal) - 1})
/* The two arguments of a "%.*s". */
#define SLICE_ARGS(s) (int)(s).size, (s).data ? (const char *)(s).data : ""
#define SLICE_NOT_FOUND SIZE_MAX

static inline struct slice slice_from(const void *data, size_t size) {
    return (struct slice){data, size};
}

/* Accepts NULL. */
static inline struct slice slice_of(const char *text) {
    return slice_from(text, text ? strlen(text) : 0);
}

static inline bool slice_equal(struct slice a, struct slice b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool slice_is(struct slice s, const char *text) {
    return slice_equal(s, slice_of(text));
}

/* The first `size` bytes, or all if there are fewer. */
static inline struct slice slice_head(struct slice s, size_t size) {
    return slice_from(s.data, MIN(size, s.size));
}

/* What follows the first `size` bytes. */
static inline struct slice slice_skip(struct slice s, size_t size) {
    return size < s.size ? slice_from(s.data + size, s.size - size) : (struct slice){0};
}

static inline bool slice_starts_with(struct slice s, struct slice prefix) {
    return slice_equal(slice_head(s, prefix.size), prefix);
}

static inline bool slice_ends_with(struct slice s, struct slice suffix) {
    return s.size >= suffix.size && slice_equal(slice_skip(s, s.size - suffix.size), suffix);
}

/* Sixteen bytes, of which the first `count` are all ones and the others zero. */
static inline const uint8_t *mask_of_first(size_t count) {
    static const uint64_t ones[4] = {UINT64_MAX, UINT64_MAX};
    return (const uint8_t *)ones + 16 - count;
}

int slice_compare(struct slice a, struct slice b);
bool slice_is_ignoring_case(struct slice s, const char *text);
size_t slice_find(struct slice s, struct slice needle); /* The offset, or SLICE_NOT_FOUND. */
size_t slice_find_last(struct slice s, char byte);      /* The offset, or SLICE_NOT_FOUND. */
struct slice slice_trim(struct slice s);                /* Without ASCII white space at either end. */

/* Returns what precedes the first `separator` (all, if there is none), and leaves what follows in `rest`. */
struct slice slice_split(struct slice *rest, char separator);
