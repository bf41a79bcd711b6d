/* net/server/request.h: one request to the server, over HTTP/1.1, HTTP/2 or gRPC, and its reply.
 * Ownership: a route's `handle` receives it, and request_reply() gives it back. Reply exactly once.
 * Threads: the owner may be any thread. A reply is safe after the client has gone. */
#pragma once

#include "base/buffer.h"

struct request {
    struct slice method, path, query; /* The query is still encoded, and has no `?`. */
    const char *peer;                 /* The client's IP address. */
    bool is_grpc;
    int64_t declared_size; /* Its Content-Length, or -1. */
    struct buffer body;    /* As sent: still compressed and framed. The owner may take it. */

    /* `admit` may set these. They outlast a reload, so `account` must not point into a component.
     * `charge` is asked before the body's memory grows by `extra` bytes, and false refuses the request with
     * 503. `settle` runs once, on the loop, when the request is freed. */
    void *account;
    bool (*charge)(struct request *request, size_t extra);
    void (*settle)(struct request *request);
};

struct slice request_header(const struct request *request,
                            const char *name);                  /* Name in lower case. Or empty. */
struct slice request_media_type(const struct request *request); /* Content-Type without its parameters. */

/* Decodes the next pair of a query into two buffers, which it empties first. False at the end. */
bool query_next(struct slice *query, struct buffer *key, struct buffer *value);

#define REPLY_MOST_FIXED_HEADERS 8

struct fixed_header {
    const char *name, *value;
};

/* Everything is copied, but for `fixed_headers`. */
struct reply {
    int status;                             /* HTTP's. A gRPC call gets the code that means the same. */
    const char *content_type;               /* NULL for plain text. */
    struct slice body;                      /* For gRPC, the unframed message; or with an error, its text. */
    int64_t retry_after_ns;                 /* If not 0: Retry-After, or gRPC's RetryInfo. */
    const char *header_name, *header_value; /* One more, or NULL. The name is in lower case. */
    const struct fixed_header *fixed_headers; /* Static, and ends with a zeroed one; or NULL. */
};

void request_reply(struct request *request, const struct reply *reply);
void request_reply_text(struct request *request, int status, const char *format, ...) PRINTF_LIKE(3, 4);
