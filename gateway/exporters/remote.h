/* exporters/remote.h: what the exporters that send over the network share: headers, tenant, auth and TLS. */
#pragma once

#include "net/auth.h"
#include "net/client/http_client.h"
#include "pipeline/api/exporter.h"

#define TENANT_HEADER "x-scope-orgid"
#define REMOTE_PROXY_HELP                                                                                    \
    "An http:// or https:// proxy. Without it, http_proxy, HTTPS_PROXY and NO_PROXY apply, except to "       \
    "loopback."

struct remote_settings {
    struct setting_map headers;
    bool forward_tenant;
    struct auth_settings auth;
    struct tls_settings tls;
};

extern const struct setting_group remote_group; /* For a SETTING_INLINE row. */

/* Read-only once started, so all senders share it. */
struct remote {
    const struct remote_settings *settings;
    struct header_list headers; /* Of every request. */
    struct authenticator *authenticator;
    struct tls_context *tls; /* NULL for the clear. */
};

bool remote_proxy_has_tls(const char *proxy_url); /* Accepts NULL. */

bool remote_start(struct remote *remote, struct component *self, const struct remote_settings *settings,
                  bool with_tls, struct error *err);
void remote_free(struct remote *remote); /* Also after a failed start. */

/* The headers of one request, into an empty list. */
bool remote_headers(const struct remote *remote, const struct tenant *tenant, struct header_list *headers,
                    struct error *err);

/* Makes `result->why`, which says why no answer came, the outcome. */
void send_result_fail(struct send_result *result);

/* `answer` is the status and `detail` the peer's own words, which may be empty. Values of `headers` that the
 * peer repeats are masked. */
void send_result_refuse(struct send_result *result, enum send_status status, const char *answer,
                        struct slice detail, const struct header_list *headers);
