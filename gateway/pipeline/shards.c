#include "pipeline/shards.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "pipeline/memory.h"

#include <inttypes.h>
#include <pthread.h>

struct shard {
    pthread_mutex_t lock;
    void *_Atomic state; /* Made by the first message. */
    atomic_size_t bytes;
    _Atomic uint64_t items[ITEM_KIND_COUNT];
};

struct shards {
    struct component *processor;
    const struct processor_ops *ops;
    struct shard all[SHARD_COUNT];
};

struct shards *shards_new(struct component *processor) {
    struct shards *shards = calloc(1, sizeof *shards);
    if (!shards) return NULL;
    shards->processor = processor;
    shards->ops = processor->type->processor;
    for (size_t i = 0; i < SHARD_COUNT; i++) pthread_mutex_init(&shards->all[i].lock, NULL);
    return shards;
}

void shards_free(struct shards *shards) {
    if (!shards) return;
    for (struct shard *shard = shards->all; shard < shards->all + SHARD_COUNT; shard++) {
        if (shard->state) shards->ops->shard_free(shard->state);
        memory_refund(MEMORY_HELD, shard->bytes);
        pthread_mutex_destroy(&shard->lock);
    }
    free(shards);
}

static void leave(struct shards *shards, struct shard *shard, struct outlet *outlet) {
    struct holdings now =
        shard->state && shards->ops->holdings ? shards->ops->holdings(shard->state) : (struct holdings){0};
    memory_charge(MEMORY_HELD, now.bytes);
    memory_refund(MEMORY_HELD, atomic_exchange(&shard->bytes, now.bytes));
    for (size_t kind = 0; kind < ITEM_KIND_COUNT; kind++) shard->items[kind] = now.items[kind];
    pthread_mutex_unlock(&shard->lock);

    VECTOR_EACH(message, &outlet->messages)
        component_count(shards->processor, message_item_kind(message), FLOW_OUT, message_items(message));
    for (enum item_kind kind = 0; kind < ITEM_KIND_COUNT; kind++) {
        if (!outlet->lost[kind]) continue;
        component_count(shards->processor, kind, FLOW_DROPPED, outlet->lost[kind]);
        log_error(shards->processor->id, "dropped %" PRIu64 " %s: out of memory", outlet->lost[kind],
                  item_kind_name(kind));
    }
}

bool shards_consume(struct shards *shards, struct message *message, struct outlet *outlet,
                    struct error *err) {
    const struct processor_ops *ops = shards->ops;
    uint64_t key = ops->shard_key ? ops->shard_key(shards->processor, message) : message_jvm_key(message);
    struct shard *shard = &shards->all[hash_pair(key, 0) % SHARD_COUNT];
    component_count(shards->processor, message_item_kind(message), FLOW_IN, message_items(message));
    pthread_mutex_lock(&shard->lock);
    if (!shard->state) shard->state = ops->shard_new(shards->processor);
    bool ok = shard->state ? ops->consume(shard->state, message, clock_monotonic_ns(), outlet, err)
                           : error_no_memory(err);
    leave(shards, shard, outlet);
    if (!ok)
        component_count(shards->processor, message_item_kind(message), FLOW_DROPPED, message_items(message));
    message_release(message);
    return ok;
}

/* NULL for a shard that was never used. */
static struct shard *enter(struct shards *shards, size_t position) {
    struct shard *shard = &shards->all[position];
    if (!shard->state) return NULL;
    pthread_mutex_lock(&shard->lock);
    return shard;
}

void shards_tick(struct shards *shards, size_t position, struct outlet *outlet) {
    struct shard *shard = shards->ops->tick ? enter(shards, position) : NULL;
    if (!shard) return;
    shards->ops->tick(shard->state, clock_monotonic_ns(), outlet);
    leave(shards, shard, outlet);
}

void shards_flush(struct shards *shards, size_t position, struct outlet *outlet) {
    struct shard *shard = enter(shards, position);
    if (!shard) return;
    shards->ops->flush(shard->state, clock_monotonic_ns(), outlet);
    leave(shards, shard, outlet);
}

void shards_shed(struct shards *shards, size_t position, size_t bytes, struct outlet *outlet) {
    if (!shards->ops->shed) return shards_flush(shards, position, outlet);
    struct shard *shard = enter(shards, position);
    if (!shard) return;
    shards->ops->shed(shard->state, bytes, clock_monotonic_ns(), outlet);
    leave(shards, shard, outlet);
}

size_t shards_bytes_at(const struct shards *shards, size_t position) {
    return shards->all[position].bytes;
}

struct holdings shards_holdings(const struct shards *shards) {
    struct holdings total = {0};
    for (const struct shard *shard = shards->all; shard < shards->all + SHARD_COUNT; shard++) {
        total.bytes += shard->bytes;
        for (size_t kind = 0; kind < ITEM_KIND_COUNT; kind++) total.items[kind] += shard->items[kind];
    }
    return total;
}
