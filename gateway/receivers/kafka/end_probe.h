/* receivers/kafka/end_probe.h: asks the brokers where partitions end. A paused one gets no fetches to say so,
 * just when its lag matters, and librdkafka's call for it blocks, so each probe has a thread. */
#pragma once

#include <librdkafka/rdkafka.h>

struct end_probe;

/* Takes the list. NULL on failure. */
struct end_probe *end_probe_start(rd_kafka_t *handle, rd_kafka_topic_partition_list_t *partitions);

/* NULL until it is done. An entry with no answer has a negative offset. */
const rd_kafka_topic_partition_list_t *end_probe_result(const struct end_probe *probe);

void end_probe_free(void *probe); /* Waits for it. Accepts NULL. */
