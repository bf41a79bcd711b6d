/* net/client/http_client.h: POSTs over kept connections, through libcurl.
 * Threads: one at a time, so keep one a sender. A call blocks until its deadline at most. */
#pragma once

#include "net/client/deadline.h"
#include "net/client/header_list.h"
#include "net/tls.h"

#define HTTP_CLIENT_MOST_REPLY_BYTES (64 * KIB)
#define HTTP_CLIENT_MOST_REDIRECTS 5
#define HTTP_CLIENT_MOST_CALLS 256 /* At once. Each has a connection of its own. */

/* Borrowed for the client's life. */
struct http_client_options {
    struct tls_context *tls; /* Needed for https URLs. It also serves for an https proxy. */
    const struct tls_settings *tls_settings;
    const char *proxy_url; /* If not set, the environment's proxy, for all but loopback. */
};

struct http_client_reply {
    int status;
    int64_t retry_after_ns; /* 0 without the header. */
    bool is_json;
    struct slice body; /* Its start, if it is longer than the limit. Borrowed until the next call. */
};

struct http_client;
struct http_client *
http_client_new(const struct http_client_options *options); /* NULL when memory runs out. */
void http_client_free(struct http_client *client);          /* Accepts NULL. */

struct http_client_request {
    const char *url;
    const struct header_list *headers;
    const char *content_type;
    const char *content_encoding; /* Or NULL. */
    struct slice body;
};

/* True if a reply came, whatever its status. Follows redirects within the URL's origin only, since headers
 * hold secrets; one that leaves it is ERROR_INPUT. */
bool http_client_post(struct http_client *client, const struct http_client_request *request,
                      const struct deadline *deadline, struct http_client_reply *reply, struct error *err);

/* One of several requests, and what http_client_post() would have given for it. */
struct http_client_call {
    struct http_client_request request;
    bool answered;
    struct http_client_reply reply;
    struct error why; /* Unless `answered`. */
};

/* Sends up to HTTP_CLIENT_MOST_CALLS requests at once, and waits for all of them. */
void http_client_post_all(struct http_client *client, struct http_client_call *calls, size_t count,
                          const struct deadline *deadline);
