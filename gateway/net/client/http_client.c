#include "net/client/http_client.h"

#include "base/clock.h"
#include "net/client/transport.h"
#include "net/client/url.h"

#include <assert.h>
#include <curl/curl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509_vfy.h>
#include <pthread.h>

/* Each step costs curl a turn of its loop, and several system calls. */
#define UPLOAD_STEP (256L * 1024)

/* Each costs the peer a socket, and us some 50 KiB with TLS. */
#define MOST_KEPT_CONNECTIONS 128L

/* One request at a time, with its redirects. */
struct transfer {
    const struct http_client_options *options;
    CURL *easy;
    struct http_client_call *call; /* NULL once it has ended. */
    struct url peer;
    int redirects;
    struct arena arena;
    struct buffer reply;
    struct error tls_fault;
    char fault[CURL_ERROR_SIZE];
};

struct http_client {
    struct http_client_options options;
    CURLM *multi; /* Keeps the connections, and lets a wait watch the interrupt too. */
    struct transfer *transfers[HTTP_CLIENT_MOST_CALLS]; /* Each is made at its first use. */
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

/* Curl calls this for an https proxy too, and does not say for which. So host names are left to curl. */
static CURLcode secure(CURL *easy, void *target, void *pointer) {
    (void)easy;
    struct transfer *transfer = pointer;
    bool ok = tls_context_apply(transfer->options->tls, target, &transfer->tls_fault);
    return ok ? CURLE_OK : CURLE_SSL_CERTPROBLEM;
}

/* The context decides whom to trust. Curl must add no CAs of its own, and must not resume a session that was
 * made with a certificate since replaced. */
static bool set_up_tls(struct transfer *transfer) {
    CURL *easy = transfer->easy;
    long verifies = !transfer->options->tls_settings->insecure_skip_verify;
    curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, NULL);
    curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 0L);
    curl_easy_setopt(easy, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, verifies);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, verifies ? 2L : 0L);
    curl_easy_setopt(easy, CURLOPT_PROXY_SSL_VERIFYPEER, verifies);
    curl_easy_setopt(easy, CURLOPT_PROXY_SSL_VERIFYHOST, verifies ? 2L : 0L);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, transfer);
    return curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, secure) == CURLE_OK;
}

static bool set_up(struct transfer *transfer) {
    CURL *easy = transfer->easy;
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->fault);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_reply);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &transfer->reply);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, UPLOAD_STEP);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, 0L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* Else giving up waits for a look-up that hangs. */
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, (long)TRANSPORT_KEEP_ALIVE_S);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, (long)TRANSPORT_KEEP_ALIVE_S);
    return curl_easy_setopt(easy, CURLOPT_USERAGENT, "profgate/" PROFGATE_VERSION) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_PROXY, transfer->options->proxy_url) == CURLE_OK &&
           (!transfer->options->tls || set_up_tls(transfer));
}

static void transfer_free(struct transfer *transfer) {
    if (!transfer) return;
    curl_easy_cleanup(transfer->easy);
    buffer_free(&transfer->reply);
    free(transfer);
}

static struct transfer *transfer_new(const struct http_client_options *options) {
    struct transfer *transfer = malloc(sizeof *transfer);
    if (!transfer) return NULL;
    *transfer = (struct transfer){.options = options, .easy = curl_easy_init()};
    if (transfer->easy && set_up(transfer)) return transfer;
    transfer_free(transfer);
    return NULL;
}

struct http_client *http_client_new(const struct http_client_options *options) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);
    struct http_client *client = malloc(sizeof *client);
    if (!client) return NULL;
    *client = (struct http_client){.options = *options, .multi = curl_multi_init()};
    if (!slice_of(options->proxy_url).size) client->options.proxy_url = NULL;
    if (curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, MOST_KEPT_CONNECTIONS) == CURLM_OK)
        return client;
    http_client_free(client);
    return NULL;
}

void http_client_free(struct http_client *client) {
    if (!client) return;
    for (size_t i = 0; i < COUNT_OF(client->transfers); i++) transfer_free(client->transfers[i]);
    curl_multi_cleanup(client->multi);
    free(client);
}

/* Curl's lists, built in an arena. */
static void add_line(struct arena *arena, struct curl_slist **list, char *line) {
    struct curl_slist *node = ARENA_NEW(arena, struct curl_slist, 1);
    if (!node) return;
    *node = (struct curl_slist){.data = line, .next = *list};
    *list = node;
}

static struct curl_slist *list_headers(const struct transfer *transfer,
                                       const struct http_client_request *request, struct arena *arena) {
    struct curl_slist *list = NULL;
    VECTOR_EACH(line, &request->headers->lines)
        add_line(arena, &list,
                 arena_printf(arena, "%s%s%s", line->name, *line->value ? ": " : ";", line->value));
    if (!header_list_get(request->headers, "content-type"))
        add_line(arena, &list, arena_printf(arena, "Content-Type: %s", request->content_type));
    if (!header_list_get(request->headers, "host"))
        add_line(arena, &list, arena_printf(arena, "Host: %s", transfer->peer.authority));
    if (request->content_encoding)
        add_line(arena, &list, arena_printf(arena, "Content-Encoding: %s", request->content_encoding));
    add_line(arena, &list, arena_printf(arena, "Expect:"));
    return list;
}

static char *bracketed_host(struct arena *arena, const char *host) {
    return strchr(host, ':') ? arena_printf(arena, "[%s]", host) : arena_printf(arena, "%s", host);
}

/* Curl sends the URL's host as the TLS server name, so an override takes its place there. */
static bool aim(struct transfer *transfer, const struct url *target, struct arena *arena) {
    bool secured = target->scheme == URL_HTTPS;
    const char *name = secured ? transfer->options->tls_settings->server_name_override : NULL;
    bool overridden = name && *name;
    const char *host = bracketed_host(arena, target->host),
               *named = overridden ? bracketed_host(arena, name) : host;
    if (arena->failed) return false;
    struct curl_slist *detour = NULL;
    if (overridden) add_line(arena, &detour, arena_printf(arena, "::%s:", host));
    const char *url = arena_printf(arena, "%s://%s:%u%.*s%.*s", secured ? "https" : "http", named,
                                   target->port, SLICE_ARGS(target->path), SLICE_ARGS(target->query));
    const char *direct = transfer->options->proxy_url ? "" : url_is_loopback(target) ? "*" : NULL;
    curl_easy_setopt(transfer->easy, CURLOPT_CONNECT_TO, detour);
    return !arena->failed && curl_easy_setopt(transfer->easy, CURLOPT_URL, url) == CURLE_OK &&
           curl_easy_setopt(transfer->easy, CURLOPT_NOPROXY, direct) == CURLE_OK;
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

static bool explain(struct transfer *transfer, CURLcode code, struct error *err) {
    long verified = X509_V_OK, proxy_verified = X509_V_OK, system_fault = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_PROXY_SSL_VERIFYRESULT, &proxy_verified);
    curl_easy_getinfo(transfer->easy, CURLINFO_SSL_VERIFYRESULT, &verified);
    curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &system_fault);
    if (code == CURLE_PEER_FAILED_VERIFICATION) {
        bool of_proxy = proxy_verified != X509_V_OK;
        long fault = of_proxy ? proxy_verified : verified;
        /* OpenSSL has no code for a name that curl refused. */
        tls_explain_verify(fault > X509_V_ERR_UNSPECIFIED ? fault : X509_V_ERR_HOSTNAME_MISMATCH, err);
        if (of_proxy) error_wrap(err, "the proxy");
        return false;
    }
    if (transfer->tls_fault.text[0]) return error_set(err, ERROR_RETRYABLE, "%s", transfer->tls_fault.text);
    if (code == CURLE_COULDNT_CONNECT && system_fault)
        return error_set(err, ERROR_RETRYABLE, "cannot connect: %s", strerror((int)system_fault));
    if (code == CURLE_UNSUPPORTED_PROTOCOL)
        return error_set(err, ERROR_RETRYABLE, "the peer does not speak HTTP/1.1: is this its gRPC port?");
    return error_set(err, ERROR_RETRYABLE, "%s",
                     transfer->fault[0] ? plain_words(transfer->fault) : curl_easy_strerror(code));
}

static const char *activity(const struct transfer *transfer) {
    curl_off_t ready_after_us = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_PRETRANSFER_TIME_T, &ready_after_us);
    return ready_after_us ? "waiting for the reply" : "connecting";
}

/* A 303 asks for a GET, which would lose the data. */
static const char *redirection(const struct transfer *transfer, int status) {
    struct curl_header *location = NULL;
    if (status != 301 && status != 302 && status != 307 && status != 308) return NULL;
    if (curl_easy_header(transfer->easy, "Location", 0, CURLH_HEADER, -1, &location) != CURLHE_OK)
        return NULL;
    const char *url = location->value;
    if (!strstr(url, "://")) curl_easy_getinfo(transfer->easy, CURLINFO_REDIRECT_URL, &url);
    return url;
}

static bool send_to(CURLM *multi, struct transfer *transfer, const struct url *target, struct error *err) {
    buffer_free(&transfer->reply);
    transfer->fault[0] = transfer->tls_fault.text[0] = '\0';
    bool ok =
        aim(transfer, target, &transfer->arena) && curl_multi_add_handle(multi, transfer->easy) == CURLM_OK;
    return ok || error_no_memory(err);
}

static bool follow(CURLM *multi, struct transfer *transfer, const char *location, struct error *err) {
    if (++transfer->redirects > HTTP_CLIENT_MOST_REDIRECTS)
        return error_set(err, ERROR_INPUT, "more than %d redirects", HTTP_CLIENT_MOST_REDIRECTS);
    const char *kept = arena_text(&transfer->arena, slice_of(location));
    if (!kept) return error_no_memory(err);
    struct url target;
    if (!url_parse(kept, &target, err)) return error_wrap(err, "a redirect cannot be followed");
    if (!url_same_origin(&target, &transfer->peer))
        return error_set(err, ERROR_INPUT,
                         "redirected to another server, %s://%s; if you trust it, set it as the endpoint",
                         target.scheme == URL_HTTPS ? "https" : "http", target.authority);
    return send_to(multi, transfer, &target, err);
}

static void end_call(struct transfer *transfer, bool answered) {
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, NULL);
    curl_easy_setopt(transfer->easy, CURLOPT_CONNECT_TO, NULL);
    arena_free(&transfer->arena);
    transfer->arena = (struct arena){0};
    transfer->call->answered = answered;
    transfer->call = NULL;
}

static void begin_call(CURLM *multi, struct transfer *transfer, struct http_client_call *call) {
    const struct http_client_request *request = &call->request;
    if (!url_parse(request->url, &transfer->peer, &call->why)) return;
    transfer->call = call;
    transfer->redirects = 0;
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, list_headers(transfer, request, &transfer->arena));
    curl_easy_setopt(transfer->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
    curl_easy_setopt(transfer->easy, CURLOPT_POSTFIELDS,
                     request->body.size ? (const char *)request->body.data : "");
    if (!send_to(multi, transfer, &transfer->peer, &call->why)) end_call(transfer, false);
}

static struct http_client_reply reply_of(const struct transfer *transfer) {
    long status = 0;
    curl_off_t retry_after_s = 0;
    const char *type = NULL;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &retry_after_s);
    curl_easy_getinfo(transfer->easy, CURLINFO_CONTENT_TYPE, &type);
    return (struct http_client_reply){.status = (int)status,
                                      .retry_after_ns = clamped_multiply(MAX(retry_after_s, 0), NS_PER_S),
                                      .is_json = type && strcasestr(type, "json"),
                                      .body = buffer_slice(&transfer->reply)};
}

/* Ends the call, unless it is redirected. */
static void end_exchange(CURLM *multi, struct transfer *transfer, bool is_complete) {
    struct http_client_call *call = transfer->call;
    curl_multi_remove_handle(multi, transfer->easy);
    call->reply = reply_of(transfer);
    const char *location = is_complete ? redirection(transfer, call->reply.status) : NULL;
    /* A server that refuses a request by its headers may hang up on the body. Its answer still stands. */
    if (!location)
        end_call(transfer, is_complete || call->reply.status >= 400);
    else if (!follow(multi, transfer, location, &call->why))
        end_call(transfer, false);
}

/* Moves what can be moved without waiting. */
static CURLMcode advance(CURLM *multi) {
    CURLMcode code = curl_multi_perform(multi, &(int){0});
    for (const CURLMsg *outcome; (outcome = curl_multi_info_read(multi, &(int){0}));) {
        char *pointer = NULL;
        curl_easy_getinfo(outcome->easy_handle, CURLINFO_PRIVATE, &pointer);
        struct transfer *transfer = (void *)pointer;
        CURLcode result = outcome->data.result;
        if (result != CURLE_OK) explain(transfer, result, &transfer->call->why);
        end_exchange(multi, transfer, result == CURLE_OK);
    }
    return code;
}

static struct transfer *first_running(const struct http_client *client) {
    for (size_t i = 0; i < COUNT_OF(client->transfers); i++)
        if (client->transfers[i] && client->transfers[i]->call) return client->transfers[i];
    return NULL;
}

static void wait_for_calls(struct http_client *client, const struct deadline *deadline) {
    enum wait_result waited = WAIT_READY;
    CURLMcode code = advance(client->multi);
    while (code == CURLM_OK && first_running(client)) {
        struct curl_waitfd interrupt = {.fd = deadline->interrupt_fd, .events = CURL_WAIT_POLLIN};
        int left_ms = deadline_left_ms(deadline);
        code = curl_multi_poll(client->multi, &interrupt, interrupt.fd >= 0, left_ms, NULL);
        if (interrupt.revents || !left_ms) {
            waited = left_ms ? WAIT_INTERRUPTED : WAIT_TIMED_OUT;
            break;
        }
        if (code == CURLM_OK) code = advance(client->multi);
    }
    for (struct transfer *transfer; (transfer = first_running(client));) {
        if (code == CURLM_OK)
            deadline_explain(deadline, waited, activity(transfer), &transfer->call->why);
        else
            error_set(&transfer->call->why, ERROR_RETRYABLE, "%s", curl_multi_strerror(code));
        end_exchange(client->multi, transfer, false);
    }
}

void http_client_post_all(struct http_client *client, struct http_client_call *calls, size_t count,
                          const struct deadline *deadline) {
    assert(count <= HTTP_CLIENT_MOST_CALLS);
    for (size_t i = 0; i < count; i++) {
        calls[i].answered = false;
        if (!client->transfers[i]) client->transfers[i] = transfer_new(&client->options);
        if (client->transfers[i])
            begin_call(client->multi, client->transfers[i], &calls[i]);
        else
            error_no_memory(&calls[i].why);
    }
    wait_for_calls(client, deadline);
}

bool http_client_post(struct http_client *client, const struct http_client_request *request,
                      const struct deadline *deadline, struct http_client_reply *reply, struct error *err) {
    struct http_client_call call = {.request = *request};
    http_client_post_all(client, &call, 1, deadline);
    *reply = call.reply;
    if (!call.answered) *err = call.why;
    return call.answered;
}
