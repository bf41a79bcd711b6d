#include "base/base64.h"
#include "base/text.h"
#include "formats/otlp/json_scanner.h"
#include "formats/otlp/json_schema.h"
#include "formats/otlp/nesting.h"

#include <math.h>
#include <profiles.pb-c.h>
#include <stdlib.h>

#define LONGEST_NUMBER 128

struct json_reading {
    struct scanner json;
    struct buffer *out;
    const ProtobufCFieldDescriptor *faulty_field;
};

static bool parse_real(struct slice text, double *real) {
    char copy[LONGEST_NUMBER + 1] = {0}, *end;
    if (!text.size || text.size > LONGEST_NUMBER) return false;
    *real = strtod(memcpy(copy, text.data, text.size), &end);
    return end == copy + text.size;
}

/* JavaScript may write a whole number as 1.7e18. */
static bool parse_whole(struct slice text, __int128 *whole) {
    bool negative = slice_starts_with(text, SLICE("-"));
    uint64_t magnitude = 0;
    size_t i = negative;
    for (; i < text.size && text.data[i] >= '0' && text.data[i] <= '9'; i++)
        if (__builtin_mul_overflow(magnitude, 10, &magnitude) ||
            __builtin_add_overflow(magnitude, text.data[i] - '0', &magnitude))
            return false;
    *whole = negative ? -(__int128)magnitude : magnitude;
    if (i == text.size) return text.size > negative;
    double real;
    if (!parse_real(text, &real) || !(fabs(real) < 0x1p64) || real != trunc(real)) return false;
    *whole = (__int128)real;
    return true;
}

static bool parse_enum_name(const ProtobufCEnumDescriptor *names, struct slice text, __int128 *whole) {
    for (unsigned i = 0; i < names->n_values; i++) {
        *whole = names->values[i].value;
        if (slice_is(text, names->values[i].name)) return true;
    }
    return false;
}

static bool is_in_range(ProtobufCType type, __int128 whole) {
    switch (type) {
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32: return whole >= 0 && whole <= UINT32_MAX;
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64: return whole >= 0;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SFIXED64: return whole >= INT64_MIN && whole <= INT64_MAX;
    default: return whole >= INT32_MIN && whole <= INT32_MAX;
    }
}

/* Gives a fault, or NULL and the number as the wire has it. */
static const char *parse_number(const ProtobufCFieldDescriptor *field, struct slice text, uint64_t *bits) {
    if (field->type == PROTOBUF_C_TYPE_BOOL) {
        *bits = slice_is(text, "true");
        return *bits || slice_is(text, "false") ? NULL : "expected true or false";
    }
    if (field->type == PROTOBUF_C_TYPE_DOUBLE) {
        double real;
        if (!parse_real(text, &real)) return "expected a number";
        memcpy(bits, &real, sizeof real);
        return NULL;
    }
    __int128 whole;
    if (!parse_whole(text, &whole) &&
        !(field->type == PROTOBUF_C_TYPE_ENUM && parse_enum_name(field->descriptor, text, &whole)))
        return "expected a whole number of at most 64 bits";
    if (!is_in_range(field->type, whole)) return "the number is out of range";
    *bits = (uint64_t)(field->type != PROTOBUF_C_TYPE_SINT32 ? whole
                       : whole < 0                           ? -2 * whole - 1
                                                             : 2 * whole);
    return NULL;
}

/* With no tag. */
static void read_number(struct json_reading *self, const ProtobufCFieldDescriptor *field) {
    uint64_t bits = 0;
    const char *fault = parse_number(field, scanner_scalar(&self->json), &bits);
    if (fault) scanner_fail(&self->json, fault);
    enum wire_type type = schema_wire_type(field);
    if (type == WIRE_VARINT)
        wire_write_packed(self->out, bits);
    else
        buffer_append(self->out, slice_from(&bits, type == WIRE_FIXED64 ? 8 : 4));
}

static void read_bytes(struct json_reading *self, const ProtobufCFieldDescriptor *field) {
    struct slice text = scanner_string(&self->json);
    if (field->type == PROTOBUF_C_TYPE_STRING) {
        utf8_append_repaired(self->out, text);
    } else if (!schema_is_hex(field)) {
        if (!base64_append_decoded(self->out, text)) scanner_fail(&self->json, "expected base64");
    } else {
        uint8_t *room = buffer_reserve(self->out, text.size / 2);
        if (room && hex_decode(text, room, text.size / 2))
            self->out->size += text.size / 2;
        else
            scanner_fail(&self->json, "expected hex digits: OTLP does not write IDs in base64");
    }
}

static void read_message(struct json_reading *self, const ProtobufCMessageDescriptor *message);

static void read_value(struct json_reading *self, const ProtobufCFieldDescriptor *field) {
    enum wire_type type = schema_wire_type(field);
    if (type != WIRE_BYTES) {
        wire_write_packed(self->out, WIRE_TAG(field->id, type));
        read_number(self, field);
        return;
    }
    size_t start = wire_begin(self->out, field->id);
    if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        read_bytes(self, field);
    else if (!scanner_take_null(&self->json))
        read_message(self, field->descriptor);
    wire_end(self->out, start);
}

static void read_array(struct json_reading *self, const ProtobufCFieldDescriptor *field) {
    if (!scanner_enter(&self->json, '[')) return;
    bool packed = schema_wire_type(field) != WIRE_BYTES;
    size_t start = packed ? wire_begin(self->out, field->id) : 0;
    do {
        if (packed)
            read_number(self, field);
        else
            read_value(self, field);
    } while (scanner_more(&self->json, '['));
    if (packed) wire_end(self->out, start);
}

static void read_message(struct json_reading *self, const ProtobufCMessageDescriptor *message) {
    struct scanner *json = &self->json;
    for (bool more = scanner_enter(json, '{'); more; more = scanner_more(json, '{')) {
        struct slice key = scanner_key(json);
        const ProtobufCFieldDescriptor *field = schema_field_named(message, key);
        if (!field) {
            /* Skipped like any unknown key, it would leave a profile that looks empty. */
            if (message == &otlp__profile__descriptor && slice_is(key, "sample"))
                scanner_fail(json, "these profiles are in the JSON of OTLP 1.8 or older; send 1.9 or later");
            scanner_skip_value(json);
        } else if (!json->fault && !scanner_take_null(json)) {
            (field->label == PROTOBUF_C_LABEL_REPEATED ? read_array : read_value)(self, field);
            if (json->fault && !self->faulty_field) self->faulty_field = field;
        }
    }
}

static struct slice without_byte_order_mark(struct slice json) {
    return slice_starts_with(json, SLICE("\xef\xbb\xbf")) ? slice_from(json.data + 3, json.size - 3) : json;
}

static bool explain(const struct json_reading *self, struct slice json, struct error *err) {
    size_t offset = (size_t)((uintptr_t)self->json.fault_at - (uintptr_t)json.data);
    if (self->json.too_deep)
        return error_set(
            err, ERROR_TOO_LARGE,
            "the JSON is nested deeper than the limit of %d (service.max_json_depth), at byte %zu",
            otlp_nesting().json_depth, offset);
    struct buffer place = {0};
    if (self->faulty_field) {
        buffer_text(&place, ", in ");
        schema_append_key(&place, self->faulty_field);
    }
    error_set(err, ERROR_INPUT, "bad OTLP JSON at byte %zu%s: %s", offset, buffer_terminate(&place),
              self->json.fault);
    buffer_free(&place);
    return false;
}

static bool finish(struct json_reading *self, struct slice json, struct error *err) {
    scanner_peek(&self->json);
    if (cursor_left(&self->json.in)) scanner_fail(&self->json, "more text follows the message");
    bool ok =
        self->json.unescaped.failed ? error_no_memory(err) : !self->json.fault || explain(self, json, err);
    buffer_free(&self->json.unescaped);
    return ok;
}

bool otlp_from_json(enum otlp_message message, struct slice json, struct buffer *out, struct error *err) {
    struct json_reading self = {.json = {.in = cursor_over(without_byte_order_mark(json))}, .out = out};
    size_t before = out->size;
    read_message(&self, schema_of(message));
    bool ok = finish(&self, json, err);
    if (out->failed) ok = error_no_memory(err);
    if (!ok) out->size = before;
    return ok;
}

bool otlp_json_check(struct slice json, struct error *err) {
    struct json_reading self = {.json = {.in = cursor_over(without_byte_order_mark(json))}};
    if (scanner_peek(&self.json) != '{') scanner_fail(&self.json, "the body is not a JSON object");
    scanner_skip_value(&self.json);
    return finish(&self, json, err);
}

bool otlp_json_sniff(struct slice json, enum otlp_message *message) {
    struct scanner scanner = {.in = cursor_over(without_byte_order_mark(json))};
    bool found = false;
    for (bool more = scanner_enter(&scanner, '{'); more && !found; more = scanner_more(&scanner, '{')) {
        struct slice key = scanner_key(&scanner);
        for (enum otlp_message request = OTLP_TRACES_REQUEST; !found && request <= OTLP_LOGS_REQUEST;
             request++) {
            found = schema_field_named(schema_of(request), key);
            if (found) *message = request;
        }
        if (!found) scanner_skip_value(&scanner);
    }
    buffer_free(&scanner.unescaped);
    return found;
}
