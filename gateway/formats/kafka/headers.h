/* formats/kafka/headers.h: the headers of our Kafka messages. docs/formats.md has the format, which is
 * stored. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#define KAFKA_FORMAT_VERSION 1
#define KAFKA_MOST_PARTS 4096

/* Stored in queues: never renumber. */
enum kafka_kind {
    KAFKA_UNNAMED,
    KAFKA_JFR,
    KAFKA_PROFILES,
    KAFKA_TRACES,
    KAFKA_METRICS,
    KAFKA_LOGS,
    KAFKA_KIND_COUNT,
};

struct kafka_part {
    uint64_t id;
    uint32_t index, count; /* A message that is whole has a count of 0. */
};

/* Zeroed, it stands for a message with no headers, such as a Collector's. */
struct kafka_headers {
    enum kafka_kind kind;
    struct slice tenant; /* Borrowed. */
    struct kafka_part part;
};

/* Takes in one header. Those of other programs are passed over. */
bool kafka_header_read(struct kafka_headers *headers, const char *name, struct slice value,
                       struct error *err);

/* False as soon as `add` is. A value lasts only for its call. */
bool kafka_headers_write(const struct kafka_headers *headers,
                         bool (*add)(void *context, const char *name, struct slice value), void *context);
