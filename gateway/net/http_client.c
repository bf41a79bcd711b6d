#include "net/http_client.h"

#include "base/clock.h"
#include "net/transport.h"
#include "net/url.h"

#include <curl/curl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509_vfy.h>
#include <pthread.h>

/* Each step costs curl a turn of its loop, and several system calls. */
#define UPLOAD_STEP (256L * 1024)

struct http_client {
    struct http_client_options options;
    CURLM *multi; /* Keeps the connection, and lets a wait watch the interrupt too. */
    CURL *easy;
    struct url peer;
    struct buffer reply;
    struct error tls_fault;
    char fault[CURL_ERROR_SIZE];
};

static void start_curl(void) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static size_t keep_reply(char *bytes, size_t size, size_t count, void *pointer) {
    struct buffer *reply = pointer;
    buffer_append(reply,
                  slice_head(slice_from(bytes, size * count), HTTP_CLIENT_MOST_REPLY_BYTES - reply->size));
    return size * count;
}

static CURLcode secure(CURL *easy, void *target, void *pointer) {
    (void)easy;
    struct http_client *client = pointer;
    bool ok = tls_context_apply(client->options.tls, target, client->peer.host, &client->tls_fault);
    return ok ? CURLE_OK : CURLE_SSL_CERTPROBLEM;
}

/* The context decides whom to trust. Curl must add no CAs of its own, and must not resume a session that was
 * made with a certificate since replaced. */
static bool set_up_tls(struct http_client *client) {
    CURL *easy = client->easy;
    curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 0L);
    curl_easy_setopt(easy, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, (long)!client->options.tls_settings->insecure_skip_verify);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, client);
    return curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, secure) == CURLE_OK;
}

static bool set_up(struct http_client *client) {
    CURL *easy = client->easy;
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, client->fault);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_reply);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &client->reply);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, UPLOAD_STEP);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, 0L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* Else giving up waits for a look-up that hangs. */
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, (long)TRANSPORT_KEEP_ALIVE_S);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, (long)TRANSPORT_KEEP_ALIVE_S);
    return curl_easy_setopt(easy, CURLOPT_USERAGENT, "profgate/" PROFGATE_VERSION) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_PROXY, client->options.proxy_url) == CURLE_OK &&
           (!client->options.tls || set_up_tls(client));
}

struct http_client *http_client_new(const struct http_client_options *options) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);
    struct http_client *client = calloc(1, sizeof *client);
    if (!client) return NULL;
    *client = (struct http_client){.options = *options, .multi = curl_multi_init(), .easy = curl_easy_init()};
    if (!slice_of(options->proxy_url).size) client->options.proxy_url = NULL;
    if (client->multi && client->easy && set_up(client)) return client;
    http_client_free(client);
    return NULL;
}

void http_client_free(struct http_client *client) {
    if (!client) return;
    curl_easy_cleanup(client->easy);
    curl_multi_cleanup(client->multi);
    buffer_free(&client->reply);
    free(client);
}

/* Curl's lists, built in an arena. */
static void add_line(struct arena *arena, struct curl_slist **list, char *line) {
    struct curl_slist *node = ARENA_NEW(arena, struct curl_slist, 1);
    if (!node) return;
    *node = (struct curl_slist){.data = line, .next = *list};
    *list = node;
}

static struct curl_slist *list_headers(const struct http_client *client,
                                       const struct http_client_request *request, struct arena *arena) {
    struct curl_slist *list = NULL;
    VECTOR_EACH(line, &request->headers->lines)
        add_line(arena, &list,
                 arena_printf(arena, "%s%s%s", line->name, *line->value ? ": " : ";", line->value));
    if (!header_list_get(request->headers, "content-type"))
        add_line(arena, &list, arena_printf(arena, "Content-Type: %s", request->content_type));
    if (!header_list_get(request->headers, "host"))
        add_line(arena, &list, arena_printf(arena, "Host: %s", client->peer.authority));
    if (request->content_encoding)
        add_line(arena, &list, arena_printf(arena, "Content-Encoding: %s", request->content_encoding));
    add_line(arena, &list, arena_printf(arena, "Expect:"));
    return list;
}

static char *bracketed_host(struct arena *arena, const char *host) {
    return strchr(host, ':') ? arena_printf(arena, "[%s]", host) : arena_printf(arena, "%s", host);
}

/* Curl sends the URL's host as the TLS server name, so an override takes its place there. */
static bool aim(struct http_client *client, const struct url *target, struct arena *arena) {
    bool secured = target->scheme == URL_HTTPS;
    const char *name = secured ? client->options.tls_settings->server_name_override : NULL;
    bool overridden = name && *name;
    const char *host = bracketed_host(arena, target->host),
               *named = overridden ? bracketed_host(arena, name) : host;
    if (arena->failed) return false;
    struct curl_slist *detour = NULL;
    if (overridden) add_line(arena, &detour, arena_printf(arena, "::%s:", host));
    const char *url = arena_printf(arena, "%s://%s:%u%.*s%.*s", secured ? "https" : "http", named,
                                   target->port, SLICE_ARGS(target->path), SLICE_ARGS(target->query));
    const char *direct = client->options.proxy_url ? "" : url_is_loopback(target) ? "*" : NULL;
    curl_easy_setopt(client->easy, CURLOPT_CONNECT_TO, detour);
    return !arena->failed && curl_easy_setopt(client->easy, CURLOPT_URL, url) == CURLE_OK &&
           curl_easy_setopt(client->easy, CURLOPT_NOPROXY, direct) == CURLE_OK;
}

/* Of OpenSSL's reason for a failure, curl passes on only the text. */
static const char *plain_words(const char *fault) {
    static const int alerts[] = {SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED,
                                 SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED, SSL_R_TLSV1_ALERT_UNKNOWN_CA};
    if (strstr(fault, "wrong version number")) return "the peer does not speak TLS; use http://";
    for (size_t i = 0; i < COUNT_OF(alerts); i++) {
        const char *text = ERR_reason_error_string(ERR_PACK(ERR_LIB_SSL, 0, alerts[i]));
        if (text && strstr(fault, text)) return tls_reason_words(alerts[i]);
    }
    return fault;
}

static bool explain(struct http_client *client, CURLcode code, struct error *err) {
    long verified = X509_V_OK, system_fault = 0;
    curl_easy_getinfo(client->easy, CURLINFO_SSL_VERIFYRESULT, &verified);
    curl_easy_getinfo(client->easy, CURLINFO_OS_ERRNO, &system_fault);
    if (code == CURLE_PEER_FAILED_VERIFICATION && verified != X509_V_OK)
        return tls_explain_verify(verified, err);
    if (client->tls_fault.text[0]) return error_set(err, ERROR_RETRYABLE, "%s", client->tls_fault.text);
    if (code == CURLE_COULDNT_CONNECT && system_fault)
        return error_set(err, ERROR_RETRYABLE, "cannot connect: %s", strerror((int)system_fault));
    if (code == CURLE_UNSUPPORTED_PROTOCOL)
        return error_set(err, ERROR_RETRYABLE, "the peer does not speak HTTP/1.1: is this its gRPC port?");
    return error_set(err, ERROR_RETRYABLE, "%s",
                     client->fault[0] ? plain_words(client->fault) : curl_easy_strerror(code));
}

static const char *activity(const struct http_client *client) {
    curl_off_t ready_after_us = 0;
    curl_easy_getinfo(client->easy, CURLINFO_PRETRANSFER_TIME_T, &ready_after_us);
    return ready_after_us ? "waiting for the reply" : "connecting";
}

static bool drive(struct http_client *client, const struct deadline *deadline, struct error *err) {
    for (int running = 1;;) {
        CURLMcode code = curl_multi_perform(client->multi, &running);
        if (code == CURLM_OK && !running) break;
        struct curl_waitfd interrupt = {.fd = deadline->interrupt_fd, .events = CURL_WAIT_POLLIN};
        int left_ms = deadline_left_ms(deadline);
        if (code == CURLM_OK)
            code = curl_multi_poll(client->multi, &interrupt, interrupt.fd >= 0, left_ms, NULL);
        if (code != CURLM_OK) return error_set(err, ERROR_RETRYABLE, "%s", curl_multi_strerror(code));
        if (interrupt.revents || !left_ms)
            return deadline_explain(deadline, left_ms ? WAIT_INTERRUPTED : WAIT_TIMED_OUT, activity(client),
                                    err);
    }
    const CURLMsg *outcome = curl_multi_info_read(client->multi, &(int){0});
    CURLcode code = outcome ? outcome->data.result : CURLE_FAILED_INIT;
    return code == CURLE_OK || explain(client, code, err);
}

static bool exchange(struct http_client *client, const struct deadline *deadline,
                     struct http_client_reply *reply, struct error *err) {
    buffer_free(&client->reply);
    client->fault[0] = client->tls_fault.text[0] = '\0';
    if (curl_multi_add_handle(client->multi, client->easy) != CURLM_OK) return error_no_memory(err);
    bool ok = drive(client, deadline, err);
    curl_multi_remove_handle(client->multi, client->easy);
    long status = 0;
    curl_off_t retry_after_s = 0;
    const char *type = NULL;
    curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(client->easy, CURLINFO_RETRY_AFTER, &retry_after_s);
    curl_easy_getinfo(client->easy, CURLINFO_CONTENT_TYPE, &type);
    *reply = (struct http_client_reply){.status = (int)status,
                                        .retry_after_ns = clamped_multiply(MAX(retry_after_s, 0), NS_PER_S),
                                        .is_json = type && strcasestr(type, "json"),
                                        .body = buffer_slice(&client->reply)};
    /* A server that refuses a request by its headers may hang up on the body. Its answer still stands. */
    return ok || status >= 400;
}

/* A 303 asks for a GET, which would lose the data. */
static const char *redirection(const struct http_client *client, int status) {
    struct curl_header *location = NULL;
    if (status != 301 && status != 302 && status != 307 && status != 308) return NULL;
    if (curl_easy_header(client->easy, "Location", 0, CURLH_HEADER, -1, &location) != CURLHE_OK) return NULL;
    const char *url = location->value;
    if (!strstr(url, "://")) curl_easy_getinfo(client->easy, CURLINFO_REDIRECT_URL, &url);
    return url;
}

static bool post_and_follow(struct http_client *client, const struct deadline *deadline, struct arena *arena,
                            struct http_client_reply *reply, struct error *err) {
    struct url target = client->peer;
    for (int redirects = 0; redirects <= HTTP_CLIENT_MOST_REDIRECTS; redirects++) {
        if (!aim(client, &target, arena)) return error_no_memory(err);
        if (!exchange(client, deadline, reply, err)) return false;
        const char *location = redirection(client, reply->status);
        if (!location) return true;
        if (!(location = arena_text(arena, slice_of(location)))) return error_no_memory(err);
        if (!url_parse(location, &target, err)) return error_wrap(err, "a redirect cannot be followed");
        if (!url_same_origin(&target, &client->peer))
            return error_set(err, ERROR_INPUT,
                             "redirected to another server, %s://%s; if you trust it, set it as the endpoint",
                             target.scheme == URL_HTTPS ? "https" : "http", target.authority);
    }
    return error_set(err, ERROR_INPUT, "more than %d redirects", HTTP_CLIENT_MOST_REDIRECTS);
}

bool http_client_post(struct http_client *client, const struct http_client_request *request,
                      const struct deadline *deadline, struct http_client_reply *reply, struct error *err) {
    if (!url_parse(request->url, &client->peer, err)) return false;
    struct arena arena = {0};
    curl_easy_setopt(client->easy, CURLOPT_HTTPHEADER, list_headers(client, request, &arena));
    curl_easy_setopt(client->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
    curl_easy_setopt(client->easy, CURLOPT_POSTFIELDS,
                     request->body.size ? (const char *)request->body.data : "");
    bool ok = post_and_follow(client, deadline, &arena, reply, err);
    curl_easy_setopt(client->easy, CURLOPT_HTTPHEADER, NULL);
    curl_easy_setopt(client->easy, CURLOPT_CONNECT_TO, NULL);
    arena_free(&arena);
    return ok;
}
