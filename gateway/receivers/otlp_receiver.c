/* receivers/otlp_receiver.c: OTLP over gRPC and HTTP. */
#include "base/log.h"
#include "base/text.h"
#include "formats/otlp/json.h"
#include "formats/otlp/response.h"
#include "net/grpc.h"
#include "receivers/otlp_intake.h"

#define FORMAT_JSON UINT32_C(1)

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
    {.key = "max_recv_msg_size_mib",
     .type = SETTING_INT,
     .offset = offsetof(struct ingress_settings, server.max_grpc_message_mib),
     .max = 4095,
     .help = "The Collector's name for max_request_body_size, in MiB. If set, it wins."},
    {0},
};

static const struct setting http_rows[] = {
    {.type = SETTING_INLINE, .group = &ingress_group, .preset = "{endpoint: 'localhost:4318'}"},
    {0},
};

static const struct setting_group grpc_group = {.rows = grpc_rows, .size = sizeof(struct ingress_settings)};
static const struct setting_group http_group = {.rows = http_rows, .size = sizeof(struct ingress_settings)};

static const struct setting protocol_rows[] = {
    {.key = "grpc",
     .type = SETTING_SECTION,
     .offset = offsetof(struct otlp_protocols, grpc),
     .group = &grpc_group,
     .help = "Turns OTLP over gRPC on."},
    {.key = "http",
     .type = SETTING_SECTION,
     .offset = offsetof(struct otlp_protocols, http),
     .group = &http_group,
     .help = "Turns OTLP over HTTP on, as protobuf and as JSON."},
    {0},
};

static const struct setting_group protocols_group = {.rows = protocol_rows,
                                                     .size = sizeof(struct otlp_protocols)};

static const struct setting rows[] = {
    {.key = "protocols",
     .type = SETTING_GROUP,
     .offset = offsetof(struct otlp_receiver_settings, protocols),
     .group = &protocols_group,
     .help = "At least one must be named."},
    {.key = "ambiguous_profiles",
     .type = SETTING_ENUM,
     .offset = offsetof(struct otlp_receiver_settings, ambiguous_profiles),
     .preset = "current",
     .choices = (const char *const[]){"current", "older", NULL},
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

static bool is_json(const struct request *request) {
    return slice_is_ignoring_case(request_media_type(request), "application/json");
}

static int prepare_http(const struct request *request, struct upload *upload, struct error *err) {
    struct slice type = request_media_type(request);
    upload->format = is_json(request) ? FORMAT_JSON : 0;
    if (upload->format || slice_is_ignoring_case(type, "application/x-protobuf") ||
        slice_is_ignoring_case(type, "application/protobuf"))
        return 200;
    error_set(err, ERROR_INPUT,
              "the Content-Type is \"%.*s\"; send application/x-protobuf or application/json",
              SLICE_ARGS(utf8_head(type, 80)));
    return 415;
}

static int prepare_grpc(const struct request *request, struct upload *upload, struct error *err) {
    (void)upload;
    if (request->is_grpc) return 200;
    error_set(err, ERROR_INPUT,
              "this path takes only gRPC, which needs HTTP/2 and the Content-Type application/grpc");
    return 415;
}

static enum otlp_message response_for(struct slice path) {
    if (slice_ends_with(path, SLICE("traces"))) return OTLP_TRACES_RESPONSE;
    if (slice_ends_with(path, SLICE("metrics"))) return OTLP_METRICS_RESPONSE;
    return slice_ends_with(path, SLICE("logs")) ? OTLP_LOGS_RESPONSE : OTLP_PROFILES_RESPONSE;
}

static void word(const struct request *request, const struct verdict *verdict, struct reply *reply,
                 struct buffer *storage) {
    bool ok = reply->status == 200, as_json = is_json(request);
    struct buffer protobuf = {0}, *out = as_json ? &protobuf : storage;
    if (ok)
        otlp_response_write(out, (int64_t)verdict->rejected, reply->body);
    else
        grpc_status_write(out, &(struct grpc_status){grpc_code_for_http(reply->status), reply->body,
                                                     reply->retry_after_ns > 0, reply->retry_after_ns});
    struct error ignored; /* With no memory for the body, the status still tells. */
    if (as_json)
        otlp_to_json(ok ? response_for(request->path) : OTLP_STATUS, buffer_slice(&protobuf), storage,
                     &ignored);
    buffer_free(&protobuf);
    reply->content_type = as_json ? "application/json" : "application/x-protobuf";
    reply->body = storage->failed ? (struct slice){0} : buffer_slice(storage);
}

static const struct ingress_route http_routes[] = {
    {"/v1/traces", SIGNAL_TRACES, prepare_http, word},
    {"/v1development/profiles", SIGNAL_PROFILES, prepare_http, word},
    {"/v1/metrics", SIGNAL_METRICS, prepare_http, word},
    {"/v1/logs", SIGNAL_LOGS, prepare_http, word},
    {0},
};

#define SERVICE(name) "/opentelemetry.proto.collector." name "Service/Export"

static const struct ingress_route grpc_routes[] = {
    {SERVICE("trace.v1.Trace"), SIGNAL_TRACES, prepare_grpc, word},
    {SERVICE("profiles.v1development.Profiles"), SIGNAL_PROFILES, prepare_grpc, word},
    {SERVICE("metrics.v1.Metrics"), SIGNAL_METRICS, prepare_grpc, word},
    {SERVICE("logs.v1.Logs"), SIGNAL_LOGS, prepare_grpc, word},
    {0},
};

static bool parse(struct component *self, const struct upload *upload, struct intake *intake,
                  struct error *err) {
    const struct otlp_receiver_settings *own = self->settings;
    struct otlp_receiver_state *state = self->state;
    /* An upload from the journal may have come by a protocol that is now off. */
    bool by_grpc = own->protocols.grpc && (upload->format & INGRESS_GRPC || !own->protocols.http);
    struct otlp_intake job = {
        .settings = by_grpc ? own->protocols.grpc : own->protocols.http,
        .upload = upload,
        .intake = intake,
        .is_json = upload->format & FORMAT_JSON,
        .when_ambiguous = (enum otlp_numbering)own->ambiguous_profiles,
    };
    struct slice request;
    bool ok =
        ingress_body(job.settings, upload, intake, &request, err) && otlp_intake_run(&job, request, err);
    if (job.was_ambiguous && !atomic_exchange(&state->told_of_ambiguity, true))
        log_warn(self->id,
                 "profiles from %s fit the field numbers of both OTLP 1.10 and 1.9; reading such requests as "
                 "%s, as ambiguous_profiles says",
                 upload->sender, own->ambiguous_profiles == OTLP_NUMBERING_OLDER ? "older" : "current");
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
