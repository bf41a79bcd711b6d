#include "model/value.h"

#include "base/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

bool value_equal(struct value a, struct value b) {
    return a.kind == b.kind && (value_has_bytes(a) ? slice_equal(a.text, b.text) : a.integer == b.integer);
}

uint64_t value_hash(struct value value) {
    return hash_pair(value.kind, value_has_bytes(value) ? hash_bytes(value.text) : (uint64_t)value.integer);
}

static void append_double(struct buffer *out, double real) {
    char text[32];
    snprintf(text, sizeof text, "%.15g", real);
    if (strtod(text, NULL) != real) snprintf(text, sizeof text, "%.17g", real);
    buffer_text(out, text);
}

void value_append_text(struct buffer *out, struct value value) {
    switch (value.kind) {
    case VALUE_STRING: buffer_append(out, value.text); break;
    case VALUE_INT: buffer_printf(out, "%" PRId64, value.integer); break;
    case VALUE_DOUBLE: append_double(out, value.real); break;
    case VALUE_BOOL: buffer_text(out, value.integer ? "true" : "false"); break;
    case VALUE_ENCODED:
        for (size_t i = 0; i < value.text.size; i++) buffer_printf(out, "%02x", value.text.data[i]);
        break;
    }
}
