/* formats/otlp/span.h: reads and changes the bytes of one OTLP Span.
 * To make a span, write its fields with base/wire.h and otlp_attribute_write(), then otlp_span_parse() them.
 * Protobuf fields may come in any order, so appending to a span's bytes adds an attribute or an event. */
#pragma once

#include "formats/otlp/attributes.h"
#include "model/spans.h"

enum otlp_span_field {
    OTLP_SPAN_TRACE_ID = 1,
    OTLP_SPAN_ID = 2,
    OTLP_SPAN_TRACE_STATE = 3,
    OTLP_SPAN_PARENT_ID = 4,
    OTLP_SPAN_NAME = 5,
    OTLP_SPAN_KIND = 6,
    OTLP_SPAN_START = 7, /* fixed64 */
    OTLP_SPAN_END = 8,   /* fixed64 */
    OTLP_SPAN_ATTRIBUTES = 9,
    OTLP_SPAN_EVENTS = 11,
    OTLP_SPAN_LINKS = 13,
    OTLP_SPAN_STATUS = 15,
    OTLP_SPAN_FLAGS = 16, /* fixed32 */
};

enum otlp_event_field { OTLP_EVENT_TIME = 1 /* fixed64 */, OTLP_EVENT_NAME = 2, OTLP_EVENT_ATTRIBUTES = 3 };

/* Fills all of `span` but its scope, and borrows `bytes`. It does not look inside attributes, events or
 * links, so it is cheap enough to keep only the bytes of a held span. False on bad bytes or an ID of a wrong
 * size. */
bool otlp_span_parse(struct slice bytes, struct span *span);

/* As otlp_span_parse(), for bytes from outside: it checks every level, and says what is wrong. */
bool otlp_span_check(struct slice bytes, struct span *span, struct error *err);

/* The rest take bytes that have passed otlp_span_check(). Results borrow from them. */

struct slice otlp_span_name(struct slice bytes);
struct slice otlp_span_trace_state(struct slice bytes);
bool otlp_span_attribute(struct slice bytes, struct slice key, struct value *value); /* False if absent. */

/* Zero it, and set what should change. */
struct span_edit {
    const uint8_t *parent_id;             /* SPAN_ID_SIZE bytes. */
    const struct resource_attribute *set; /* Added, in place of any with the same key. */
    size_t set_count;
    const struct slice *remove; /* Keys. */
    size_t remove_count;
};

/* Appends the changed Span to `out`, which must not hold `bytes`. Other fields stay, byte for byte. */
void otlp_span_edit(struct slice bytes, const struct span_edit *edit, struct buffer *out);

/* Appends one event to the Span that `out` ends with. */
void otlp_span_append_event(struct buffer *out, int64_t time_ns, struct slice name,
                            const struct resource_attribute *attributes, size_t count);
