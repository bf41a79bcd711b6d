#include "base/base64.h"
#include "base/text.h"
#include "formats/otlp/json_schema.h"
#include "formats/otlp/nesting.h"
#include "model/value.h"

#include <assert.h>
#include <math.h>

struct json_writing {
    struct buffer *out;
    struct error *err;
    size_t merge_budget; /* In bytes. */
    int depth;
};

/* A field's values may lie anywhere in its message, but JSON needs them together. */
struct occurrences {
    const uint8_t *first, *last, *end;
};

static bool malformed(struct json_writing *self, const char *name) {
    return error_set(self->err, ERROR_INPUT, "the protobuf of %s is malformed or cut short", name);
}

static void append_whole(struct buffer *out, uint64_t bits, bool is_signed, bool quoted) {
    uint8_t text[24], *end = text + sizeof text, *at = end;
    bool negative = is_signed && (int64_t)bits < 0;
    if (negative) bits = -bits;
    if (quoted) *--at = '"';
    do *--at = (uint8_t)('0' + bits % 10);
    while (bits /= 10);
    if (negative) *--at = '-';
    if (quoted) *--at = '"';
    buffer_append(out, slice_from(at, (size_t)(end - at)));
}

static void append_real(struct buffer *out, uint64_t bits) {
    struct value value = {.kind = VALUE_DOUBLE, .integer = (int64_t)bits};
    if (isfinite(value.real))
        value_append_text(out, value);
    else
        buffer_text(out, isnan(value.real) ? "\"NaN\"" : value.real > 0 ? "\"Infinity\"" : "\"-Infinity\"");
}

static void append_number(struct buffer *out, ProtobufCType type, uint64_t bits) {
    uint32_t low = (uint32_t)bits;
    switch (type) {
    case PROTOBUF_C_TYPE_BOOL: buffer_text(out, bits ? "true" : "false"); break;
    case PROTOBUF_C_TYPE_DOUBLE: append_real(out, bits); break;
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64: append_whole(out, bits, false, true); break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SFIXED64: append_whole(out, bits, true, true); break;
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32: append_whole(out, low, false, false); break;
    case PROTOBUF_C_TYPE_SINT32: append_whole(out, (low >> 1) ^ -(uint64_t)(low & 1), true, false); break;
    default: append_whole(out, (uint64_t)(int32_t)low, true, false);
    }
}

static void append_bytes(struct buffer *out, const ProtobufCFieldDescriptor *field, struct slice bytes) {
    buffer_byte(out, '"');
    if (schema_is_hex(field)) {
        uint8_t *room = buffer_reserve(out, 2 * bytes.size + 1);
        if (!room) return;
        hex_encode(bytes, (char *)room);
        out->size += 2 * bytes.size;
    } else {
        base64_append(out, bytes, true);
    }
    buffer_byte(out, '"');
}

static bool write_message(struct json_writing *self, const ProtobufCMessageDescriptor *message,
                          struct slice bytes, const char *name);

/* One value, or several if they are packed. Each is followed by a comma. */
static bool write_values(struct json_writing *self, const ProtobufCFieldDescriptor *field,
                         const struct wire_field *wire) {
    enum wire_type type = schema_wire_type(field);
    if (type != WIRE_BYTES && (wire->tag & 7) == WIRE_BYTES && field->label == PROTOBUF_C_LABEL_REPEATED) {
        struct cursor in = cursor_over(wire->bytes);
        while (cursor_left(&in)) {
            append_number(self->out, field->type,
                          type == WIRE_VARINT ? wire_varint(&in)
                                              : cursor_little_endian(&in, type == WIRE_FIXED64 ? 8 : 4));
            buffer_byte(self->out, ',');
        }
        return !in.failed || malformed(self, field->name);
    }
    if ((wire->tag & 7) != type) return malformed(self, field->name);
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        if (!write_message(self, field->descriptor, wire->bytes, field->name)) return false;
        break;
    case PROTOBUF_C_TYPE_STRING: text_append_json(self->out, wire->bytes); break;
    case PROTOBUF_C_TYPE_BYTES: append_bytes(self->out, field, wire->bytes); break;
    default: append_number(self->out, field->type, wire->value);
    }
    buffer_byte(self->out, ',');
    return true;
}

/* In place of the last member's comma. */
static void close_with(struct buffer *out, uint8_t bracket) {
    if (out->size && out->data[out->size - 1] == ',') out->size--;
    buffer_byte(out, bracket);
}

/* Protobuf joins the pieces of a message that comes more than once. */
static bool write_merged(struct json_writing *self, const ProtobufCFieldDescriptor *field, struct cursor in) {
    struct buffer joined = {0};
    struct wire_field wire;
    while (wire_next(&in, &wire))
        if (wire.tag == WIRE_TAG(field->id, WIRE_BYTES)) buffer_append(&joined, wire.bytes);
    wire = (struct wire_field){.tag = WIRE_TAG(field->id, WIRE_BYTES), .bytes = buffer_slice(&joined)};
    bool ok = joined.failed ? error_no_memory(self->err)
                            : joined.size <= self->merge_budget || malformed(self, field->name);
    if (ok) self->merge_budget -= joined.size;
    ok = ok && write_values(self, field, &wire);
    buffer_free(&joined);
    return ok;
}

static bool write_field(struct json_writing *self, const ProtobufCFieldDescriptor *field,
                        const struct occurrences *found) {
    bool repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
    buffer_byte(self->out, '"');
    schema_append_key(self->out, field);
    buffer_append(self->out, repeated ? SLICE("\":[") : SLICE("\":"));
    struct cursor in = {.at = found->first, .end = found->end};
    if (!repeated && field->type == PROTOBUF_C_TYPE_MESSAGE && found->first != found->last)
        return write_merged(self, field, in);
    if (!repeated) in.at = found->last;
    for (struct wire_field wire; wire_next(&in, &wire);)
        if (wire.tag >> 3 == field->id && !write_values(self, field, &wire)) return false;
    if (repeated) {
        close_with(self->out, ']');
        buffer_byte(self->out, ',');
    }
    return true;
}

/* Of a oneof's fields, only the last on the wire counts. */
static bool is_overridden(const ProtobufCMessageDescriptor *message, unsigned index,
                          const struct occurrences *found) {
    const ProtobufCFieldDescriptor *fields = message->fields;
    if (!(fields[index].flags & PROTOBUF_C_FIELD_FLAG_ONEOF)) return false;
    for (unsigned i = 0; i < message->n_fields; i++)
        if (found[i].last && found[i].last > found[index].last &&
            fields[i].quantifier_offset == fields[index].quantifier_offset)
            return true;
    return false;
}

static bool write_message(struct json_writing *self, const ProtobufCMessageDescriptor *message,
                          struct slice bytes, const char *name) {
    if (++self->depth > OTLP_HIGHEST_JSON_DEPTH)
        return error_set(self->err, ERROR_TOO_LARGE, "the protobuf is nested deeper than the limit of %d",
                         OTLP_HIGHEST_JSON_DEPTH);
    assert(message->n_fields <= SCHEMA_MOST_FIELDS);
    struct occurrences found[SCHEMA_MOST_FIELDS];
    memset(found, 0, message->n_fields * sizeof *found);
    struct cursor in = cursor_over(bytes);
    for (struct wire_field wire; wire_next(&in, &wire);) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(message, wire.tag >> 3);
        if (!field) continue;
        struct occurrences *own = &found[field - message->fields];
        *own = (struct occurrences){own->first ? own->first : wire.whole.data, wire.whole.data, in.at};
    }
    if (in.failed) return malformed(self, name);
    buffer_byte(self->out, '{');
    for (unsigned i = 0; i < message->n_fields; i++)
        if (found[i].first && !is_overridden(message, i, found) &&
            !write_field(self, &message->fields[i], &found[i]))
            return false;
    close_with(self->out, '}');
    self->depth--;
    return true;
}

bool otlp_to_json(enum otlp_message message, struct slice protobuf, struct buffer *out, struct error *err) {
    struct json_writing self = {.out = out, .err = err, .merge_budget = 2 * protobuf.size};
    size_t before = out->size;
    bool ok = write_message(&self, schema_of(message), protobuf, "the message") &&
              (!out->failed || error_no_memory(err));
    if (!ok) out->size = before;
    return ok;
}
