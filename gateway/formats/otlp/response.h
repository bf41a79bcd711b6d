/* formats/otlp/response.h: what an OTLP server answers, in protobuf. The response is alike for all signals.
 * Writers append. Readers give false on bad bytes, and what they give borrows from their input. */
#pragma once

#include "base/buffer.h"

/* Writes nothing for a full success: no count and no message. */
void otlp_response_write(struct buffer *out, int64_t rejected, struct slice message);
bool otlp_response_read(struct slice response, int64_t *rejected, struct slice *message);

/* A google.rpc.Status: the body of an HTTP error, and gRPC's grpc-status-details-bin. */
struct otlp_status {
    int32_t code; /* gRPC's. */
    struct slice message;
    bool has_retry_delay; /* Its details hold a RetryInfo. */
    int64_t retry_delay_ns;
};

void otlp_status_write(struct buffer *out, const struct otlp_status *status);
bool otlp_status_read(struct slice bytes, struct otlp_status *status);
