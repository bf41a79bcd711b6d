#include "base/wire.h"

#define LONGEST_HEADER (2 * WIRE_LONGEST_VARINT)

void wire_write_packed(struct buffer *out, uint64_t value) {
    uint8_t *at = buffer_reserve(out, WIRE_LONGEST_VARINT);
    if (at) buffer_end_at(out, wire_put_varint(at, value));
}

void wire_write_varint(struct buffer *out, uint32_t number, uint64_t value) {
    uint8_t *at = buffer_reserve(out, LONGEST_HEADER);
    if (at) buffer_end_at(out, wire_put_varint(wire_put_varint(at, WIRE_TAG(number, WIRE_VARINT)), value));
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

static size_t begin_field(struct buffer *out, uint32_t number, size_t likely_size) {
    uint8_t *at = buffer_reserve(out, LONGEST_HEADER);
    if (at) buffer_end_at(out, wire_put_header(at, number, likely_size));
    return out->size;
}

/* The content moves if its size needs another number of bytes than was kept. */
static void end_field(struct buffer *out, size_t start, size_t kept) {
    if (out->failed) return;
    size_t size = out->size - start, needed = wire_varint_size(size);
    if (needed != kept) {
        if (!buffer_reserve(out, needed)) return;
        memmove(out->data + start - kept + needed, out->data + start, size);
        out->size = out->size - kept + needed;
    }
    wire_put_varint(out->data + start - kept, size);
}

size_t wire_begin(struct buffer *out, uint32_t number) {
    return begin_field(out, number, 0);
}

void wire_end(struct buffer *out, size_t start) {
    end_field(out, start, 1);
}

size_t wire_begin_large(struct buffer *out, uint32_t number) {
    return begin_field(out, number, MIB);
}

void wire_end_large(struct buffer *out, size_t start) {
    end_field(out, start, wire_varint_size(MIB));
}
