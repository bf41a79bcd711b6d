/* receivers/kafka/delivery.h: one message from Kafka, from its fetch to its parsing. */
#pragma once

#include "formats/kafka/headers.h"
#include "receivers/kafka/settings.h"

struct kafka_delivery {
    struct kafka_delivery *next;
    int64_t offset, stamp_ns; /* 0 for no timestamp. */
    enum signal signal;
    uint32_t format; /* Of its upload. */
    struct tenant tenant;
    struct kafka_part part;
    struct buffer value;
    char *fault; /* Why its headers cannot be read, or NULL. */
};

/* Copies the message, which would else keep all of its fetch in memory. `signal` is its topic's. NULL when
 * memory runs out. */
struct kafka_delivery *delivery_new(const struct kafka_receiver_settings *settings, enum signal signal,
                                    const rd_kafka_message_t *message);
void delivery_free(struct kafka_delivery *delivery); /* Accepts NULL. */

static inline size_t delivery_bytes(const struct kafka_delivery *delivery) {
    return sizeof *delivery + delivery->value.size;
}

/* The hook of receiver_ops. */
bool delivery_parse(struct component *self, const struct ingest_request *incoming,
                    struct parse_context *parsing, struct error *err);
