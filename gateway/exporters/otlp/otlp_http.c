/* exporters/otlp/otlp_http.c: OTLP over HTTP, as protobuf or JSON. Each sender thread has its own connection.
 */
#include "base/text.h"
#include "exporters/otlp/export.h"
#include "net/client/url.h"
#include "net/grpc.h"

#include <stdio.h>

struct http_settings {
    struct otlp_export_settings export;
    const char *endpoint, *proxy_url;
    const char *urls[SIGNAL_COUNT]; /* Those not given are made from `endpoint`. */
    struct url peers[SIGNAL_COUNT];
};

struct http_sender {
    struct otlp_sender base;
    struct http_client *client;
};

static const char *const paths[SIGNAL_COUNT] = {
    [SIGNAL_PROFILES] = "/v1development/profiles",
    [SIGNAL_TRACES] = "/v1/traces",
    [SIGNAL_METRICS] = "/v1/metrics",
    [SIGNAL_LOGS] = "/v1/logs",
};

static const char *const encodings[] = {"proto", "json", NULL};

static const struct setting rows[] = {
    {SETTING("endpoint", SETTING_STRING, struct http_settings, endpoint),
     .help = "The base URL, such as http://collector:4318. Each signal's path is added to it."},
    {SETTING("profiles_endpoint", SETTING_STRING, struct http_settings, urls[SIGNAL_PROFILES]),
     .help = "The whole URL for profiles."},
    {SETTING("traces_endpoint", SETTING_STRING, struct http_settings, urls[SIGNAL_TRACES]),
     .help = "The whole URL for traces."},
    {SETTING("metrics_endpoint", SETTING_STRING, struct http_settings, urls[SIGNAL_METRICS]),
     .help = "The whole URL for metrics."},
    {SETTING("logs_endpoint", SETTING_STRING, struct http_settings, urls[SIGNAL_LOGS]),
     .help = "The whole URL for logs."},
    {SETTING("encoding", SETTING_ENUM, struct http_settings, export.encoding), .choices = encodings,
     .preset = "proto", .help = "Of requests."},
    {.type = SETTING_INLINE,
     .offset = offsetof(struct http_settings, export),
     .group = &otlp_export_group,
     .preset = "{timeout: 30s, max_request_size: 20MiB}"},
    {SETTING("proxy_url", SETTING_STRING, struct http_settings, proxy_url), .secret = true,
     .help = REMOTE_PROXY_HELP},
    {0},
};

static unsigned signals_for(const void *pointer) {
    const struct http_settings *settings = pointer;
    unsigned signals = 0;
    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++)
        if (slice_of(settings->urls[signal]).size) signals |= SIGNAL_BIT(signal);
    return signals;
}

static bool validate(void *pointer, struct arena *arena, struct error *err) {
    struct http_settings *settings = pointer;
    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        const char **url = &settings->urls[signal];
        if (slice_of(*url).size) {
            if (!url_parse(*url, &settings->peers[signal], err))
                return error_wrap(err, "%s_endpoint", signal_name(signal));
        } else if (slice_of(settings->endpoint).size) {
            *url = url_join(settings->endpoint, paths[signal], arena, &settings->peers[signal], err);
            if (!*url) return error_wrap(err, "endpoint");
        }
    }
    return signals_for(settings) ||
           error_set(err, ERROR_INPUT, "set endpoint, such as http://collector:4318");
}

static bool start(struct component *self, struct error *err) {
    const struct http_settings *settings = self->settings;
    bool with_tls = remote_proxy_has_tls(settings->proxy_url);
    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++)
        with_tls |= settings->peers[signal].scheme == URL_HTTPS;
    return otlp_export_start(self, with_tls, err);
}

/* Empty if the body is JSON of another kind. */
static struct slice body_as_protobuf(const struct http_client_reply *reply, enum otlp_message kind,
                                     struct buffer *storage) {
    struct error ignored;
    if (!reply->is_json) return reply->body;
    otlp_from_json(kind, reply->body, storage, &ignored);
    return buffer_slice(storage);
}

static void classify_refusal(struct otlp_attempt *attempt, const struct http_client_reply *reply,
                             struct slice protobuf, struct send_result *result) {
    struct grpc_status status = {0};
    if (!grpc_status_read(protobuf, &status) || !status.message.size)
        status.message = utf8_is_valid(reply->body) ? reply->body : (struct slice){0};
    int code = reply->status;
    bool retry = code == 429 || code == 502 || code == 503 || code == 504;
    attempt->too_large = code == 413 || (code == 400 && otlp_export_says_too_large(status.message));
    char answer[160];
    snprintf(answer, sizeof answer, "HTTP %d%s", code,
             code == 404 ? " (endpoint is a base URL, and the peer needs a pipeline for this signal)" : "");
    send_result_refuse(result, retry ? SEND_RETRY : SEND_PERMANENT, answer, status.message, attempt->headers);
    result->retry_after_ns = reply->retry_after_ns;
}

static void post(struct component *self, struct otlp_sender *base, struct otlp_attempt *attempt,
                 struct send_result *result) {
    const struct http_settings *settings = self->settings;
    struct http_sender *sender = (struct http_sender *)base;
    struct http_client_request request = {
        .url = settings->urls[attempt->signal],
        .headers = attempt->headers,
        .content_type =
            attempt->encoding == OTLP_ENCODING_JSON ? "application/json" : "application/x-protobuf",
        .content_encoding =
            attempt->compression == COMPRESSION_NONE ? NULL : compression_name(attempt->compression),
        .body = attempt->body,
    };
    struct http_client_reply reply;
    struct buffer storage = {0};
    if (!slice_of(request.url).size) { /* It was queued before a reload. */
        error_set(&result->why, ERROR_INPUT, "there is no endpoint for %s", signal_name(attempt->signal));
        send_result_fail(result);
        return;
    }
    if (!http_client_post(sender->client, &request, &attempt->deadline, &reply, &result->why)) {
        send_result_fail(result);
    } else if (reply.status / 100 == 2) {
        otlp_export_accepted(attempt, body_as_protobuf(&reply, otlp_response_of(attempt->signal), &storage),
                             result);
    } else {
        classify_refusal(attempt, &reply, body_as_protobuf(&reply, OTLP_STATUS, &storage), result);
    }
    buffer_free(&storage);
    if (result->status != SEND_OK) error_wrap(&result->why, "%s", settings->peers[attempt->signal].authority);
}

static void sender_free(void *pointer) {
    struct http_sender *sender = pointer;
    http_client_free(sender->client);
    free(sender);
}

static void *sender_new(struct component *self, int cancel_fd) {
    const struct http_settings *settings = self->settings;
    struct http_client_options options = {otlp_export_tls(self), &settings->export.remote.tls,
                                          settings->proxy_url};
    struct http_sender *sender = malloc(sizeof *sender);
    if (!sender) return NULL;
    *sender = (struct http_sender){{cancel_fd, post}, http_client_new(&options)};
    if (sender->client) return sender;
    free(sender);
    return NULL;
}

static const struct exporter_ops ops = {
    .encode = otlp_export_encode,
    .encoding_key = otlp_export_key,
    .sender_new = sender_new,
    .sender_free = sender_free,
    .send = otlp_export_send,
};

const struct component_type otlp_http_exporter = {
    .kind = COMPONENT_EXPORTER,
    .name = "otlp_http",
    .alias = "otlphttp",
    .help = "Sends OTLP over HTTP.",
    .settings = {rows, sizeof(struct http_settings), validate},
    .signals = SIGNALS_ALL,
    .signals_for = signals_for,
    .start = start,
    .destroy = otlp_export_destroy,
    .exporter = &ops,
};
