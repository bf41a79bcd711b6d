/* net/http_client.h: POSTs over one kept connection, through libcurl.
 * Threads: one at a time, so keep one a sender. A call blocks until its deadline at most. */
#pragma once

#include "net/deadline.h"
#include "net/header_list.h"
#include "net/tls.h"

#define HTTP_CLIENT_MOST_REPLY_BYTES (64 * KIB)
#define HTTP_CLIENT_MOST_REDIRECTS 5

/* Borrowed for the client's life. */
struct http_client_options {
    struct tls_context *tls; /* Needed for https URLs. */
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
