/* receivers/jfr_receiver.c: POST /v1/jfr?RESOURCE-ATTRIBUTES, with one chunk or many, plain or compressed. */
#include "base/hash.h"
#include "receivers/ingress.h"
#include "receivers/recording.h"

struct jfr_receiver_settings {
    struct ingress_settings ingress;
    struct recording_settings recording;
};

static const struct setting rows[] = {
    {.type = SETTING_INLINE,
     .offset = offsetof(struct jfr_receiver_settings, ingress),
     .group = &ingress_group,
     .preset = "{endpoint: 'localhost:4319'}"},
    {.type = SETTING_INLINE,
     .offset = offsetof(struct jfr_receiver_settings, recording),
     .group = &recording_group},
    {0},
};

static int prepare(const struct request *request, struct ingest_request *incoming, struct error *err) {
    if (slice_is_ignoring_case(request_media_type(request), "multipart/form-data")) {
        error_set(err, ERROR_INPUT,
                  "send the recording as the body itself (curl --data-binary), and not as a form");
        return 400;
    }
    buffer_append(&incoming->parameters, request->query);
    incoming->order_key = hash_pair(hash_bytes(request->query), hash_bytes(slice_of(request->peer)));
    return 200;
}

static bool parse(struct component *self, const struct ingest_request *incoming,
                  struct parse_context *parsing, struct error *err) {
    const struct jfr_receiver_settings *own = self->settings;
    struct resource *resource = recording_resource(buffer_slice(&incoming->parameters), err);
    bool ok = resource && ingress_stamp(&own->ingress, incoming, resource, err);
    if (ok) {
        struct received_recording recording = {.journaled = incoming};
        struct error damage;
        if (!ingress_body(&own->ingress, incoming, parsing, &recording.bytes, &damage))
            recording.damage = &damage;
        ok = recording_emit(&own->recording, &own->recording.options, parsing, resource, &recording, err);
    }
    resource_release(resource);
    return ok;
}

static bool start(struct component *self, struct error *err) {
    static const struct ingress_route routes[] = {{"/v1/jfr", SIGNAL_PROFILES, prepare, ingress_word_plainly},
                                                  {0}};
    const struct jfr_receiver_settings *own = self->settings;
    return (self->state = ingress_open(self, &own->ingress, routes, err)) != NULL;
}

const struct component_type jfr_receiver = {
    .kind = COMPONENT_RECEIVER,
    .name = "jfr",
    .help = "Takes JFR chunks over HTTP at /v1/jfr, from profgate's agent or from anything that can post a "
            "recording.",
    .settings = {.rows = rows, .size = sizeof(struct jfr_receiver_settings)},
    .signals = SIGNAL_BIT(SIGNAL_PROFILES),
    .start = start,
    .stop = ingress_stop_component,
    .receiver = &(const struct receiver_ops){.parse = parse},
};
