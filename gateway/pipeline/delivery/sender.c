/* The threads that send from a queue. A thread makes one attempt, and what must be retried waits in its
 * subqueue, so no backoff holds a thread. */
#include "base/clock.h"
#include "base/hash.h"
#include "pipeline/delivery/queue_internal.h"

#include <assert.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define IDLE_NS NS_PER_S
#define LONGEST_RETRY_AFTER_NS (3600 * NS_PER_S)
/* A backend that takes a part of an attempt is only limiting the rate. A longer pause would waste that rate.
 */
#define RATE_LIMIT_PAUSE_NS (500 * NS_PER_MS)
#define MOST_SENT_AHEAD 512
#define LEAST_BYTES_AT_ONCE (256 * KIB)

struct sender {
    struct sender_pool *pool;
    struct component *exporter;
    const struct exporter_ops *ops;
    void *state;
    struct attempt *attempt;
    int64_t idle_due_ns;
};

/* The entries that one thread sends at once, and what became of each. */
struct attempt {
    size_t count;
    struct entry *entries[MOST_SENT_AHEAD];
    struct send_result results[MOST_SENT_AHEAD];
    bool any_taken, any_retried;
    int64_t ended_ns;
    double spread; /* From -1 to 1. Its entries share it, so that they are retried together. */
};

static_assert(SEND_MANY_REQUESTS <= MOST_SENT_AHEAD, "an attempt has room for either");

static bool connect_sender(struct sender *sender, struct error *err) {
    if (sender->state || !sender->ops->sender_new) return true;
    sender->state = sender->ops->sender_new(sender->exporter, sender->pool->cancel_fd);
    return sender->state || error_no_memory(err);
}

/* With the lock. */
static void take_entries(const struct sender *sender, struct subqueue *subqueue, struct attempt *attempt,
                         int64_t now_ns) {
    const struct sender_pool *pool = sender->pool;
    size_t most = sender->ops->send_many ? SEND_MANY_REQUESTS : 1, bytes = 0;
    /* Bodies that are read back, and the request that joins them, are outside the queue's account. */
    size_t most_bytes = MAX(MIN(queue_memory_room() / pool->most, SEND_MANY_BYTES), LEAST_BYTES_AT_ONCE);
    attempt->count = 0;
    while (attempt->count < most && bytes < most_bytes) {
        struct entry *entry =
            subqueue_take(subqueue, pool, now_ns, attempt->count ? most_bytes - bytes : SIZE_MAX);
        if (!entry) break;
        attempt->entries[attempt->count++] = entry;
        bytes += entry->size;
    }
}

/* With the lock, which makes export requests start in the order of arrival, across all subqueues and threads.
 * While the backend fails, what will be retried goes alone, with its backoff. */
static void send_entries_ahead(struct sender *sender, struct subqueue *subqueue, struct attempt *attempt,
                               int64_t now_ns) {
    struct error ignored;
    attempt->count = 0;
    while (subqueue && attempt->count < MOST_SENT_AHEAD) {
        if (attempt->count && subqueue->delayed.count) return;
        struct entry *entry = subqueue_take(subqueue, sender->pool, now_ns, SIZE_MAX);
        bool goes_alone = !entry->outgoing.body || (subqueue->failing && !entry->is_awaited) ||
                          !connect_sender(sender, &ignored);
        if (goes_alone && attempt->count) {
            subqueue_put_back(subqueue, entry);
            return;
        }
        attempt->entries[attempt->count++] = entry;
        if (goes_alone) return;
        sender->ops->send_ahead(sender->exporter, sender->state, &entry->outgoing);
        subqueue = subqueue_next(sender->pool, now_ns, NULL);
    }
}

static void send_exports(const struct sender *sender, const struct export_request *const *exports,
                         size_t count, struct send_result *results) {
    const struct exporter_ops *ops = sender->ops;
    if (ops->send_many && count > 1) {
        ops->send_many(sender->exporter, sender->state, exports, count, results);
        return;
    }
    for (size_t i = 0; i < count; i++) ops->send(sender->exporter, sender->state, exports[i], &results[i]);
}

/* Entries that cannot be sent move to the end, so that the results of the others lie side by side. */
static void send_entries(struct sender *sender, struct attempt *attempt) {
    const struct export_request *exports[MOST_SENT_AHEAD];
    size_t ready = 0;
    for (size_t i = 0; i < attempt->count; i++) {
        struct entry *entry = attempt->entries[i];
        struct send_result *result = &attempt->results[i];
        *result = (struct send_result){.status = SEND_OK};
        if (!entry_read_body(entry, &result->why) || !connect_sender(sender, &result->why)) {
            result->status = result->why.kind == ERROR_DAMAGED ? SEND_PERMANENT : SEND_RETRY;
            continue;
        }
        attempt->entries[i] = attempt->entries[ready];
        *result = attempt->results[ready];
        attempt->entries[ready] = entry;
        attempt->results[ready] = (struct send_result){.status = SEND_OK};
        exports[ready++] = &entry->outgoing;
    }
    send_exports(sender, exports, ready, attempt->results);
}

static bool is_taken(const struct send_result *result) {
    return result->status == SEND_OK || result->status == SEND_PARTIAL;
}

static double random_spread(void) {
    return (double)(random_number() >> 11) / 0x1p53 * 2 - 1;
}

static int64_t interval_of(const struct retry_settings *retry, const struct entry *entry) {
    return entry->interval_ns ? entry->interval_ns : MIN(retry->initial_interval_ns, retry->max_interval_ns);
}

static int64_t backoff_of(const struct retry_settings *retry, const struct attempt *attempt,
                          const struct entry *entry) {
    double factor = 1 + retry->randomization_factor * attempt->spread;
    int64_t backoff_ns = (int64_t)((double)interval_of(retry, entry) * factor);
    return attempt->any_taken ? MIN(backoff_ns, RATE_LIMIT_PAUSE_NS) : backoff_ns;
}

/* Makes a failure final if the entry gets no further attempt. */
static void limit_retries(const struct retry_settings *retry, const struct attempt *attempt,
                          const struct entry *entry, struct send_result *result) {
    if (entry->is_awaited) {
        result->status = SEND_PERMANENT;
        return;
    }
    int64_t next_ns = attempt->ended_ns + MAX(backoff_of(retry, attempt, entry), result->retry_after_ns);
    bool too_late = retry->max_elapsed_ns && next_ns - entry->first_attempt_ns > retry->max_elapsed_ns;
    /* A paced source would move its place past data that was given up. */
    if ((retry->enabled && !too_late) || ticket_is_paced(entry->ticket)) return;
    error_wrap(&result->why,
               retry->enabled ? "gave up at retry_on_failure.max_elapsed_time" : "retry_on_failure is off");
    result->status = SEND_PERMANENT;
}

static void keep_refused_pieces(const struct sender *sender, struct send_result *result) {
    struct error fate = {0};
    VECTOR_EACH(piece, &result->refused) {
        if (result->status == SEND_PARTIAL)
            queue_write_dead_letter(sender->pool->queue, &(struct entry){.outgoing = *piece},
                                    result->why.text, &fate);
    }
    send_result_free(result);
    if (*fate.text) log_warn(sender->exporter->id, "the backend refused pieces of a request. %s", fate.text);
}

static void report(const struct sender *sender, const struct entry *entry, const struct send_result *result) {
    const char *id = sender->exporter->id, *kind = item_kind_name(entry->outgoing.item_kind);
    uint64_t items = entry->outgoing.items, rejected = MIN(result->rejected, items);
    if (result->status == SEND_PERMANENT &&
        queue_waits_for_result(&sender->pool->exporter->delivery->queue)) {
        /* An entry that is not awaited as a whole may have an awaited request merged into it. */
        struct error why = result->why;
        error_wrap(&why, "%s", id);
        ticket_fail(entry->ticket, &why);
    }
    if (result->status == SEND_PERMANENT && entry->is_awaited) {
        log_warn(id, "could not send %" PRIu64 " %s, so their sender is asked to retry: %s", items, kind,
                 result->why.text);
    } else if (result->status == SEND_PERMANENT) {
        struct error fate = {.text = "They cannot be read back"};
        if (entry->outgoing.body)
            queue_write_dead_letter(sender->pool->queue, entry, result->why.text, &fate);
        log_error(id, "dropped %" PRIu64 " %s: %s. %s", items, kind, result->why.text, fate.text);
    } else if (result->status == SEND_PARTIAL && rejected) {
        log_warn(id, "dropped %" PRIu64 " of %" PRIu64 " %s, which the backend rejected: %s", rejected, items,
                 kind, result->why.text);
    } else if (result->status == SEND_PARTIAL) {
        log_warn(id, "the backend took the data, with a warning: %s", result->why.text);
    }
}

/* Without the lock. Logs each result, and writes the dead letters. */
static void conclude(const struct sender *sender, struct attempt *attempt, bool is_leaving) {
    attempt->ended_ns = clock_monotonic_ns();
    attempt->spread = random_spread();
    attempt->any_taken = attempt->any_retried = false;
    for (size_t i = 0; i < attempt->count; i++) attempt->any_taken |= is_taken(&attempt->results[i]);
    for (size_t i = 0; i < attempt->count; i++) {
        struct send_result *result = &attempt->results[i];
        keep_refused_pieces(sender, result);
        result->retry_after_ns = MIN(MAX(result->retry_after_ns, 0), LONGEST_RETRY_AFTER_NS);
        if (result->status == SEND_RETRY && !is_leaving)
            limit_retries(&sender->pool->exporter->delivery->retry, attempt, attempt->entries[i], result);
        report(sender, attempt->entries[i], result);
    }
}

/* The rest of the functions have the lock. */

static void note_health(struct queue *queue, const struct attempt *attempt) {
    bool was_failing = queue_is_failing(queue);
    for (size_t i = 0; i < attempt->count; i++) {
        struct subqueue *subqueue = attempt->entries[i]->subqueue;
        subqueue->failing = true;
        if (!is_taken(&attempt->results[i])) queue->figures.failure = attempt->results[i].why;
    }
    for (size_t i = 0; i < attempt->count; i++) {
        struct subqueue *subqueue = attempt->entries[i]->subqueue;
        if (attempt->results[i].status != SEND_RETRY) subqueue->unanswered = 0;
        if (is_taken(&attempt->results[i])) subqueue->failing = false;
    }
    queue->failing = !attempt->any_taken;
    if (attempt->any_taken) queue->give_up_ns = 0;
    if (was_failing && !queue_is_failing(queue)) log_info(queue->id, "the backend takes data again");
}

static void count_retry(struct queue *queue, const struct send_result *result, int64_t wait_ns) {
    queue->figures.retries++;
    if (!queue->finishing) {
        log_warn(queue->id, "%s; will retry in %s", result->why.text, duration_text(wait_ns).text);
        return;
    }
    if (queue->give_up_ns) return;
    queue->give_up_ns = clock_monotonic_ns() + queue->patience_ns;
    log_warn(queue->id, "%s; the exporter is stopping", result->why.text);
}

static void delay(const struct sender *sender, struct attempt *attempt, struct entry *entry,
                  const struct send_result *result) {
    struct queue *queue = sender->pool->queue;
    const struct retry_settings *retry = &sender->pool->exporter->delivery->retry;
    /* The backend takes others, so one of these may be at fault. Apart, it no longer holds up the rest. */
    if (entry->interval_ns && !entry->subqueue->unanswered && !attempt->any_taken)
        attempt->spread = random_spread();
    int64_t backoff_ns = backoff_of(retry, attempt, entry);
    if (queue->finishing) backoff_ns = MIN(backoff_ns, FINISHING_RETRY_NS);
    int64_t wait_ns = MAX(backoff_ns, result->retry_after_ns);
    if (!attempt->any_retried) count_retry(queue, result, wait_ns);
    attempt->any_retried = true;
    entry->due_ns = attempt->ended_ns + wait_ns;
    entry->is_put_off = result->retry_after_ns;
    subqueue_delay(entry->subqueue, entry, attempt->ended_ns);
    double growth = attempt->any_taken ? 1 : retry->multiplier;
    entry->interval_ns = MIN((int64_t)((double)interval_of(retry, entry) * growth), retry->max_interval_ns);
}

static void settle(struct queue *queue, struct entry *entry, const struct send_result *result) {
    uint64_t items = entry->outgoing.items, failed = 0;
    if (result->status == SEND_PERMANENT) failed = items;
    if (result->status == SEND_PARTIAL) failed = MIN(result->rejected, items);
    queue->figures.send_failed[entry->outgoing.item_kind] += failed;
    queue_settle(queue, entry, items - failed);
    entry_free(entry, true);
}

/* A body that was read back for the attempt is not in the queue's account. */
static void unload(struct entry *entry) {
    if (!entry->storage || entry->memory > sizeof *entry) return;
    blob_release(entry->outgoing.body);
    entry->outgoing.body = NULL;
}

static void file_entries(const struct sender *sender, struct attempt *attempt) {
    struct sender_pool *pool = sender->pool;
    struct entry *unsent = NULL; /* The newest first. */
    if (!pool->leaving) note_health(pool->queue, attempt);
    for (size_t i = 0; i < attempt->count; i++) {
        struct entry *entry = attempt->entries[i];
        if (attempt->results[i].status != SEND_RETRY) {
            settle(pool->queue, entry, &attempt->results[i]);
            continue;
        }
        unload(entry);
        /* Of those that were sent ahead, the oldest is retried, and the others keep their order behind it. */
        bool is_behind = sender->ops->send_ahead && attempt->any_retried;
        if (pool->leaving || is_behind) {
            entry->next = unsent;
            unsent = entry;
        } else {
            delay(sender, attempt, entry, &attempt->results[i]);
        }
    }
    for (struct entry *entry = unsent, *next; entry; entry = next) {
        next = entry->next;
        subqueue_put_back(entry->subqueue, entry);
    }
}

static void send_from(struct sender *sender, struct subqueue *subqueue, int64_t now_ns) {
    struct sender_pool *pool = sender->pool;
    struct queue *queue = pool->queue;
    struct attempt *attempt = sender->attempt;
    if (sender->ops->send_ahead)
        send_entries_ahead(sender, subqueue, attempt, now_ns);
    else
        take_entries(sender, subqueue, attempt, now_ns);
    for (size_t i = 0; i < attempt->count; i++)
        if (!attempt->entries[i]->first_attempt_ns) attempt->entries[i]->first_attempt_ns = now_ns;
    subqueue->sending++;
    pool->sending++;
    if (pool->sending == (size_t)pool->exporter->delivery->queue.num_consumers) pool->all_busy_ns = now_ns;
    sender_pool_wake(pool);
    pthread_mutex_unlock(&queue->lock);
    send_entries(sender, attempt);
    conclude(sender, attempt, pool->leaving);
    pthread_mutex_lock(&queue->lock);
    subqueue->sending--;
    pool->sending--;
    file_entries(sender, attempt);
    sender->idle_due_ns = attempt->ended_ns + IDLE_NS;
    if (pool->leaving) sender_pool_wake(queue->pools);
}

static void rest(struct sender *sender, int64_t until_ns) {
    struct queue *queue = sender->pool->queue;
    sender->pool->idle++;
    condition_wait_until(&queue->work, &queue->lock, until_ns);
    sender->pool->idle--;
    if (clock_monotonic_ns() < sender->idle_due_ns) return;
    if (sender->ops->idle && (sender->state || !sender->ops->sender_new)) {
        pthread_mutex_unlock(&queue->lock);
        sender->ops->idle(sender->exporter, sender->state);
        pthread_mutex_lock(&queue->lock);
    }
    sender->idle_due_ns = clock_monotonic_ns() + IDLE_NS;
}

/* One that sends in order waits until its forerunner has closed its file. */
static bool may_send(const struct sender_pool *pool) {
    for (const struct sender_pool *older = pool->next;
         older && pool->exporter->component.type->exporter->sends_in_order; older = older->next)
        if (older->running) return false;
    return true;
}

static void *run_sender(void *context) {
    struct sender_pool *pool = context;
    struct queue *queue = pool->queue;
    struct sender sender = {.pool = pool,
                            .exporter = &pool->exporter->component,
                            .ops = pool->exporter->component.type->exporter,
                            .idle_due_ns = clock_monotonic_ns() + IDLE_NS};
    pthread_mutex_lock(&queue->lock);
    sender.attempt = &pool->attempts[pool->attempts_taken++];
    pool->idle--;
    while (!pool->leaving) {
        int64_t now_ns = clock_monotonic_ns(), due_ns = sender.idle_due_ns;
        struct subqueue *subqueue = may_send(pool) ? subqueue_next(pool, now_ns, &due_ns) : NULL;
        if (subqueue)
            send_from(&sender, subqueue, now_ns);
        else
            rest(&sender, due_ns);
    }
    pthread_mutex_unlock(&queue->lock);
    if (sender.state && sender.ops->sender_free) sender.ops->sender_free(sender.state);
    pthread_mutex_lock(&queue->lock);
    pool->running--;
    sender_pool_wake(queue->pools);
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

void sender_pool_wake(struct sender_pool *pool) {
    struct queue *queue = pool->queue;
    /* Upkeep, such as deleting old data, must not wait for the first export request. */
    bool needs_upkeep = !pool->started && pool->exporter->component.type->exporter->idle;
    if (pool->leaving || (!needs_upkeep && !subqueue_next(pool, clock_monotonic_ns(), NULL))) return;
    pthread_cond_signal(&queue->work);
    if (pool->idle || pool->started == pool->most) return;
    struct error err;
    if (!thread_start(&pool->threads[pool->started], "sender", run_sender, pool, &err)) {
        log_warn(pool->exporter->component.id, "%s; will try again", err.text);
        return;
    }
    pool->started++;
    pool->running++;
    pool->idle++;
}

void sender_pool_dismiss(struct sender_pool *pool, int64_t cancel_ns) {
    pool->cancel_ns = pool->leaving ? MIN(pool->cancel_ns, cancel_ns) : cancel_ns;
    pool->leaving = true;
    pthread_cond_broadcast(&pool->queue->work);
}

bool sender_pool_poll(struct sender_pool *pool) {
    if (pool->leaving && pool->running && clock_monotonic_ns() >= pool->cancel_ns)
        eventfd_write(pool->cancel_fd, 1);
    return pool->leaving && !pool->running;
}

struct sender_pool *sender_pool_new(struct queue *queue, struct instance *exporter, struct error *err) {
    /* Beyond `num_consumers`, threads serve only a signal or tenant that would have none. */
    size_t most = 2 * (size_t)exporter->delivery->queue.num_consumers;
    if (exporter->component.type->exporter->sends_in_order) most = 1;
    struct sender_pool *pool = malloc(sizeof *pool);
    if (!pool) {
        error_no_memory(err);
        return NULL;
    }
    *pool = (struct sender_pool){.queue = queue,
                                 .exporter = instance_retain(exporter),
                                 .most = most,
                                 .threads = calloc(most, sizeof(pthread_t)),
                                 .attempts = malloc(most * sizeof(struct attempt))};
    pool->cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (pool->threads && pool->attempts && pool->cancel_fd >= 0) return pool;
    error_errno(err, "cannot make the queue of %s", exporter->component.id);
    sender_pool_free(pool);
    return NULL;
}

void sender_pool_free(struct sender_pool *pool) {
    if (!pool) return;
    for (size_t i = 0; i < pool->started; i++) pthread_join(pool->threads[i], NULL);
    if (pool->cancel_fd >= 0) close(pool->cancel_fd);
    instance_release(pool->exporter);
    free(pool->threads);
    free(pool->attempts);
    free(pool);
}
