#include "net/tls.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <stdatomic.h>

#define LARGEST_PEM (16 * MIB)

enum part { PART_CA, PART_CERTIFICATE, PART_KEY, PART_CLIENT_CA, PART_COUNT };

static const char *const part_names[PART_COUNT] = {"ca", "cert", "key", "client_ca"};

struct tls_context {
    struct arena arena;
    const char *source, *server_name, *files[PART_COUNT], *texts[PART_COUNT];
    enum tls_role role;
    int min_version, max_version;
    bool verifies, trusts_system;
    int64_t reload_interval_ns;

    pthread_mutex_t lock; /* Guards the rest. */
    SSL_CTX *current;     /* NULL until it is needed, if there is nothing to check at the start. */
    bool lacks_system_cas;
    uint64_t fingerprint, recheck;
    int64_t checked_ns;
};

static _Atomic uint64_t rechecks;

void tls_recheck_files(void) {
    rechecks++;
}

static bool fail_part(const struct tls_context *context, enum part part, const char *fault,
                      struct error *err) {
    ERR_clear_error();
    if (context->files[part])
        return error_set(err, ERROR_INPUT, "tls.%s_file: %s %s", part_names[part], context->files[part],
                         fault);
    return error_set(err, ERROR_INPUT, "tls.%s_pem %s", part_names[part], fault);
}

static BIO *open_pem(const struct buffer *pem) {
    return BIO_new_mem_buf(pem->size ? (const void *)pem->data : "", (int)pem->size);
}

static bool use_certificate(SSL_CTX *ssl, enum part part, X509 *certificate, size_t position) {
    if (part == PART_CERTIFICATE)
        return position ? SSL_CTX_add1_chain_cert(ssl, certificate)
                        : SSL_CTX_use_certificate(ssl, certificate);
    return X509_STORE_add_cert(SSL_CTX_get_cert_store(ssl), certificate) &&
           (part == PART_CA || SSL_CTX_add_client_CA(ssl, certificate));
}

static bool load_certificates(const struct tls_context *context, SSL_CTX *ssl, enum part part,
                              const struct buffer *pems, struct error *err) {
    if (!context->files[part] && !context->texts[part]) return true;
    BIO *in = open_pem(&pems[part]);
    if (!in) return error_no_memory(err);
    size_t count = 0;
    bool ok = true;
    for (X509 *certificate; ok && (certificate = PEM_read_bio_X509(in, NULL, NULL, NULL));
         X509_free(certificate))
        ok = use_certificate(ssl, part, certificate, count++);
    BIO_free(in);
    if (!ok)
        return fail_part(context, part,
                         "holds a certificate that OpenSSL refuses; its key or signature may be too weak",
                         err);
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        return fail_part(context, part, "is cut short or damaged", err);
    ERR_clear_error();
    return count || fail_part(context, part, "holds no PEM certificate", err);
}

static bool load_key(const struct tls_context *context, SSL_CTX *ssl, const struct buffer *pem,
                     struct error *err) {
    if (!SSL_CTX_get0_certificate(ssl)) return true;
    BIO *in = open_pem(pem);
    /* The empty passphrase keeps OpenSSL from asking the terminal for one. */
    EVP_PKEY *key = in ? PEM_read_bio_PrivateKey(in, NULL, NULL, "") : NULL;
    BIO_free(in);
    if (!key) return fail_part(context, PART_KEY, "holds no PEM private key without a passphrase", err);
    bool fits = SSL_CTX_use_PrivateKey(ssl, key) && SSL_CTX_check_private_key(ssl);
    EVP_PKEY_free(key);
    return fits || fail_part(context, PART_KEY, "is not the key of the certificate", err);
}

static int choose_alpn(SSL *session, const unsigned char **chosen, unsigned char *size,
                       const unsigned char *offered, unsigned offered_size, void *context) {
    (void)session, (void)context;
    static const unsigned char ours[] = "\x02h2\x08http/1.1";
    int result =
        SSL_select_next_proto((unsigned char **)chosen, size, ours, sizeof ours - 1, offered, offered_size);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

/* Moves the CAs loaded so far into a store for one purpose, so that those of ca_file vouch for no client. */
static bool keep_cas_for_chain(SSL_CTX *ssl) {
    X509_STORE *fresh = X509_STORE_new();
    if (!fresh) return false;
    SSL_CTX_set1_chain_cert_store(ssl, SSL_CTX_get_cert_store(ssl));
    SSL_CTX_set_cert_store(ssl, fresh);
    return true;
}

static void set_rules(const struct tls_context *context, SSL_CTX *ssl) {
    SSL_CTX_set_min_proto_version(ssl, context->min_version);
    SSL_CTX_set_max_proto_version(ssl, context->max_version);
    SSL_CTX_set_options(ssl, SSL_OP_NO_RENEGOTIATION);
    int demand = context->role == TLS_SERVER ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;
    SSL_CTX_set_verify(ssl, context->verifies ? SSL_VERIFY_PEER | demand : SSL_VERIFY_NONE, NULL);
    /* As in Go, any listed certificate is an anchor, and not only a root. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(ssl), X509_V_FLAG_PARTIAL_CHAIN);
}

static SSL_CTX *build(const struct tls_context *context, const struct buffer *pems, struct error *err) {
    ERR_clear_error();
    bool is_server = context->role == TLS_SERVER;
    SSL_CTX *ssl = SSL_CTX_new(is_server ? TLS_server_method() : TLS_client_method());
    bool ok = (ssl || error_no_memory(err)) && load_certificates(context, ssl, PART_CA, pems, err) &&
              (!is_server || keep_cas_for_chain(ssl) || error_no_memory(err)) &&
              load_certificates(context, ssl, PART_CLIENT_CA, pems, err) &&
              load_certificates(context, ssl, PART_CERTIFICATE, pems, err) &&
              load_key(context, ssl, &pems[PART_KEY], err);
    if (!ok) {
        SSL_CTX_free(ssl);
        return NULL;
    }
    set_rules(context, ssl);
    SSL_CTX_set_mode(ssl, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                              SSL_MODE_RELEASE_BUFFERS);
    if (is_server) {
        SSL_CTX_set_alpn_select_cb(ssl, choose_alpn, NULL);
        SSL_CTX_set_cipher_list(ssl, "ECDHE+AESGCM:ECDHE+CHACHA20");
        SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
        SSL_CTX_set_session_id_context(ssl, (const unsigned char *)"profgate", 8);
    }
    return ssl;
}

/* Compares contents, since mounted secrets change by a swap of links that may keep the time and size. */
static bool refresh(struct tls_context *context, struct error *err) {
    context->checked_ns = clock_monotonic_ns();
    context->recheck = rechecks;
    struct buffer pems[PART_COUNT] = {0};
    uint64_t fingerprint = 0;
    bool ok = true;
    for (int part = 0; ok && part < PART_COUNT; part++) {
        buffer_text(&pems[part], context->texts[part]);
        if (context->files[part] && !file_read(context->files[part], LARGEST_PEM, &pems[part], err))
            ok = error_wrap(err, "tls.%s_file", part_names[part]);
        fingerprint = hash_pair(fingerprint, hash_bytes(buffer_slice(&pems[part])));
    }
    if (ok && (!context->current || fingerprint != context->fingerprint)) {
        SSL_CTX *fresh = build(context, pems, err);
        if ((ok = fresh != NULL)) {
            if (context->current) log_info(context->source, "now using the changed TLS files");
            SSL_CTX_free(context->current);
            context->current = fresh;
            context->fingerprint = fingerprint;
            context->lacks_system_cas = context->trusts_system;
        }
    }
    if (pems[PART_KEY].data) OPENSSL_cleanse(pems[PART_KEY].data, pems[PART_KEY].size);
    for (int part = 0; part < PART_COUNT; part++) buffer_free(&pems[part]);
    return ok;
}

/* The caller frees it. */
static SSL_CTX *current_of(struct tls_context *context, struct error *err) {
    pthread_mutex_lock(&context->lock);
    bool due = context->recheck != rechecks ||
               (context->reload_interval_ns &&
                clock_monotonic_ns() - context->checked_ns >= context->reload_interval_ns);
    if ((due || !context->current) && !refresh(context, err) && context->current)
        log_warn(context->source, "keeping the old TLS files: %s", err->text);
    SSL_CTX *ssl = context->current;
    /* Reading the system's bundle takes tens of milliseconds, which the start can do without. */
    if (context->lacks_system_cas) context->lacks_system_cas = !SSL_CTX_set_default_verify_paths(ssl);
    if (ssl) SSL_CTX_up_ref(ssl);
    pthread_mutex_unlock(&context->lock);
    return ssl;
}

static const char *keep(struct tls_context *context, const char *text) {
    return text && *text ? arena_text(&context->arena, slice_of(text)) : NULL;
}

struct tls_context *tls_context_new(const struct tls_settings *settings, enum tls_role role,
                                    const char *source, struct error *err) {
    if (!tls_settings_check(settings, role, err)) return NULL;
    struct tls_context *context = calloc(1, sizeof *context);
    if (!context) {
        error_no_memory(err);
        return NULL;
    }
    pthread_mutex_init(&context->lock, NULL);
    const char *files[PART_COUNT] = {settings->ca_file, settings->cert_file, settings->key_file,
                                     settings->client_ca_file};
    const char *texts[PART_COUNT] = {settings->ca_pem, settings->cert_pem, settings->key_pem};
    bool has_parts = false;
    for (int part = 0; part < PART_COUNT; part++) {
        context->files[part] = keep(context, files[part]);
        context->texts[part] = keep(context, texts[part]);
        has_parts = has_parts || context->files[part] || context->texts[part];
    }
    context->source = keep(context, source);
    context->server_name = keep(context, settings->server_name_override);
    context->role = role;
    context->min_version = slice_is(slice_of(settings->min_version), "1.3") ? TLS1_3_VERSION : TLS1_2_VERSION;
    context->max_version = slice_is(slice_of(settings->max_version), "1.2") ? TLS1_2_VERSION : 0;
    context->verifies =
        role == TLS_SERVER ? context->files[PART_CLIENT_CA] != NULL : !settings->insecure_skip_verify;
    context->trusts_system =
        role == TLS_CLIENT && context->verifies &&
        (settings->include_system_ca_certs_pool || (!context->files[PART_CA] && !context->texts[PART_CA]));
    context->reload_interval_ns = settings->reload_interval_ns;
    if ((!context->arena.failed || error_no_memory(err)) && (!has_parts || refresh(context, err)))
        return context;
    tls_context_free(context);
    return NULL;
}

void tls_context_free(struct tls_context *context) {
    if (!context) return;
    SSL_CTX_free(context->current);
    pthread_mutex_destroy(&context->lock);
    arena_free(&context->arena);
    free(context);
}

static bool is_address(const char *host) {
    struct in6_addr address;
    return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1;
}

static bool expect_name(X509_VERIFY_PARAM *rules, const char *name) {
    X509_VERIFY_PARAM_set_hostflags(rules, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return is_address(name) ? X509_VERIFY_PARAM_set1_ip_asc(rules, name)
                            : X509_VERIFY_PARAM_set1_host(rules, name, 0);
}

SSL *tls_session_new(struct tls_context *context, const char *host, struct error *err) {
    SSL_CTX *ssl = current_of(context, err);
    if (!ssl) return NULL;
    SSL *session = SSL_new(ssl);
    SSL_CTX_free(ssl);
    if (session && context->role == TLS_SERVER) {
        SSL_set_accept_state(session);
        return session;
    }
    const char *name = context->server_name ? context->server_name : host;
    if (session && expect_name(SSL_get0_param(session), name) &&
        (is_address(name) || SSL_set_tlsext_host_name(session, name))) {
        SSL_set_connect_state(session);
        return session;
    }
    SSL_free(session);
    error_no_memory(err);
    return NULL;
}

bool tls_context_apply(struct tls_context *context, SSL_CTX *target, struct error *err) {
    SSL_CTX *ssl = current_of(context, err);
    if (!ssl) return false;
    set_rules(context, target);
    X509 *certificate = SSL_CTX_get0_certificate(ssl);
    STACK_OF(X509) *chain = NULL;
    SSL_CTX_get0_chain_certs(ssl, &chain);
    bool ok = SSL_CTX_set1_verify_cert_store(target, SSL_CTX_get_cert_store(ssl)) &&
              (!certificate ||
               SSL_CTX_use_cert_and_key(target, certificate, SSL_CTX_get0_privatekey(ssl), chain, 1));
    SSL_CTX_free(ssl);
    return ok || error_no_memory(err);
}
