#include "net/kafka_client.h"

#include "base/clock.h"
#include "base/log.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <syslog.h>

#define TROUBLE_LASTS_NS (60 * NS_PER_S)
#define LONGEST_RECONNECT_MS 2000
#define CLOSE_WAIT_S 3
/* Older ones repeat their nonce in SCRAM's last message, which Kafka 4 refuses. */
#define FIRST_WITH_SOUND_SCRAM 0x02060100

struct kafka_client {
    rd_kafka_t *handle;
    void (*prepare)(void *context);
    void *context;
    pthread_mutex_t lock;
    struct error trouble;
    int64_t trouble_ns;
    char source[];
};

void kafka_set(struct kafka_options *options, const char *name, const char *text) {
    char why[256];
    if (options->failed || !text || !*text) return;
    if (rd_kafka_conf_set(options->conf, name, text, why, sizeof why) != RD_KAFKA_CONF_OK)
        options->failed = !error_set(&options->why, ERROR_INPUT, "librdkafka: %s", why);
}

void kafka_set_number(struct kafka_options *options, const char *name, int64_t number) {
    char text[24];
    snprintf(text, sizeof text, "%lld", (long long)number);
    kafka_set(options, name, text);
}

static void set_tls(struct kafka_options *options, const struct tls_settings *tls) {
    kafka_set(options, "ssl.ca.location", tls->ca_file);
    kafka_set(options, "ssl.ca.pem", tls->ca_pem);
    kafka_set(options, "ssl.certificate.location", tls->cert_file);
    kafka_set(options, "ssl.certificate.pem", tls->cert_pem);
    kafka_set(options, "ssl.key.location", tls->key_file);
    kafka_set(options, "ssl.key.pem", tls->key_pem);
    kafka_set(options, "enable.ssl.certificate.verification", tls->insecure_skip_verify ? "false" : "true");
    kafka_set(options, "ssl.endpoint.identification.algorithm", tls->insecure_skip_verify ? "none" : "https");
}

struct kafka_options kafka_options_new(const struct kafka_client_settings *settings) {
    static const char *const protocols[2][2] = {{"plaintext", "ssl"}, {"sasl_plaintext", "sasl_ssl"}};
    struct kafka_options options = {.conf = rd_kafka_conf_new()};
    struct buffer brokers = {0};
    for (size_t i = 0; i < settings->brokers.count; i++)
        buffer_printf(&brokers, "%s%s", i ? "," : "", settings->brokers.items[i]);
    kafka_set(&options, "bootstrap.servers", buffer_terminate(&brokers));
    if (brokers.failed) options.failed = !error_no_memory(&options.why);
    buffer_free(&brokers);
    kafka_set(&options, "client.id", settings->client_id);
    kafka_set_number(&options, "topic.metadata.refresh.interval.ms",
                     settings->refresh_interval_ns / NS_PER_MS);
    kafka_set_number(&options, "reconnect.backoff.max.ms", LONGEST_RECONNECT_MS);
    kafka_set(&options, "socket.nagle.disable", "true");
    kafka_set(&options, "socket.keepalive.enable", "true");
    kafka_set(&options, "log.thread.name", "false");
    bool with_tls = settings->tls && !settings->tls->insecure;
    kafka_set(&options, "security.protocol", protocols[settings->sasl != NULL][with_tls]);
    if (with_tls) set_tls(&options, settings->tls);
    if (settings->sasl) {
        kafka_set(&options, "sasl.mechanism", kafka_mechanisms[settings->sasl->mechanism]);
        kafka_set(&options, "sasl.username", settings->sasl->username);
        kafka_set(&options, "sasl.password", settings->sasl->password);
    }
    return options;
}

static void complain(struct kafka_client *client, const char *text) {
    struct error trouble;
    if (strstr(text, "mechanism SCRAM") && rd_kafka_version() < FIRST_WITH_SOUND_SCRAM)
        error_set(
            &trouble, ERROR_RETRYABLE,
            "%s. Kafka 4 refuses the SCRAM of librdkafka %s even with the right password: install 2.6.1 "
            "or later, or use PLAIN over TLS",
            text, rd_kafka_version_str());
    else
        error_set(&trouble, ERROR_RETRYABLE, "%s", text);
    log_warn(client->source, "%s", trouble.text);
    pthread_mutex_lock(&client->lock);
    client->trouble = trouble;
    client->trouble_ns = clock_monotonic_ns();
    pthread_mutex_unlock(&client->lock);
}

static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *text) {
    struct kafka_client *client = rd_kafka_opaque(handle);
    if (level <= LOG_WARNING)
        complain(client, text);
    else
        log_debug(client->source, "%s: %s", facility, text);
}

void kafka_client_report(struct kafka_client *client, rd_kafka_event_t *event) {
    switch (rd_kafka_event_error(event)) {
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__SSL:
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN: return;
    default: complain(client, rd_kafka_event_error_string(event));
    }
}

bool kafka_client_trouble(struct kafka_client *client, struct error *trouble) {
    pthread_mutex_lock(&client->lock);
    bool is_recent = client->trouble_ns && clock_monotonic_ns() - client->trouble_ns < TROUBLE_LASTS_NS;
    *trouble = client->trouble;
    pthread_mutex_unlock(&client->lock);
    return is_recent;
}

struct kafka_client *kafka_client_open(rd_kafka_type_t type, struct kafka_options *options,
                                       const char *source, struct error *err) {
    struct kafka_client *client = options->failed ? NULL : malloc(sizeof *client + strlen(source) + 1);
    if (client) {
        *client = (struct kafka_client){.lock = PTHREAD_MUTEX_INITIALIZER};
        memcpy(client->source, source, strlen(source) + 1);
        rd_kafka_conf_set_opaque(options->conf, client);
        rd_kafka_conf_set_log_cb(options->conf, on_log);
        char why[256];
        if ((client->handle = rd_kafka_new(type, options->conf, why, sizeof why))) return client;
        error_set(err, ERROR_INPUT, "librdkafka: %s", why);
    } else if (options->failed) {
        *err = options->why;
    } else {
        error_no_memory(err);
    }
    rd_kafka_conf_destroy(options->conf);
    free(client);
    return NULL;
}

rd_kafka_t *kafka_handle(const struct kafka_client *client) {
    return client->handle;
}

static void *close_and_free(void *context) {
    struct kafka_client *client = context;
    if (client->prepare) client->prepare(client->context);
    if (rd_kafka_type(client->handle) == RD_KAFKA_CONSUMER) {
        rd_kafka_consumer_close(client->handle);
    } else {
        rd_kafka_purge(client->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
        rd_kafka_flush(client->handle, CLOSE_WAIT_S * 1000);
    }
    rd_kafka_destroy(client->handle);
    free(client);
    return NULL;
}

void kafka_client_close(struct kafka_client *client, void (*prepare)(void *context), void *context) {
    if (!client) return;
    client->prepare = prepare;
    client->context = context;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = !pthread_create(&thread, NULL, close_and_free, client);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSE_WAIT_S;
    if (!started)
        close_and_free(client);
    else if (pthread_timedjoin_np(thread, NULL, &deadline))
        pthread_detach(thread);
}
