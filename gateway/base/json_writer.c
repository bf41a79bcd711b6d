#include "base/json_writer.h"

#include "base/text.h"

void json_begin_value(struct buffer *out, const char *key) {
    if (out->size && !strchr("[{:\n", out->data[out->size - 1])) buffer_byte(out, ',');
    if (key) buffer_printf(out, "\"%s\":", key);
}

void json_open(struct buffer *out, const char *key, char bracket) {
    json_begin_value(out, key);
    buffer_byte(out, (uint8_t)bracket);
}

void json_close(struct buffer *out, char bracket) {
    buffer_byte(out, (uint8_t)bracket);
}

void json_text(struct buffer *out, const char *key, struct slice text) {
    json_begin_value(out, key);
    text_append_json(out, text);
}

/* A flame graph has millions of numbers, for which printf() is too slow. */
void json_number(struct buffer *out, const char *key, int64_t number) {
    uint8_t digits[20], *at = digits + sizeof digits;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do *--at = (uint8_t)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0) *--at = '-';
    json_begin_value(out, key);
    buffer_append(out, slice_from(at, (size_t)(digits + sizeof digits - at)));
}

void json_real(struct buffer *out, const char *key, double number, int decimals) {
    json_begin_value(out, key);
    buffer_printf(out, "%.*f", decimals, number);
}

void json_flag(struct buffer *out, const char *key, bool flag) {
    json_begin_value(out, key);
    buffer_text(out, flag ? "true" : "false");
}

void json_null(struct buffer *out, const char *key) {
    json_begin_value(out, key);
    buffer_text(out, "null");
}

void json_user_key(struct buffer *out, struct slice key) {
    json_text(out, NULL, key);
    buffer_byte(out, ':');
}
