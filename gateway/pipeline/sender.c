/* The threads that send from a queue. Each keeps its request between attempts, so a request that the backend
 * keeps putting off holds up only one of them. */
#include "base/clock.h"
#include "base/hash.h"
#include "pipeline/queue_internal.h"

#include <inttypes.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define IDLE_NS NS_PER_S
#define FINISHING_RETRY_NS (200 * NS_PER_MS)
#define LONGEST_RETRY_AFTER_NS (3600 * NS_PER_S)
#define MOST_SENT_AHEAD 512

struct sender {
    struct crew *crew;
    struct component *exporter;
    const struct exporter_ops *ops;
    void *state;
};

static bool copy_body(void *context, const struct record *record, struct error *err) {
    struct entry *entry = context;
    return (entry->parcel.body = blob_copy(record->body)) || error_no_memory(err);
}

static void settle_pieces(struct sender *sender, struct send_result *result) {
    struct error fate = {0};
    VECTOR_EACH(piece, &result->refused) {
        if (result->status == SEND_PARTIAL)
            queue_bury(sender->crew->queue, sender->exporter, &(struct entry){.parcel = *piece},
                       result->why.text, &fate);
    }
    send_result_free(result);
    if (*fate.text) log_warn(sender->exporter->id, "the backend refused pieces of a request. %s", fate.text);
}

static bool connect_sender(struct sender *sender) {
    return sender->state || !sender->ops->sender_new ||
           (sender->state = sender->ops->sender_new(sender->exporter, sender->crew->cancel_fd));
}

static struct send_result attempt(struct sender *sender, struct entry *entry) {
    struct send_result result = {.status = SEND_RETRY};
    if (!entry->parcel.body &&
        !storage_get(entry->storage, entry->id, (struct record_visitor){copy_body, entry}, &result.why)) {
        if (result.why.kind == ERROR_DAMAGED) result.status = SEND_PERMANENT;
        return result;
    }
    if (!connect_sender(sender)) return error_no_memory(&result.why), result;
    result.status = SEND_OK;
    sender->ops->send(sender->exporter, sender->state, &entry->parcel, &result);
    settle_pieces(sender, &result);
    result.retry_after_ns = MIN(MAX(result.retry_after_ns, 0), LONGEST_RETRY_AFTER_NS);
    return result;
}

static int64_t randomized(double interval_ns, double factor) {
    double spread = (double)(random_number() >> 11) / 0x1p53 * 2 - 1;
    return (int64_t)(interval_ns * (1 + factor * spread));
}

/* False if the thread must leave instead. */
static bool wait_to_retry(struct crew *crew, int64_t backoff_ns, const struct send_result *result) {
    struct queue *queue = crew->queue;
    int64_t failed_ns = clock_monotonic_ns(), retry_after_ns = result->retry_after_ns;
    pthread_mutex_lock(&queue->lock);
    if (queue->finishing)
        log_warn(crew->exporter->component.id, "%s; the exporter is stopping", result->why.text);
    else
        log_warn(crew->exporter->component.id, "%s; will retry in %s", result->why.text,
                 duration_text(MAX(backoff_ns, retry_after_ns)).text);
    queue->figures.retries++;
    for (bool was_finishing = queue->finishing; !crew->leaving;) {
        if (queue->finishing) backoff_ns = MIN(backoff_ns, FINISHING_RETRY_NS);
        int64_t until_ns = failed_ns + MAX(backoff_ns, retry_after_ns);
        /* A backend gets one attempt after the end is announced, unless it has asked for a longer rest. */
        if (queue->finishing && !queue->give_up_ns && (was_finishing || retry_after_ns))
            queue->give_up_ns = clock_monotonic_ns() + queue->patience_ns;
        if (!condition_wait_until(&queue->changed, &queue->lock, until_ns)) break;
    }
    bool stays = !crew->leaving;
    pthread_mutex_unlock(&queue->lock);
    return stays;
}

/* False if the thread must leave. */
static bool note_outcome(struct sender *sender, const struct send_result *result) {
    struct queue *queue = sender->crew->queue;
    bool failed = result->status == SEND_RETRY || result->status == SEND_PERMANENT;
    pthread_mutex_lock(&queue->lock);
    bool stays = !sender->crew->leaving, recovered = stays && queue->failing && !failed;
    if (stays) queue->failing = failed;
    if (stays && failed) queue->figures.failure = result->why;
    if (!failed) queue->give_up_ns = 0;
    pthread_mutex_unlock(&queue->lock);
    if (recovered) log_info(sender->exporter->id, "the backend takes data again");
    return stays;
}

/* Ends with SEND_RETRY only if the thread must leave, or after the one attempt that `once` allows. */
static struct send_result deliver(struct sender *sender, struct entry *entry, bool once) {
    const struct retry_settings *retry = &sender->crew->exporter->delivery->retry;
    double interval_ns = (double)MIN(retry->initial_interval_ns, retry->max_interval_ns);
    int64_t started_ns = clock_monotonic_ns();
    for (;;) {
        struct send_result result = attempt(sender, entry);
        if (!note_outcome(sender, &result) || result.status != SEND_RETRY) return result;
        if (entry->is_awaited) result.status = SEND_PERMANENT;
        if (entry->is_awaited || once) return result;
        int64_t backoff_ns = randomized(interval_ns, retry->randomization_factor),
                wait_ns = MAX(backoff_ns, result.retry_after_ns);
        bool too_late =
            retry->max_elapsed_ns && clock_monotonic_ns() + wait_ns - started_ns > retry->max_elapsed_ns;
        /* A paced source would move its place past data that was given up. */
        if ((!retry->enabled || too_late) && !ticket_is_paced(entry->ticket)) {
            error_wrap(&result.why, retry->enabled ? "gave up at retry_on_failure.max_elapsed_time"
                                                   : "retry_on_failure is off");
            result.status = SEND_PERMANENT;
            return result;
        }
        if (!wait_to_retry(sender->crew, backoff_ns, &result)) return result;
        interval_ns = MIN(interval_ns * retry->multiplier, (double)retry->max_interval_ns);
    }
}

/* Gives the number of items that arrived. */
static uint64_t report(struct sender *sender, const struct entry *entry, const struct send_result *result) {
    const char *id = sender->exporter->id, *kind = item_kind_name(entry->parcel.item_kind);
    uint64_t items = entry->parcel.items, rejected = MIN(result->rejected, items);
    if (result->status == SEND_PERMANENT && entry->is_awaited) {
        struct error why = result->why;
        error_wrap(&why, "%s", id);
        ticket_fail(entry->ticket, &why);
        log_warn(id, "could not send %" PRIu64 " %s, so their sender is asked to retry: %s", items, kind,
                 result->why.text);
        return 0;
    }
    if (result->status == SEND_PERMANENT) {
        struct error fate = {.text = "They cannot be read back"};
        if (entry->parcel.body)
            queue_bury(sender->crew->queue, sender->exporter, entry, result->why.text, &fate);
        log_error(id, "dropped %" PRIu64 " %s: %s. %s", items, kind, result->why.text, fate.text);
        return 0;
    }
    if (result->status != SEND_PARTIAL) return items;
    if (rejected)
        log_warn(id, "dropped %" PRIu64 " of %" PRIu64 " %s, which the backend rejected: %s", rejected, items,
                 kind, result->why.text);
    else
        log_warn(id, "the backend took the data, with a warning: %s", result->why.text);
    return items - rejected;
}

/* Entered and left with the lock. False if the entry must go back into the queue. */
static bool send_entry(struct sender *sender, struct entry *entry, bool once) {
    struct queue *queue = sender->crew->queue;
    crew_wake(sender->crew);
    pthread_mutex_unlock(&queue->lock);
    struct send_result result = deliver(sender, entry, once);
    uint64_t sent = report(sender, entry, &result);
    pthread_mutex_lock(&queue->lock);
    if (result.status == SEND_RETRY) return false;
    queue->figures.send_failed[entry->parcel.item_kind] += entry->parcel.items - sent;
    queue_settle(queue, entry, sent);
    entry_free(entry, true);
    return true;
}

/* While the backend fails, what will be retried goes one at a time, with its backoff. */
static bool may_send_ahead(const struct queue *queue, const struct entry *entry) {
    return entry && entry->parcel.body && (!queue->failing || entry->is_awaited);
}

/* Entered and left with the lock. */
static void send_waiting(struct sender *sender) {
    struct queue *queue = sender->crew->queue;
    struct entry *entries[MOST_SENT_AHEAD];
    size_t count = 0, unsent = 0;
    while (sender->ops->send_ahead && count < MOST_SENT_AHEAD &&
           may_send_ahead(queue, queue->waiting.first) && connect_sender(sender)) {
        entries[count] = queue_take(queue);
        sender->ops->send_ahead(sender->exporter, sender->state, &entries[count++]->parcel);
    }
    if (!count) entries[count++] = queue_take(queue);
    for (size_t i = 0; i < count; i++)
        if (!send_entry(sender, entries[i], count > 1)) entries[unsent++] = entries[i];
    while (unsent) queue_put_back(queue, entries[--unsent]);
    if (sender->crew->leaving) crew_wake(queue->crews);
}

/* Entered and left with the lock. */
static void rest(struct sender *sender) {
    struct queue *queue = sender->crew->queue;
    sender->crew->idle++;
    bool woken = condition_wait_until(&queue->work, &queue->lock, clock_monotonic_ns() + IDLE_NS);
    sender->crew->idle--;
    if (woken || !sender->ops->idle || (sender->ops->sender_new && !sender->state)) return;
    pthread_mutex_unlock(&queue->lock);
    sender->ops->idle(sender->exporter, sender->state);
    pthread_mutex_lock(&queue->lock);
}

/* One that sends in order waits until its forerunner has closed its file. */
static bool may_send(const struct crew *crew) {
    for (const struct crew *older = crew->next;
         older && crew->exporter->component.type->exporter->sends_in_order; older = older->next)
        if (older->running) return false;
    return true;
}

static void *run_sender(void *context) {
    struct crew *crew = context;
    struct queue *queue = crew->queue;
    struct sender sender = {.crew = crew,
                            .exporter = &crew->exporter->component,
                            .ops = crew->exporter->component.type->exporter};
    pthread_mutex_lock(&queue->lock);
    crew->idle--;
    while (!crew->leaving) {
        if (queue->waiting.count && may_send(crew))
            send_waiting(&sender);
        else
            rest(&sender);
    }
    pthread_mutex_unlock(&queue->lock);
    if (sender.state && sender.ops->sender_free) sender.ops->sender_free(sender.state);
    pthread_mutex_lock(&queue->lock);
    crew->running--;
    crew_wake(queue->crews);
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

void crew_wake(struct crew *crew) {
    struct queue *queue = crew->queue;
    /* Upkeep, such as deleting old data, must not wait for the first parcel. */
    bool needs_upkeep = !crew->started && crew->exporter->component.type->exporter->idle;
    if (crew->leaving || (!queue->waiting.count && !needs_upkeep)) return;
    pthread_cond_signal(&queue->work);
    if ((queue->waiting.count <= crew->idle && !needs_upkeep) || crew->started == crew->most) return;
    struct error err;
    if (!thread_start(&crew->threads[crew->started], "sender", run_sender, crew, &err)) {
        log_warn(crew->exporter->component.id, "%s; will try again", err.text);
        return;
    }
    crew->started++;
    crew->running++;
    crew->idle++;
}

void crew_dismiss(struct crew *crew, int64_t cancel_ns) {
    crew->cancel_ns = crew->leaving ? MIN(crew->cancel_ns, cancel_ns) : cancel_ns;
    crew->leaving = true;
    pthread_cond_broadcast(&crew->queue->work);
    pthread_cond_broadcast(&crew->queue->changed);
}

bool crew_tend(struct crew *crew) {
    if (crew->leaving && crew->running && clock_monotonic_ns() >= crew->cancel_ns)
        eventfd_write(crew->cancel_fd, 1);
    return crew->leaving && !crew->running;
}

struct crew *crew_new(struct queue *queue, struct instance *exporter, struct error *err) {
    size_t most = exporter->component.type->exporter->sends_in_order
                      ? 1
                      : (size_t)exporter->delivery->queue.num_consumers;
    struct crew *crew = malloc(sizeof *crew);
    if (!crew) return error_no_memory(err), NULL;
    *crew = (struct crew){.queue = queue,
                          .exporter = instance_retain(exporter),
                          .most = most,
                          .threads = calloc(most, sizeof(pthread_t))};
    crew->cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (crew->threads && crew->cancel_fd >= 0) return crew;
    error_errno(err, "cannot make the queue of %s", exporter->component.id);
    crew_free(crew);
    return NULL;
}

void crew_free(struct crew *crew) {
    if (!crew) return;
    for (size_t i = 0; i < crew->started; i++) pthread_join(crew->threads[i], NULL);
    if (crew->cancel_fd >= 0) close(crew->cancel_fd);
    instance_release(crew->exporter);
    free(crew->threads);
    free(crew);
}
