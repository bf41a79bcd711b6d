#include "net/base64.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_append(struct buffer *out, struct slice bytes, bool padded) {
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t count = MIN(bytes.size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++) group |= (uint32_t)bytes.data[at + i] << (16 - 8 * i);
        for (size_t i = 0; i <= count; i++) buffer_byte(out, (uint8_t)digits[group >> (18 - 6 * i) & 63]);
        if (padded) buffer_append(out, slice_from("==", 3 - count));
    }
}

bool base64_append_decoded(struct buffer *out, struct slice text) {
    for (int i = 0; i < 2 && slice_ends_with(text, SLICE("=")); i++) text.size--;
    uint32_t bits = 0, count = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *digit = memchr(digits, text.data[i], sizeof digits - 1);
        if (!digit) return false;
        bits = bits << 6 | (uint32_t)(digit - digits);
        count += 6;
        if (count < 8) continue;
        count -= 8;
        buffer_byte(out, (uint8_t)(bits >> count));
    }
    return text.size % 4 != 1;
}
