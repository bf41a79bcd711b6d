/* formats/otlp/json.h: OTLP's JSON to protobuf and back, in one pass and with no tree in between.
 * JSON cannot name a field that we don't know: either way, those are left out. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum otlp_message {
    OTLP_TRACES_REQUEST,
    OTLP_PROFILES_REQUEST,
    OTLP_METRICS_REQUEST,
    OTLP_LOGS_REQUEST,
    OTLP_TRACES_RESPONSE,
    OTLP_PROFILES_RESPONSE,
    OTLP_METRICS_RESPONSE,
    OTLP_LOGS_RESPONSE,
    OTLP_STATUS, /* google.rpc.Status, less its details. */
};

/* Both append to `out`, and after an error leave its size as it was. The JSON is one line, with no newline.
 */
bool otlp_from_json(enum otlp_message message, struct slice json, struct buffer *out, struct error *err);
bool otlp_to_json(enum otlp_message message, struct slice protobuf, struct buffer *out, struct error *err);

/* Which request a JSON text is, by its keys. False if it is none. */
bool otlp_json_sniff(struct slice json, enum otlp_message *message);

/* Whether it is one well-formed JSON object, of any content. */
bool otlp_json_check(struct slice json, struct error *err);
