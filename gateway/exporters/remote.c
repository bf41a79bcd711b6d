#include "exporters/remote.h"

#include "base/text.h"

#define LONGEST_DETAIL 300
#define SHORTEST_SECRET 6

static bool validate(void *pointer, struct arena *arena, struct error *err) {
    (void)arena;
    const struct remote_settings *settings = pointer;
    for (size_t i = 0; i < settings->headers.count; i++) {
        const struct setting_pair *header = &settings->headers.items[i];
        if (!header_check(slice_of(header->key), slice_of(header->value), err))
            return error_wrap(err, "headers");
    }
    return true;
}

static bool validate_tls(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    return tls_settings_check(settings, TLS_CLIENT, err);
}

static const struct setting_group tls_group = {tls_client_settings, sizeof(struct tls_settings),
                                               validate_tls};
static const struct setting_group auth_group = {auth_settings_table, sizeof(struct auth_settings), NULL};

static const struct setting rows[] = {
    {SETTING("headers", SETTING_MAP, struct remote_settings, headers), .secret = true,
     .help = "Headers of every request."},
    {SETTING("forward_tenant", SETTING_BOOL, struct remote_settings, forward_tenant), .preset = "true",
     .help =
         "Data that arrived with a tenant leaves with it, in X-Scope-OrgID. If false, all data goes to the "
         "tenant that is configured here, or to none."},
    {SETTING("auth", SETTING_GROUP, struct remote_settings, auth), .group = &auth_group,
     .help = "Credentials from an extension."},
    {SETTING("tls", SETTING_GROUP, struct remote_settings, tls), .group = &tls_group,
     .help = "The peer's certificate and host name are verified by default."},
    {0},
};

const struct setting_group remote_group = {rows, sizeof(struct remote_settings), validate};

bool remote_proxy_has_tls(const char *proxy_url) {
    return slice_is_ignoring_case(slice_head(slice_of(proxy_url), strlen("https://")), "https://");
}

bool remote_start(struct remote *remote, struct component *self, const struct remote_settings *settings,
                  bool with_tls, struct error *err) {
    *remote = (struct remote){.settings = settings};
    for (size_t i = 0; i < settings->headers.count; i++) {
        const struct setting_pair *header = &settings->headers.items[i];
        if (!header_list_set(&remote->headers, slice_of(header->key), slice_of(header->value), err))
            return false;
    }
    const struct component *extension = component_extension(self, settings->auth.authenticator);
    remote->authenticator = extension ? extension->state : NULL;
    if (extension && !remote->authenticator->present)
        return error_set(err, ERROR_INPUT, "auth: %s has no credentials to send; give it client_auth",
                         extension->id);
    if (with_tls) remote->tls = tls_context_new(&settings->tls, TLS_CLIENT, self->id, err);
    return !with_tls || remote->tls;
}

void remote_free(struct remote *remote) {
    header_list_free(&remote->headers);
    tls_context_free(remote->tls);
}

static bool add_credentials(struct authenticator *authenticator, struct header_list *headers,
                            struct error *err) {
    struct buffer value = {0};
    bool ok = authenticator->present(authenticator, &value, err) &&
              header_list_set(headers, slice_of(authenticator->header), buffer_slice(&value), err);
    buffer_free(&value);
    if (!ok) err->kind = ERROR_RETRYABLE; /* A token's file may be put right. */
    return ok;
}

bool remote_headers(const struct remote *remote, const struct tenant *tenant, struct header_list *headers,
                    struct error *err) {
    VECTOR_EACH(line, &remote->headers.lines)
        if (!header_list_set(headers, slice_of(line->name), slice_of(line->value), err)) return false;
    if (tenant->name[0] && remote->settings->forward_tenant &&
        !header_list_set(headers, SLICE(TENANT_HEADER), slice_of(tenant->name), err))
        return false;
    return !remote->authenticator || add_credentials(remote->authenticator, headers, err);
}

void send_result_fail(struct send_result *result) {
    bool may_pass = result->why.kind == ERROR_RETRYABLE || result->why.kind == ERROR_SYSTEM;
    result->status = may_pass ? SEND_RETRY : SEND_PERMANENT;
}

static void mask(struct buffer *text, struct slice secret) {
    if (!text->data || secret.size < SHORTEST_SECRET) return;
    for (size_t at = 0, found;
         (found = slice_find(slice_skip(buffer_slice(text), at), secret)) != SLICE_NOT_FOUND;
         at += found + secret.size)
        memset(text->data + at + found, '*', secret.size);
}

void send_result_refuse(struct send_result *result, enum send_status status, const char *answer,
                        struct slice detail, const struct header_list *headers) {
    struct buffer words = {0};
    buffer_append(&words, slice_trim(detail));
    VECTOR_EACH(line, &headers->lines) {
        struct slice value = slice_of(line->value);
        size_t space = slice_find_last(value, ' '); /* After a scheme such as Bearer. */
        if (strcmp(line->name, TENANT_HEADER) != 0)
            mask(&words, space == SLICE_NOT_FOUND ? value : slice_skip(value, space + 1));
    }
    struct slice shown = utf8_head(buffer_slice(&words), LONGEST_DETAIL);
    result->status = status;
    error_set(&result->why, status == SEND_RETRY ? ERROR_RETRYABLE : ERROR_INPUT, "%s%s%.*s", answer,
              shown.size ? ": " : "", SLICE_ARGS(shown));
    buffer_free(&words);
}
