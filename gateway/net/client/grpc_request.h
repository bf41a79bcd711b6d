/* net/client/grpc_request.h: where a gRPC call goes, what it carries, and what comes back. */
#pragma once

#include "net/client/header_list.h"
#include "net/client/transport.h"
#include "net/grpc.h"

#define GRPC_CLIENT_MOST_REPLY_BYTES MIB

struct grpc_client_options {
    struct url endpoint;
    const char *authority;   /* Borrowed. If NULL, the endpoint's. */
    struct tls_context *tls; /* Borrowed. NULL for the clear. */
    /* After this long with no word from the peer it is pinged, and has so long to answer. 0 for no pings. */
    int64_t ping_after_ns, ping_timeout_ns;
};

struct grpc_client_request {
    const char *path;
    const struct header_list *headers;
    enum compression compression; /* That `message` already has. */
    struct slice message;
};

/* Borrowed until the next call. */
struct grpc_client_reply {
    struct grpc_status status;
    struct slice message; /* Uncompressed. Empty if it cannot be read. */
};
