#include "base/text.h"
#include "pipeline/memory.h"
#include "pipeline/queue_internal.h"
#include "store/dead_letters.h"

#include <inttypes.h>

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

struct entry *queue_take(struct queue *queue) {
    return entry_list_remove(&queue->waiting, NULL);
}

void queue_put_back(struct queue *queue, struct entry *entry) {
    entry->next = queue->waiting.first;
    queue->waiting.first = entry;
    if (!queue->waiting.count++) queue->waiting.last = entry;
}

void queue_set_memory(struct queue *queue, struct entry *entry, size_t memory) {
    memory_charge(MEMORY_QUEUES, memory);
    memory_refund(MEMORY_QUEUES, entry->memory);
    queue->figures.memory += memory - entry->memory;
    entry->memory = memory;
}

void queue_account(struct queue *queue, struct entry *entry) {
    queue->requests++;
    queue->items += entry->parcel.items;
    queue->bytes += entry->size;
    queue->figures.held[entry->parcel.item_kind] += entry->parcel.items;
    queue_set_memory(queue, entry, sizeof *entry + (entry->parcel.body ? entry->size : 0));
}

void queue_settle(struct queue *queue, struct entry *entry, uint64_t sent) {
    const struct parcel *parcel = &entry->parcel;
    queue->requests--;
    queue->items -= parcel->items;
    queue->bytes -= entry->size;
    queue->figures.held[parcel->item_kind] -= parcel->items;
    queue_set_memory(queue, entry, 0);
    component_count(&queue->exporter->component, parcel->item_kind, FLOW_OUT, sent);
    component_count(&queue->exporter->component, parcel->item_kind, FLOW_DROPPED, parcel->items - sent);
}

void entry_free(struct entry *entry, bool remove_stored) {
    if (entry->storage && remove_stored) storage_remove(entry->storage, entry->id, entry->size);
    blob_release(entry->parcel.body);
    ticket_release(entry->ticket);
    free(entry);
}

static size_t memory_room(void) {
    return MAX(memory_limit(MEMORY_QUEUES) / MAX(queue_count, 1), 1);
}

static void measure(const struct queue *queue, uint64_t *size, uint64_t *capacity) {
    const struct queue_settings *settings = &queue->exporter->delivery->queue;
    uint64_t sizes[] = {
        [SIZER_REQUESTS] = queue->requests, [SIZER_ITEMS] = queue->items, [SIZER_BYTES] = queue->bytes};
    *size = sizes[settings->enabled ? settings->sizer : SIZER_REQUESTS];
    *capacity = (uint64_t)(settings->enabled ? settings->queue_size : settings->num_consumers);
}

static unsigned percent_full(const struct queue *queue) {
    uint64_t size, capacity;
    measure(queue, &size, &capacity);
    uint64_t percent = MAX(size * 100 / capacity, queue->figures.memory * 100 / memory_room());
    unsigned stored = queue->storage ? storage_percent_full(queue->storage, NULL) : 0;
    return (unsigned)MAX(MIN(percent, 1000), stored);
}

static bool may_drop(const struct queue *queue) {
    const struct queue_settings *settings = &queue->exporter->delivery->queue;
    return !queue->storage && settings->enabled && !settings->block_on_overflow && !settings->wait_for_result;
}

static bool overflows(const struct queue *queue) {
    uint64_t size, capacity;
    measure(queue, &size, &capacity);
    return queue->requests > 1 && (size > capacity || queue->figures.memory > memory_room());
}

static void drop_oldest(struct queue *queue) {
    struct entry *previous = NULL;
    for (struct entry *entry = queue->waiting.first, *next; entry && overflows(queue); entry = next) {
        next = entry->next;
        if (!entry->expendable) {
            previous = entry;
            continue;
        }
        entry_list_remove(&queue->waiting, previous);
        queue_settle(queue, entry, 0);
        queue->figures.enqueue_failed[entry->parcel.item_kind] += entry->parcel.items;
        log_warn(queue->exporter->component.id,
                 "dropped the oldest %" PRIu64
                 " %s: the queue is full, and the pipeline's other exporters must go on. To keep "
                 "them, set sending_queue.storage or block_on_overflow",
                 entry->parcel.items, item_kind_name(entry->parcel.item_kind));
        entry_free(entry, false);
    }
}

static struct record record_of(const struct component *exporter, const struct entry *entry) {
    const struct parcel *parcel = &entry->parcel;
    return (struct record){.kind = RECORD_PARCEL,
                           .signal = parcel->signal,
                           .item_kind = parcel->item_kind,
                           .items = (int64_t)parcel->items,
                           .format = parcel->format,
                           .owner = slice_of(exporter->id),
                           .tenant = slice_of(parcel->tenant.name),
                           .body = parcel->body->bytes};
}

bool parcel_from_record(const struct record *record, struct parcel *parcel, struct error *err) {
    if ((uint64_t)record->signal >= SIGNAL_COUNT || (uint64_t)record->item_kind >= ITEM_KIND_COUNT)
        return error_set(err, ERROR_DAMAGED, "a record has an unknown signal");
    *parcel = (struct parcel){.signal = (enum signal)record->signal,
                              .item_kind = (enum item_kind)record->item_kind,
                              .items = (uint64_t)record->items,
                              .format = (uint32_t)record->format};
    return tenant_set(&parcel->tenant, record->tenant, err);
}

struct commitment {
    struct storage_write write;
    struct queue *queue;
    struct storage *storage;
    struct entry *entry;
    char exporter[];
};

/* A parcel that could not be stored is sent from memory. Its ticket keeps the request in the journal, or
 * keeps it from being acknowledged. */
static void on_committed(void *context, const struct error *failure) {
    struct commitment *commitment = context;
    struct queue *queue = commitment->queue;
    struct entry *entry = commitment->entry;
    if (!failure) {
        entry->storage = commitment->storage;
        entry->id = commitment->write.record.id;
        ticket_release(entry->ticket);
        entry->ticket = NULL;
    }
    free(commitment);
    pthread_mutex_lock(&queue->lock);
    /* While the backend keeps up, nothing is read back. */
    if (!failure && queue->figures.memory > MIN(memory_room() / 4, 16 * MIB)) {
        blob_release(entry->parcel.body);
        entry->parcel.body = NULL;
        queue_set_memory(queue, entry, sizeof *entry);
    }
    queue->committing--;
    entry_list_append(&queue->waiting, entry);
    crew_wake(queue->crews);
    pthread_mutex_unlock(&queue->lock);
}

static bool push_stored(struct queue *queue, struct entry *entry) {
    const struct component *exporter = &queue->exporter->component;
    size_t id_size = strlen(exporter->id);
    struct commitment *commitment = malloc(sizeof *commitment + id_size);
    if (!commitment) return false;
    *commitment = (struct commitment){.write = {.record = record_of(exporter, entry),
                                                .epoch = storage_epoch(queue->storage),
                                                .done = on_committed,
                                                .context = commitment},
                                      .queue = queue,
                                      .storage = queue->storage,
                                      .entry = entry};
    /* A reload may free the exporter before the commit. */
    commitment->write.record.owner = slice_from(memcpy(commitment->exporter, exporter->id, id_size), id_size);
    pthread_mutex_lock(&queue->lock);
    queue_account(queue, entry);
    queue->committing++;
    pthread_mutex_unlock(&queue->lock);
    storage_submit(queue->storage, &commitment->write);
    return true;
}

static bool push_in_memory(struct queue *queue, struct entry *entry) {
    pthread_mutex_lock(&queue->lock);
    queue_account(queue, entry);
    entry_list_append(&queue->waiting, entry);
    if (may_drop(queue)) drop_oldest(queue);
    crew_wake(queue->crews);
    pthread_mutex_unlock(&queue->lock);
    return true;
}

bool queue_push(struct queue *queue, const struct parcel *parcel, struct ticket *ticket, bool expendable,
                struct error *err) {
    struct entry *entry = malloc(sizeof *entry);
    if (entry) {
        /* An exporter with no storage must not keep a request in the journal: its replay would reach the
         * others too. */
        bool is_awaited = ticket_is_awaited(ticket) && !ticket_is_paced(ticket) &&
                          queue_waits_for_result(&queue->exporter->delivery->queue);
        bool keeps_ticket = queue->storage || ticket_is_paced(ticket) || is_awaited;
        *entry = (struct entry){.parcel = *parcel,
                                .size = parcel->body->bytes.size,
                                .ticket = keeps_ticket ? ticket_retain(ticket) : NULL,
                                .expendable = expendable && !queue->storage,
                                .is_awaited = is_awaited};
        blob_retain(parcel->body);
        if (queue->storage ? push_stored(queue, entry) : push_in_memory(queue, entry)) return true;
        entry_free(entry, false);
    }
    pthread_mutex_lock(&queue->lock);
    queue->figures.enqueue_failed[parcel->item_kind] += parcel->items;
    component_count(&queue->exporter->component, parcel->item_kind, FLOW_DROPPED, parcel->items);
    pthread_mutex_unlock(&queue->lock);
    error_no_memory(err);
    ticket_fail(ticket, err);
    return false;
}

unsigned queue_percent_full(struct queue *queue) {
    pthread_mutex_lock(&queue->lock);
    unsigned percent = percent_full(queue);
    pthread_mutex_unlock(&queue->lock);
    return percent;
}

void queue_explain_pressure(struct queue *queue, struct error *why) {
    pthread_mutex_lock(&queue->lock);
    uint64_t size, capacity;
    measure(queue, &size, &capacity);
    const char *cause = queue->failing ? "its backend is failing" : "its backend is slower than the senders";
    if (queue->storage && storage_percent_full(queue->storage, why) >= percent_full(queue))
        why->kind = ERROR_RETRYABLE;
    else if (size * 100 / capacity >= percent_full(queue))
        error_set(why, ERROR_RETRYABLE, "it holds %" PRIu64 " of its queue_size, %" PRIu64 ", since %s", size,
                  capacity, cause);
    else
        error_set(why, ERROR_RETRYABLE, "it holds %s of its %s of service.memory_budget, since %s",
                  size_text(queue->figures.memory).text, size_text(memory_room()).text, cause);
    error_wrap(why, "the queue of %s is %s", queue->exporter->component.id,
               percent_full(queue) >= 100 ? "full" : "filling");
    pthread_mutex_unlock(&queue->lock);
}

bool queue_works(struct queue *queue) {
    pthread_mutex_lock(&queue->lock);
    bool works = !(queue->failing && queue->requests) && percent_full(queue) < 100;
    pthread_mutex_unlock(&queue->lock);
    return works;
}

bool queue_may_drop(struct queue *queue) {
    return may_drop(queue);
}

struct queue_figures queue_figures(struct queue *queue) {
    pthread_mutex_lock(&queue->lock);
    struct queue_figures figures = queue->figures;
    measure(queue, &figures.size, &figures.capacity);
    figures.failing = queue->failing;
    pthread_mutex_unlock(&queue->lock);
    return figures;
}

void queue_bury(struct queue *queue, const struct component *exporter, const struct entry *entry,
                const char *reason, struct error *fate) {
    char folder[PATH_MAX];
    pthread_mutex_lock(&queue->lock);
    memcpy(folder, queue->dead_letter_folder, sizeof folder);
    size_t max_size = queue->dead_letter_size, removed = 0;
    pthread_mutex_unlock(&queue->lock);
    error_set(fate, ERROR_INPUT, "Set service.dead_letters.directory to keep such data");
    if (!*folder) return;
    struct dead_letter letter = {.record = record_of(exporter, entry), .reason = slice_of(reason)};
    letter.record.stored_ns = clock_epoch_ns();
    bool kept = dead_letters_add(folder, max_size, &letter, &removed, fate);
    if (removed)
        log_warn(exporter->id,
                 "removed the %zu oldest dead letters, to stay within service.dead_letters.max_size",
                 removed);
    if (kept)
        error_set(fate, ERROR_INPUT, "They are kept in %s, for `profgate queue replay`", folder);
    else
        error_wrap(fate, "They could not be kept as a dead letter");
    pthread_mutex_lock(&queue->lock);
    queue->figures.dead_letters += kept;
    pthread_mutex_unlock(&queue->lock);
}
