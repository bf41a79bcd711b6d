/* pipeline/graph/shards.h: a processor's state, split so that workers seldom meet. Any thread may call.
 * It counts what goes in and out, and charges what is held to the memory budget. */
#pragma once

#include "pipeline/api/partition.h"
#include "pipeline/api/processor.h"

/* Those that all sources share. A shard for each partition follows them. */
#define SHARD_COUNT 64

static inline size_t shard_of_partition(const struct partition *partition) {
    return SHARD_COUNT + partition_slot(partition);
}

static inline size_t shards_in_use(void) {
    return SHARD_COUNT + partition_slots_used();
}

struct shards;

struct shards *shards_new(struct component *processor); /* NULL when memory runs out. */
void shards_free(struct shards *shards);                /* Accepts NULL. */

bool shards_is_busy(struct shards *shards, const struct message *message); /* Its shard, at this moment. */

/* Takes the message, even on failure. */
bool shards_consume(struct shards *shards, struct message *message, struct processor_output *output,
                    struct error *err);
void shards_tick(struct shards *shards, size_t position, struct processor_output *output);
void shards_flush(struct shards *shards, size_t position, struct processor_output *output);
void shards_shed(struct shards *shards, size_t position, size_t bytes, struct processor_output *output);

/* Flushes, and frees what the processor keeps beyond that. */
void shards_clear(struct shards *shards, size_t position, struct processor_output *output);

size_t shards_bytes_at(const struct shards *shards, size_t position);
struct holdings shards_holdings(const struct shards *shards);
