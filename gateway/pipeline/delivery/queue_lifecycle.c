/* A queue from its first exporter, through reloads, to its end. */
#include "base/clock.h"
#include "net/background.h"
#include "pipeline/delivery/queue.h"
#include "pipeline/delivery/queue_internal.h"
#include "pipeline/runtime/runtime.h"

/* A send that is cut short may still have arrived, and would then arrive twice. */
#define HANDOVER_NS (2 * NS_PER_S)
/* A source still has what is not sent, and its next reader should not have to wait for a dead backend. */
#define PACED_PATIENCE_NS (2 * NS_PER_S)

struct queue *queue_new(const char *exporter_id) {
    struct queue *queue = calloc(1, sizeof *queue);
    if (!queue) return NULL;
    queue->id = strdup(exporter_id);
    if (!queue->id) {
        free(queue);
        return NULL;
    }
    pthread_mutex_init(&queue->lock, NULL);
    condition_init(&queue->work);
    queue_count++;
    return queue;
}

const char *queue_exporter_id(const struct queue *queue) {
    return queue->id;
}

bool queue_prepare(struct queue *queue, struct instance *exporter, struct error *err) {
    sender_pool_free(queue->prepared_pool);
    queue->prepared_pool = NULL;
    if (!exporter || exporter == queue->exporter) return true;
    queue->prepared_pool = sender_pool_new(queue, exporter, err);
    /* So that queue_load() cannot fail to keep the exporter's own storage. */
    return queue->prepared_pool && (VECTOR_RESERVE(&queue->storages, 1) || error_no_memory(err));
}

void queue_assign(struct queue *queue, struct instance *exporter,
                  const struct dead_letter_settings *dead_letters) {
    pthread_mutex_lock(&queue->lock);
    if (exporter != queue->exporter) {
        if (queue->exporter) instance_inherit_counters(exporter, queue->exporter);
        if (queue->pools) sender_pool_dismiss(queue->pools, clock_monotonic_ns() + HANDOVER_NS);
        queue->prepared_pool->next = queue->pools;
        queue->pools = queue->prepared_pool;
        queue->prepared_pool = NULL;
        queue->exporter = exporter;
        queue->finishing = false;
        queue->give_up_ns = 0;
        struct subqueue *subqueue;
        LIST_FOREACH(subqueue, &queue->subqueues, link) subqueue_reset(subqueue);
        sender_pool_wake(queue->pools);
    }
    queue->storage = exporter->storage;
    dead_letter_place_find(&queue->dead_letters, dead_letters, queue->storage);
    pthread_mutex_unlock(&queue->lock);
}

struct queue_loading {
    struct queue *queue;
    struct storage *storage;
    struct entry_list entries;
};

static bool list_entry(void *context, const struct record *record, struct error *err) {
    struct queue_loading *loading = context;
    struct entry listed = {.size = record_size(record), .storage = loading->storage, .id = record->id};
    if (record->kind != RECORD_EXPORT || !slice_is(record->owner, loading->queue->id)) return true;
    /* Damage shows when its body is read, and is counted there. */
    if (!export_request_from_record(record, &listed.outgoing, err))
        listed.outgoing = (struct export_request){0};
    struct entry *entry = malloc(sizeof *entry);
    if (!entry) return error_no_memory(err);
    *entry = listed;
    entry_list_append(&loading->entries, entry);
    return true;
}

static void load_entries(void *context) {
    struct queue_loading *loading = context;
    struct queue *queue = loading->queue;
    struct error err;
    bool ok = storage_list(loading->storage, (struct record_visitor){list_entry, loading}, &err);
    if (loading->entries.count)
        log_info(queue->id, "%zu requests from an earlier run wait in %s", loading->entries.count,
                 storage_directory(loading->storage));
    for (struct entry *entry; (entry = entry_list_remove(&loading->entries, NULL));) {
        pthread_mutex_lock(&queue->lock);
        if (queue_account(queue, entry)) {
            storage_add_unqueued(entry->storage, -(int64_t)entry->size);
            component_count(&queue->exporter->component, entry->outgoing.item_kind, FLOW_CREATED,
                            entry->outgoing.items);
            entry_list_append(&entry->subqueue->waiting, entry);
        } else {
            ok = error_no_memory(&err);
            free(entry);
        }
        pthread_mutex_unlock(&queue->lock);
    }
    if (!ok)
        log_error(queue->id, "cannot read all of the queue; the rest stays for the next start: %s", err.text);
}

bool queue_has_loaded(const struct queue *queue, const struct storage *storage) {
    VECTOR_EACH(used, &queue->storages)
        if (*used == storage) return true;
    return false;
}

void queue_load(struct queue *queue, struct storage *storage) {
    if (queue_has_loaded(queue, storage) || !VECTOR_PUSH(&queue->storages, storage)) return;
    storage_retain(storage);
    if (!storage_bytes(storage)) return;
    background_run(queue->exporter->component.loop, load_entries,
                   &(struct queue_loading){queue, storage, {0}});
    queue_poll(queue);
}

void queue_forget_storage(struct queue *queue, struct storage *storage) {
    for (size_t i = queue->storages.count; i--;) {
        if (queue->storages.items[i] != storage) continue;
        queue->storages.items[i] = queue->storages.items[--queue->storages.count];
        storage_release(storage);
    }
}

/* A backend gets one attempt after the end is announced, unless it has asked for a longer rest. */
static void hasten_retries(struct queue *queue, int64_t now_ns) {
    struct subqueue *subqueue;
    LIST_FOREACH(subqueue, &queue->subqueues, link) {
        subqueue_hasten(subqueue, now_ns);
        if (subqueue->delayed.count && subqueue->due_ns > now_ns && !queue->give_up_ns)
            queue->give_up_ns = now_ns + queue->patience_ns;
    }
}

void queue_finish(struct queue *queue, int64_t deadline_ns, int64_t patience_ns) {
    pthread_mutex_lock(&queue->lock);
    queue->deadline_ns = queue->finishing ? MIN(queue->deadline_ns, deadline_ns) : deadline_ns;
    /* A storage that the user named is there at the next start. The state folder may go with its container.
     */
    bool is_kept = queue_place(&queue->exporter->delivery->queue) == QUEUE_IN_EXTENSION;
    queue->patience_ns = is_kept ? 0 : patience_ns;
    if (queue->exporter->gateway->closed && queue->paced == queue->load.requests)
        queue->patience_ns = MIN(queue->patience_ns, PACED_PATIENCE_NS);
    if (!queue->finishing) hasten_retries(queue, clock_monotonic_ns());
    queue->finishing = true;
    pthread_mutex_unlock(&queue->lock);
}

/* Whether anything else has the entry: the storage, its sender, or after a restart its source or the journal.
 */
static bool is_kept_elsewhere(const struct queue *queue, const struct entry *entry) {
    return entry->storage || entry->is_awaited || (entry->ticket && queue->exporter->gateway->closed);
}

static void give_up_unsent(struct queue *queue) {
    for (struct subqueue *next, *subqueue = LIST_FIRST(&queue->subqueues); subqueue; subqueue = next) {
        next = LIST_NEXT(subqueue, link);
        subqueue_reset(subqueue);
        struct entry_list unsent = subqueue->waiting;
        subqueue->waiting = (struct entry_list){0};
        for (struct entry *entry; (entry = entry_list_remove(&unsent, NULL));) {
            if (is_kept_elsewhere(queue, entry))
                entry_list_append(&entry->subqueue->waiting, entry);
            else
                queue_give_up(queue, entry);
        }
    }
}

static bool should_stop(const struct queue *queue, int64_t now_ns) {
    return !queue->load.requests || now_ns >= queue->deadline_ns ||
           (queue->give_up_ns && now_ns >= queue->give_up_ns);
}

bool queue_poll(struct queue *queue) {
    struct sender_pool *gone = NULL;
    int64_t now_ns = clock_monotonic_ns();
    pthread_mutex_lock(&queue->lock);
    struct sender_pool *current = queue->pools;
    if (queue->finishing && should_stop(queue, now_ns))
        sender_pool_dismiss(current, MIN(now_ns + HANDOVER_NS, queue->deadline_ns));
    sender_pool_wake(current);
    for (struct sender_pool **link = &current->next, *pool; (pool = *link);) {
        if (!sender_pool_poll(pool)) {
            link = &pool->next;
            continue;
        }
        *link = pool->next;
        pool->next = gone;
        gone = pool;
    }
    bool finished = sender_pool_poll(current) && !current->next && !queue->committing;
    if (finished && !queue->has_stopped) give_up_unsent(queue);
    queue->has_stopped = finished;
    finished &= queue_poll_dead_letters(queue);
    queue_watch_growth(queue, now_ns);
    pthread_mutex_unlock(&queue->lock);
    for (struct sender_pool *next; gone; gone = next) {
        next = gone->next;
        sender_pool_free(gone);
    }
    return finished;
}

static struct entry *take_any(struct queue *queue) {
    struct subqueue *subqueue = LIST_FIRST(&queue->subqueues);
    return subqueue ? entry_list_remove(&subqueue->waiting, NULL) : NULL;
}

static void report_left(struct queue *queue) {
    size_t stored = 0, unsettled = 0;
    struct storage *storage = NULL;
    struct error why;
    error_set(&why, ERROR_RETRYABLE, "%s stopped before it had sent this", queue->id);
    for (struct entry *entry; (entry = take_any(queue));) {
        if (entry->storage) {
            stored++;
            storage = entry->storage;
            storage_add_unqueued(storage, (int64_t)entry->size);
        } else {
            ticket_fail(entry->ticket, &why);
            unsettled += !entry->is_awaited;
        }
        queue_settle(queue, entry, 0);
        entry_free(entry, false);
    }
    if (stored)
        log_write(NULL, LOG_LEVEL_INFO, queue->id, "left %zu requests in %s, to be sent at the next start",
                  stored, storage_directory(storage));
    if (unsettled)
        log_write(NULL, LOG_LEVEL_INFO, queue->id,
                  "left %zu requests unsent, which will be read from their source again", unsettled);
}

void queue_free(struct queue *queue) {
    if (!queue) return;
    sender_pool_free(queue->prepared_pool);
    report_left(queue);
    sender_pool_free(queue->pools);
    VECTOR_EACH(storage, &queue->storages) storage_release(*storage);
    VECTOR_FREE(&queue->storages);
    map_free(&queue->subqueue_by_key);
    queue_count--;
    free(queue->id);
    free(queue);
}
