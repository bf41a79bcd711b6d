/* formats/otlp/json_schema.h: what both directions of the JSON transcoder know about our messages. */
#pragma once

#include "base/wire.h"
#include "formats/otlp/json.h"

#include <protobuf-c/protobuf-c.h>

#define SCHEMA_MOST_FIELDS 16 /* In one message. */

const ProtobufCMessageDescriptor *schema_of(enum otlp_message message);
enum wire_type schema_wire_type(const ProtobufCFieldDescriptor *field); /* Of one value. */
bool schema_is_hex(const ProtobufCFieldDescriptor *field);              /* Else bytes are base64. */

/* By its JSON key, or by its name in the declaration; NULL if there is none. */
const ProtobufCFieldDescriptor *schema_field_named(const ProtobufCMessageDescriptor *message,
                                                   struct slice key);
void schema_append_key(struct buffer *out, const ProtobufCFieldDescriptor *field); /* In lowerCamelCase. */
