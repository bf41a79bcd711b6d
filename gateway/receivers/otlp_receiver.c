/* receivers/otlp_receiver.c: OTLP over gRPC and HTTP. */
#include "base/log.h"
#include "receivers/otlp_parse.h"
#include "receivers/otlp_routes.h"

struct otlp_protocols {
    const struct ingress_settings *grpc, *http;
};

struct otlp_receiver_settings {
    struct otlp_protocols protocols;
    int ambiguous_profiles; /* An enum otlp_numbering. */
};

struct otlp_receiver_state {
    struct ingress *grpc, *http;
    atomic_bool told_of_ambiguity;
};

static const struct setting grpc_rows[] = {
    {.type = SETTING_INLINE, .group = &ingress_group, .preset = "{endpoint: 'localhost:4317'}"},
    {SETTING("max_recv_msg_size_mib", SETTING_INT, struct ingress_settings, server.max_grpc_message_mib),
     .max = 4095, .help = "The Collector's name for max_request_body_size, in MiB. If set, it wins."},
    {0},
};

static const struct setting http_rows[] = {
    {.type = SETTING_INLINE, .group = &ingress_group, .preset = "{endpoint: 'localhost:4318'}"},
    {0},
};

static const struct setting_group grpc_group = {.rows = grpc_rows, .size = sizeof(struct ingress_settings)};
static const struct setting_group http_group = {.rows = http_rows, .size = sizeof(struct ingress_settings)};

static const struct setting protocol_rows[] = {
    {SETTING("grpc", SETTING_SECTION, struct otlp_protocols, grpc), .group = &grpc_group,
     .help = "Turns OTLP over gRPC on."},
    {SETTING("http", SETTING_SECTION, struct otlp_protocols, http), .group = &http_group,
     .help = "Turns OTLP over HTTP on, as protobuf and as JSON."},
    {0},
};

static const struct setting_group protocols_group = {.rows = protocol_rows,
                                                     .size = sizeof(struct otlp_protocols)};

static const struct setting rows[] = {
    {SETTING("protocols", SETTING_GROUP, struct otlp_receiver_settings, protocols), .group = &protocols_group,
     .help = "At least one must be named."},
    {SETTING("ambiguous_profiles", SETTING_ENUM, struct otlp_receiver_settings, ambiguous_profiles),
     .preset = "current", .choices = (const char *const[]){"current", "older", NULL},
     .help = "How to read profiles that fit both the field numbers of OTLP 1.10 and later (current) and "
             "those of 1.8 and 1.9 (older)."},
    {0},
};

static bool validate(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    const struct otlp_protocols *protocols = &((const struct otlp_receiver_settings *)settings)->protocols;
    return protocols->grpc || protocols->http ||
           error_set(err, ERROR_INPUT, "it has no protocol; write protocols: {grpc: {}, http: {}}");
}

static const struct ingress_route http_routes[] = {
    {"/v1/traces", SIGNAL_TRACES, otlp_prepare_http, otlp_word},
    {"/v1development/profiles", SIGNAL_PROFILES, otlp_prepare_http, otlp_word},
    {"/v1/metrics", SIGNAL_METRICS, otlp_prepare_http, otlp_word},
    {"/v1/logs", SIGNAL_LOGS, otlp_prepare_http, otlp_word},
    {0},
};

static const struct ingress_route grpc_routes[] = {
    {OTLP_SERVICE("trace.v1.Trace"), SIGNAL_TRACES, otlp_prepare_grpc, otlp_word},
    {OTLP_SERVICE("profiles.v1development.Profiles"), SIGNAL_PROFILES, otlp_prepare_grpc, otlp_word},
    {OTLP_SERVICE("metrics.v1.Metrics"), SIGNAL_METRICS, otlp_prepare_grpc, otlp_word},
    {OTLP_SERVICE("logs.v1.Logs"), SIGNAL_LOGS, otlp_prepare_grpc, otlp_word},
    {0},
};

static bool parse(struct component *self, const struct ingest_request *incoming,
                  struct parse_context *parsing, struct error *err) {
    const struct otlp_receiver_settings *own = self->settings;
    struct otlp_receiver_state *state = self->state;
    /* An upload from the journal may have come by a protocol that is now off. */
    bool by_grpc = own->protocols.grpc && (incoming->format & INGRESS_GRPC || !own->protocols.http);
    struct otlp_parse received = {
        .settings = by_grpc ? own->protocols.grpc : own->protocols.http,
        .incoming = incoming,
        .parsing = parsing,
        .is_json = incoming->format & OTLP_FORMAT_JSON,
        .when_ambiguous = (enum otlp_numbering)own->ambiguous_profiles,
    };
    struct slice request;
    bool ok = ingress_body(received.settings, incoming, parsing, &request, err) &&
              otlp_parse_run(&received, request, err);
    if (received.was_ambiguous && !atomic_exchange(&state->told_of_ambiguity, true))
        log_warn(self->id,
                 "profiles from %s fit the field numbers of both OTLP 1.10 and 1.9; reading such requests as "
                 "%s, as ambiguous_profiles says",
                 incoming->sender, own->ambiguous_profiles == OTLP_NUMBERING_OLDER ? "older" : "current");
    return ok;
}

static void stop(struct component *self) {
    struct otlp_receiver_state *state = self->state;
    ingress_close(state->grpc);
    ingress_close(state->http);
}

static bool start(struct component *self, struct error *err) {
    const struct otlp_protocols *protocols =
        &((const struct otlp_receiver_settings *)self->settings)->protocols;
    struct otlp_receiver_state *state = self->state = calloc(1, sizeof *state);
    if (!state) return error_no_memory(err);
    if ((!protocols->grpc || (state->grpc = ingress_open(self, protocols->grpc, grpc_routes, err))) &&
        (!protocols->http || (state->http = ingress_open(self, protocols->http, http_routes, err))))
        return true;
    stop(self);
    return false;
}

static void destroy(struct component *self) {
    free(self->state);
}

const struct component_type otlp_receiver = {
    .kind = COMPONENT_RECEIVER,
    .name = "otlp",
    .help = "Takes OTLP traces and profiles over gRPC and HTTP. Metrics and logs pass through unopened.",
    .settings = {rows, sizeof(struct otlp_receiver_settings), validate},
    .signals = SIGNALS_ALL,
    .start = start,
    .stop = stop,
    .destroy = destroy,
    .receiver = &(const struct receiver_ops){.parse = parse},
};
