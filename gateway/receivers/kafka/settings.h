/* receivers/kafka/settings.h: the settings of the kafka receiver. */
#pragma once

#include "kafka/client.h"
#include "receivers/recording.h"

struct kafka_source {
    struct setting_strings topics;
    enum kafka_encoding encoding;
};

extern const char *const kafka_initial_offsets[];

struct kafka_receiver_settings {
    struct kafka_client_settings client;
    struct setting_strings shared_topics;
    struct kafka_source sources[SIGNAL_COUNT];
    const char *group_id;
    int initial_offset; /* In kafka_initial_offsets. */
    int64_t session_timeout_ns, heartbeat_interval_ns, rebalance_timeout_ns, commit_interval_ns;
    int64_t max_fetch_size, max_partition_fetch_size, max_fetch_wait_ns, max_inflated_size;
    struct recording_settings recording;
};

extern const struct setting kafka_receiver_rows[];
bool kafka_receiver_validate(void *settings, struct arena *arena, struct error *err);

/* The signal whose `topics` has it; SIGNAL_COUNT for a shared topic. */
enum signal kafka_signal_of_topic(const struct kafka_receiver_settings *settings, const char *topic);
