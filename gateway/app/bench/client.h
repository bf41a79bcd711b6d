/* app/bench/client.h: one JVM's HTTP/1.1 connection, which blocks nothing. It is opened when a request needs
 * it, and kept. Threads: the loop's. */
#pragma once

#include "net/client/transport.h"
#include "net/loop.h"

#include <llhttp.h>
#include <sys/socket.h>

struct destination {
    struct url url;
    struct sockaddr_storage address;
    socklen_t address_size;
    struct tls_context *tls; /* It is NULL for http. */
};

/* Parses `base` with `path` added, into `arena`, and finds an address of its host that takes connections. */
bool destination_find(struct destination *destination, const char *base, const char *path,
                      const char *ca_file, int64_t timeout_ns, struct arena *arena, struct error *err);

/* Zero it, and set the first group. */
struct bench_client {
    struct loop *loop;
    const struct destination *destination;
    uint32_t number; /* Towards 127.x.x.x, it picks the source address. */
    /* `status` is 0 if no reply came. `text` is the start of the reply's body, or else the cause. */
    void (*done)(void *context, int status, struct slice text);
    void *context;

    struct transport transport;
    struct event *readable, *writable; /* They are NULL while it is closed. */
    struct buffer request, reply;
    size_t sent;
    llhttp_t parser;
    bool busy;
};

/* Takes the request's bytes. `done` follows once, perhaps before this returns. */
void bench_client_send(struct bench_client *client, struct buffer *request);
/* Closes it, and ends its request if it has one. */
void bench_client_give_up(struct bench_client *client, const char *cause);
void bench_client_close(struct bench_client *client); /* It does not call `done`. */
