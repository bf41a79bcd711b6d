#include "formats/otlp/json_scanner.h"

#include "base/text.h"
#include "formats/otlp/nesting.h"

#define REPLACEMENT_CHARACTER 0xfffd

bool scanner_fail(struct scanner *scanner, const char *fault) {
    if (!scanner->fault) {
        scanner->fault = fault;
        scanner->fault_at = scanner->in.at;
    }
    cursor_fail(&scanner->in);
    return false;
}

uint8_t scanner_peek(struct scanner *scanner) {
    for (struct cursor *in = &scanner->in; in->at != in->end; in->at++)
        if (*in->at != ' ' && *in->at != '\n' && *in->at != '\r' && *in->at != '\t') return *in->at;
    return 0;
}

static bool take(struct scanner *scanner, uint8_t token) {
    if (scanner_peek(scanner) != token) return false;
    scanner->in.at++;
    return true;
}

static bool expected(struct scanner *scanner, const char *fault) {
    return scanner_fail(scanner, cursor_left(&scanner->in) ? fault : "the JSON ends too early");
}

static bool take_close(struct scanner *scanner, uint8_t open) {
    bool closed = take(scanner, open == '{' ? '}' : ']');
    scanner->depth -= closed;
    return closed;
}

bool scanner_enter(struct scanner *scanner, uint8_t open) {
    if (!take(scanner, open))
        return expected(scanner, open == '{' ? "expected an object" : "expected an array");
    if (++scanner->depth <= otlp_nesting().json_depth) return !take_close(scanner, open);
    scanner->too_deep = true;
    return scanner_fail(scanner, "it is nested too deeply");
}

bool scanner_more(struct scanner *scanner, uint8_t open) {
    if (take(scanner, ',')) return true;
    if (!take_close(scanner, open)) expected(scanner, open == '{' ? "expected , or }" : "expected , or ]");
    return false;
}

static bool take_code_unit(struct cursor *in, uint32_t *unit) {
    uint8_t halves[2];
    if (!hex_decode(cursor_take(in, 4), halves, sizeof halves)) return false;
    *unit = (uint32_t)halves[0] << 8 | halves[1];
    return true;
}

/* What follows a backslash. */
static bool unescape(struct cursor *in, struct buffer *out) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    uint8_t letter = cursor_u8(in);
    const char *known = memchr(letters, letter, sizeof letters - 1);
    if (known) {
        buffer_byte(out, (uint8_t)meanings[known - letters]);
        return true;
    }
    uint32_t unit, low;
    if (letter != 'u' || !take_code_unit(in, &unit)) return false;
    struct cursor ahead = *in;
    if ((unit & 0xfc00) == 0xd800 && slice_is(cursor_take(&ahead, 2), "\\u") &&
        take_code_unit(&ahead, &low) && (low & 0xfc00) == 0xdc00) {
        unit = 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
        *in = ahead;
    }
    utf8_append_character(out, unit >= 0xd800 && unit < 0xe000 ? REPLACEMENT_CHARACTER : unit);
    return true;
}

static struct slice take_plain_text(struct cursor *in) {
    const uint8_t *at = in->at;
    while (at != in->end && *at != '"' && *at != '\\' && *at >= ' ') at++;
    return cursor_take(in, (uint64_t)(at - in->at));
}

struct slice scanner_string(struct scanner *scanner) {
    struct cursor *in = &scanner->in;
    if (!take(scanner, '"')) {
        expected(scanner, "expected a string");
        return (struct slice){0};
    }
    struct slice text = take_plain_text(in);
    if (cursor_left(in) && *in->at == '\\') {
        scanner->unescaped.size = 0;
        buffer_append(&scanner->unescaped, text);
        while (cursor_left(in) && *in->at == '\\') {
            in->at++;
            if (!unescape(in, &scanner->unescaped)) expected(scanner, "a string has an unknown escape");
            buffer_append(&scanner->unescaped, take_plain_text(in));
        }
        text = buffer_slice(&scanner->unescaped);
    }
    if (cursor_left(in) && *in->at == '"')
        in->at++;
    else
        expected(scanner, "a string holds a control character that is not escaped");
    return text;
}

struct slice scanner_key(struct scanner *scanner) {
    struct slice key = scanner_string(scanner);
    if (!take(scanner, ':')) expected(scanner, "expected a colon");
    return key;
}

static bool is_word_byte(uint8_t c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || c == 'E' || c == '-' || c == '+' || c == '.';
}

struct slice scanner_scalar(struct scanner *scanner) {
    uint8_t first = scanner_peek(scanner);
    if (first == '"') return scanner_string(scanner);
    struct slice word = {scanner->in.at, 0};
    while (word.size < cursor_left(&scanner->in) && is_word_byte(word.data[word.size])) word.size++;
    if (first == '-' || (first >= '0' && first <= '9') || slice_is(word, "true") || slice_is(word, "false") ||
        slice_is(word, "null"))
        return cursor_take(&scanner->in, word.size);
    expected(scanner, "expected a number, a string, true or false");
    return (struct slice){0};
}

bool scanner_take_null(struct scanner *scanner) {
    return scanner_peek(scanner) == 'n' && scanner_scalar(scanner).size;
}

void scanner_skip_value(struct scanner *scanner) {
    uint8_t open = scanner_peek(scanner);
    if (open != '{' && open != '[') {
        scanner_scalar(scanner);
        return;
    }
    for (bool more = scanner_enter(scanner, open); more; more = scanner_more(scanner, open)) {
        if (open == '{') scanner_key(scanner);
        scanner_skip_value(scanner);
    }
}
