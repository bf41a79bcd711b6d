#include "receivers/kafka/settings.h"

#include "base/clock.h"

const char *const kafka_initial_offsets[] = {"earliest", "latest", NULL};

static const struct setting source_rows[] = {
    {SETTING("topics", SETTING_STRINGS, struct kafka_source, topics),
     .help = "Topics of this signal alone, as a Collector writes them."},
    {SETTING("encoding", SETTING_ENUM, struct kafka_source, encoding), .choices = kafka_encodings,
     .preset = "otlp_proto", .help = "Of the messages in those topics."},
    {0},
};

static const struct setting_group source_group = {source_rows, sizeof(struct kafka_source), NULL};

static const struct setting autocommit_rows[] = {
    {.key = "interval",
     .type = SETTING_DURATION,
     .preset = "1s",
     .min = 10 * NS_PER_MS,
     .max = 3600 * NS_PER_S,
     .help = "How often to commit the offsets up to which all is exported or durably queued."},
    {0},
};

static const struct setting_group autocommit_group = {autocommit_rows, sizeof(int64_t), NULL};

#define SOURCE(name, signal, topic)                                                                          \
    {                                                                                                        \
        .key = (name), .type = SETTING_GROUP,                                                                \
        .offset = offsetof(struct kafka_receiver_settings, sources[signal]), .group = &source_group,         \
        .preset = "{topics: [" topic "]}"                                                                    \
    }

const struct setting kafka_receiver_rows[] = {
    {.type = SETTING_INLINE,
     .offset = offsetof(struct kafka_receiver_settings, client),
     .group = &kafka_client_group},
    {SETTING("topics", SETTING_STRINGS, struct kafka_receiver_settings, shared_topics),
     .help = "Topics that other gateways write with `topic`. They replace the topics of each signal."},
    SOURCE("profiles", SIGNAL_PROFILES, "otlp_profiles"),
    SOURCE("traces", SIGNAL_TRACES, "otlp_spans"),
    SOURCE("metrics", SIGNAL_METRICS, "otlp_metrics"),
    SOURCE("logs", SIGNAL_LOGS, "otlp_logs"),
    {SETTING("group_id", SETTING_STRING, struct kafka_receiver_settings, group_id), .preset = "profgate",
     .help = "The gateways of one group share the partitions."},
    {SETTING("initial_offset", SETTING_ENUM, struct kafka_receiver_settings, initial_offset),
     .choices = kafka_initial_offsets, .preset = "earliest",
     .help = "Where to start in a partition for which the group has committed nothing."},
    {SETTING("session_timeout", SETTING_DURATION, struct kafka_receiver_settings, session_timeout_ns),
     .preset = "10s", .min = NS_PER_S, .max = 1800 * NS_PER_S,
     .help = "A gateway that is silent for this long loses its partitions."},
    {SETTING("heartbeat_interval", SETTING_DURATION, struct kafka_receiver_settings, heartbeat_interval_ns),
     .preset = "3s", .min = 10 * NS_PER_MS,
     .help = "How often it gives a sign of life, and hears of a rebalance."},
    {SETTING("rebalance_timeout", SETTING_DURATION, struct kafka_receiver_settings, rebalance_timeout_ns),
     .preset = "20s", .max = 1800 * NS_PER_S,
     .help = "The longest that a partition which leaves waits for its data to be exported. Its next owner "
             "reads again what was not."},
    {SETTING("autocommit", SETTING_GROUP, struct kafka_receiver_settings, commit_interval_ns),
     .group = &autocommit_group},
    {SETTING("max_fetch_size", SETTING_SIZE, struct kafka_receiver_settings, max_fetch_size),
     .preset = "4MiB", .min = KIB, .max = 256 * MIB,
     .help = "The most to fetch from a broker at once. A larger message still comes."},
    {SETTING("max_partition_fetch_size", SETTING_SIZE, struct kafka_receiver_settings,
             max_partition_fetch_size),
     .preset = "1MiB", .min = KIB, .max = 256 * MIB, .help = "The same, for each partition."},
    {SETTING("max_fetch_wait", SETTING_DURATION, struct kafka_receiver_settings, max_fetch_wait_ns),
     .preset = "100ms", .min = NS_PER_MS, .max = 30 * NS_PER_S,
     .help = "How long a broker holds a fetch for which it has nothing."},
    {SETTING("max_inflated_size", SETTING_SIZE, struct kafka_receiver_settings, max_inflated_size),
     .preset = "256MiB", .min = KIB,
     .help =
         "A message that unpacks to more, or to more than `service.memory_budget` allows, is a dead letter."},
    {.type = SETTING_INLINE,
     .offset = offsetof(struct kafka_receiver_settings, recording),
     .group = &recording_group},
    {0},
};

enum signal kafka_signal_of_topic(const struct kafka_receiver_settings *settings, const char *topic) {
    for (enum signal signal = 0; signal < SIGNAL_COUNT && !settings->shared_topics.count; signal++)
        for (size_t i = 0; i < settings->sources[signal].topics.count; i++)
            if (!strcmp(settings->sources[signal].topics.items[i], topic)) return signal;
    return SIGNAL_COUNT;
}

static bool check_source(const struct kafka_receiver_settings *own, enum signal signal, struct error *err) {
    const struct setting_strings *topics = &own->sources[signal].topics;
    for (size_t i = 0; i < topics->count; i++) {
        if (!kafka_check_topic(signal_name(signal), topics->items[i], err)) return false;
        enum signal first = kafka_signal_of_topic(own, topics->items[i]);
        if (first < signal)
            return error_set(err, ERROR_INPUT,
                             "%s: \"%s\" is a topic of %s too; name a topic that gateways share under the "
                             "receiver's own `topics`",
                             signal_name(signal), topics->items[i], signal_name(first));
    }
    return topics->count || error_set(err, ERROR_INPUT, "%s: name at least one topic", signal_name(signal));
}

bool kafka_receiver_validate(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    const struct kafka_receiver_settings *own = settings;
    if (!*own->group_id) return error_set(err, ERROR_INPUT, "group_id: it must not be empty");
    if (own->heartbeat_interval_ns >= own->session_timeout_ns)
        return error_set(err, ERROR_INPUT, "session_timeout: it must be longer than heartbeat_interval");
    for (size_t i = 0; i < own->shared_topics.count; i++)
        if (!kafka_check_topic("topics", own->shared_topics.items[i], err)) return false;
    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++)
        if (!check_source(own, signal, err)) return false;
    return true;
}
