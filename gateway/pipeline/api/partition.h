/* pipeline/api/partition.h: an ordered part of a source that has all of its JVMs' data, as a Kafka partition
 * does. Processors keep its data in shards of its own, which run on its clock and can be flushed alone.
 * Ownership: counted, on the loop thread. Tickets point to it, so its requests' completions keep it alive. */
#pragma once

#include "base/util.h"

#define MOST_PARTITIONS 4096

struct partition;

/* Loop thread. */

struct partition *partition_new(void);                           /* NULL past MOST_PARTITIONS. */
struct partition *partition_retain(struct partition *partition); /* Both accept NULL. */
void partition_release(struct partition *partition);

/* Before each message: the clock moves as far as the messages' timestamps have. */
void partition_reach(struct partition *partition, int64_t stamp_ns);

/* While nothing is left to read, the clock moves as the gateway's does. */
void partition_idle(struct partition *partition, int64_t elapsed_ns);

/* Data that still has its tickets then goes to the shards that all sources share. */
void partition_close(struct partition *partition);

/* Any thread. */

size_t partition_slot(const struct partition *partition); /* Used again after the last release. */
size_t partition_slots_used(void);                        /* Never falls. */
const struct partition *partition_at(size_t slot);
uint64_t partition_serial(const struct partition *partition); /* Never used again; 0 for NULL. */
bool partition_is_open(const struct partition *partition);
int64_t partition_now_ns(const struct partition *partition);

/* True if the clock has moved by `step_ns` since the last true. One thread at a time. */
bool partition_take_step(struct partition *partition, int64_t step_ns);
