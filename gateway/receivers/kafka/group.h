/* receivers/kafka/group.h: a receiver's membership of its consumer group, and the claims that come with it.
 * Threads: the loop's, which polls whatever the pipelines do, so back-pressure costs no membership. */
#pragma once

#include "receivers/kafka/claim.h"

struct consumer_group {
    struct kafka_reader reader;
    const struct kafka_receiver_settings *settings;
    struct kafka_client *client; /* NULL once it has left. */
    rd_kafka_queue_t *events;
    unsigned subscribed_signals;
    VECTOR(struct claim *) claims;
    rd_kafka_topic_partition_list_t *revoked; /* A revocation that librdkafka waits for us to confirm. */
    bool is_stopping;
    int64_t handover_deadline_ns, polled_ns, probed_ns;
    struct end_probe *probe;
    uint64_t assigned, lost; /* Partitions, so far. */
};

/* Into a zeroed group. `wake_fd` is an eventfd that turns readable when there is something to poll. */
bool group_open(struct consumer_group *group, struct component *self, int wake_fd, struct error *err);

bool group_poll(struct consumer_group *group); /* True if there is more. */
void group_tick(struct consumer_group *group); /* About every 50 ms. */

/* It reads no more, hands its partitions over as in a rebalance, and then leaves. */
void group_stop(struct consumer_group *group);
void group_close(struct consumer_group *group); /* Leaves at once, and frees all. */
