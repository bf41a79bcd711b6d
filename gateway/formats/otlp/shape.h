/* formats/otlp/shape.h: checks bytes that we pass on unopened. A backend refuses a whole request for one
 * malformed span, so that span must not get as far as sharing a request with good ones. */
#pragma once

#include "base/wire.h"

enum otlp_shape {
    SHAPE_ANY_VALUE,
    SHAPE_ATTRIBUTE,
    SHAPE_RESOURCE,
    SHAPE_SCOPE_GROUP, /* A ScopeSpans or ScopeProfiles; it does not look inside the items. */
    SHAPE_SPAN,
    /* Reached only from those above. */
    SHAPE_VALUE_LIST,
    SHAPE_ATTRIBUTE_LIST,
    SHAPE_ENTITY,
    SHAPE_SCOPE,
    SHAPE_EVENT,
    SHAPE_LINK,
    SHAPE_STATUS,
    SHAPE_COUNT,
};

/* Nearly every KeyValue is a key and then a value, each under 128 bytes. False for any other, sound or not.
 */
static inline bool otlp_split_short_attribute(struct slice key_value, struct slice *key,
                                              struct slice *any_value) {
    const uint8_t *at = key_value.data;
    if (key_value.size < 4 || at[0] != WIRE_TAG(1, WIRE_BYTES) || at[1] >= 0x80 ||
        key_value.size < 4U + at[1])
        return false;
    *key = slice_from(at + 2, at[1]);
    at += 2 + key->size;
    *any_value = slice_from(at + 2, key_value.size - key->size - 4);
    return at[0] == WIRE_TAG(2, WIRE_BYTES) && at[1] < 0x80 && at[1] == any_value->size;
}

/* NULL if the message is sound; else what is wrong with it. */
const char *otlp_shape_fault(enum otlp_shape shape, struct slice message);
