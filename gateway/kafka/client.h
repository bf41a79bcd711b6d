/* kafka/client.h: what Kafka's exporter and receiver share: their settings, and a librdkafka handle that
 * logs as we do and closes in bounded time. */
#pragma once

#include "net/tls.h"

#include <librdkafka/rdkafka.h>

#define KAFKA_LONGEST_TOPIC 249

enum kafka_encoding { KAFKA_OTLP_PROTO, KAFKA_OTLP_JSON };
extern const char *const kafka_encodings[], *const kafka_mechanisms[];

struct kafka_sasl_settings {
    const char *username, *password;
    int mechanism; /* In kafka_mechanisms. */
};

struct kafka_client_settings {
    struct setting_strings brokers;
    const char *client_id;
    const struct tls_settings *tls;         /* Or NULL. */
    const struct kafka_sasl_settings *sasl; /* Likewise. */
    int64_t refresh_interval_ns;
};

extern const struct setting_group kafka_client_group; /* For a SETTING_INLINE row. */

bool kafka_check_topic(const char *key, const char *name, struct error *err);

/* librdkafka's configuration. It keeps its first error: set everything, then open. */
struct kafka_options {
    rd_kafka_conf_t *conf;
    bool failed;
    struct error why;
};

struct kafka_options kafka_options_new(const struct kafka_client_settings *settings);
void kafka_set(struct kafka_options *options, const char *name, const char *text); /* Not if it is empty. */
void kafka_set_number(struct kafka_options *options, const char *name, int64_t number);

struct kafka_client;

/* Takes the options. It connects in the background, so a broker that is down is no error. NULL on failure. */
struct kafka_client *kafka_client_open(rd_kafka_type_t type, struct kafka_options *options,
                                       const char *source, struct error *err);
rd_kafka_t *kafka_handle(const struct kafka_client *client);

/* Any thread. What librdkafka last complained of, if that was lately; else false. */
bool kafka_client_trouble(struct kafka_client *client, struct error *trouble);

/* Any thread. Logs an error event, unless librdkafka's own log has told of it. */
void kafka_client_report(struct kafka_client *client, rd_kafka_event_t *event);

/* A consumer commits and leaves its group, and a producer fails what is unsent. `prepare`, if not NULL, runs
 * first, and may block. Without a broker this takes long, so after a few seconds it goes on in the
 * background. Accepts NULL. */
void kafka_client_close(struct kafka_client *client, void (*prepare)(void *context), void *context);
