/* OpenSSL's failures in words that name the cause and the cure. */
#include "net/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

static const char *verify_words(long result, bool of_client) {
    switch (result) {
    case X509_V_ERR_CERT_HAS_EXPIRED: return "has expired; renew it";
    case X509_V_ERR_CERT_NOT_YET_VALID: return "is not valid yet; check the clocks";
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return "is for another host name; use a name that it lists, or set tls.server_name_override";
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
        return of_client ? "is from an unknown CA; add that CA to tls.client_ca_file"
                         : "is from an unknown CA; add that CA to tls.ca_file";
    default: return NULL;
    }
}

static bool explain_certificate(long result, bool of_client, struct error *err) {
    const char *whose = of_client ? "client" : "server", *words = verify_words(result, of_client);
    if (words) return error_set(err, ERROR_RETRYABLE, "the %s's certificate %s", whose, words);
    return error_set(err, ERROR_RETRYABLE, "the %s's certificate is refused: %s", whose,
                     X509_verify_cert_error_string(result));
}

bool tls_explain_verify(long x509_result, struct error *err) {
    return explain_certificate(x509_result, false, err);
}

const char *tls_reason_words(int reason) {
    switch (reason) {
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE:
        return "the client showed no certificate, and tls.client_ca_file asks for one";
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
        return "the server asks for a client certificate; set tls.cert_file and tls.key_file";
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA: return "the peer refused our certificate as from an unknown CA";
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED: return "the peer refused our certificate as expired";
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
        return "the peer refused our certificate; check its host names, its CA and its dates";
    case SSL_R_HTTP_REQUEST:
    case SSL_R_WRONG_VERSION_NUMBER: return "the peer does not speak TLS; turn TLS on there, or off here";
    case SSL_R_UNSUPPORTED_PROTOCOL:
    case SSL_R_TLSV1_ALERT_PROTOCOL_VERSION:
        return "we share no TLS version with the peer; see tls.min_version and tls.max_version";
    default: return NULL;
    }
}

bool tls_explain(SSL *session, int result, struct error *err) {
    int system_cause = errno, kind = SSL_get_error(session, result);
    unsigned long code = ERR_peek_error();
    int reason = ERR_GET_LIB(code) == ERR_LIB_SSL ? ERR_GET_REASON(code) : 0;
    const char *words = tls_reason_words(reason);
    if (!words && code) words = ERR_reason_error_string(code);
    if (!words)
        words = kind == SSL_ERROR_SYSCALL && system_cause ? strerror(system_cause)
                                                          : "the peer closed the connection";
    ERR_clear_error();
    long verdict = SSL_get_verify_result(session);
    if (verdict != X509_V_OK && SSL_get_verify_mode(session) != SSL_VERIFY_NONE)
        return explain_certificate(verdict, SSL_is_server(session), err);
    return error_set(err, ERROR_RETRYABLE, "%s", words);
}
