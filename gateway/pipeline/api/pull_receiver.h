/* pipeline/api/pull_receiver.h: for a receiver that fetches its data, and keeps its own place in it. Loop
 * thread only.
 */
#pragma once

#include "pipeline/api/partition.h"
#include "pipeline/api/receiver.h"

/* Whether a request would be taken now. Unlike a refusal, a false is neither counted nor logged. */
bool pull_may_submit(struct component *self, enum signal signal, const struct tenant *tenant,
                     struct error *why);

/* With ingest_on_settled(). Submit a partition's requests one at a time, each after the last one's response.
 */
void ingest_set_partition(struct ingest_request *incoming, struct partition *partition);

struct pull_flush {
    /* All that processors hold of these is sent on, and they are closed. None of their requests may lack a
     * response. */
    struct partition *const *partitions;
    size_t partition_count;
    /* Then what may be held outside a partition's shards. Processors that join signals hold none that came
     * with a partition, and are left alone unless `without_partition` data is wanted too. */
    bool shared, without_partition;
};

/* A worker does it soon, and the requests then settle. False when memory runs out. */
bool pull_flush(struct component *self, struct pull_flush flush);

struct pull_dead_letter {
    enum signal signal;
    struct slice body;
    const char *reason;
    void (*done)(void *context); /* On the loop, later. It does not run if a shutdown comes first. */
    void *context;
};

/* Has a worker keep a message that cannot be read as a dead letter, and log it. It copies the texts. When
 * memory runs out, it only logs, and gives false. */
bool pull_keep_dead_letter(struct component *self, struct pull_dead_letter letter);
