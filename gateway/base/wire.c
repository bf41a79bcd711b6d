#include "base/wire.h"

#define LONGEST_HEADER (2 * WIRE_LONGEST_VARINT)

void wire_write_packed(struct buffer *out, uint64_t value) {
    uint8_t *at = buffer_reserve(out, WIRE_LONGEST_VARINT);
    if (at) buffer_end_at(out, wire_put_varint(at, value));
}

void wire_write_varint(struct buffer *out, uint32_t number, uint64_t value) {
    wire_write_packed(out, WIRE_TAG(number, WIRE_VARINT));
    wire_write_packed(out, value);
}

void wire_write_fixed32(struct buffer *out, uint32_t number, uint32_t value) {
    wire_write_packed(out, WIRE_TAG(number, WIRE_FIXED32));
    buffer_append(out, slice_from(&value, sizeof value));
}

void wire_write_fixed64(struct buffer *out, uint32_t number, uint64_t value) {
    wire_write_packed(out, WIRE_TAG(number, WIRE_FIXED64));
    buffer_append(out, slice_from(&value, sizeof value));
}

void wire_write_double(struct buffer *out, uint32_t number, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    wire_write_fixed64(out, number, bits);
}

void wire_write_bytes(struct buffer *out, uint32_t number, struct slice bytes) {
    uint8_t *at = buffer_reserve(out, LONGEST_HEADER + bytes.size);
    if (at) buffer_end_at(out, wire_put_bytes(at, number, bytes));
}

size_t wire_begin(struct buffer *out, uint32_t number) {
    uint8_t *at = buffer_reserve(out, LONGEST_HEADER);
    if (at) buffer_end_at(out, wire_put_header(at, number, 0));
    return out->size;
}

void wire_end(struct buffer *out, size_t start) {
    if (out->failed) return;
    size_t size = out->size - start;
    /* One byte was kept for the size. A longer message moves up to make room. */
    size_t extra = wire_varint_size(size) - 1;
    if (extra) {
        if (!buffer_reserve(out, extra)) return;
        memmove(out->data + start + extra, out->data + start, size);
        out->size += extra;
    }
    wire_put_varint(out->data + start - 1, size);
}
