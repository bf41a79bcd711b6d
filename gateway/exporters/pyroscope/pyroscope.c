/* exporters/pyroscope/pyroscope.c: pprof to Pyroscope's push API. */
#include "base/clock.h"
#include "exporters/pyroscope/delivery.h"
#include "exporters/pyroscope/push.h"
#include "net/client/url.h"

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
    struct allowances allowances;
};

static const struct setting basic_auth_rows[] = {
    {SETTING("username", SETTING_STRING, struct basic_auth, username), .required = true,
     .help = "On Grafana Cloud, the instance's ID."},
    {SETTING("password", SETTING_STRING, struct basic_auth, password), .required = true, .secret = true,
     .help = "On Grafana Cloud, an access token."},
    {0},
};

static const struct setting_group basic_auth_group = {basic_auth_rows, sizeof(struct basic_auth), NULL};
static const char *const compressions[] = {"none", "gzip", NULL};

static const struct setting rows[] = {
    {SETTING("endpoint", SETTING_STRING, struct pyroscope_settings, endpoint), .required = true,
     .help = "The server's base URL, such as http://pyroscope:4040."},
    {SETTING("tenant_id", SETTING_STRING, struct pyroscope_settings, tenant_id),
     .help = "The tenant of data that arrived with none."},
    {SETTING("basic_auth", SETTING_SECTION, struct pyroscope_settings, basic_auth),
     .group = &basic_auth_group, .help = "HTTP basic auth."},
    {SETTING("bearer_token", SETTING_STRING, struct pyroscope_settings, bearer_token), .secret = true,
     .help = "A fixed token. For one that rotates, use auth with a bearertokenauth extension."},
    {SETTING("resource_labels", SETTING_STRINGS, struct pyroscope_settings, rules.labels.resource_keys),
     .preset =
         "[service.namespace, service.instance.id, service.version, service.repository, service.git.ref, "
         "deployment.environment.name, deployment.environment, host.name, k8s.cluster.name, "
         "k8s.namespace.name, "
         "k8s.deployment.name, k8s.pod.name, k8s.container.name, cloud.region]",
     .help = "The resource attributes that become labels, besides service.name and a Pyroscope client's own "
             "labels. "
             "`*` matches any text."},
    {SETTING("sample_labels", SETTING_STRINGS, struct pyroscope_settings, rules.labels.sample_keys),
     .preset = "['*']",
     .help = "The sample attributes that become labels. `*` matches any text, but thread.name, thread.state, "
             "object.class and numbers must be named in full."},
    {SETTING("utf8_label_names", SETTING_BOOL, struct pyroscope_settings, rules.labels.utf8_names),
     .preset = "false", .help = "Keep dots and other characters in label names, which needs Pyroscope 2."},
    {SETTING("trace_id_label", SETTING_BOOL, struct pyroscope_settings, rules.trace_ids), .preset = "false",
     .help = "Label samples with their trace_id, which needs Pyroscope 2.1. An older one makes a series for "
             "each trace."},
    {SETTING("max_labels", SETTING_INT, struct pyroscope_settings, rules.labels.most_labels), .preset = "30",
     .min = 3, .max = 256,
     .help = "The server's limit for a series, sample labels included. The rest are left out."},
    {SETTING("max_profile_size", SETTING_SIZE, struct pyroscope_settings, rules.most_bytes), .preset = "1MiB",
     .min = 16 * KIB, .max = GIB,
     .help = "A larger pprof is split. Keep it below the server's burst size, 2 MiB by default."},
    {SETTING("max_samples", SETTING_INT, struct pyroscope_settings, rules.most_samples), .preset = "16000",
     .min = 1, .help = "A pprof with more samples is split."},
    {SETTING("max_stack_depth", SETTING_INT, struct pyroscope_settings, rules.most_frames), .preset = "1000",
     .min = 2, .help = "A deeper stack keeps its leaf end, under a [truncated] root."},
    {SETTING("compression", SETTING_ENUM, struct pyroscope_settings, rules.compression),
     .choices = compressions, .preset = "gzip", .help = "Of each pprof."},
    {SETTING("timeout", SETTING_DURATION, struct pyroscope_settings, timeout_ns), .preset = "30s",
     .min = NS_PER_MS, .help = "The longest that one attempt may take, connecting included."},
    {.type = SETTING_INLINE, .offset = offsetof(struct pyroscope_settings, remote), .group = &remote_group},
    {SETTING("proxy_url", SETTING_STRING, struct pyroscope_settings, proxy_url), .secret = true,
     .help = REMOTE_PROXY_HELP},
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
    allowances_init(&own->allowances);
    bool with_tls = settings->peer.scheme == URL_HTTPS || remote_proxy_has_tls(settings->proxy_url);
    return remote_start(&own->remote, self, &settings->remote, with_tls, err) &&
           add_own_headers(settings, &own->remote.headers, err);
}

static void destroy(struct component *self) {
    struct pyroscope *own = self->state;
    if (!own) return;
    remote_free(&own->remote);
    moments_free(&own->moments);
    allowances_free(&own->allowances);
    free(own);
}

static bool encode(struct component *self, const struct message *message, struct export_requests *exports,
                   struct error *err) {
    const struct pyroscope_settings *settings = self->settings;
    struct pyroscope *own = self->state;
    return push_encode(self->id, &settings->rules, &own->moments, message, exports, err);
}

static void send_many(struct component *self, void *sender, const struct export_request *const *exports,
                      size_t count, struct send_result *results) {
    (void)self;
    push_deliver(sender, exports, count, results);
}

static void send_export(struct component *self, void *sender, const struct export_request *outgoing,
                        struct send_result *result) {
    send_many(self, sender, &outgoing, 1, result);
}

static void *sender_new(struct component *self, int cancel_fd) {
    const struct pyroscope_settings *settings = self->settings;
    struct pyroscope *own = self->state;
    struct http_client_options options = {own->remote.tls, &settings->remote.tls, settings->proxy_url};
    struct push_sender *sender = malloc(sizeof *sender);
    if (!sender) return NULL;
    *sender = (struct push_sender){.url = settings->url,
                                   .peer = settings->peer.authority,
                                   .timeout_ns = settings->timeout_ns,
                                   .cancel_fd = cancel_fd,
                                   .remote = &own->remote,
                                   .allowances = &own->allowances,
                                   .client = http_client_new(&options),
                                   .window = HTTP_CLIENT_MOST_CALLS};
    if (sender->client) return sender;
    free(sender);
    return NULL;
}

static void sender_free(void *pointer) {
    struct push_sender *sender = pointer;
    http_client_free(sender->client);
    free(sender);
}

static const struct exporter_ops ops = {
    .encode = encode,
    .sender_new = sender_new,
    .sender_free = sender_free,
    .send = send_export,
    .send_many = send_many,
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
