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

bool text_parse_integer(struct slice text, int64_t *value); /* Decimal, the whole text, no overflow. */
bool text_parse_size(struct slice text, int64_t *bytes);    /* 512, 64k, 1.5GB, 512MiB, 4 Mi */
/* As time_parse(), or a count since 1970 of seconds, milliseconds, microseconds or nanoseconds. */
bool text_parse_instant(struct slice text, int64_t *epoch_ns);
struct short_text size_text(uint64_t bytes); /* 512 B, 1.5 MiB */

/* The whole text must match. `*` stands for any run of bytes; nothing else is special. */
bool text_matches(struct slice text, struct slice pattern);

/* Edits, a swap of neighbours being one, for "did you mean". Looks at the first 64 bytes. */
size_t text_distance(struct slice a, struct slice b);

/* In place, a word at a time: class names pass through here by the thousand. */
static inline void text_replace_byte(uint8_t *text, size_t size, uint8_t from, uint8_t to) {
    const uint64_t ones = 0x0101010101010101U, lows = 0x7f * ones;
    uint64_t word;
    if (size < sizeof word) {
        for (size_t i = 0; i < size; i++) text[i] = text[i] == from ? to : text[i];
        return;
    }
    /* The last word may overlap the one before, so it is read before that is written. */
    uint64_t last;
    memcpy(&last, text + size - sizeof last, sizeof last);
    for (size_t at = 0; at < size; at += sizeof word) {
        bool is_last = at + sizeof word >= size;
        if (is_last) at = size - sizeof word;
        memcpy(&word, is_last ? (const uint8_t *)&last : text + at, sizeof word);
        /* 0x7f added to a byte's low bits carries unless they are all zero. */
        uint64_t other = word ^ from * ones, matches = ~(((other & lows) + lows) | other | lows) >> 7;
        word ^= matches * (uint8_t)(from ^ to);
        memcpy(text + at, &word, sizeof word);
    }
}
