#include "formats/otlp/json_schema.h"

#include <logs.pb-c.h>
#include <metrics.pb-c.h>
#include <profiles.pb-c.h>
#include <responses.pb-c.h>
#include <traces.pb-c.h>

const ProtobufCMessageDescriptor *schema_of(enum otlp_message message) {
    static const ProtobufCMessageDescriptor *const descriptors[] = {
        [OTLP_TRACES_REQUEST] = &otlp__traces_request__descriptor,
        [OTLP_PROFILES_REQUEST] = &otlp__profiles_request__descriptor,
        [OTLP_METRICS_REQUEST] = &otlp__metrics_request__descriptor,
        [OTLP_LOGS_REQUEST] = &otlp__logs_request__descriptor,
        [OTLP_TRACES_RESPONSE] = &otlp__traces_response__descriptor,
        [OTLP_PROFILES_RESPONSE] = &otlp__profiles_response__descriptor,
        [OTLP_METRICS_RESPONSE] = &otlp__metrics_response__descriptor,
        [OTLP_LOGS_RESPONSE] = &otlp__logs_response__descriptor,
        [OTLP_STATUS] = &otlp__status__descriptor,
    };
    return descriptors[message];
}

enum wire_type schema_wire_type(const ProtobufCFieldDescriptor *field) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_FIXED32: return WIRE_FIXED32;
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_DOUBLE: return WIRE_FIXED64;
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE: return WIRE_BYTES;
    default: return WIRE_VARINT;
    }
}

bool schema_is_hex(const ProtobufCFieldDescriptor *field) {
    return slice_ends_with(slice_of(field->name), SLICE("_id"));
}

/* The next letter of a name's JSON key. */
static uint8_t take_letter(const char **name) {
    bool capital = **name == '_';
    *name += capital;
    return (uint8_t)(*(*name)++ - (capital ? 'a' - 'A' : 0));
}

static bool is_key_of(const char *name, struct slice key) {
    for (size_t i = 0; i < key.size; i++) {
        if (!*name) return false;
        if (key.data[i] != (key.data[i] == '_' ? (uint8_t)*name++ : take_letter(&name))) return false;
    }
    return !*name;
}

const ProtobufCFieldDescriptor *schema_field_named(const ProtobufCMessageDescriptor *message,
                                                   struct slice key) {
    for (unsigned i = 0; i < message->n_fields; i++)
        if (is_key_of(message->fields[i].name, key)) return &message->fields[i];
    return NULL;
}

void schema_append_key(struct buffer *out, const ProtobufCFieldDescriptor *field) {
    uint8_t *at = buffer_reserve(out, strlen(field->name));
    if (!at) return;
    for (const char *name = field->name; *name;) *at++ = take_letter(&name);
    buffer_end_at(out, at);
}
