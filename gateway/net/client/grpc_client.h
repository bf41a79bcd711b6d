/* net/client/grpc_client.h: unary gRPC calls over one kept HTTP/2 connection.
 * Threads: one at a time, so keep one a sender. A call blocks until its deadline at most. */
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

struct grpc_client;
struct grpc_client *
grpc_client_new(const struct grpc_client_options *options); /* Connects at the first call. */
void grpc_client_free(struct grpc_client *client);          /* Accepts NULL. */

/* True if a status came, whatever its code. */
bool grpc_client_call(struct grpc_client *client, const struct grpc_client_request *request,
                      const struct deadline *deadline, struct grpc_client_reply *reply, struct error *err);

/* Between calls: answers the peer's pings, and closes a connection that it has given up. With `may_ping`,
 * also sends ours. Never blocks. */
void grpc_client_tend(struct grpc_client *client, bool may_ping);
