#include "base/clock.h"
#include "kafka/client.h"

const char *const kafka_encodings[] = {"otlp_proto", "otlp_json", NULL};

/* librdkafka makes its own TLS sessions, and has no say in versions or in the server's name. */
#define TLS_ROW(name, kind, ...)                                                                             \
    { .key = #name, .type = (kind), .offset = offsetof(struct tls_settings, name), __VA_ARGS__ }
static const struct setting tls_rows[] = {
    TLS_ROW(insecure, SETTING_BOOL, .preset = "false", .help = "Uses no TLS, as if this block were absent."),
    TLS_ROW(insecure_skip_verify, SETTING_BOOL, .preset = "false", .help = "Takes any broker's certificate."),
    TLS_ROW(ca_file, SETTING_STRING, .help = "The brokers' CAs, in place of the system's."),
    TLS_ROW(ca_pem, SETTING_STRING, .help = "The text of ca_file, in its place."),
    TLS_ROW(cert_file, SETTING_STRING, .help = "Our certificate in PEM, for brokers that ask for one."),
    TLS_ROW(cert_pem, SETTING_STRING, .help = "The text of cert_file, in its place."),
    TLS_ROW(key_file, SETTING_STRING, .help = "Its private key in PEM, with no passphrase."),
    TLS_ROW(key_pem, SETTING_STRING, .secret = true, .help = "The text of key_file, in its place."),
    {0},
};

static bool validate_tls(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    return tls_settings_check(settings, TLS_CLIENT, err);
}

static const struct setting_group tls_group = {tls_rows, sizeof(struct tls_settings), validate_tls};

static const struct setting sasl_rows[] = {
    {SETTING("username", SETTING_STRING, struct kafka_sasl_settings, username), .required = true,
     .help = "The user to log in as."},
    {SETTING("password", SETTING_STRING, struct kafka_sasl_settings, password), .required = true,
     .secret = true, .help = "With PLAIN and no `tls`, it crosses the network in the clear."},
    {SETTING("mechanism", SETTING_ENUM, struct kafka_sasl_settings, mechanism), .required = true,
     .choices = kafka_mechanisms, .help = "SCRAM with Kafka 4 needs librdkafka 2.6.1 or later."},
    {0},
};

const char *const kafka_mechanisms[] = {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", NULL};

static const struct setting_group sasl_group = {sasl_rows, sizeof(struct kafka_sasl_settings), NULL};

static const struct setting auth_rows[] = {
    {.key = "sasl", .type = SETTING_SECTION, .group = &sasl_group, .help = "Logs in to the brokers."},
    {0},
};

static const struct setting_group auth_group = {auth_rows, sizeof(struct kafka_sasl_settings *), NULL};

static const struct setting metadata_rows[] = {
    {.key = "refresh_interval",
     .type = SETTING_DURATION,
     .preset = "30s",
     .min = 100 * NS_PER_MS,
     .max = 3600 * NS_PER_S,
     .help = "How often to look for new topics and partitions."},
    {0},
};

static const struct setting_group metadata_group = {metadata_rows, sizeof(int64_t), NULL};

static const struct setting rows[] = {
    {SETTING("brokers", SETTING_STRINGS, struct kafka_client_settings, brokers),
     .preset = "['localhost:9092']",
     .help = "The brokers to ask first, as HOST:PORT. An entry may list several, with commas."},
    {SETTING("client_id", SETTING_STRING, struct kafka_client_settings, client_id), .preset = "profgate",
     .help = "Our name in the brokers' logs and quotas."},
    {SETTING("tls", SETTING_SECTION, struct kafka_client_settings, tls), .group = &tls_group,
     .help = "Turns TLS on."},
    {SETTING("auth", SETTING_GROUP, struct kafka_client_settings, sasl), .group = &auth_group},
    {SETTING("metadata", SETTING_GROUP, struct kafka_client_settings, refresh_interval_ns),
     .group = &metadata_group},
    {0},
};

static bool validate(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    const struct kafka_client_settings *own = settings;
    bool ok = own->brokers.count;
    for (size_t i = 0; i < own->brokers.count; i++)
        ok &= *own->brokers.items[i] && !strstr(own->brokers.items[i], "://");
    return ok || error_set(err, ERROR_INPUT, "brokers: name at least one, each as HOST:PORT with no scheme");
}

const struct setting_group kafka_client_group = {rows, sizeof(struct kafka_client_settings), validate};

bool kafka_check_topic(const char *key, const char *name, struct error *err) {
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    return (length && !name[length] && length <= KAFKA_LONGEST_TOPIC) ||
           error_set(err, ERROR_INPUT,
                     "%s: \"%s\" is no topic's name; use up to %d letters, digits, . _ and -", key, name,
                     KAFKA_LONGEST_TOPIC);
}
