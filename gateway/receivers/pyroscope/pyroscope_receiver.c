/* receivers/pyroscope/pyroscope_receiver.c: stands in for a Pyroscope server's ways in. */
#include "base/text.h"
#include "net/grpc.h"
#include "receivers/otlp_parse.h"
#include "receivers/otlp_routes.h"
#include "receivers/pyroscope/naming.h"
#include "receivers/pyroscope/pyroscope.h"

static const struct setting rows[] = {
    {.type = SETTING_INLINE,
     .offset = offsetof(struct pyroscope_receiver_settings, ingress),
     .group = &ingress_group,
     .preset = "{endpoint: 'localhost:4040'}"},
    {.type = SETTING_INLINE,
     .offset = offsetof(struct pyroscope_receiver_settings, recording),
     .group = &recording_group},
    {0},
};

/* Pyroscope keeps 400 for a bad query, and answers a bad profile with 422. */
static void word_ingest(const struct request *request, const struct response *response, struct reply *reply,
                        struct buffer *storage) {
    if (reply->status == 400 && ingress_has_read_body(request)) reply->status = 422;
    ingress_word_plainly(request, response, reply, storage);
}

static bool is_json(const struct request *request) {
    return slice_is_ignoring_case(request_media_type(request), "application/json");
}

static int prepare_push(const struct request *request, struct ingest_request *incoming, struct error *err) {
    struct slice type = request_media_type(request);
    incoming->format = is_json(request) ? PYROSCOPE_PUSH_JSON : PYROSCOPE_PUSH;
    if (request->is_grpc || is_json(request) || slice_is_ignoring_case(type, "application/proto")) return 200;
    error_set(err, ERROR_INPUT,
              "the Content-Type is \"%.*s\"; send application/proto, application/json or gRPC",
              SLICE_ARGS(utf8_head(type, 80)));
    return 415;
}

/* The Connect protocol: an empty message, or an error in JSON. */
static void word_push(const struct request *request, const struct response *response, struct reply *reply,
                      struct buffer *storage) {
    (void)response;
    if (reply->status == 200) {
        reply->content_type = is_json(request) ? "application/json" : "application/proto";
        reply->body = is_json(request) ? SLICE("{}") : SLICE("");
        return;
    }
    /* Alloy would send a request again after resource_exhausted. */
    enum grpc_code code = reply->status == 413 ? GRPC_INVALID_ARGUMENT : grpc_code_for_http(reply->status);
    buffer_printf(storage, "{\"code\":\"%s\",\"message\":", grpc_code_name(code));
    text_append_json(storage, reply->body);
    buffer_text(storage, "}");
    reply->content_type = "application/json";
    reply->body = buffer_slice(storage);
}

static int prepare_otlp(const struct request *request, struct ingest_request *incoming, struct error *err) {
    int status = request->is_grpc ? otlp_prepare_grpc(request, incoming, err)
                                  : otlp_prepare_http(request, incoming, err);
    incoming->format |= PYROSCOPE_OTLP;
    return status;
}

/* For Pyroscope, every resource attribute is a label. */
static bool adapt_otlp(struct message *message, struct error *err) {
    naming_apply_to_otlp(message->batch);
    return batch_check(message->batch, err) && series_list_labels(message->resource, err);
}

static bool parse_otlp(const struct pyroscope_request *received, struct slice body, struct error *err) {
    struct otlp_parse parsing = {.settings = &received->settings->ingress,
                                 .incoming = received->incoming,
                                 .parsing = received->parsing,
                                 .is_json = received->incoming->format & OTLP_FORMAT_JSON,
                                 .keeps_units = true, /* They are part of the type ID. */
                                 .when_ambiguous = OTLP_NUMBERING_CURRENT,
                                 .adapt = adapt_otlp};
    return otlp_parse_run(&parsing, body, err);
}

static bool parse(struct component *self, const struct ingest_request *incoming,
                  struct parse_context *parsing, struct error *err) {
    const struct pyroscope_receiver_settings *own = self->settings;
    struct pyroscope_request received = {own, incoming, parsing, (size_t)own->ingress.max_inflated_size};
    uint32_t format = incoming->format & ~INGRESS_GRPC;
    struct slice body;
    bool whole = ingress_body(&own->ingress, incoming, parsing, &body, err);
    if (format == PYROSCOPE_INGEST) {
        struct error damage = whole ? (struct error){0} : *err;
        return ingest_parse(&received, body, whole ? NULL : &damage, err);
    }
    if (!whole) return false;
    if (format & PYROSCOPE_OTLP) return parse_otlp(&received, body, err);
    return format == PYROSCOPE_PUSH ? push_parse(&received, body, err)
                                    : push_parse_json(&received, body, err);
}

static bool start(struct component *self, struct error *err) {
    static const struct ingress_route routes[] = {
        {"/ingest", SIGNAL_PROFILES, ingest_prepare, word_ingest},
        {"/pyroscope/ingest", SIGNAL_PROFILES, ingest_prepare, word_ingest},
        {"/push.v1.PusherService/Push", SIGNAL_PROFILES, prepare_push, word_push},
        {"/v1development/profiles", SIGNAL_PROFILES, prepare_otlp, otlp_word},
        {OTLP_SERVICE("profiles.v1development.Profiles"), SIGNAL_PROFILES, prepare_otlp, otlp_word},
        {0},
    };
    size_t own_routes = 3; /* On a port that it shares with an otlp receiver, that one serves OTLP. */
    const struct pyroscope_receiver_settings *own = self->settings;
    return (self->state = ingress_open_with_fallbacks(self, &own->ingress, routes, own_routes, err)) != NULL;
}

const struct component_type pyroscope_receiver = {
    .kind = COMPONENT_RECEIVER,
    .name = "pyroscope",
    .help = "Takes what Pyroscope's clients and Grafana Alloy send: /ingest (JFR, pprof, collapsed text), "
            "the push API and OTLP.",
    .settings = {.rows = rows, .size = sizeof(struct pyroscope_receiver_settings)},
    .signals = SIGNAL_BIT(SIGNAL_PROFILES),
    .start = start,
    .stop = ingress_stop_component,
    .receiver = &(const struct receiver_ops){.parse = parse},
};
