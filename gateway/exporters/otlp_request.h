/* exporters/otlp_request.h: a message as OTLP export requests, for the OTLP exporters and the file exporter.
 */
#pragma once

#include "base/compression.h"
#include "exporters/cutter.h"
#include "formats/otlp/json.h"
#include "formats/otlp/profiles_shape.h"
#include "pipeline/api/exporter.h"

/* Both in the order of their setting's choices. */
enum otlp_encoding { OTLP_ENCODING_PROTO, OTLP_ENCODING_JSON };
extern const char *const exporter_compressions[]; /* Of an enum compression. */

/* Zero it, and set `message` and `encoding`. */
struct otlp_source {
    const struct message *message;
    enum otlp_encoding encoding;
    enum otlp_profile_shape shape;
    size_t pieces; /* For OTLP_PROFILE_SUMS: count the pieces that have been cut. */
};

/* Its items are sample rows or spans; of metrics and logs in protobuf, the metrics or log records. */
struct cutter otlp_cutter(const struct otlp_source *source, size_t most_bytes);

/* Appends the whole message as one request. Metrics and logs that have this encoding are copied unopened. */
bool otlp_request_write(const struct otlp_source *source, struct buffer *out, struct error *err);

/* A request that we wrote, as a message again. Release the message, also after an error. */
bool otlp_request_read(enum signal signal, enum otlp_encoding encoding, struct slice request,
                       struct message *message, struct error *err);

enum otlp_message otlp_response_of(enum signal signal);
