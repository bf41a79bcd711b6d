/* base/text.h: checks, escapes and parses text that came from outside. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"

bool utf8_is_valid(struct slice text);
/* Also reads Java's modified UTF-8. What cannot be read becomes U+FFFD. */
void utf8_append_repaired(struct buffer *out, struct slice text);
void utf8_append_character(struct buffer *out, uint32_t code_point);
struct slice utf8_head(struct slice text, size_t size); /* At most `size` bytes, and whole characters. */

/* In quotes. `<` is escaped too, so the result is safe inside an HTML script element. */
void text_append_json(struct buffer *out, struct slice text);
/* For logs and terminals: control characters and bad UTF-8 become \xNN. */
void text_append_printable(struct buffer *out, struct slice text);

void hex_encode(struct slice bytes, char *text);                 /* Writes 2 * size digits and a NUL. */
bool hex_decode(struct slice text, uint8_t *bytes, size_t size); /* Needs exactly 2 * size digits. */

void percent_encode(struct buffer *out, struct slice text);
void percent_decode(struct buffer *out, struct slice text, bool plus_is_space); /* A stray % stays. */

void text_append_integer(struct buffer *out, int64_t value); /* Far quicker than printf(). */
bool text_parse_integer(struct slice text, int64_t *value);  /* Decimal, the whole text, no overflow. */
bool text_parse_size(struct slice text, int64_t *bytes);     /* 512, 64k, 1.5GB, 512MiB, 4 Mi */
/* As time_parse(), or a count since 1970 of seconds, milliseconds, microseconds or nanoseconds. */
bool text_parse_instant(struct slice text, int64_t *epoch_ns);
struct short_text size_text(uint64_t bytes); /* 512 B, 1.5 MiB */

/* The whole text must match. `*` stands for any run of bytes; nothing else is special. */
bool text_matches(struct slice text, struct slice pattern);

/* Edits, a swap of neighbours being one, for "did you mean". Looks at the first 64 bytes. */
size_t text_distance(struct slice a, struct slice b);

/* Copies `text` to `out`, which may be the text itself, with `to` for each `from` among its first `limit`
 * bytes. Sixteen bytes at a time: class names pass through here by the thousand. */
static ALWAYS_INLINE void text_copy_replacing(uint8_t *out, struct slice text, size_t limit, uint8_t from,
                                              uint8_t to) {
    uint8_t __attribute__((vector_size(16))) block, counts;
    if (text.size < sizeof block) {
        for (size_t i = 0; i < text.size; i++) out[i] = text.data[i] == from && i < limit ? to : text.data[i];
        return;
    }
    /* The last block may overlap the one before. */
    for (size_t next = 0; next < text.size; next += sizeof block) {
        size_t at = MIN(next, text.size - sizeof block);
        memcpy(&block, text.data + at, sizeof block);
        memcpy(&counts, mask_of_first(MIN(limit - MIN(limit, at), sizeof block)), sizeof counts);
        block ^= (__typeof__(block))(block == from) & counts & (uint8_t)(from ^ to);
        memcpy(out + at, &block, sizeof block);
    }
}

static inline void text_replace_byte(uint8_t *text, size_t size, uint8_t from, uint8_t to) {
    text_copy_replacing(text, slice_from(text, size), SIZE_MAX, from, to);
}
