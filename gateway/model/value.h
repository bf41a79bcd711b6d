/* model/value.h: the value of an attribute. */
#pragma once

#include "base/buffer.h"

enum value_kind {
    VALUE_STRING,
    VALUE_INT,
    VALUE_DOUBLE,
    VALUE_BOOL,
    VALUE_ENCODED, /* Any other OTLP AnyValue (array, map, bytes, empty): `text` is its protobuf, passed on as
                      it is. */
};

struct value {
    enum value_kind kind;
    union {
        struct slice text; /* Borrowed from whatever holds the value. */
        int64_t integer;   /* Of VALUE_BOOL too: 0 or 1. */
        double real;
    };
};

static inline struct value value_string(struct slice text) {
    return (struct value){.kind = VALUE_STRING, .text = text};
}

static inline struct value value_int(int64_t integer) {
    return (struct value){.kind = VALUE_INT, .integer = integer};
}

static inline struct value value_double(double real) {
    return (struct value){.kind = VALUE_DOUBLE, .real = real};
}

static inline struct value value_bool(bool flag) {
    return (struct value){.kind = VALUE_BOOL, .integer = flag};
}

static inline bool value_has_bytes(struct value value) {
    return value.kind == VALUE_STRING || value.kind == VALUE_ENCODED;
}

bool value_equal(struct value a, struct value b);
uint64_t value_hash(struct value value);
void value_append_text(struct buffer *out, struct value value); /* VALUE_ENCODED comes out in hex. */
