/* net/grpc.h: gRPC's framing and statuses, without I/O. */
#pragma once

#include "base/compression.h"

enum grpc_code {
    GRPC_OK,
    GRPC_CANCELLED,
    GRPC_UNKNOWN,
    GRPC_INVALID_ARGUMENT,
    GRPC_DEADLINE_EXCEEDED,
    GRPC_NOT_FOUND,
    GRPC_ALREADY_EXISTS,
    GRPC_PERMISSION_DENIED,
    GRPC_RESOURCE_EXHAUSTED,
    GRPC_FAILED_PRECONDITION,
    GRPC_ABORTED,
    GRPC_OUT_OF_RANGE,
    GRPC_UNIMPLEMENTED,
    GRPC_INTERNAL,
    GRPC_UNAVAILABLE,
    GRPC_DATA_LOSS,
    GRPC_UNAUTHENTICATED,
};

const char *
grpc_code_name(enum grpc_code code);           /* In lower case, as Connect writes it: "invalid_argument". */
enum grpc_code grpc_code_for_http(int status); /* What our HTTP status means, for a gRPC client. */

#define GRPC_PREFIX_SIZE ((size_t)5)

void grpc_put_prefix(uint8_t prefix[GRPC_PREFIX_SIZE], bool compressed, size_t message_size);

/* The body of a unary call or reply, which must be exactly one message. `message` lies in `body`. */
bool grpc_unframe(struct slice body, struct slice *message, bool *compressed, struct error *err);

/* A google.rpc.Status, which is also the body of an OTLP/HTTP error. */
struct grpc_status {
    enum grpc_code code;
    struct slice message;
    bool has_retry_info;
    int64_t retry_delay_ns;
};

void grpc_status_write(struct buffer *out, const struct grpc_status *status);
bool grpc_status_read(struct slice bytes, struct grpc_status *status); /* The message lies in `bytes`. */

/* For the trailer grpc-message; percent_decode() reads it. */
void grpc_message_encode(struct buffer *out, struct slice text);
