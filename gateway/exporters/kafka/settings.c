#include "exporters/kafka/settings.h"

#include "base/clock.h"

const char *const kafka_acks[] = {"all", "-1", "1", "0", NULL};
const char *const kafka_compressions[] = {"none", "gzip", "snappy", "lz4", "zstd", NULL};

static const struct setting destination_rows[] = {
    {SETTING("topic", SETTING_STRING, struct kafka_destination, topic),
     .help = "The topic of this signal alone, which a Collector can read."},
    {SETTING("encoding", SETTING_ENUM, struct kafka_destination, encoding), .choices = kafka_encodings,
     .preset = "otlp_proto", .help = "Of the messages in that topic."},
    {0},
};

static const struct setting_group destination_group = {destination_rows, sizeof(struct kafka_destination),
                                                       NULL};

static const struct setting producer_rows[] = {
    {SETTING("max_message_bytes", SETTING_SIZE, struct kafka_producer_settings, max_message_bytes),
     .preset = "1000000", .min = KAFKA_BATCH_SIZE, .max = 64 * MIB,
     .help = "The topic's limit. Anything larger is split."},
    {SETTING("required_acks", SETTING_ENUM, struct kafka_producer_settings, required_acks),
     .choices = kafka_acks, .preset = "all",
     .help =
         "Who must have a message before it counts as sent: all replicas in sync (also -1), the leader, or "
         "nobody."},
    {SETTING("compression", SETTING_ENUM, struct kafka_producer_settings, compression),
     .choices = kafka_compressions, .preset = "none",
     .help =
         "Kafka's own compression, for the topics of one signal. Messages in `topic` are packed with zstd "
         "already."},
    {SETTING("linger", SETTING_DURATION, struct kafka_producer_settings, linger_ns), .preset = "5ms",
     .max = 30 * NS_PER_S, .help = "How long a message waits for others to share its request."},
    {0},
};

static const struct setting_group producer_group = {producer_rows, sizeof(struct kafka_producer_settings),
                                                    NULL};

#define DESTINATION(name, signal, topic)                                                                     \
    {                                                                                                        \
        .key = (name), .type = SETTING_GROUP,                                                                \
        .offset = offsetof(struct kafka_exporter_settings, destinations[signal]),                            \
        .group = &destination_group, .preset = "{topic: " topic "}"                                          \
    }

const struct setting kafka_exporter_rows[] = {
    {.type = SETTING_INLINE,
     .offset = offsetof(struct kafka_exporter_settings, client),
     .group = &kafka_client_group},
    {SETTING("topic", SETTING_STRING, struct kafka_exporter_settings, shared_topic),
     .help = "One topic for all signals and for raw JFR chunks, which other gateways read. It replaces the "
             "topics of each signal."},
    DESTINATION("profiles", SIGNAL_PROFILES, "otlp_profiles"),
    DESTINATION("traces", SIGNAL_TRACES, "otlp_spans"),
    DESTINATION("metrics", SIGNAL_METRICS, "otlp_metrics"),
    DESTINATION("logs", SIGNAL_LOGS, "otlp_logs"),
    {SETTING("partition_by", SETTING_STRINGS, struct kafka_exporter_settings, partition_by),
     .preset = "[service.name, service.instance.id]",
     .help = "Data of one tenant that agrees in these resource attributes goes to one partition. Name only "
             "those that both a JVM's chunks and its spans have."},
    {SETTING("producer", SETTING_GROUP, struct kafka_exporter_settings, producer), .group = &producer_group},
    {SETTING("timeout", SETTING_DURATION, struct kafka_exporter_settings, timeout_ns), .preset = "5s",
     .min = 100 * NS_PER_MS, .max = 60 * NS_PER_S,
     .help = "The longest that one attempt waits for the broker."},
    {0},
};

bool kafka_exporter_validate(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    const struct kafka_exporter_settings *own = settings;
    if (own->producer.linger_ns / NS_PER_MS >= own->timeout_ns / NS_PER_MS)
        return error_set(err, ERROR_INPUT, "timeout: it must be longer than producer.linger");
    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        const struct kafka_destination *destination = &own->destinations[signal];
        if (!kafka_check_topic(signal_name(signal), destination->topic, err)) return false;
        if (own->shared_topic && destination->encoding != KAFKA_OTLP_PROTO)
            return error_set(err, ERROR_INPUT,
                             "%s: a shared topic has its own encoding; remove this or `topic`",
                             signal_name(signal));
    }
    return !own->shared_topic || kafka_check_topic("topic", own->shared_topic, err);
}
