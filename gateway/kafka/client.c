#include "kafka/client.h"

#include "base/clock.h"
#include "base/log.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <syslog.h>

#define TROUBLE_LASTS_NS (60 * NS_PER_S)
#define LONGEST_RECONNECT_MS 2000
#define CLOSE_WAIT_S 5
#define LAST_COMMIT_WAIT_NS (4 * NS_PER_S) /* A rebalance waits for each member's heartbeat, every 3 s. */
#define COMMIT_PAUSE_NS (10 * NS_PER_MS)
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
    options->failed = rd_kafka_conf_set(options->conf, name, text, why, sizeof why) != RD_KAFKA_CONF_OK;
    if (options->failed) error_set(&options->why, ERROR_INPUT, "librdkafka: %s", why);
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
    if (brokers.failed) error_no_memory(&options.why);
    options.failed |= brokers.failed;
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

static int ms_until(int64_t deadline_ns) {
    return (int)(MAX(deadline_ns - clock_monotonic_ns(), 0) / NS_PER_MS);
}

/* A commit that is sent while the consumer rejoins its group names the old generation, and costs it its
 * partitions. The coordinator answers in order, so once it has answered any question, the joining is over. */
static bool wait_out_joining(rd_kafka_t *consumer, int64_t deadline_ns) {
    rd_kafka_topic_partition_list_t *assigned;
    if (rd_kafka_assignment(consumer, &assigned)) return false;
    bool ok = assigned->cnt && !rd_kafka_committed(consumer, assigned, ms_until(deadline_ns));
    rd_kafka_topic_partition_list_destroy(assigned);
    return ok;
}

/* librdkafka's own last commit is tried once, whatever the other members are doing. */
static void commit_between_rebalances(rd_kafka_t *consumer) {
    rd_kafka_queue_t *results = rd_kafka_queue_new(consumer);
    int64_t deadline_ns = clock_monotonic_ns() + LAST_COMMIT_WAIT_NS;
    while (ms_until(deadline_ns) && wait_out_joining(consumer, deadline_ns) &&
           !rd_kafka_commit_queue(consumer, NULL, results, NULL, NULL)) {
        rd_kafka_event_t *result = rd_kafka_queue_poll(results, ms_until(deadline_ns));
        bool is_too_early = result && rd_kafka_event_error(result) == RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS;
        rd_kafka_event_destroy(result);
        if (!is_too_early) break;
        nanosleep(&(struct timespec){.tv_nsec = COMMIT_PAUSE_NS}, NULL);
    }
    rd_kafka_queue_destroy(results);
}

static void *close_and_free(void *context) {
    struct kafka_client *client = context;
    if (client->prepare) client->prepare(client->context);
    if (rd_kafka_type(client->handle) == RD_KAFKA_CONSUMER) {
        commit_between_rebalances(client->handle);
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
