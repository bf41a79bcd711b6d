/* exporters/kafka/settings.h: the settings of the kafka exporter. */
#pragma once

#include "kafka/client.h"
#include "pipeline/api/message.h"

/* A batch of messages must fit a broker's limit too, and its refusal does not say which limit that is. */
#define KAFKA_BATCH_SIZE (64 * KIB)

struct kafka_destination {
    const char *topic;
    enum kafka_encoding encoding;
};

struct kafka_producer_settings {
    int64_t max_message_bytes, linger_ns;
    int required_acks, compression; /* In the lists below. */
};

extern const char *const kafka_acks[], *const kafka_compressions[];

struct kafka_exporter_settings {
    struct kafka_client_settings client;
    const char *shared_topic;
    struct kafka_destination destinations[SIGNAL_COUNT];
    struct setting_strings partition_by;
    struct kafka_producer_settings producer;
    int64_t timeout_ns;
};

extern const struct setting kafka_exporter_rows[];
bool kafka_exporter_validate(void *settings, struct arena *arena, struct error *err);
