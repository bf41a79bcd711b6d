/* base/cursor.h: reads borrowed bytes. A read past the end gives zero and sets `failed`:
 * read a whole record, then check once. */
#pragma once

#include "base/slice.h"

struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline struct cursor cursor_over(struct slice bytes) {
    return (struct cursor){.at = bytes.data, .end = bytes.size ? bytes.data + bytes.size : bytes.data};
}

static inline size_t cursor_left(const struct cursor *in) {
    return (size_t)((uintptr_t)in->end - (uintptr_t)in->at);
}

static inline void cursor_fail(struct cursor *in) {
    in->at = in->end;
    in->failed = true;
}

static inline uint8_t cursor_u8(struct cursor *in) {
    if (LIKELY(in->at != in->end)) return *in->at++;
    in->failed = true;
    return 0;
}

static inline struct slice cursor_take(struct cursor *in, uint64_t size) {
    if (UNLIKELY(size > cursor_left(in))) {
        cursor_fail(in);
        return (struct slice){0};
    }
    struct slice taken = {in->at, size};
    if (size) in->at += size;
    return taken;
}

static inline void cursor_skip(struct cursor *in, uint64_t size) {
    cursor_take(in, size);
}

/* `size` is 8 at most. */
static inline uint64_t cursor_big_endian(struct cursor *in, size_t size) {
    struct slice bytes = cursor_take(in, size);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size; i++) value = value << 8 | bytes.data[i];
    return value;
}

static inline uint64_t cursor_little_endian(struct cursor *in, size_t size) {
    uint64_t value = 0;
    if (size <= cursor_left(in)) memcpy(&value, in->at, size);
    cursor_skip(in, size);
    return value;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are read and written with memcpy()");
