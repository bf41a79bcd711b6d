/* Which entry goes next. The subqueue with the fewest sends in progress has its turn, and of equals the one
 * with the oldest entry, so a single sender keeps the order of arrival. So do exporters that send ahead. */
#include "base/clock.h"
#include "pipeline/delivery/queue_internal.h"

/* A backend that has failed for this long is tried with a new entry as well, in case only the old ones are at
 * fault. The time doubles, since each such entry is then retried too. */
#define FIRST_PROBE_NS (10 * NS_PER_S)
#define HANGING_NS NS_PER_S /* With no consumer free for this long, their sends count as hanging. */

static uint64_t key_of(enum signal signal, const struct tenant *tenant) {
    return hash_pair(hash_bytes(slice_of(tenant->name)), signal);
}

struct subqueue *subqueue_find(const struct queue *queue, enum signal signal, const struct tenant *tenant) {
    return map_get_pointer(&queue->subqueue_by_key, key_of(signal, tenant));
}

struct subqueue *subqueue_for(struct queue *queue, const struct export_request *outgoing) {
    struct subqueue *subqueue = subqueue_find(queue, outgoing->signal, &outgoing->tenant);
    if (subqueue) return subqueue;
    subqueue = calloc(1, sizeof *subqueue);
    if (!subqueue) return NULL;
    subqueue->key = key_of(outgoing->signal, &outgoing->tenant);
    if (!map_put_pointer(&queue->subqueue_by_key, subqueue->key, subqueue)) {
        free(subqueue);
        return NULL;
    }
    LIST_INSERT_HEAD(&queue->subqueues, subqueue, link);
    return subqueue;
}

void subqueue_free_if_empty(struct queue *queue, struct subqueue *subqueue) {
    if (subqueue->load.requests) return;
    map_remove(&queue->subqueue_by_key, subqueue->key);
    LIST_REMOVE(subqueue, link);
    free(subqueue);
}

static bool keeps_order(const struct sender_pool *pool) {
    return pool->exporter->component.type->exporter->sends_in_order;
}

static size_t consumers(const struct sender_pool *pool) {
    return (size_t)pool->exporter->delivery->queue.num_consumers;
}

static bool has_due_retry(const struct subqueue *subqueue, int64_t now_ns) {
    return subqueue->delayed.count && subqueue->due_ns <= now_ns;
}

static bool is_held_back(const struct subqueue *subqueue, const struct sender_pool *pool) {
    if (keeps_order(pool)) return subqueue->delayed.count;
    return subqueue->unanswered && subqueue->unanswered + subqueue->sending >= consumers(pool);
}

static bool may_send_new(const struct subqueue *subqueue, const struct sender_pool *pool, int64_t now_ns) {
    if (!subqueue->waiting.count) return false;
    return !is_held_back(subqueue, pool) || (!keeps_order(pool) && now_ns >= subqueue->probe_ns);
}

/* Sends that hang for one signal or tenant must leave a way for the others. */
static bool has_consumer(const struct subqueue *subqueue, const struct sender_pool *pool, int64_t now_ns) {
    if (pool->sending < consumers(pool)) return true;
    return now_ns - pool->all_busy_ns > HANGING_NS && !subqueue->sending && !subqueue->failing;
}

struct subqueue *subqueue_next(const struct sender_pool *pool, int64_t now_ns, int64_t *due_ns) {
    struct subqueue *best = NULL, *subqueue;
    uint64_t oldest = 0;
    size_t fewest = 0;
    bool sends_ahead = pool->exporter->component.type->exporter->send_ahead;
    LIST_FOREACH(subqueue, &pool->queue->subqueues, link) {
        bool retries = has_due_retry(subqueue, now_ns);
        if (due_ns && subqueue->delayed.count && !retries) *due_ns = MIN(*due_ns, subqueue->due_ns);
        if (!has_consumer(subqueue, pool, now_ns) || !(retries || may_send_new(subqueue, pool, now_ns)))
            continue;
        uint64_t number = retries ? subqueue->delayed.first->number : subqueue->waiting.first->number;
        size_t sending = sends_ahead ? 0 : subqueue->sending;
        if (best && (sending > fewest || (sending == fewest && number > oldest))) continue;
        fewest = sending;
        best = subqueue;
        oldest = number;
    }
    return best;
}

static void find_due_time(struct subqueue *subqueue) {
    subqueue->due_ns = INT64_MAX;
    for (const struct entry *entry = subqueue->delayed.first; entry; entry = entry->next)
        subqueue->due_ns = MIN(subqueue->due_ns, entry->due_ns);
}

static struct entry *take_retry(struct subqueue *subqueue, int64_t now_ns, size_t most_bytes) {
    struct entry *previous = NULL, *entry = subqueue->delayed.first;
    while (entry->due_ns > now_ns) {
        previous = entry;
        entry = entry->next;
    }
    if (entry->size > most_bytes) return NULL;
    entry_list_remove(&subqueue->delayed, previous);
    /* Entries that failed together are due together, which spares most of the searches. */
    if (!entry->next || entry->next->due_ns != subqueue->due_ns) find_due_time(subqueue);
    return entry;
}

struct entry *subqueue_take(struct subqueue *subqueue, const struct sender_pool *pool, int64_t now_ns,
                            size_t most_bytes) {
    if (has_due_retry(subqueue, now_ns)) return take_retry(subqueue, now_ns, most_bytes);
    if (!may_send_new(subqueue, pool, now_ns) || subqueue->waiting.first->size > most_bytes) return NULL;
    if (is_held_back(subqueue, pool)) subqueue->probe_ns = now_ns + (now_ns - subqueue->failing_since_ns);
    return entry_list_remove(&subqueue->waiting, NULL);
}

void subqueue_delay(struct subqueue *subqueue, struct entry *entry, int64_t now_ns) {
    /* One that was delayed before the backend last took data is at fault itself, or unlucky. */
    bool is_new = !entry->interval_ns;
    if (is_new && !subqueue->unanswered++) {
        subqueue->failing_since_ns = now_ns;
        subqueue->probe_ns = now_ns + FIRST_PROBE_NS;
    }
    subqueue->due_ns = subqueue->delayed.count ? MIN(subqueue->due_ns, entry->due_ns) : entry->due_ns;
    entry_list_append(&subqueue->delayed, entry);
}

void subqueue_put_back(struct subqueue *subqueue, struct entry *entry) {
    entry->next = subqueue->waiting.first;
    subqueue->waiting.first = entry;
    if (!subqueue->waiting.count++) subqueue->waiting.last = entry;
}

void subqueue_hasten(struct subqueue *subqueue, int64_t due_ns) {
    for (struct entry *entry = subqueue->delayed.first; entry; entry = entry->next)
        if (!entry->is_put_off) entry->due_ns = MIN(entry->due_ns, due_ns);
    find_due_time(subqueue);
}

void subqueue_reset(struct subqueue *subqueue) {
    struct entry_list delayed = subqueue->delayed;
    subqueue->unanswered = 0;
    if (!delayed.count) return;
    for (struct entry *entry = delayed.first; entry; entry = entry->next) entry->interval_ns = 0;
    delayed.last->next = subqueue->waiting.first;
    subqueue->waiting.first = delayed.first;
    if (!subqueue->waiting.count) subqueue->waiting.last = delayed.last;
    subqueue->waiting.count += delayed.count;
    subqueue->delayed = (struct entry_list){0};
}
