/* net/client/grpc_client.h: unary gRPC calls over one kept HTTP/2 connection.
 * Threads: one at a time, so keep one a sender. A call blocks until its deadline at most. */
#pragma once

#include "net/client/grpc_request.h"

struct grpc_client;
struct grpc_client *
grpc_client_new(const struct grpc_client_options *options); /* Connects at the first call. */
void grpc_client_free(struct grpc_client *client);          /* Accepts NULL. */

/* True if a status came, whatever its code. */
bool grpc_client_call(struct grpc_client *client, const struct grpc_client_request *request,
                      const struct deadline *deadline, struct grpc_client_reply *reply, struct error *err);

/* Between calls: answers the peer's pings, and closes a connection that it has given up. With `may_ping`,
 * also sends ours. Never blocks. */
void grpc_client_poll(struct grpc_client *client, bool may_ping);
