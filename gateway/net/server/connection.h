/* net/server/connection.h: an accepted socket, with its TLS, its timer, and the protocol that it turns out to
 * speak. A protocol only sets fields and appends to `out`. connection_proceed() acts on them, and may free
 * it. */
#pragma once

#include "base/clock.h"
#include "net/server/listener.h"

#include <netinet/in.h>

struct exchange;

struct protocol {
    bool (*start)(struct connection *connection); /* False when memory runs out. */
    void (*receive)(struct connection *connection, struct slice bytes);
    /* Optional: where the next bytes belong, so that they need no copy. Gives the size of the room, or 0. */
    size_t (*room)(struct connection *connection, uint8_t **room);
    void (*reply)(struct connection *connection, struct exchange *exchange);
    void (*produce)(struct connection *connection); /* Goes on with its work. Called when `out` is empty. */
    void (*expire)(struct connection *connection);  /* `deadline_ns` has passed. */
    void (*interrupt)(
        struct connection *connection); /* Optional: a request is about to be refused from outside. */
    void (*drain)(struct connection *connection);
    void (*stop)(struct connection *connection);
};

extern const struct protocol http1_protocol, http2_protocol;

enum connection_phase {
    CONNECTION_OPEN,
    CONNECTION_ENDING,    /* Sends what is left. */
    CONNECTION_LINGERING, /* Discards input, since closing on unread bytes could destroy the reply on its way.
                           */
    CONNECTION_DEAD,
};

#define NO_DEADLINE INT64_MAX
#define DRAIN_LINGER_NS (200 * NS_PER_MS) /* A refused client must not hold a shutdown up. */

struct connection {
    struct listener *listener;
    const struct protocol *protocol; /* NULL until the first bytes tell. */
    void *state;                     /* The protocol's. */
    struct buffer out;
    int64_t deadline_ns;
    bool paused;  /* The protocol takes no input for now. */
    bool surplus; /* Past max_connections. */
    char peer[INET6_ADDRSTRLEN];

    enum connection_phase phase;
    int fd;
    SSL *tls;
    struct event *readable, *writable;
    struct timer *timer;
    size_t out_sent, preface_matched;
    int64_t write_deadline_ns, linger_ns, timer_ns;
    bool reading, read_needs_write;
    LIST_ENTRY(connection) link;
};

/* Takes the socket. A `surplus` one is told to come back later. */
void connection_open(struct listener *listener, int fd, const struct sockaddr_storage *peer,
                     struct tls_context *tls, bool surplus);
void connection_end(struct connection *connection, int64_t linger_ns);
void connection_fail(struct connection *connection);

/* These three may free the connection. */
void connection_proceed(struct connection *connection);
void connection_drain(struct connection *connection);
void connection_free(struct connection *connection);

int64_t deadline_in(int64_t timeout_ns);
