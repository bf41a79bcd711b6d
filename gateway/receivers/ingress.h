/* receivers/ingress.h: what every network receiver does around its own parsing: it listens, checks
 * credentials, finds the tenant, pays the memory budget, hands the body to a worker, and turns the response
 * into a reply. */
#pragma once

#include "pipeline/api/access.h"
#include "pipeline/api/receiver.h"

struct ingress_settings {
    const char *endpoint;
    struct server_settings server;
    struct auth_settings auth;
    struct tenant_settings tenant;
    int64_t max_inflated_size;
    const char *sender_attribute;
};

extern const struct setting_group ingress_group; /* The row that uses it presets `endpoint`. */

/* In upload->format, beside the receiver's own bits. */
#define INGRESS_GRPC (UINT32_C(1) << 31)

struct ingress_route {
    const char *path;
    enum signal signal;
    /* Before the body is read: sets the upload's format, parameters and order key. Gives 200, or the status
     * of a refusal whose text is in `err`. */
    int (*prepare)(const struct request *request, struct ingest_request *incoming, struct error *err);
    /* Gives `reply` the protocol's form. It comes with the status, and the response's text as its body. It is
     * not called for a failed gRPC call. A new body goes into `storage`. */
    void (*word)(const struct request *request, const struct response *response, struct reply *reply,
                 struct buffer *storage);
};

#define INGRESS_MOST_ROUTES 8

struct ingress {
    struct component *owner;
    const struct ingress_settings *settings;
    const struct ingress_route *routes;
    struct authenticator *authenticator;
    struct binding *binding;
    struct route hooks[INGRESS_MOST_ROUTES + 1];
};

/* `routes` is static, and ends with a zeroed one. Free the result with ingress_close(), which accepts NULL.
 */
struct ingress *ingress_open(struct component *owner, const struct ingress_settings *settings,
                             const struct ingress_route *routes, struct error *err);
/* The same, but the routes after the first `own_count` give way to another receiver's on the same address. */
struct ingress *ingress_open_with_fallbacks(struct component *owner, const struct ingress_settings *settings,
                                            const struct ingress_route *routes, size_t own_count,
                                            struct error *err);
void ingress_close(struct ingress *ingress);

/* The `stop` of a receiver whose state is one ingress. */
void ingress_stop_component(struct component *self);

/* A `word`: the text as a line. */
void ingress_word_plainly(const struct request *request, const struct response *response, struct reply *reply,
                          struct buffer *storage);

/* For a `word`: false if the request was refused for its headers. */
bool ingress_has_read_body(const struct request *request);

/* Inside parse(). Both give errors as parse_unpack(), with the limit named. */
bool ingress_body(const struct ingress_settings *settings, const struct ingest_request *incoming,
                  struct parse_context *parsing, struct slice *plain, struct error *err);
/* For a part of a body, which may be compressed by itself. What it inflates to is taken off `*room`. */
bool ingress_part(const struct ingress_settings *settings, struct parse_context *parsing, struct slice packed,
                  size_t *room, struct slice *plain, struct error *err);

/* Sets `sender_attribute`, unless the resource has it. */
bool ingress_stamp(const struct ingress_settings *settings, const struct ingest_request *incoming,
                   struct resource *resource, struct error *err);

/* resource_set() for text, with an error that names the limit. */
bool ingress_set_attribute(struct resource *resource, struct slice key, struct value value,
                           struct error *err);
