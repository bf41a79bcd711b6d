/* net/tls.h: the Collector's `tls` settings, and OpenSSL contexts that follow their files.
 * Threads: any thread may use a context. */
#pragma once

#include "base/buffer.h"
#include "settings/setting.h"

#include <openssl/types.h>

/* A text that is not set is NULL or empty. */
struct tls_settings {
    const char *ca_file, *ca_pem, *cert_file, *cert_pem, *key_file, *key_pem;
    const char *min_version, *max_version;
    int64_t reload_interval_ns;
    const char *client_ca_file;                                        /* Servers only. */
    bool insecure, insecure_skip_verify, include_system_ca_certs_pool; /* Clients only, as is the next. */
    const char *server_name_override;
};

extern const struct setting tls_server_settings[],
    tls_client_settings[]; /* Both fill a struct tls_settings. */

enum tls_role { TLS_SERVER, TLS_CLIENT };

bool tls_is_wanted_by_server(const struct tls_settings *settings);
bool tls_settings_equal(const struct tls_settings *a, const struct tls_settings *b);
bool tls_settings_check(const struct tls_settings *settings, enum tls_role role,
                        struct error *err); /* No I/O. */

struct tls_context;

/* Copies the settings and reads their files. Afterwards it looks at the files at most once a
 * `reload_interval`, when a session is made. Files that no longer load are logged under `source`, and the old
 * ones stay in use. */
struct tls_context *tls_context_new(const struct tls_settings *settings, enum tls_role role,
                                    const char *source, struct error *err);
void tls_context_free(struct tls_context *context); /* Accepts NULL. Its sessions live on. */

/* Makes every context look at its files before its next session: for SIGHUP. */
void tls_recheck_files(void);

/* A server's session offers h2 and http/1.1. A client's sends and verifies `host` (a name or an address
 * without brackets), or `server_name_override`. Set the socket and a client's ALPN yourself. Free with
 * SSL_free(). */
SSL *tls_session_new(struct tls_context *context, const char *host, struct error *err);

/* For CURLOPT_SSL_CTX_FUNCTION: gives `target` the current certificate, key, trusted CAs, versions and
 * verification. The host name is not checked: leave CURLOPT_SSL_VERIFYHOST on. */
bool tls_context_apply(struct tls_context *context, SSL_CTX *target, struct error *err);

/* After an SSL call on this thread failed with `result`: says which it was of an expired certificate, an
 * unknown CA, a wrong host name, a missing client certificate or a peer without TLS. ERROR_RETRYABLE; returns
 * false. */
bool tls_explain(SSL *session, int result, struct error *err);
bool tls_explain_verify(long x509_result, struct error *err); /* The same words, for an X509_V_ERR code. */
const char *tls_reason_words(int reason);                     /* The same, for an SSL_R_ code; or NULL. */
