#include "formats/otlp/span.h"

#include "formats/otlp/shape.h"

enum { STATUS_CODE = 3, STATUS_CODE_ERROR = 2 };

static ALWAYS_INLINE bool read_id(struct slice bytes, uint8_t *id, size_t size) {
    if (bytes.size == size) memcpy(id, bytes.data, size);
    if (bytes.size == 0) memset(id, 0, size);
    return bytes.size == size || bytes.size == 0;
}

static void read_status(struct slice status, struct span *span) {
    struct cursor in = cursor_over(status);
    for (struct wire_field field; wire_next(&in, &field);)
        if (field.tag == WIRE_TAG(STATUS_CODE, WIRE_VARINT)) span->failed = field.value == STATUS_CODE_ERROR;
}

/* Most of a span's fields. Those under 128 bytes have a tag and a size of one byte each. */
static ALWAYS_INLINE void skip_short_attributes(struct cursor *in) {
    while (cursor_left(in) >= 2 && in->at[0] == WIRE_TAG(OTLP_SPAN_ATTRIBUTES, WIRE_BYTES) &&
           in->at[1] < 0x80 && in->at[1] <= cursor_left(in) - 2)
        in->at += 2 + in->at[1];
}

bool otlp_span_parse(struct slice bytes, struct span *span) {
    *span = (struct span){.bytes = bytes};
    bool ok = true;
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        switch (field.tag) {
        case WIRE_TAG(OTLP_SPAN_TRACE_ID, WIRE_BYTES):
            ok &= read_id(field.bytes, span->trace_id, TRACE_ID_SIZE);
            break;
        case WIRE_TAG(OTLP_SPAN_ID, WIRE_BYTES):
            ok &= read_id(field.bytes, span->span_id, SPAN_ID_SIZE);
            break;
        case WIRE_TAG(OTLP_SPAN_PARENT_ID, WIRE_BYTES):
            ok &= read_id(field.bytes, span->parent_id, SPAN_ID_SIZE);
            break;
        case WIRE_TAG(OTLP_SPAN_KIND, WIRE_VARINT):
            span->kind = field.value <= SPAN_KIND_CONSUMER ? (uint8_t)field.value : 0;
            break;
        case WIRE_TAG(OTLP_SPAN_START, WIRE_FIXED64):
            span->start_ns = (int64_t)MIN(field.value, INT64_MAX);
            break;
        case WIRE_TAG(OTLP_SPAN_END, WIRE_FIXED64):
            span->end_ns = (int64_t)MIN(field.value, INT64_MAX);
            break;
        case WIRE_TAG(OTLP_SPAN_STATUS, WIRE_BYTES): read_status(field.bytes, span); break;
        case WIRE_TAG(OTLP_SPAN_FLAGS, WIRE_FIXED32): span->flags = (uint32_t)field.value; break;
        default: skip_short_attributes(&in);
        }
    }
    return ok && !in.failed;
}

bool otlp_span_check(struct slice bytes, struct span *span, struct error *err) {
    const char *fault = otlp_shape_fault(SHAPE_SPAN, bytes);
    if (!fault) return otlp_span_parse(bytes, span);
    return error_set(err, ERROR_INPUT, "in a span, %s", fault);
}

struct slice otlp_span_name(struct slice bytes) {
    return otlp_field_bytes(bytes, OTLP_SPAN_NAME);
}

struct slice otlp_span_trace_state(struct slice bytes) {
    return otlp_field_bytes(bytes, OTLP_SPAN_TRACE_STATE);
}

static inline struct slice key_of(struct slice key_value) {
    struct slice key, value;
    return otlp_split_short_attribute(key_value, &key, &value) ? key : otlp_field_bytes(key_value, 1);
}

bool otlp_span_attribute(struct slice bytes, struct slice key, struct value *value) {
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);)
        if (field.tag == WIRE_TAG(OTLP_SPAN_ATTRIBUTES, WIRE_BYTES) && slice_equal(key_of(field.bytes), key))
            return otlp_attribute_read(field.bytes, &key, value);
    return false;
}

static bool is_replaced(const struct wire_field *field, const struct span_edit *edit) {
    if (field->tag == WIRE_TAG(OTLP_SPAN_PARENT_ID, WIRE_BYTES)) return edit->parent_id;
    if (field->tag != WIRE_TAG(OTLP_SPAN_ATTRIBUTES, WIRE_BYTES) || !(edit->set_count + edit->remove_count))
        return false;
    struct slice key = key_of(field->bytes);
    for (size_t i = 0; i < edit->set_count; i++)
        if (slice_equal(key, edit->set[i].key)) return true;
    for (size_t i = 0; i < edit->remove_count; i++)
        if (slice_equal(key, edit->remove[i])) return true;
    return false;
}

void otlp_span_edit(struct slice bytes, const struct span_edit *edit, struct buffer *out) {
    struct slice unwritten = bytes;
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (!is_replaced(&field, edit)) continue;
        size_t before = (size_t)(field.whole.data - unwritten.data);
        buffer_append(out, slice_head(unwritten, before));
        unwritten = slice_skip(unwritten, before + field.whole.size);
    }
    buffer_append(out, unwritten);
    if (edit->parent_id)
        wire_write_bytes(out, OTLP_SPAN_PARENT_ID, slice_from(edit->parent_id, SPAN_ID_SIZE));
    for (size_t i = 0; i < edit->set_count; i++)
        otlp_attribute_write(out, OTLP_SPAN_ATTRIBUTES, edit->set[i].key, edit->set[i].value);
}

void otlp_span_append_event(struct buffer *out, int64_t time_ns, struct slice name,
                            const struct resource_attribute *attributes, size_t count) {
    size_t event = wire_begin(out, OTLP_SPAN_EVENTS);
    wire_write_fixed64(out, OTLP_EVENT_TIME, (uint64_t)time_ns);
    wire_write_bytes(out, OTLP_EVENT_NAME, name);
    for (size_t i = 0; i < count; i++)
        otlp_attribute_write(out, OTLP_EVENT_ATTRIBUTES, attributes[i].key, attributes[i].value);
    wire_end(out, event);
}
