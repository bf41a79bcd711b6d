#include "formats/otlp/attributes.h"

enum { ANY_STRING = 1, ANY_BOOL = 2, ANY_INT = 3, ANY_DOUBLE = 4, ANY_ARRAY = 5 };
enum { ARRAY_ITEMS = 1 };
enum { ATTRIBUTE_KEY = 1, ATTRIBUTE_VALUE = 2 };

struct slice otlp_field_bytes(struct slice message, uint32_t number) {
    struct slice found = {0};
    struct cursor in = cursor_over(message);
    for (struct wire_field field; wire_next(&in, &field);)
        if (field.tag == WIRE_TAG(number, WIRE_BYTES)) found = field.bytes;
    return found;
}

bool otlp_value_read(struct slice any_value, struct value *value) {
    struct cursor in = cursor_over(any_value);
    struct wire_field field;
    if (wire_next(&in, &field) && !cursor_left(&in)) {
        switch (field.tag) {
        case WIRE_TAG(ANY_STRING, WIRE_BYTES): *value = value_string(field.bytes); return true;
        case WIRE_TAG(ANY_BOOL, WIRE_VARINT): *value = value_bool(field.value); return true;
        case WIRE_TAG(ANY_INT, WIRE_VARINT): *value = value_int((int64_t)field.value); return true;
        case WIRE_TAG(ANY_DOUBLE, WIRE_FIXED64):
            *value = (struct value){.kind = VALUE_DOUBLE, .integer = (int64_t)field.value};
            return true;
        default: break;
        }
    }
    *value = (struct value){.kind = VALUE_ENCODED, .text = any_value};
    return !otlp_shape_fault(SHAPE_ANY_VALUE, any_value);
}

bool otlp_attribute_read(struct slice key_value, struct slice *key, struct value *value) {
    struct slice any_value = {0};
    *key = (struct slice){0};
    struct cursor in = cursor_over(key_value);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(ATTRIBUTE_KEY, WIRE_BYTES)) *key = field.bytes;
        if (field.tag == WIRE_TAG(ATTRIBUTE_VALUE, WIRE_BYTES)) any_value = field.bytes;
    }
    return otlp_value_read(any_value, value) && !in.failed;
}

struct cursor otlp_items_of(struct value value) {
    return cursor_over(value.kind == VALUE_ENCODED ? otlp_field_bytes(value.text, ANY_ARRAY) : SLICE(""));
}

bool otlp_next_item(struct cursor *items, struct value *item) {
    for (struct wire_field field; wire_next(items, &field);)
        if (field.tag == WIRE_TAG(ARRAY_ITEMS, WIRE_BYTES)) return otlp_value_read(field.bytes, item);
    return false;
}

struct value otlp_first_item(struct value value) {
    struct cursor items = otlp_items_of(value);
    struct value first;
    return otlp_next_item(&items, &first) ? first : value;
}

bool otlp_next_attribute(struct cursor *in, uint32_t number, struct slice *key, struct value *value) {
    for (struct wire_field field; wire_next(in, &field);) {
        if (field.tag != WIRE_TAG(number, WIRE_BYTES)) continue;
        if (otlp_attribute_read(field.bytes, key, value)) return true;
        cursor_fail(in);
    }
    return false;
}

/* Of the AnyValue. Every tag in it takes one byte. */
static size_t value_size(struct value value) {
    switch (value.kind) {
    case VALUE_STRING: return 1 + wire_varint_size(value.text.size) + value.text.size;
    case VALUE_ENCODED: return value.text.size;
    case VALUE_DOUBLE: return 1 + sizeof value.real;
    default: return 1 + wire_varint_size((uint64_t)value.integer);
    }
}

static uint8_t *put_value(uint8_t *at, uint32_t number, struct value value) {
    if (value.kind == VALUE_ENCODED) return wire_put_bytes(at, number, value.text);
    at = wire_put_header(at, number, value_size(value));
    if (value.kind == VALUE_STRING) return wire_put_bytes(at, ANY_STRING, value.text);
    if (value.kind == VALUE_DOUBLE) {
        *at++ = WIRE_TAG(ANY_DOUBLE, WIRE_FIXED64);
        return mempcpy(at, &value.real, sizeof value.real);
    }
    *at++ = WIRE_TAG(value.kind == VALUE_BOOL ? ANY_BOOL : ANY_INT, WIRE_VARINT);
    return wire_put_varint(at, (uint64_t)value.integer);
}

void otlp_value_write(struct buffer *out, uint32_t number, struct value value) {
    uint8_t *at = buffer_reserve(out, 2 * WIRE_LONGEST_VARINT + value_size(value));
    if (at) buffer_end_at(out, put_value(at, number, value));
}

void otlp_attribute_write(struct buffer *out, uint32_t number, struct slice key, struct value value) {
    size_t inner = value_size(value);
    size_t size = 2 + wire_varint_size(key.size) + key.size + wire_varint_size(inner) + inner;
    uint8_t *at = buffer_reserve(out, 2 * WIRE_LONGEST_VARINT + size);
    if (!at) return;
    at = wire_put_bytes(wire_put_header(at, number, size), ATTRIBUTE_KEY, key);
    buffer_end_at(out, put_value(at, ATTRIBUTE_VALUE, value));
}

void otlp_scope_write(struct buffer *out, struct slice name, struct slice version) {
    size_t scope = wire_begin(out, 1);
    wire_write_bytes(out, 1, name);
    if (version.size) wire_write_bytes(out, 2, version);
    wire_end(out, scope);
}

struct slice otlp_scope_name(struct slice scope) {
    return otlp_field_bytes(otlp_field_bytes(scope, 1), 1);
}
