#include "net/tls.h"
#include "settings/setting.h"

static const struct setting shared_rows[] = {
    {SETTING("cert_file", SETTING_STRING, struct tls_settings, cert_file),
     .help = "Our certificate in PEM, followed by its chain."},
    {SETTING("cert_pem", SETTING_STRING, struct tls_settings, cert_pem),
     .help = "The text of cert_file, in its place."},
    {SETTING("key_file", SETTING_STRING, struct tls_settings, key_file),
     .help = "The certificate's private key in PEM, with no passphrase."},
    {SETTING("key_pem", SETTING_STRING, struct tls_settings, key_pem), .secret = true,
     .help = "The text of key_file, in its place."},
    {SETTING("min_version", SETTING_STRING, struct tls_settings, min_version), .preset = "1.2",
     .help = "The oldest TLS version allowed: 1.2 or 1.3."},
    {SETTING("max_version", SETTING_STRING, struct tls_settings, max_version),
     .help = "The newest TLS version allowed."},
    {SETTING("reload_interval", SETTING_DURATION, struct tls_settings, reload_interval_ns), .preset = "1m",
     .help = "How often the files are checked for changes. With 0, only SIGHUP checks them."},
    {0},
};

static const struct setting_group shared = {.rows = shared_rows, .size = sizeof(struct tls_settings)};

const struct setting tls_server_settings[] = {
    {.type = SETTING_INLINE, .group = &shared},
    {SETTING("client_ca_file", SETTING_STRING, struct tls_settings, client_ca_file),
     .help = "Turns mutual TLS on: each client must show a certificate from one of these CAs."},
    {SETTING("ca_file", SETTING_STRING, struct tls_settings, ca_file),
     .help = "CAs that complete the chain of cert_file, if it holds one certificate only. It does not turn "
             "mutual TLS on."},
    {0},
};

const struct setting tls_client_settings[] = {
    {SETTING("insecure", SETTING_BOOL, struct tls_settings, insecure), .preset = "false",
     .help = "Uses no TLS for an endpoint that has no scheme."},
    {SETTING("insecure_skip_verify", SETTING_BOOL, struct tls_settings, insecure_skip_verify),
     .preset = "false", .help = "Uses TLS, but takes any certificate."},
    {SETTING("ca_file", SETTING_STRING, struct tls_settings, ca_file),
     .help = "The CAs to trust, in place of the system's."},
    {SETTING("ca_pem", SETTING_STRING, struct tls_settings, ca_pem),
     .help = "The text of ca_file, in its place."},
    {SETTING("include_system_ca_certs_pool", SETTING_BOOL, struct tls_settings, include_system_ca_certs_pool),
     .preset = "false", .help = "Trusts the system's CAs beside those of ca_file."},
    {SETTING("server_name_override", SETTING_STRING, struct tls_settings, server_name_override),
     .help = "The name that the server's certificate must have, in place of the endpoint's host."},
    {.type = SETTING_INLINE, .group = &shared},
    {0},
};

static bool is_set(const char *text) {
    return text && *text;
}

bool tls_is_wanted_by_server(const struct tls_settings *settings) {
    return is_set(settings->cert_file) || is_set(settings->cert_pem);
}

bool tls_settings_equal(const struct tls_settings *a, const struct tls_settings *b) {
#define SAME(field) slice_equal(slice_of(a->field), slice_of(b->field))
    return SAME(ca_file) && SAME(ca_pem) && SAME(cert_file) && SAME(cert_pem) && SAME(key_file) &&
           SAME(key_pem) && SAME(min_version) && SAME(max_version) && SAME(client_ca_file) &&
           SAME(server_name_override) && a->insecure == b->insecure &&
           a->insecure_skip_verify == b->insecure_skip_verify &&
           a->include_system_ca_certs_pool == b->include_system_ca_certs_pool;
#undef SAME
}

static bool check_one_source(const char *name, const char *file, const char *pem, struct error *err) {
    return !is_set(file) || !is_set(pem) ||
           error_set(err, ERROR_INPUT, "%s_pem: set either this or %s_file", name, name);
}

static bool check_version(const char *key, const char *version, struct error *err) {
    return !is_set(version) || strcmp(version, "1.2") == 0 || strcmp(version, "1.3") == 0 ||
           error_set(err, ERROR_INPUT, "%s: \"%s\" is not a TLS version that we speak; write 1.2 or 1.3", key,
                     version);
}

bool tls_settings_check(const struct tls_settings *settings, enum tls_role role, struct error *err) {
    bool has_certificate = tls_is_wanted_by_server(settings),
         has_key = is_set(settings->key_file) || is_set(settings->key_pem);
    if (has_certificate != has_key)
        return error_set(err, ERROR_INPUT, "a certificate and its key go together; set %s too",
                         has_key ? "cert_file" : "key_file");
    if (role == TLS_SERVER && !has_certificate &&
        (is_set(settings->client_ca_file) || is_set(settings->ca_file)))
        return error_set(err, ERROR_INPUT, "a CA alone does not turn TLS on; set cert_file and key_file too");
    if (is_set(settings->min_version) && is_set(settings->max_version) &&
        strcmp(settings->min_version, settings->max_version) > 0)
        return error_set(err, ERROR_INPUT, "max_version: it is older than min_version");
    return check_one_source("ca", settings->ca_file, settings->ca_pem, err) &&
           check_one_source("cert", settings->cert_file, settings->cert_pem, err) &&
           check_one_source("key", settings->key_file, settings->key_pem, err) &&
           check_version("min_version", settings->min_version, err) &&
           check_version("max_version", settings->max_version, err);
}
