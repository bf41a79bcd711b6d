#include "pipeline/graph/shards.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "pipeline/api/memory.h"

#include <inttypes.h>
#include <pthread.h>

struct shard {
    pthread_mutex_t lock;
    void *state;
    atomic_size_t bytes;
    _Atomic uint64_t items[ITEM_KIND_COUNT];
};

struct shards {
    struct component *processor;
    const struct processor_ops *ops;
    struct shard *_Atomic all[SHARD_COUNT + MOST_PARTITIONS]; /* Each is made by its first message. */
};

struct shards *shards_new(struct component *processor) {
    struct shards *shards = calloc(1, sizeof *shards);
    if (!shards) return NULL;
    shards->processor = processor;
    shards->ops = processor->type->processor;
    return shards;
}

void shards_free(struct shards *shards) {
    for (size_t i = 0; shards && i < shards_in_use(); i++) {
        struct shard *shard = shards->all[i];
        if (!shard) continue;
        if (shard->state) shards->ops->shard_free(shard->state);
        memory_refund(MEMORY_HELD, shard->bytes);
        pthread_mutex_destroy(&shard->lock);
        free(shard);
    }
    free(shards);
}

static int64_t now_at(size_t position) {
    return position < SHARD_COUNT ? clock_monotonic_ns()
                                  : partition_now_ns(partition_at(position - SHARD_COUNT));
}

static void leave(struct shards *shards, struct shard *shard) {
    struct holdings now =
        shard->state && shards->ops->holdings ? shards->ops->holdings(shard->state) : (struct holdings){0};
    memory_charge(MEMORY_HELD, now.bytes);
    memory_refund(MEMORY_HELD, atomic_exchange(&shard->bytes, now.bytes));
    for (size_t kind = 0; kind < ITEM_KIND_COUNT; kind++) shard->items[kind] = now.items[kind];
    pthread_mutex_unlock(&shard->lock);
}

static void count_output(const struct shards *shards, const struct processor_output *output) {
    VECTOR_EACH(message, &output->messages)
        component_count(shards->processor, message_item_kind(message), FLOW_OUT, message_items(message));
    for (enum item_kind kind = 0; kind < ITEM_KIND_COUNT; kind++) {
        if (!output->lost[kind]) continue;
        component_count(shards->processor, kind, FLOW_DROPPED, output->lost[kind]);
        log_error(shards->processor->id, "dropped %" PRIu64 " %s: out of memory", output->lost[kind],
                  item_kind_name(kind));
    }
}

/* NULL when memory runs out. */
static struct shard *make_and_enter(struct shards *shards, size_t position) {
    struct shard *shard = shards->all[position];
    if (!shard) {
        struct shard *fresh = malloc(sizeof *fresh);
        if (!fresh) return NULL;
        *fresh = (struct shard){.lock = PTHREAD_MUTEX_INITIALIZER};
        if (atomic_compare_exchange_strong(&shards->all[position], &shard, fresh))
            shard = fresh;
        else
            free(fresh);
    }
    pthread_mutex_lock(&shard->lock);
    return shard;
}

static const struct partition *partition_of(const struct shards *shards, const struct message *message) {
    return shards->ops->mixes_jvms ? NULL : ticket_partition(message->ticket);
}

static size_t shared_position(const struct shards *shards, const struct message *message) {
    const struct processor_ops *ops = shards->ops;
    uint64_t key = ops->shard_key ? ops->shard_key(shards->processor, message) : message_jvm_key(message);
    return hash_pair(key, 0) % SHARD_COUNT;
}

static struct shard *enter_for(struct shards *shards, const struct message *message, size_t *position) {
    const struct partition *partition = partition_of(shards, message);
    if (partition) {
        struct shard *shard = make_and_enter(shards, *position = shard_of_partition(partition));
        /* Asked under the lock, so that nothing gets in after shards_clear(). */
        if (!shard || partition_is_open(partition)) return shard;
        pthread_mutex_unlock(&shard->lock);
    }
    return make_and_enter(shards, *position = shared_position(shards, message));
}

bool shards_is_busy(struct shards *shards, const struct message *message) {
    const struct partition *partition = partition_of(shards, message);
    struct shard *shard =
        shards->all[partition ? shard_of_partition(partition) : shared_position(shards, message)];
    if (!shard) return false;
    if (pthread_mutex_trylock(&shard->lock)) return true;
    pthread_mutex_unlock(&shard->lock);
    return false;
}

static bool consume(struct shards *shards, struct message *message, struct processor_output *output,
                    struct error *err) {
    size_t position;
    struct shard *shard = enter_for(shards, message, &position);
    if (shard && !shard->state) shard->state = shards->ops->shard_new(shards->processor);
    bool ok = shard && shard->state
                  ? shards->ops->consume(shard->state, message, now_at(position), output, err)
                  : error_no_memory(err);
    if (shard) leave(shards, shard);
    if (!ok)
        component_count(shards->processor, message_item_kind(message), FLOW_DROPPED, message_items(message));
    message_release(message);
    return ok;
}

bool shards_consume(struct shards *shards, struct message *message, struct processor_output *output,
                    struct error *err) {
    component_count(shards->processor, message_item_kind(message), FLOW_IN, message_items(message));
    bool ok = consume(shards, message, output, err);
    count_output(shards, output);
    return ok;
}

/* NULL for a shard that has no state. */
static struct shard *enter(struct shards *shards, size_t position) {
    struct shard *shard = shards->all[position];
    if (!shard) return NULL;
    pthread_mutex_lock(&shard->lock);
    if (shard->state) return shard;
    pthread_mutex_unlock(&shard->lock);
    return NULL;
}

void shards_tick(struct shards *shards, size_t position, struct processor_output *output) {
    struct shard *shard = shards->ops->tick ? enter(shards, position) : NULL;
    if (!shard) return;
    shards->ops->tick(shard->state, now_at(position), output);
    leave(shards, shard);
    VECTOR_EACH(message, &output->rerouted) {
        struct error err;
        if (!consume(shards, message, output, &err))
            log_error(shards->processor->id, "dropped held data: %s", err.text);
    }
    count_output(shards, output);
}

void shards_flush(struct shards *shards, size_t position, struct processor_output *output) {
    struct shard *shard = enter(shards, position);
    if (!shard) return;
    shards->ops->flush(shard->state, now_at(position), output);
    leave(shards, shard);
    count_output(shards, output);
}

void shards_clear(struct shards *shards, size_t position, struct processor_output *output) {
    struct shard *shard = enter(shards, position);
    if (!shard) return;
    shards->ops->flush(shard->state, now_at(position), output);
    shards->ops->shard_free(shard->state);
    shard->state = NULL;
    leave(shards, shard);
    count_output(shards, output);
}

void shards_shed(struct shards *shards, size_t position, size_t bytes, struct processor_output *output) {
    if (!shards->ops->shed) return shards_flush(shards, position, output);
    struct shard *shard = enter(shards, position);
    if (!shard) return;
    shards->ops->shed(shard->state, bytes, now_at(position), output);
    leave(shards, shard);
    count_output(shards, output);
}

size_t shards_bytes_at(const struct shards *shards, size_t position) {
    const struct shard *shard = shards->all[position];
    return shard ? shard->bytes : 0;
}

struct holdings shards_holdings(const struct shards *shards) {
    struct holdings total = {0};
    for (size_t i = 0; i < shards_in_use(); i++) {
        const struct shard *shard = shards->all[i];
        if (!shard) continue;
        total.bytes += shard->bytes;
        for (size_t kind = 0; kind < ITEM_KIND_COUNT; kind++) total.items[kind] += shard->items[kind];
    }
    return total;
}
