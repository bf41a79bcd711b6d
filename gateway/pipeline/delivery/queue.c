#include "pipeline/delivery/queue.h"
#include "pipeline/api/memory.h"
#include "pipeline/delivery/queue_internal.h"

#include <assert.h>

#define MOST_BODIES_IN_MEMORY (16 * MIB) /* Of those that are stored as well. */

atomic_size_t queue_count;

void entry_list_append(struct entry_list *list, struct entry *entry) {
    entry->next = NULL;
    *(list->last ? &list->last->next : &list->first) = entry;
    list->last = entry;
    list->count++;
}

struct entry *entry_list_remove(struct entry_list *list, struct entry *previous) {
    struct entry **link = previous ? &previous->next : &list->first, *entry = *link;
    if (!entry) return NULL;
    *link = entry->next;
    if (list->last == entry) list->last = previous;
    list->count--;
    return entry;
}

void queue_set_memory(struct queue *queue, struct entry *entry, size_t memory) {
    memory_charge(MEMORY_QUEUES, memory);
    memory_refund(MEMORY_QUEUES, entry->memory);
    queue->load.memory += memory - entry->memory;
    entry->subqueue->load.memory += memory - entry->memory;
    entry->memory = memory;
}

static void load_add(struct load *load, const struct entry *entry) {
    load->requests++;
    load->items += entry->outgoing.items;
    load->bytes += entry->size;
}

static void load_subtract(struct load *load, const struct entry *entry) {
    load->requests--;
    load->items -= entry->outgoing.items;
    load->bytes -= entry->size;
}

bool queue_account(struct queue *queue, struct entry *entry) {
    entry->subqueue = subqueue_for(queue, &entry->outgoing);
    if (!entry->subqueue) return false;
    entry->number = queue->arrivals++;
    queue->paced += entry->is_paced;
    load_add(&queue->load, entry);
    load_add(&entry->subqueue->load, entry);
    queue->figures.held[entry->outgoing.item_kind] += entry->outgoing.items;
    queue_set_memory(queue, entry, sizeof *entry + (entry->outgoing.body ? entry->size : 0));
    return true;
}

void queue_settle(struct queue *queue, struct entry *entry, uint64_t sent) {
    const struct export_request *outgoing = &entry->outgoing;
    assert(queue->paced >= entry->is_paced);
    queue->paced -= entry->is_paced;
    load_subtract(&queue->load, entry);
    load_subtract(&entry->subqueue->load, entry);
    queue->figures.held[outgoing->item_kind] -= outgoing->items;
    queue_set_memory(queue, entry, 0);
    subqueue_free_if_empty(queue, entry->subqueue);
    entry->subqueue = NULL;
    component_count(&queue->exporter->component, outgoing->item_kind, FLOW_OUT, sent);
    component_count(&queue->exporter->component, outgoing->item_kind, FLOW_DROPPED, outgoing->items - sent);
}

void entry_free(struct entry *entry, bool remove_stored) {
    if (entry->storage && remove_stored) storage_remove(entry->storage, entry->id, entry->size);
    blob_release(entry->outgoing.body);
    ticket_release(entry->ticket);
    free(entry);
}

static bool copy_body(void *context, const struct record *record, struct error *err) {
    struct entry *entry = context;
    entry->outgoing.body = blob_copy(record->body);
    return entry->outgoing.body || error_no_memory(err);
}

bool entry_read_body(struct entry *entry, struct error *err) {
    return entry->outgoing.body ||
           storage_get(entry->storage, entry->id, (struct record_visitor){copy_body, entry}, err);
}

struct record entry_record(const struct queue *queue, const struct entry *entry) {
    const struct export_request *outgoing = &entry->outgoing;
    return (struct record){.kind = RECORD_EXPORT,
                           .signal = outgoing->signal,
                           .item_kind = outgoing->item_kind,
                           .items = (int64_t)outgoing->items,
                           .format = outgoing->format,
                           .owner = slice_of(queue->id),
                           .tenant = slice_of(outgoing->tenant.name),
                           .body = outgoing->body->bytes};
}

bool export_request_from_record(const struct record *record, struct export_request *outgoing,
                                struct error *err) {
    if ((uint64_t)record->signal >= SIGNAL_COUNT || (uint64_t)record->item_kind >= ITEM_KIND_COUNT)
        return error_set(err, ERROR_DAMAGED, "a record has an unknown signal");
    *outgoing = (struct export_request){.signal = (enum signal)record->signal,
                                        .item_kind = (enum item_kind)record->item_kind,
                                        .items = (uint64_t)record->items,
                                        .format = (uint32_t)record->format};
    return tenant_set(&outgoing->tenant, record->tenant, err);
}

struct commitment {
    struct storage_write write;
    struct queue *queue;
    struct storage *storage;
    struct entry *entry;
    struct ticket *ticket;
};

/* An export request that could not be stored is sent from memory. Its ticket keeps the request in the
 * journal, or keeps it from being acknowledged. */
static void on_committed(void *context, const struct error *failure) {
    struct commitment *commitment = context;
    struct queue *queue = commitment->queue;
    struct entry *entry = commitment->entry;
    if (failure) {
        entry->ticket = ticket_retain(commitment->ticket);
    } else {
        entry->storage = commitment->storage;
        entry->id = commitment->write.record.id;
    }
    ticket_release_after_commit(commitment->ticket);
    free(commitment);
    pthread_mutex_lock(&queue->lock);
    /* While the backend keeps up, nothing is read back. */
    if (!failure && queue->load.memory > MIN(queue_memory_room() / 4, MOST_BODIES_IN_MEMORY)) {
        blob_release(entry->outgoing.body);
        entry->outgoing.body = NULL;
        queue_set_memory(queue, entry, sizeof *entry);
    }
    queue->committing--;
    entry_list_append(&entry->subqueue->waiting, entry);
    sender_pool_wake(queue->pools);
    pthread_mutex_unlock(&queue->lock);
}

static bool push_stored(struct queue *queue, struct entry *entry, struct ticket *ticket, bool may_evict) {
    struct commitment *commitment = malloc(sizeof *commitment);
    pthread_mutex_lock(&queue->lock);
    bool ok = commitment && queue_account(queue, entry);
    queue->committing += ok;
    if (ok && may_evict) queue_evict(queue, entry->subqueue);
    pthread_mutex_unlock(&queue->lock);
    if (!ok) {
        free(commitment);
        return false;
    }
    *commitment = (struct commitment){.write = {.record = entry_record(queue, entry),
                                                .epoch = storage_epoch(queue->storage),
                                                .done = on_committed,
                                                .context = commitment},
                                      .queue = queue,
                                      .storage = queue->storage,
                                      .entry = entry,
                                      .ticket = ticket_retain_for_commit(ticket)};
    storage_submit(queue->storage, &commitment->write);
    return true;
}

static bool push_in_memory(struct queue *queue, struct entry *entry, struct ticket *ticket, bool may_evict) {
    /* Other data must not keep its request in the journal: a replay would reach the other exporters too. */
    if (entry->is_paced || entry->is_awaited) entry->ticket = ticket_retain(ticket);
    pthread_mutex_lock(&queue->lock);
    bool ok = queue_account(queue, entry);
    if (ok) {
        struct subqueue *subqueue = entry->subqueue;
        entry_list_append(&subqueue->waiting, entry);
        if (may_evict) queue_evict(queue, subqueue);
        sender_pool_wake(queue->pools);
    }
    pthread_mutex_unlock(&queue->lock);
    return ok;
}

bool queue_push(struct queue *queue, const struct export_request *outgoing, struct ticket *ticket,
                bool may_evict, struct error *err) {
    const struct queue_settings *settings = &queue->exporter->delivery->queue;
    bool is_paced = ticket_is_paced(ticket), is_awaited = ticket_is_awaited(ticket);
    struct entry *entry = malloc(sizeof *entry);
    if (entry) {
        *entry = (struct entry){.outgoing = *outgoing,
                                .size = outgoing->body->bytes.size,
                                .is_paced = is_paced,
                                .is_awaited = is_awaited && !is_paced && queue_waits_for_result(settings)};
        blob_retain(outgoing->body);
        bool is_stored = queue->storage && queue_copies(settings, is_paced, is_awaited);
        bool ok = is_stored ? push_stored(queue, entry, ticket, may_evict)
                            : push_in_memory(queue, entry, ticket, may_evict);
        if (ok) return true;
        entry_free(entry, false);
    }
    pthread_mutex_lock(&queue->lock);
    queue->figures.enqueue_failed[outgoing->item_kind] += outgoing->items;
    component_count(&queue->exporter->component, outgoing->item_kind, FLOW_DROPPED, outgoing->items);
    pthread_mutex_unlock(&queue->lock);
    error_no_memory(err);
    ticket_fail(ticket, err);
    return false;
}

bool queue_is_failing(const struct queue *queue) {
    const struct subqueue *subqueue;
    LIST_FOREACH(subqueue, &queue->subqueues, link) {
        if (subqueue->failing) return true;
    }
    return queue->failing;
}

struct queue_figures queue_figures(struct queue *queue) {
    pthread_mutex_lock(&queue->lock);
    struct queue_figures figures = queue->figures;
    queue_measure(queue, &queue->load, &figures.size, &figures.capacity);
    figures.memory = queue->load.memory;
    figures.failing = queue_is_failing(queue);
    figures.is_durable = queue->storage;
    pthread_mutex_unlock(&queue->lock);
    return figures;
}
