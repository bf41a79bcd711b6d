/* exporters/pyroscope/delivery.h: sends many export requests within one wait for the server, which answers
 * only when it flushes. They share a request, or each has its own at the same time, as allowance.h decides.
 */
#pragma once

#include "exporters/pyroscope/allowance.h"
#include "exporters/remote.h"

/* One sender thread's. It owns only the client. */
struct push_sender {
    const char *url;
    const char *peer; /* For messages. */
    int64_t timeout_ns;
    int cancel_fd;
    const struct remote *remote;
    struct allowances *allowances;
    struct http_client *client;
    size_t window; /* How many requests it sends at once. Start it at HTTP_CLIENT_MOST_CALLS. */
};

/* As exporter_ops.send_many. */
void push_deliver(struct push_sender *sender, const struct export_request *const *exports, size_t count,
                  struct send_result *results);
