/* exporters/otlp/export.h: what OTLP over gRPC and over HTTP share: encoding, splitting and partial success.
 */
#pragma once

#include "exporters/otlp_request.h"
#include "exporters/remote.h"

/* The first member of both exporters' settings. */
struct otlp_export_settings {
    struct remote_settings remote;
    int64_t timeout_ns, max_request_size;
    enum compression compression;
    enum otlp_profile_shape profile_shape;
    enum otlp_encoding encoding; /* Only HTTP has a row for it. */
};

extern const struct setting_group otlp_export_group;

/* One request on its way. */
struct otlp_attempt {
    const struct export_request *outgoing; /* `body` is all of it, or a piece. */
    enum signal signal;
    enum otlp_encoding encoding;
    enum compression compression;
    enum otlp_profile_shape shape;
    struct slice body;
    uint64_t items; /* Of `body`. */
    const struct header_list *headers;
    struct deadline deadline;
    bool too_large; /* Set by `post`, if that is why the peer refused. */
};

/* The first member of both exporters' senders. */
struct otlp_sender {
    int cancel_fd;
    void (*post)(struct component *self, struct otlp_sender *sender, struct otlp_attempt *attempt,
                 struct send_result *result);
};

/* The hooks of both exporters. */
bool otlp_export_start(struct component *self, bool with_tls, struct error *err);
void otlp_export_destroy(struct component *self);
bool otlp_export_encode(struct component *self, const struct message *message,
                        struct export_requests *exports, struct error *err);
const char *otlp_export_key(const struct component *self);
void otlp_export_send(struct component *self, void *sender, const struct export_request *outgoing,
                      struct send_result *result);

struct tls_context *otlp_export_tls(const struct component *self);

/* For `post`: reads the protobuf of a success. */
void otlp_export_accepted(const struct otlp_attempt *attempt, struct slice response,
                          struct send_result *result);
bool otlp_export_says_too_large(struct slice refusal);
