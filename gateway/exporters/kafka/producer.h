/* exporters/kafka/producer.h: hands values to librdkafka, and waits for the broker's word on each.
 * Any thread may call. */
#pragma once

#include "exporters/kafka/settings.h"
#include "formats/kafka/headers.h"
#include "pipeline/api/blob.h"

/* What a message takes of a limit besides its value: its key, headers and framing, and its batch's. */
#define KAFKA_MESSAGE_OVERHEAD 512

struct kafka_record {
    const char *topic;
    struct kafka_headers headers;
    struct slice key, value;
    struct blob *storage; /* Where the value lies. */
    size_t part_size;     /* A larger value goes in parts. */
};

struct flight; /* One value on its way. */

struct kafka_client *producer_open(const struct kafka_exporter_settings *settings, const char *source,
                                   struct error *err);

/* It does not block. NULL when memory runs out. */
struct flight *flight_start(struct kafka_client *producer, const struct kafka_record *record);

/* Waits for all its parts, until `deadline_ns` or until `cancel_fd` is readable. Gives the first error. */
rd_kafka_resp_err_t flight_wait(struct flight *flight, int64_t deadline_ns, int cancel_fd);
void flight_release(struct flight *flight);
