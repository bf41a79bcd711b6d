/* When a queue is full, and for whom. */
#include "base/clock.h"
#include "base/text.h"
#include "pipeline/api/memory.h"
#include "pipeline/delivery/queue.h"
#include "pipeline/delivery/queue_internal.h"

#include <inttypes.h>

/* A full queue still takes a signal or tenant that is not the cause: one that the backend takes, and that
 * holds less than the first figure. Memory and storage may then fill up to the second. */
#define SMALL_PERCENT 10
#define CEILING_PERCENT 125

#define MOST_UNWRITTEN_LETTERS 1024

/* Longer than a burst, or than the reply of a slow backend. */
#define GROWTH_PERIOD_NS (4 * NS_PER_S)
#define RISES_TO_WARN 3
#define GROWTH_WARNING_INTERVAL_NS (60 * NS_PER_S)

static const struct queue_settings *settings_of(const struct queue *queue) {
    return &queue->exporter->delivery->queue;
}

size_t queue_memory_room(void) {
    return MAX(memory_limit(MEMORY_QUEUES) / MAX(queue_count, 1), 1);
}

void queue_measure(const struct queue *queue, const struct load *load, uint64_t *size, uint64_t *capacity) {
    const struct queue_settings *settings = settings_of(queue);
    uint64_t sizes[] = {
        [SIZER_REQUESTS] = load->requests, [SIZER_ITEMS] = load->items, [SIZER_BYTES] = load->bytes};
    *size = sizes[settings->enabled ? settings->sizer : SIZER_REQUESTS];
    *capacity = (uint64_t)(settings->enabled ? settings->queue_size : settings->num_consumers);
}

/* In percent of each limit. */
struct fullness {
    uint64_t size, memory, storage;
};

static struct fullness fullness_of(const struct queue *queue, const struct load *load) {
    uint64_t size, capacity;
    queue_measure(queue, load, &size, &capacity);
    return (struct fullness){.size = size * 100 / capacity,
                             .memory = load->memory * 100 / queue_memory_room()};
}

static unsigned highest(struct fullness fullness) {
    return (unsigned)MIN(MAX(MAX(fullness.size, fullness.memory), fullness.storage), 1000);
}

static struct storage *storage_for(const struct queue *queue, const struct traffic *traffic) {
    bool needs_copy = !traffic || queue_copies(settings_of(queue), traffic->is_paced, traffic->is_awaited);
    return needs_copy ? queue->storage : NULL;
}

static struct fullness total_fullness(const struct queue *queue, const struct traffic *traffic) {
    struct fullness fullness = fullness_of(queue, &queue->load);
    struct storage *storage = storage_for(queue, traffic);
    if (storage) fullness.storage = storage_percent_full(storage, NULL);
    return fullness;
}

static bool is_small(const struct queue *queue, const struct subqueue *subqueue) {
    struct fullness fullness = fullness_of(queue, &subqueue->load);
    if (queue->storage) fullness.storage = subqueue->load.bytes * 100 / storage_max_size(queue->storage);
    return highest(fullness) < SMALL_PERCENT;
}

static const struct subqueue *subqueue_of(const struct queue *queue, const struct traffic *traffic) {
    return traffic->tenant ? subqueue_find(queue, traffic->signal, traffic->tenant) : NULL;
}

static unsigned percent_full(const struct queue *queue, const struct traffic *traffic) {
    struct fullness total = total_fullness(queue, traffic);
    if (!traffic || !traffic->tenant || MAX(total.memory, total.storage) >= CEILING_PERCENT)
        return highest(total);
    const struct subqueue *own = subqueue_of(queue, traffic);
    return !own || (!own->failing && is_small(queue, own)) ? 0 : highest(total);
}

unsigned queue_percent_full(struct queue *queue, const struct traffic *traffic) {
    pthread_mutex_lock(&queue->lock);
    unsigned percent = percent_full(queue, traffic);
    pthread_mutex_unlock(&queue->lock);
    return percent;
}

void queue_explain_pressure(struct queue *queue, const struct traffic *traffic, struct error *why) {
    pthread_mutex_lock(&queue->lock);
    uint64_t size, capacity;
    queue_measure(queue, &queue->load, &size, &capacity);
    struct fullness total = total_fullness(queue, traffic);
    struct storage *storage = storage_for(queue, traffic);
    const char *cause =
        queue_is_failing(queue) ? "its backend is failing" : "its backend is slower than the senders";
    if (storage && total.storage >= highest(total))
        storage_percent_full(storage, why);
    else if (total.size >= highest(total))
        error_set(why, ERROR_RETRYABLE, "it holds %" PRIu64 " of its queue_size, %" PRIu64 ", since %s", size,
                  capacity, cause);
    else
        error_set(why, ERROR_RETRYABLE, "it holds %s of its %s of service.memory_budget, since %s",
                  size_text(queue->load.memory).text, size_text(queue_memory_room()).text, cause);
    why->kind = ERROR_RETRYABLE;
    error_wrap(why, "the queue of %s is %s", queue->id, highest(total) >= 100 ? "full" : "filling");
    pthread_mutex_unlock(&queue->lock);
}

bool queue_works(struct queue *queue, const struct traffic *traffic) {
    pthread_mutex_lock(&queue->lock);
    const struct subqueue *own = subqueue_of(queue, traffic);
    bool works = !(own && own->failing) && percent_full(queue, traffic) < 100;
    pthread_mutex_unlock(&queue->lock);
    return works;
}

/* With the default storage, a backend that is only slow gets its senders slowed down, which loses nothing. */
static bool may_evict(const struct queue *queue, const struct subqueue *subqueue) {
    const struct queue_settings *settings = settings_of(queue);
    enum queue_place place = queue_place(settings);
    if (!settings->enabled || settings->block_on_overflow || settings->wait_for_result) return false;
    if (place == QUEUE_IN_EXTENSION || (place == QUEUE_IN_STATE_FOLDER && !subqueue->failing)) return false;
    return queue->given_up_load.requests < MOST_UNWRITTEN_LETTERS &&
           queue->given_up_load.memory < queue_memory_room() / 2;
}

bool queue_may_evict(struct queue *queue, const struct traffic *traffic) {
    pthread_mutex_lock(&queue->lock);
    const struct subqueue *own = subqueue_of(queue, traffic);
    bool may = own && may_evict(queue, own) && total_fullness(queue, traffic).storage < CEILING_PERCENT;
    pthread_mutex_unlock(&queue->lock);
    return may;
}

static bool overflows(const struct queue *queue) {
    uint64_t size, capacity;
    queue_measure(queue, &queue->load, &size, &capacity);
    if (size > capacity || queue->load.memory > queue_memory_room()) return true;
    return queue->storage &&
           storage_used(queue->storage) > storage_max_size(queue->storage) + queue->given_up_load.bytes;
}

void queue_evict(struct queue *queue, struct subqueue *subqueue) {
    struct entry *previous = NULL, *entry = subqueue->waiting.first;
    while (entry && subqueue->load.requests > 1 && overflows(queue) && may_evict(queue, subqueue) &&
           !is_small(queue, subqueue)) {
        struct entry *next = entry->next;
        if (entry->ticket) {
            previous = entry;
        } else {
            entry_list_remove(&subqueue->waiting, previous);
            entry->was_evicted = true;
            queue->figures.enqueue_failed[entry->outgoing.item_kind] += entry->outgoing.items;
            queue_give_up(queue, entry);
        }
        entry = next;
    }
}

/* A backend that fails is logged as such. One that is too slow would fill the queue in silence. */
void queue_watch_growth(struct queue *queue, int64_t now_ns) {
    struct growth *growth = &queue->growth;
    growth->least = MIN(growth->least, queue->load.requests);
    if (now_ns < growth->period_end_ns) return;
    growth->rises = growth->least > growth->least_before ? growth->rises + 1 : 0;
    growth->least_before = growth->least;
    growth->least = queue->load.requests;
    growth->period_end_ns = now_ns + GROWTH_PERIOD_NS;
    if (growth->rises < RISES_TO_WARN || now_ns < growth->quiet_until_ns || queue_is_failing(queue)) return;
    if (growth->least_before <= (uint64_t)settings_of(queue)->num_consumers) return;
    growth->quiet_until_ns = now_ns + GROWTH_WARNING_INTERVAL_NS;
    bool has_one_sender = queue->exporter->component.type->exporter->sends_in_order;
    log_write(NULL, LOG_LEVEL_WARN, queue->id,
              "the queue keeps growing: it has for %s, and holds %" PRIu64
              " requests (%u%% full). The backend is slower than the senders; %ssend it less",
              duration_text(growth->rises * GROWTH_PERIOD_NS).text, queue->load.requests,
              percent_full(queue, NULL), has_one_sender ? "" : "raise sending_queue.num_consumers, or ");
}
