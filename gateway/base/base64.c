#include "base/base64.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_append(struct buffer *out, struct slice bytes, bool padded) {
    uint8_t *at = buffer_reserve(out, (bytes.size + 2) / 3 * 4);
    if (!at) return;
    for (size_t i = 0; i < bytes.size; i += 3) {
        size_t taken = MIN(bytes.size - i, 3);
        uint32_t group = 0;
        for (size_t k = 0; k < taken; k++) group |= (uint32_t)bytes.data[i + k] << (16 - 8 * k);
        for (size_t k = 0; k <= taken; k++) *at++ = (uint8_t)digits[group >> (18 - 6 * k) & 63];
        for (size_t k = taken; padded && k < 3; k++) *at++ = '=';
    }
    buffer_end_at(out, at);
}

static int digit_value(uint8_t digit) {
    if (digit >= 'A' && digit <= 'Z') return digit - 'A';
    if (digit >= 'a' && digit <= 'z') return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9') return digit - '0' + 52;
    if (digit == '+' || digit == '-') return 62;
    return digit == '/' || digit == '_' ? 63 : -1;
}

bool base64_append_decoded(struct buffer *out, struct slice text) {
    for (int i = 0; i < 2 && slice_ends_with(text, SLICE("=")); i++) text.size--;
    uint8_t *at = text.size % 4 == 1 ? NULL : buffer_reserve(out, text.size);
    if (!at) return false;
    uint32_t group = 0, bits = 0;
    for (size_t i = 0; i < text.size; i++) {
        int value = digit_value(text.data[i]);
        if (value < 0) return false;
        group = group << 6 | (uint32_t)value;
        bits += 6;
        if (bits < 8) continue;
        bits -= 8;
        *at++ = (uint8_t)(group >> bits);
    }
    buffer_end_at(out, at);
    return true;
}
