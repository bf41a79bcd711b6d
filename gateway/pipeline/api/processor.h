/* pipeline/api/processor.h: a processor has either `process` alone, or shards. It owns no thread and reads no
 * clock, so `convert` and unit tests drive it with component_open(), these hooks and an output of their own.
 */
#pragma once

#include "pipeline/api/component.h"

/* Collects what a processor emits. Each message goes on in the pipeline of its signal, after the hook
 * returns. A zeroed one is ready. */
struct processor_output {
    VECTOR(struct message) messages;
    /* From `tick`: held messages whose key has changed. They are consumed anew, in the shard of that key. */
    VECTOR(struct message) rerouted;
    uint64_t lost[ITEM_KIND_COUNT]; /* For want of memory. The pipeline counts and logs these as dropped. */
};

void processor_emit(struct processor_output *output, struct message *message); /* Takes the message. */
void processor_output_free(struct processor_output *output);                   /* Releases what is in it. */

struct holdings {
    size_t bytes;
    uint64_t items[ITEM_KIND_COUNT];
};

struct processor_ops {
    /* Stateless: any worker, several at once. Changes the message in place, or releases it to filter it out.
     * The pipeline counts the difference in items, as created or dropped. A failure drops the message. */
    bool (*process)(struct component *self, struct message *message, struct error *err);
    bool merges; /* Fewer items in a message that goes on count as merged. */

    /* Optional; loop thread. False makes the pipeline's receivers push back, with this text. */
    bool (*admits)(struct component *self, struct error *err);

    /* With state. One worker at a time is inside a shard, and a JVM's messages reach it in arrival order.
     * `now_ns` is monotonic; in a partition's shard it is that partition's clock. Count what you create,
     * merge and drop with component_count(). */
    void *(*shard_new)(struct component *self); /* NULL when memory runs out. */
    void (*shard_free)(void *shard);

    /* Messages with equal keys reach the same shard; so do many others. Any worker. Without this hook the key
     * is message_jvm_key(). JFR is decoded before the shard is entered, and output is encoded after it is
     * left. */
    uint64_t (*shard_key)(const struct component *self, const struct message *message);

    /* Take the message to hold or emit it. After a failure, one that is still there is counted as dropped. */
    bool (*consume)(void *shard, struct message *message, int64_t now_ns, struct processor_output *output,
                    struct error *err);
    void (*tick)(void *shard, int64_t now_ns, struct processor_output *output); /* About every 50 ms. */
    void (*flush)(void *shard, int64_t now_ns,
                  struct processor_output *output); /* Emits all. The shard may be used again. */

    /* Past the memory budget: emit or forget the oldest, about `bytes` of it. Without this hook, `flush`
     * runs. */
    void (*shed)(void *shard, size_t bytes, int64_t now_ns, struct processor_output *output);
    struct holdings (*holdings)(const void *shard); /* Asked after every call, so keep running totals. */

    /* One instance serves all the pipelines that name it, at most one of each signal; any other processor has
     * an instance for each pipeline. Emit only the signals in self->signals. A metrics pipeline may name it
     * among its processors or, to get only what it makes, as a receiver. */
    bool joins_pipelines;

    bool mixes_jvms;    /* It merges the data of many JVMs, so a partition gets no shard of its own. */
    bool holds_briefly; /* A reply may wait for what it holds: see sending_queue.wait_for_result. */
};
