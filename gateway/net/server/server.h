/* net/server/server.h: listeners and their routes. Each listener speaks HTTP/1.1, HTTP/2 and gRPC, with or
 * without TLS.
 *
 * Bindings with the same address share a listener, which closes with the last of them. Of two bindings for
 * one path the newer serves, and the newest gives the listener its TLS and its connection limits. So a reload
 * binds the new components, then unbinds the old, and loses no connection and no half-read request. Threads:
 * the loop's. */
#pragma once

#include "net/server/route.h"

struct server;
struct binding;

struct server *server_new(struct loop *loop); /* NULL when memory runs out. */
void server_free(struct server *server); /* Accepts NULL. Unbind first; requests may still be replied to. */

bool server_check_endpoint(const char *endpoint, struct error *err); /* Its form alone, for `validate`. */
bool server_endpoint_is_busy(const char *endpoint); /* Whether something listens there already. */

/* Listens at once. All that `options` points to is borrowed until server_unbind(), after which no hook runs.
 */
struct binding *server_bind(struct server *server, const struct binding_options *options, struct error *err);
void server_unbind(struct binding *binding); /* Accepts NULL. */

/* For a health check: it is served during a start or a reload too, and gets the last descriptors. */
void server_give_priority(struct binding *binding);

/* Call before a reload binds anything. Bindings clash (one path twice, or unlike `tls` on one address) only
 * with those made since this call. Certificates are read again. */
void server_begin_reload(struct server *server);
void server_end_reload(struct server *server); /* Only now do the bindings that were made since serve. */

/* Turns away the upload that has been stalled longest, so that another gets its memory. False if none is. */
bool server_refuse_stalled_upload(struct server *server);

/* Stops accepting, sends GOAWAY, and closes each connection when its requests have their replies.
 * `done` runs on the loop once no connection is left. The caller keeps the deadline. */
void server_drain(struct server *server, void (*done)(void *context), void *context);

size_t server_connection_count(const struct server *server);
