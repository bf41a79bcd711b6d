#include "formats/common/lines.h"

#include "base/cursor.h"
#include "base/text.h"

#include <ctype.h>

#define SNIFFED_BYTES MIB
#define SNIFFED_LINES 20
#define QUOTED_BYTES 60

static void recode_utf16(struct slice text, bool big_endian, struct buffer *out) {
    uint32_t high = 0;
    for (struct cursor in = cursor_over(text); cursor_left(&in) >= 2;) {
        uint32_t unit = (uint32_t)(big_endian ? cursor_big_endian(&in, 2) : cursor_little_endian(&in, 2));
        if (high && unit >> 10 == 0x37) unit = 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff));
        high = unit >> 10 == 0x36 ? unit : 0;
        if (!high) utf8_append_character(out, unit);
    }
}

void lines_open(struct lines *lines, struct slice text) {
    *lines = (struct lines){.rest = text};
    bool big_endian = slice_starts_with(text, SLICE("\xfe\xff"));
    if (big_endian || slice_starts_with(text, SLICE("\xff\xfe"))) {
        recode_utf16(text, big_endian, &lines->recoded);
        lines->rest = buffer_slice(&lines->recoded);
    }
    lines->ending = slice_find(slice_trim(lines->rest), SLICE("\n")) == SLICE_NOT_FOUND ? '\r' : '\n';
    if (lines->ending == '\r' && slice_find(lines->rest, SLICE("\r")) == SLICE_NOT_FOUND)
        lines->ending = '\n';
}

bool lines_next(struct lines *lines) {
    if (!lines->rest.size) return false;
    struct slice line = slice_split(&lines->rest, lines->ending);
    /* Files that were joined have a byte order mark at each seam. */
    if (slice_starts_with(line, SLICE("\xef\xbb\xbf"))) line = slice_skip(line, 3);
    while (line.size && isspace(line.data[line.size - 1])) line.size--;
    lines->line = line;
    lines->number++;
    return true;
}

void lines_reject(struct lines *lines, const char *why) {
    if (lines->bad_count++) return;
    struct slice line = slice_trim(lines->line);
    struct buffer quote = {0};
    text_append_printable(&quote, utf8_head(line, QUOTED_BYTES));
    error_set(&lines->first_bad, ERROR_DAMAGED, "line %zu (\"%s%s\"): %s", lines->number,
              buffer_terminate(&quote), line.size > QUOTED_BYTES ? "..." : "", why);
    buffer_free(&quote);
}

bool lines_close(struct lines *lines, bool kept_some, struct error *err) {
    bool out_of_memory = lines->recoded.failed;
    buffer_free(&lines->recoded);
    if (out_of_memory) return error_no_memory(err);
    if (!lines->bad_count) return true;
    return error_set(err, kept_some ? ERROR_DAMAGED : ERROR_INPUT, "%s; %zu %s left out",
                     lines->first_bad.text, lines->bad_count,
                     lines->bad_count == 1 ? "line was" : "lines were");
}

static bool is_text(struct slice line) {
    for (size_t i = 0; i < line.size; i++)
        if (line.data[i] < ' ' && line.data[i] != '\t') return false;
    return true;
}

bool lines_sniff(struct slice head, bool (*looks_right)(struct slice line)) {
    struct lines lines;
    lines_open(&lines, slice_head(head, SNIFFED_BYTES));
    bool found = false;
    for (int tried = 0; !found && tried < SNIFFED_LINES && lines_next(&lines) && is_text(lines.line);) {
        if (!lines.line.size || slice_starts_with(slice_trim(lines.line), SLICE("#"))) continue;
        found = looks_right(lines.line);
        tried++;
    }
    buffer_free(&lines.recoded);
    return found;
}

struct slice take_word(struct slice *rest) {
    struct slice text = slice_trim(*rest);
    size_t size = 0;
    while (size < text.size && !is_blank(text.data[size])) size++;
    *rest = slice_trim(slice_skip(text, size));
    return slice_head(text, size);
}

struct slice take_last_word(struct slice *rest) {
    struct slice text = slice_trim(*rest);
    size_t start = text.size;
    while (start && !is_blank(text.data[start - 1])) start--;
    *rest = slice_trim(slice_head(text, start));
    return slice_skip(text, start);
}

bool parse_hex(struct slice text, uint64_t *value) {
    if (slice_starts_with(text, SLICE("0x"))) text = slice_skip(text, 2);
    *value = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = text.data[i];
        if (!isxdigit(digit) || *value >> 60) return false;
        *value = *value << 4 | (uint64_t)(digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    return text.size > 0;
}

uint32_t add_limited_stack(struct dictionary *dictionary, uint32_t *locations, size_t depth) {
    if (depth > LINES_DEEPEST_STACK) {
        depth = LINES_DEEPEST_STACK;
        locations[depth - 1] =
            dictionary_add_frame(dictionary, SLICE(FRAME_NAME_TRUNCATED), 0, FRAME_UNKNOWN);
    }
    return depth ? dictionary_add_stack(dictionary, locations, depth) : 0;
}
