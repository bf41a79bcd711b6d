/* net/server/route.h: what a component gives the server: its routes, its address and its limits. */
#pragma once

#include "net/auth.h"
#include "net/loop.h"
#include "net/server/request.h"
#include "net/tls.h"

/* A limit of 0 means its default, so a zeroed struct serves. */
struct server_settings {
    struct tls_settings tls;
    int64_t max_body_size, max_header_size, max_connections, max_concurrent_streams, max_stream_resets;
    int64_t read_header_timeout_ns, read_timeout_ns, write_timeout_ns, idle_timeout_ns;
    int64_t
        max_grpc_message_mib; /* If not 0, it replaces max_body_size for gRPC. It has no row in the table. */
};

extern const struct setting server_settings_table[]; /* Without `endpoint`, whose default differs. */

struct route {
    const char *method, *path; /* A GET route also answers HEAD. */

    /* Optional: sees the headers before any of the body is read. To refuse, it replies and returns false. */
    bool (*admit)(void *context, struct request *request);

    /* Owns the request, whose body is complete. It must not block. */
    void (*handle)(void *context, struct request *request);

    /* Optional: replies when the server itself refuses (a limit, a timeout), in the route's own error format.
     */
    void (*refuse)(void *context, struct request *request, int status, const char *text);

    bool is_fallback; /* It gives way to another binding's route for the same path, and does not clash. */
};

struct binding_options {
    const char *name;                       /* The component's ID, for messages. */
    const char *endpoint;                   /* host:port, [::1]:port, or :port for every interface. */
    const struct server_settings *settings; /* Or NULL. */
    const struct route *routes;             /* Ends with a zeroed one. */
    void *context;
};
