/* net/server/listener.h: the server's insides, shared by server.c, connection.c and the two protocols. */
#pragma once

#include "net/server/route.h"

#include <sys/queue.h>
#include <sys/socket.h>

#include "base/vector.h"

struct connection;
struct event;
struct exchange;

/* One listening socket. It outlives its last binding until its connections have closed. */
struct listener {
    struct server *server;
    struct sockaddr_storage address;
    socklen_t address_size;
    int fd; /* -1 once closed. */
    struct event *event;
    struct timer *pause;               /* Ends a wait for file descriptors. */
    VECTOR(struct binding *) bindings; /* Oldest first. */
    struct server_settings limits;     /* The newest binding's, without `tls`. */
    LIST_HEAD(, connection) connections;
    size_t connection_count;
    LIST_ENTRY(listener) link;
};

struct binding {
    struct server *server;
    struct binding_options options;
    struct server_settings settings; /* With the defaults filled in. */
    struct tls_context *tls;
    uint64_t generation;
    bool has_priority;
    VECTOR(struct listener *) listeners;
};

#define SPARE_DESCRIPTORS 4

struct server {
    struct loop *loop;
    LIST_HEAD(, listener) listeners;
    uint64_t generation;
    bool is_reloading;
    TAILQ_HEAD(, exchange) arriving;  /* Requests that are being read. The one that moved last is the last. */
    int spare_fds[SPARE_DESCRIPTORS]; /* Given up for the connections of a binding with priority. */
    size_t spare_count;
    void (*on_drained)(void *context);
    void *drained_context;
    struct timer *tidy;
    size_t head_pool_used;
    uint8_t scratch[128 * KIB]; /* Every connection reads into this, so an idle one holds no buffer. */
};

struct route_match {
    const struct binding *binding;
    const struct route
        *route; /* NULL if no route has the path. Its method may be another than was asked for. */
    bool method_fits;
};

struct route_match listener_route(const struct listener *listener, struct slice method, struct slice path);
const char *listener_name(const struct listener *listener); /* For the log. */
void listener_accept(struct listener *listener);
void server_keep_spare_descriptors(struct server *server);
struct binding *listener_newest_binding(const struct listener *listener); /* Of those that serve; or NULL. */
void listener_forget(struct listener *listener, struct connection *connection);

struct server_settings server_settings_with_defaults(const struct server_settings *settings);

struct addrinfo;
bool endpoint_resolve(const char *endpoint, struct addrinfo **addresses, struct error *err);
int endpoint_listen(const struct addrinfo *address); /* The socket, or -1 with errno set. */
