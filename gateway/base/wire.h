/* base/wire.h: the protobuf wire format, read and written directly, for the paths that are hot.
 *
 *     struct cursor in = cursor_over(message);
 *     for (struct wire_field field; wire_next(&in, &field);)
 *         if (field.tag == WIRE_TAG(1, WIRE_BYTES)) name = field.bytes;
 *     if (in.failed) ...
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

#define WIRE_TAG(number, type) ((uint32_t)(number) << 3 | (uint32_t)(type))
#define WIRE_LONGEST_VARINT ((size_t)10)

struct wire_field {
    uint32_t tag;       /* The number and the type, as WIRE_TAG() gives them. */
    uint64_t value;     /* Of a varint or a fixed field. */
    struct slice bytes; /* Of a WIRE_BYTES field. */
    struct slice whole; /* The field as it was written, with its tag. */
};

static inline uint64_t wire_varint(struct cursor *in) {
    if (LIKELY(in->at != in->end && *in->at < 0x80)) return *in->at++;
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(in);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
    cursor_fail(in);
    return 0;
}

/* False at the end, and on bad bytes, which set `in->failed`. */
static ALWAYS_INLINE bool wire_next(struct cursor *in, struct wire_field *field) {
    if (in->at == in->end) return false;
    const uint8_t *start = in->at;
    uint64_t tag = wire_varint(in);
    *field = (struct wire_field){.tag = (uint32_t)tag};
    switch (tag < 8 || tag > UINT32_MAX ? 7 : tag & 7) {
    case WIRE_VARINT: field->value = wire_varint(in); break;
    case WIRE_FIXED64: field->value = cursor_little_endian(in, 8); break;
    case WIRE_FIXED32: field->value = cursor_little_endian(in, 4); break;
    case WIRE_BYTES: field->bytes = cursor_take(in, wire_varint(in)); break;
    default: cursor_fail(in);
    }
    field->whole = slice_from(start, (size_t)(in->at - start));
    return !in->failed;
}

/* Into memory that the caller has reserved. Each returns the end of what it wrote. */

static inline size_t wire_varint_size(uint64_t value) {
    return (size_t)((63 - __builtin_clzll(value | 1)) * 9 + 73) / 64;
}

static inline uint8_t *wire_put_varint(uint8_t *at, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

/* Leaves a zero out, as proto3 does. */
static inline uint8_t *wire_put_number(uint8_t *at, uint32_t number, uint64_t value) {
    return value ? wire_put_varint(wire_put_varint(at, WIRE_TAG(number, WIRE_VARINT)), value) : at;
}

/* These two are for numbers that are mostly below 16,384, and take no branch on whether one needs a second
 * byte, or is zero. They need room for two bytes more than they write. */
static ALWAYS_INLINE uint8_t *wire_put_small(uint8_t *at, uint64_t value) {
    if (UNLIKELY(value >= 1U << 14)) return wire_put_varint(at, value);
    uint64_t second = (value + 0x3f80) >> 14;
    uint16_t bytes = (uint16_t)(value + (value & 0x3f80) + (second << 7));
    memcpy(at, &bytes, sizeof bytes);
    return at + 1 + second;
}

/* `number` is below 16. It needs room for three bytes even for a zero. */
static ALWAYS_INLINE uint8_t *wire_put_small_number(uint8_t *at, uint32_t number, uint64_t value) {
    *at = (uint8_t)WIRE_TAG(number, WIRE_VARINT);
    return wire_put_small(at + 1, value) - (size_t)2 * (value == 0);
}

static inline uint8_t *wire_put_header(uint8_t *at, uint32_t number, size_t size) {
    return wire_put_varint(wire_put_varint(at, WIRE_TAG(number, WIRE_BYTES)), size);
}

static inline uint8_t *wire_put_bytes(uint8_t *at, uint32_t number, struct slice bytes) {
    at = wire_put_header(at, number, bytes.size);
    if (bytes.size) memcpy(at, bytes.data, bytes.size);
    return at + bytes.size;
}

/* For a message that is sure to be shorter than 128 bytes. Give wire_close_short() what wire_open_short()
 * gave. */
static inline uint8_t *wire_open_short(uint8_t *at, uint32_t number) {
    return wire_put_header(at, number, 0);
}

static inline uint8_t *wire_close_short(uint8_t *start, uint8_t *end) {
    start[-1] = (uint8_t)(end - start);
    return end;
}

/* Onto a buffer. These write zeros and empty strings too. */

void wire_write_varint(struct buffer *out, uint32_t number, uint64_t value);
void wire_write_fixed32(struct buffer *out, uint32_t number, uint32_t value);
void wire_write_fixed64(struct buffer *out, uint32_t number, uint64_t value);
void wire_write_double(struct buffer *out, uint32_t number, double value);
void wire_write_bytes(struct buffer *out, uint32_t number, struct slice bytes);
void wire_write_packed(struct buffer *out,
                       uint64_t value); /* One item, inside wire_begin() and wire_end(). */

/* A nested message or a packed field whose size is not known yet. Give wire_end() what wire_begin() gave. */
size_t wire_begin(struct buffer *out, uint32_t number);
void wire_end(struct buffer *out, size_t start);

/* The same for one that is likely to have 16 KiB to 2 MiB, which then need not be moved. */
size_t wire_begin_large(struct buffer *out, uint32_t number);
void wire_end_large(struct buffer *out, size_t start);
