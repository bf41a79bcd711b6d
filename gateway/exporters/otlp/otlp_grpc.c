/* exporters/otlp/otlp_grpc.c: OTLP over gRPC. Each sender thread has its own connection. */
#include "base/clock.h"
#include "exporters/otlp/export.h"
#include "net/client/grpc_client.h"

#include <stdio.h>

struct keepalive_settings {
    int64_t time_ns, timeout_ns;
    bool permit_without_stream;
};

struct grpc_settings {
    struct otlp_export_settings export;
    const char *endpoint, *authority;
    const struct keepalive_settings *keepalive;
    struct url peer;
};

struct grpc_sender {
    struct otlp_sender base;
    struct grpc_client *client;
};

static const char *const paths[SIGNAL_COUNT] = {
    [SIGNAL_PROFILES] = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export",
    [SIGNAL_TRACES] = "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    [SIGNAL_METRICS] = "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
    [SIGNAL_LOGS] = "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
};

static const struct setting keepalive_rows[] = {
    {SETTING("time", SETTING_DURATION, struct keepalive_settings, time_ns), .preset = "10s", .min = NS_PER_MS,
     .help = "The peer is pinged after this long with no word from it."},
    {SETTING("timeout", SETTING_DURATION, struct keepalive_settings, timeout_ns), .preset = "10s",
     .min = NS_PER_MS, .help = "The connection is closed if a ping has no answer for this long."},
    {SETTING("permit_without_stream", SETTING_BOOL, struct keepalive_settings, permit_without_stream),
     .preset = "false", .help = "Also ping between requests. The server must allow that."},
    {0},
};

static const struct setting_group keepalive_group = {keepalive_rows, sizeof(struct keepalive_settings), NULL};

static const struct setting rows[] = {
    {SETTING("endpoint", SETTING_STRING, struct grpc_settings, endpoint), .required = true,
     .help = "host:port. It uses TLS unless tls.insecure is true, or the address starts with http://."},
    {.type = SETTING_INLINE, .offset = offsetof(struct grpc_settings, export), .group = &otlp_export_group},
    {SETTING("authority", SETTING_STRING, struct grpc_settings, authority),
     .help = "The :authority header, if it differs from the endpoint."},
    {SETTING("keepalive", SETTING_SECTION, struct grpc_settings, keepalive), .group = &keepalive_group,
     .help = "Turns HTTP/2 pings on. TCP keep-alive is always on."},
    {0},
};

static bool validate(void *pointer, struct arena *arena, struct error *err) {
    (void)arena;
    struct grpc_settings *settings = pointer;
    struct url named;
    if (settings->authority && !*settings->authority) settings->authority = NULL;
    if (!url_parse_grpc(settings->endpoint, &settings->peer, err)) return error_wrap(err, "endpoint");
    if (!settings->authority) return true;
    const char *url = arena_printf(arena, "https://%s", settings->authority);
    if (!url) return error_no_memory(err);
    return url_parse(url, &named, err) || error_wrap(err, "authority");
}

/* As in the Collector, a CA asks for TLS whatever else is said. */
static bool uses_tls(const struct grpc_settings *settings) {
    const struct tls_settings *tls = &settings->export.remote.tls;
    if (settings->peer.scheme == URL_HTTPS || slice_of(tls->ca_file).size || slice_of(tls->ca_pem).size)
        return true;
    return !tls->insecure && settings->peer.scheme != URL_HTTP;
}

static bool start(struct component *self, struct error *err) {
    return otlp_export_start(self, uses_tls(self->settings), err);
}

static bool is_retryable(const struct grpc_status *status) {
    switch (status->code) {
    case GRPC_CANCELLED:
    case GRPC_DEADLINE_EXCEEDED:
    case GRPC_ABORTED:
    case GRPC_OUT_OF_RANGE:
    case GRPC_UNAVAILABLE:
    case GRPC_DATA_LOSS: return true;
    case GRPC_RESOURCE_EXHAUSTED: return status->has_retry_info;
    default: return false;
    }
}

static void classify_refusal(struct otlp_attempt *attempt, const struct grpc_status *status,
                             struct send_result *result) {
    /* Some servers call a message that is too large OUT_OF_RANGE, which a retry would never cure. */
    attempt->too_large = (status->code == GRPC_RESOURCE_EXHAUSTED || status->code == GRPC_OUT_OF_RANGE) &&
                         !status->has_retry_info && otlp_export_says_too_large(status->message);
    const char *cure = "";
    if (status->code == GRPC_UNIMPLEMENTED && attempt->signal == SIGNAL_PROFILES)
        cure = " (a Collector needs a profiles pipeline and --feature-gates=service.profilesSupport)";
    char answer[160];
    snprintf(answer, sizeof answer, "gRPC %s%s", grpc_code_name(status->code), cure);
    bool retry = is_retryable(status) && !attempt->too_large;
    send_result_refuse(result, retry ? SEND_RETRY : SEND_PERMANENT, answer, status->message,
                       attempt->headers);
    result->retry_after_ns = status->has_retry_info ? status->retry_delay_ns : 0;
}

static void post(struct component *self, struct otlp_sender *base, struct otlp_attempt *attempt,
                 struct send_result *result) {
    const struct grpc_settings *settings = self->settings;
    struct grpc_sender *sender = (struct grpc_sender *)base;
    struct grpc_client_request request = {paths[attempt->signal], attempt->headers, attempt->compression,
                                          attempt->body};
    struct grpc_client_reply reply;
    if (!grpc_client_call(sender->client, &request, &attempt->deadline, &reply, &result->why)) {
        send_result_fail(result);
    } else if (reply.status.code == GRPC_OK) {
        otlp_export_accepted(attempt, reply.message, result);
    } else {
        classify_refusal(attempt, &reply.status, result);
    }
    if (result->status != SEND_OK) error_wrap(&result->why, "%s", settings->peer.authority);
}

static void sender_free(void *pointer) {
    struct grpc_sender *sender = pointer;
    grpc_client_free(sender->client);
    free(sender);
}

static void *sender_new(struct component *self, int cancel_fd) {
    const struct grpc_settings *settings = self->settings;
    struct grpc_client_options options = {
        .endpoint = settings->peer, .authority = settings->authority, .tls = otlp_export_tls(self)};
    if (settings->keepalive) {
        options.ping_after_ns = settings->keepalive->time_ns;
        options.ping_timeout_ns = settings->keepalive->timeout_ns;
    }
    struct grpc_sender *sender = malloc(sizeof *sender);
    if (!sender) return NULL;
    *sender = (struct grpc_sender){{cancel_fd, post}, grpc_client_new(&options)};
    if (sender->client) return sender;
    free(sender);
    return NULL;
}

static void idle(struct component *self, void *pointer) {
    const struct grpc_settings *settings = self->settings;
    struct grpc_sender *sender = pointer;
    grpc_client_poll(sender->client, settings->keepalive && settings->keepalive->permit_without_stream);
}

static const struct exporter_ops ops = {
    .encode = otlp_export_encode,
    .encoding_key = otlp_export_key,
    .sender_new = sender_new,
    .sender_free = sender_free,
    .send = otlp_export_send,
    .idle = idle,
};

const struct component_type otlp_grpc_exporter = {
    .kind = COMPONENT_EXPORTER,
    .name = "otlp_grpc",
    .alias = "otlp",
    .help = "Sends OTLP over gRPC.",
    .settings = {rows, sizeof(struct grpc_settings), validate},
    .signals = SIGNALS_ALL,
    .start = start,
    .destroy = otlp_export_destroy,
    .exporter = &ops,
};
