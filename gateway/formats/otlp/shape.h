/* formats/otlp/shape.h: checks bytes that we pass on unopened. A backend refuses a whole request for one
 * malformed span, so that span must not get as far as sharing a request with good ones. */
#pragma once

#include "base/slice.h"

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

/* NULL if the message is sound; else what is wrong with it. */
const char *otlp_shape_fault(enum otlp_shape shape, struct slice message);
