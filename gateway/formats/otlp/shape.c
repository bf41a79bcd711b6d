#include "formats/otlp/shape.h"

#include "formats/otlp/nesting.h"
#include "model/dictionary.h"

#include <stdio.h>

enum expected { ANYTHING, VARINT, FIXED64, FIXED32, BYTES, TRACE_ID, SPAN_ID, FIRST_MESSAGE };
#define MESSAGE(shape) (FIRST_MESSAGE + SHAPE_##shape)
#define FIELD_NUMBERS 17

/* By field number. */
// clang-format off
static const uint8_t shapes[SHAPE_COUNT][FIELD_NUMBERS] = {
    [SHAPE_ANY_VALUE] = {[1] = BYTES, VARINT, VARINT, FIXED64, MESSAGE(VALUE_LIST), MESSAGE(ATTRIBUTE_LIST), BYTES, VARINT},
    [SHAPE_VALUE_LIST] = {[1] = MESSAGE(ANY_VALUE)},
    [SHAPE_ATTRIBUTE_LIST] = {[1] = MESSAGE(ATTRIBUTE)},
    [SHAPE_ATTRIBUTE] = {[1] = BYTES, MESSAGE(ANY_VALUE), VARINT},
    [SHAPE_RESOURCE] = {[1] = MESSAGE(ATTRIBUTE), VARINT, MESSAGE(ENTITY)},
    [SHAPE_ENTITY] = {[1] = BYTES, BYTES, BYTES, BYTES},
    [SHAPE_SCOPE_GROUP] = {[1] = MESSAGE(SCOPE), BYTES, BYTES},
    [SHAPE_SCOPE] = {[1] = BYTES, BYTES, MESSAGE(ATTRIBUTE), VARINT},
    [SHAPE_SPAN] = {[1] = TRACE_ID, SPAN_ID, BYTES, SPAN_ID, BYTES, VARINT, FIXED64, FIXED64,
                    [9] = MESSAGE(ATTRIBUTE), VARINT, MESSAGE(EVENT), VARINT, MESSAGE(LINK), VARINT, MESSAGE(STATUS), FIXED32},
    [SHAPE_EVENT] = {[1] = FIXED64, BYTES, MESSAGE(ATTRIBUTE), VARINT},
    [SHAPE_LINK] = {[1] = TRACE_ID, SPAN_ID, BYTES, MESSAGE(ATTRIBUTE), VARINT, FIXED32},
    [SHAPE_STATUS] = {[2] = BYTES, VARINT},
};
// clang-format on

static const uint8_t wire_types[FIRST_MESSAGE] = {
    [VARINT] = WIRE_VARINT, [FIXED64] = WIRE_FIXED64, [FIXED32] = WIRE_FIXED32,
    [BYTES] = WIRE_BYTES,   [TRACE_ID] = WIRE_BYTES,  [SPAN_ID] = WIRE_BYTES,
};

/* Nearly all are: a short key, and a short text, a flag or an integer. */
static bool is_plain_attribute(struct slice key_value) {
    struct slice key, value;
    if (!otlp_split_short_attribute(key_value, &key, &value) || value.size < 2) return false;
    if (value.data[0] == WIRE_TAG(1, WIRE_BYTES)) return value.data[1] == value.size - 2;
    if (value.data[0] != WIRE_TAG(2, WIRE_VARINT) && value.data[0] != WIRE_TAG(3, WIRE_VARINT)) return false;
    struct cursor in = cursor_over(slice_skip(value, 1));
    wire_varint(&in);
    return !in.failed && in.at == in.end;
}

static const char *too_deep(int limit) {
    static _Thread_local char text[96];
    snprintf(text, sizeof text, "a value is nested deeper than the limit of %d (service.max_value_depth)",
             limit);
    return text;
}

static const char *fault_in(enum otlp_shape shape, struct slice message, int depth) {
    if ((shape == SHAPE_VALUE_LIST || shape == SHAPE_ATTRIBUTE_LIST) && ++depth > otlp_nesting().value_depth)
        return too_deep(depth - 1);
    struct cursor in = cursor_over(message);
    for (struct wire_field field; wire_next(&in, &field);) {
        unsigned expected = field.tag >> 3 < FIELD_NUMBERS ? shapes[shape][field.tag >> 3] : ANYTHING;
        if (expected == ANYTHING) continue;
        if ((field.tag & 7) != wire_types[expected < FIRST_MESSAGE ? expected : BYTES])
            return "a field has the wrong protobuf type";
        if (expected == MESSAGE(ATTRIBUTE) && is_plain_attribute(field.bytes)) continue;
        if (expected >= FIRST_MESSAGE) {
            const char *fault = fault_in(expected - FIRST_MESSAGE, field.bytes, depth);
            if (fault) return fault;
        } else if (expected == TRACE_ID && field.bytes.size && field.bytes.size != TRACE_ID_SIZE) {
            return "a trace ID is not 16 bytes (32 hex digits) long";
        } else if (expected == SPAN_ID && field.bytes.size && field.bytes.size != SPAN_ID_SIZE) {
            return "a span ID is not 8 bytes (16 hex digits) long";
        }
    }
    return in.failed ? "its protobuf is malformed or cut short" : NULL;
}

const char *otlp_shape_fault(enum otlp_shape shape, struct slice message) {
    return fault_in(shape, message, 0);
}
