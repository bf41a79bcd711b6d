/* exporters/pyroscope/pyroscope.c: pprof to Pyroscope's push API. Each sender thread has its own connection.
 */
#include "base/text.h"
#include "exporters/pyroscope/push.h"
#include "exporters/remote.h"
#include "net/url.h"

#include <json-c/json.h>
#include <stdio.h>

#define PUSH_PATH "/push.v1.PusherService/Push"

struct basic_auth {
    const char *username, *password;
};

struct pyroscope_settings {
    const char *endpoint, *proxy_url, *tenant_id, *bearer_token;
    const struct basic_auth *basic_auth;
    int64_t timeout_ns;
    struct remote_settings remote;
    struct push_rules rules;
    const char *url;
    struct url peer;
};

struct pyroscope {
    struct remote remote;
    struct moments moments;
};

struct pyroscope_sender {
    int cancel_fd;
    struct http_client *client;
};

static const struct setting basic_auth_rows[] = {
    {.key = "username",
     .type = SETTING_STRING,
     .offset = offsetof(struct basic_auth, username),
     .required = true,
     .help = "On Grafana Cloud, the instance's ID."},
    {.key = "password",
     .type = SETTING_STRING,
     .offset = offsetof(struct basic_auth, password),
     .required = true,
     .secret = true,
     .help = "On Grafana Cloud, an access token."},
    {0},
};

static const struct setting_group basic_auth_group = {basic_auth_rows, sizeof(struct basic_auth), NULL};
static const char *const compressions[] = {"none", "gzip", NULL};

#define AT(field) .offset = offsetof(struct pyroscope_settings, field)
static const struct setting rows[] = {
    {.key = "endpoint",
     .type = SETTING_STRING,
     AT(endpoint),
     .required = true,
     .help = "The server's base URL, such as http://pyroscope:4040."},
    {.key = "tenant_id",
     .type = SETTING_STRING,
     AT(tenant_id),
     .help = "The tenant of data that arrived with none."},
    {.key = "basic_auth",
     .type = SETTING_SECTION,
     AT(basic_auth),
     .group = &basic_auth_group,
     .help = "HTTP basic auth."},
    {.key = "bearer_token",
     .type = SETTING_STRING,
     AT(bearer_token),
     .secret = true,
     .help = "A fixed token. For one that rotates, use auth with a bearertokenauth extension."},
    {.key = "resource_labels",
     .type = SETTING_STRINGS,
     AT(rules.labels.resource_keys),
     .preset =
         "[service.namespace, service.instance.id, service.version, service.repository, service.git.ref, "
         "deployment.environment.name, deployment.environment, host.name, k8s.cluster.name, "
         "k8s.namespace.name, "
         "k8s.deployment.name, k8s.pod.name, k8s.container.name, cloud.region]",
     .help = "The resource attributes that become labels, besides service.name and a Pyroscope client's own "
             "labels. "
             "`*` matches any text."},
    {.key = "sample_labels",
     .type = SETTING_STRINGS,
     AT(rules.labels.sample_keys),
     .preset = "['*']",
     .help = "The sample attributes that become labels. `*` matches any text, but thread.name, thread.state, "
             "object.class and numbers must be named in full."},
    {.key = "utf8_label_names",
     .type = SETTING_BOOL,
     AT(rules.labels.utf8_names),
     .preset = "false",
     .help = "Keep dots and other characters in label names, which needs Pyroscope 2."},
    {.key = "max_labels",
     .type = SETTING_INT,
     AT(rules.labels.most_labels),
     .preset = "30",
     .min = 3,
     .max = 256,
     .help = "The server's limit for a series, sample labels included. The rest are left out."},
    {.key = "max_profile_size",
     .type = SETTING_SIZE,
     AT(rules.most_bytes),
     .preset = "1MiB",
     .min = 16 * KIB,
     .max = GIB,
     .help = "A larger pprof is split. Keep it below the server's burst size, 2 MiB by default."},
    {.key = "max_samples",
     .type = SETTING_INT,
     AT(rules.most_samples),
     .preset = "16000",
     .min = 1,
     .help = "A pprof with more samples is split."},
    {.key = "max_stack_depth",
     .type = SETTING_INT,
     AT(rules.most_frames),
     .preset = "1000",
     .min = 2,
     .help = "A deeper stack keeps its leaf end, under a [truncated] root."},
    {.key = "compression",
     .type = SETTING_ENUM,
     AT(rules.compression),
     .choices = compressions,
     .preset = "gzip",
     .help = "Of each pprof."},
    {.key = "timeout",
     .type = SETTING_DURATION,
     AT(timeout_ns),
     .preset = "30s",
     .min = NS_PER_MS,
     .help = "The longest that one attempt may take, connecting included."},
    {.type = SETTING_INLINE, AT(remote), .group = &remote_group},
    {.key = "proxy_url", .type = SETTING_STRING, AT(proxy_url), .secret = true, .help = REMOTE_PROXY_HELP},
    {0},
};

static bool validate(void *pointer, struct arena *arena, struct error *err) {
    struct pyroscope_settings *settings = pointer;
    struct slice token = slice_of(settings->bearer_token);
    if (!(settings->url = url_join(settings->endpoint, PUSH_PATH, arena, &settings->peer, err)))
        return error_wrap(err, "endpoint");
    if (!tenant_set(&(struct tenant){0}, slice_of(settings->tenant_id), err))
        return error_wrap(err, "tenant_id");
    if (!header_check(SLICE("authorization"), token, err)) return error_wrap(err, "bearer_token");
    if (settings->basic_auth && strchr(settings->basic_auth->username, ':'))
        return error_set(err, ERROR_INPUT, "basic_auth: a username cannot hold a colon");
    if ((token.size > 0) + (settings->basic_auth != NULL) + (settings->remote.auth.authenticator != NULL) > 1)
        return error_set(err, ERROR_INPUT, "set only one of basic_auth, bearer_token and auth");
    return true;
}

static bool add_own_headers(const struct pyroscope_settings *settings, struct header_list *headers,
                            struct error *err) {
    struct buffer credentials = {0};
    struct slice token = slice_trim(slice_of(settings->bearer_token)), tenant = slice_of(settings->tenant_id);
    if (settings->basic_auth) {
        header_append_basic_auth(&credentials, settings->basic_auth->username,
                                 settings->basic_auth->password);
    } else if (token.size) {
        buffer_printf(&credentials, "Bearer %.*s", SLICE_ARGS(token));
    }
    bool ok = (!credentials.failed || error_no_memory(err)) &&
              (!credentials.size ||
               header_list_set(headers, SLICE("authorization"), buffer_slice(&credentials), err)) &&
              (!tenant.size || header_list_set(headers, SLICE(TENANT_HEADER), tenant, err));
    buffer_free(&credentials);
    return ok;
}

static bool start(struct component *self, struct error *err) {
    const struct pyroscope_settings *settings = self->settings;
    struct pyroscope *own = self->state = calloc(1, sizeof *own);
    if (!own) return error_no_memory(err);
    moments_init(&own->moments);
    return remote_start(&own->remote, self, &settings->remote, settings->peer.scheme == URL_HTTPS, err) &&
           add_own_headers(settings, &own->remote.headers, err);
}

static void destroy(struct component *self) {
    struct pyroscope *own = self->state;
    if (!own) return;
    remote_free(&own->remote);
    moments_free(&own->moments);
    free(own);
}

static bool encode(struct component *self, const struct message *message, struct parcels *parcels,
                   struct error *err) {
    const struct pyroscope_settings *settings = self->settings;
    struct pyroscope *own = self->state;
    return push_encode(self->id, &settings->rules, &own->moments, message, parcels, err);
}

static const char *cure_for(int status, struct slice message) {
    if (status == 401) return " (check tenant_id and the credentials)";
    if (status == 404) return " (endpoint is the server's base URL)";
    /* The server says the same of a profile that is larger than its burst, which no wait will cure. */
    if (status == 429 && slice_find(message, SLICE("rate limit")) != SLICE_NOT_FOUND)
        return " (raise the server's ingestion rate; if only large profiles fail, lower max_profile_size)";
    return "";
}

/* A Connect error is JSON with a `message`. A proxy's is anything. */
static void judge_refusal(const struct http_client_reply *reply, const struct header_list *headers,
                          struct send_result *result) {
    struct buffer text = {0};
    buffer_append(&text, reply->body);
    json_object *error = json_tokener_parse(buffer_terminate(&text));
    struct slice message = slice_of(json_object_get_string(json_object_object_get(error, "message")));
    if (!message.size) message = reply->body;
    char answer[160];
    snprintf(answer, sizeof answer, "HTTP %d%s", reply->status, cure_for(reply->status, message));
    /* Unlike OTLP's 500, Pyroscope's is often an ingester that restarts. */
    bool retry =
        reply->status == 408 || reply->status == 429 || (reply->status >= 500 && reply->status != 501);
    send_result_refuse(result, retry ? SEND_RETRY : SEND_PERMANENT, answer, message, headers);
    result->retry_after_ns = reply->retry_after_ns;
    json_object_put(error);
    buffer_free(&text);
}

static void send_parcel(struct component *self, void *pointer, const struct parcel *parcel,
                        struct send_result *result) {
    const struct pyroscope_settings *settings = self->settings;
    const struct pyroscope *own = self->state;
    struct pyroscope_sender *sender = pointer;
    struct header_list headers = {0};
    struct http_client_request request = {.url = settings->url,
                                          .headers = &headers,
                                          .content_type = "application/proto",
                                          .body = parcel->body->bytes};
    struct deadline deadline = deadline_after(settings->timeout_ns, sender->cancel_fd);
    struct http_client_reply reply;
    if (!remote_headers(&own->remote, &parcel->tenant, &headers, &result->why) ||
        !http_client_post(sender->client, &request, &deadline, &reply, &result->why)) {
        send_result_fail(result);
    } else if (reply.status / 100 != 2) {
        judge_refusal(&reply, &headers, result);
    }
    header_list_free(&headers);
    if (result->status != SEND_OK) error_wrap(&result->why, "%s", settings->peer.authority);
}

static void *sender_new(struct component *self, int cancel_fd) {
    const struct pyroscope_settings *settings = self->settings;
    const struct pyroscope *own = self->state;
    struct http_client_options options = {own->remote.tls, &settings->remote.tls, settings->proxy_url};
    struct pyroscope_sender *sender = malloc(sizeof *sender);
    if (!sender) return NULL;
    *sender = (struct pyroscope_sender){cancel_fd, http_client_new(&options)};
    if (sender->client) return sender;
    free(sender);
    return NULL;
}

static void sender_free(void *pointer) {
    struct pyroscope_sender *sender = pointer;
    http_client_free(sender->client);
    free(sender);
}

static const struct exporter_ops ops = {
    .encode = encode,
    .sender_new = sender_new,
    .sender_free = sender_free,
    .send = send_parcel,
};

const struct component_type pyroscope_exporter = {
    .kind = COMPONENT_EXPORTER,
    .name = "pyroscope",
    .help = "Sends profiles to Pyroscope's push API, under the profile types that Grafana expects from Java.",
    .settings = {rows, sizeof(struct pyroscope_settings), validate},
    .signals = SIGNAL_BIT(SIGNAL_PROFILES),
    .start = start,
    .destroy = destroy,
    .exporter = &ops,
};
