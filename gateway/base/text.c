#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define REPLACEMENT 0xfffdU
#define NOT_A_CHARACTER UINT32_MAX

static bool is_surrogate(uint32_t code_point) {
    return code_point >= 0xd800 && code_point <= 0xdfff;
}

/* Reads one sequence from text that is not empty, and gives its size. Surrogates are let through. */
static size_t read_sequence(struct slice text, uint32_t *code_point) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t first = text.data[0];
    *code_point = first < 0x80 ? first : NOT_A_CHARACTER;
    size_t size = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
    if (first < 0xc0 || first > 0xf4 || size > text.size) return 1;
    uint32_t value = first & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text.data[i] & 0xc0) != 0x80) return 1;
        value = value << 6 | (text.data[i] & 0x3fU);
    }
    if (value < smallest[size] || value > 0x10ffff) return 1;
    *code_point = value;
    return size;
}

static bool is_ascii(struct slice text) {
    uint64_t all = 0, word;
    if (text.size < sizeof word) {
        for (size_t i = 0; i < text.size; i++) all |= text.data[i];
        return all < 0x80;
    }
    memcpy(&all, text.data + text.size - sizeof all, sizeof all);
    for (size_t i = 0; i + sizeof word < text.size; i += sizeof word) {
        memcpy(&word, text.data + i, sizeof word);
        all |= word;
    }
    return !(all & 0x8080808080808080U);
}

bool utf8_is_valid(struct slice text) {
    if (is_ascii(text)) return true;
    while (text.size) {
        uint32_t code_point;
        text = slice_skip(text, read_sequence(text, &code_point));
        if (code_point == NOT_A_CHARACTER || is_surrogate(code_point)) return false;
    }
    return true;
}

void utf8_append_character(struct buffer *out, uint32_t code_point) {
    static const uint8_t marks[] = {0, 0, 0xc0, 0xe0, 0xf0};
    if (code_point > 0x10ffff || is_surrogate(code_point)) code_point = REPLACEMENT;
    size_t size = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
    uint8_t bytes[4];
    for (size_t i = size - 1; i > 0; i--, code_point >>= 6) bytes[i] = (uint8_t)(0x80 | (code_point & 0x3f));
    bytes[0] = (uint8_t)(marks[size] | code_point);
    buffer_append(out, slice_from(bytes, size));
}

void utf8_append_repaired(struct buffer *out, struct slice text) {
    while (text.size) {
        uint32_t code_point = 0, low = 0;
        bool is_nul = slice_starts_with(text, SLICE("\xc0\x80"));
        text = slice_skip(text, is_nul ? 2 : read_sequence(text, &code_point));
        size_t low_size =
            code_point >= 0xd800 && code_point < 0xdc00 && text.size ? read_sequence(text, &low) : 0;
        if (low >= 0xdc00 && low <= 0xdfff) {
            code_point = 0x10000 + ((code_point - 0xd800) << 10) + (low - 0xdc00);
            text = slice_skip(text, low_size);
        }
        utf8_append_character(out, code_point);
    }
}

struct slice utf8_head(struct slice text, size_t size) {
    while (size && size < text.size && (text.data[size] & 0xc0) == 0x80) size--;
    return slice_head(text, size);
}

void text_append_json(struct buffer *out, struct slice text) {
    buffer_byte(out, '"');
    while (text.size) {
        size_t plain = 0;
        for (uint8_t c; plain < text.size && (c = text.data[plain]) >= 0x20; plain++)
            if (c >= 0x7f || c == '"' || c == '\\' || c == '<') break;
        buffer_append(out, slice_head(text, plain));
        text = slice_skip(text, plain);
        if (!text.size) break;
        uint32_t c;
        text = slice_skip(text, read_sequence(text, &c));
        if (c == '"' || c == '\\' || c == '\n') {
            buffer_printf(out, "\\%c", c == '\n' ? 'n' : (char)c);
        } else if (c < 0x80) {
            buffer_printf(out, "\\u%04x", c);
        } else {
            utf8_append_character(out, c);
        }
    }
    buffer_byte(out, '"');
}

void text_append_printable(struct buffer *out, struct slice text) {
    while (text.size) {
        uint32_t c;
        size_t size = read_sequence(text, &c);
        if (c < 0x20 || (c >= 0x7f && c < 0xa0) || c == NOT_A_CHARACTER || is_surrogate(c)) {
            for (size_t i = 0; i < size; i++) buffer_printf(out, "\\x%02x", text.data[i]);
        } else {
            buffer_append(out, slice_head(text, size));
        }
        text = slice_skip(text, size);
    }
}

void hex_encode(struct slice bytes, char *text) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.size; i++) {
        *text++ = digits[bytes.data[i] >> 4];
        *text++ = digits[bytes.data[i] & 15];
    }
    *text = '\0';
}

bool hex_decode(struct slice text, uint8_t *bytes, size_t size) {
    /* One more than the digit's value. A table, since the digits of an ID defeat branch prediction. */
    static const uint8_t values[256] = {['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
                                        12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16};
    if (text.size != 2 * size) return false;
    for (size_t i = 0; i < size; i++) {
        unsigned high = values[text.data[2 * i]], low = values[text.data[2 * i + 1]];
        if (!high || !low) return false;
        bytes[i] = (uint8_t)((high - 1) << 4 | (low - 1));
    }
    return true;
}

void percent_encode(struct buffer *out, struct slice text) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.data[i];
        if (isalnum(c) || c == '-' || c == '.' || c == '_' || c == '~') {
            buffer_byte(out, c);
        } else {
            buffer_printf(out, "%%%02X", c);
        }
    }
}

void percent_decode(struct buffer *out, struct slice text, bool plus_is_space) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.data[i];
        if (c == '+' && plus_is_space) {
            c = ' ';
        } else if (c == '%' && hex_decode(slice_head(slice_skip(text, i + 1), 2), &c, 1)) {
            i += 2;
        }
        buffer_byte(out, c);
    }
}

void text_append_integer(struct buffer *out, int64_t value) {
    uint8_t digits[20], *end = digits + sizeof digits, *first = end;
    uint64_t left = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do {
        *--first = (uint8_t)('0' + left % 10);
        left /= 10;
    } while (left);
    if (value < 0) *--first = '-';
    buffer_append(out, slice_from(first, (size_t)(end - first)));
}

bool text_parse_integer(struct slice text, int64_t *value) {
    bool negative = text.size && text.data[0] == '-';
    if (negative || (text.size && text.data[0] == '+')) text = slice_skip(text, 1);
    int64_t sum = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, negative ? -digit : digit, &sum))
            return false;
    }
    if (text.size) *value = sum;
    return text.size > 0;
}

bool text_parse_size(struct slice text, int64_t *bytes) {
    char copy[40], *end;
    text = slice_trim(text);
    if (!text.size || text.size >= sizeof copy || !isdigit(text.data[0])) return false;
    snprintf(copy, sizeof copy, "%.*s", SLICE_ARGS(text));
    double value = strtod(copy, &end);
    struct slice unit = slice_trim(slice_of(end));
    static const char prefixes[] = "kmgt";
    const char *prefix = unit.size ? strchr(prefixes, tolower(unit.data[0])) : NULL;
    if (prefix) unit = slice_skip(unit, 1);
    bool decimal = slice_is_ignoring_case(unit, "b");
    bool binary =
        !unit.size || (prefix && (slice_is_ignoring_case(unit, "i") || slice_is_ignoring_case(unit, "ib")));
    for (const char *step = prefixes; prefix && step <= prefix; step++) value *= decimal ? 1000 : 1024;
    if ((!decimal && !binary) || !(value < 9e18)) return false;
    *bytes = (int64_t)value;
    return true;
}

struct short_text size_text(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    struct short_text out;
    size_t unit = 0;
    double value = (double)bytes;
    for (; value >= 1024 && unit + 1 < COUNT_OF(units); unit++) value /= 1024;
    snprintf(out.text, sizeof out.text, value < 100 ? "%.3g %s" : "%.0f %s", value, units[unit]);
    return out;
}

bool text_matches(struct slice text, struct slice pattern) {
    size_t last_star = slice_find_last(pattern, '*');
    if (last_star == SLICE_NOT_FOUND) return slice_equal(text, pattern);
    struct slice suffix = slice_skip(pattern, last_star + 1), prefix = slice_split(&pattern, '*');
    if (text.size < prefix.size + suffix.size || !slice_starts_with(text, prefix) ||
        !slice_ends_with(text, suffix))
        return false;
    text = slice_skip(slice_head(text, text.size - suffix.size), prefix.size);
    pattern.size -= suffix.size;
    while (pattern.size) {
        struct slice part = slice_split(&pattern, '*');
        size_t at = slice_find(text, part);
        if (at == SLICE_NOT_FOUND) return false;
        text = slice_skip(text, at + part.size);
    }
    return true;
}

size_t text_distance(struct slice a, struct slice b) {
    enum { LONGEST = 64 };
    a = slice_head(a, LONGEST);
    b = slice_head(b, LONGEST);
    uint8_t edits[LONGEST + 1][LONGEST + 1] = {0};
    for (size_t i = 0; i <= LONGEST; i++) edits[i][0] = edits[0][i] = (uint8_t)i;
    for (size_t i = 1; i <= a.size; i++) {
        for (size_t j = 1; j <= b.size; j++) {
            int best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            best = MIN(best, edits[i - 1][j - 1] + (tolower(a.data[i - 1]) != tolower(b.data[j - 1])));
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = (uint8_t)best;
        }
    }
    return edits[a.size][b.size];
}

bool text_parse_instant(struct slice text, int64_t *epoch_ns) {
    if (time_parse(text, epoch_ns)) return true;
    if (!text_parse_integer(text, epoch_ns) || *epoch_ns < NS_PER_S / 10) return false;
    /* Only one of the four units gives a date between 1973 and 2262. */
    while (*epoch_ns < NS_PER_S / 10 * NS_PER_S) *epoch_ns = clamped_multiply(*epoch_ns, 1000);
    return true;
}
