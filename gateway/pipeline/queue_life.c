/* A queue from its first exporter, through reloads, to its end. */
#include "base/clock.h"
#include "pipeline/queue_internal.h"
#include "pipeline/runtime.h"
#include "store/dead_letters.h"

#include <inttypes.h>
#include <stdio.h>

/* A send that is cut short may still have arrived, and would then arrive twice. */
#define HANDOVER_NS (2 * NS_PER_S)

struct queue *queue_new(void) {
    struct queue *queue = calloc(1, sizeof *queue);
    if (!queue) return NULL;
    pthread_mutex_init(&queue->lock, NULL);
    condition_init(&queue->work);
    condition_init(&queue->changed);
    queue_count++;
    return queue;
}

struct storage *exporter_storage(const struct instance *exporter) {
    const struct component *extension =
        component_extension(&exporter->component, exporter->delivery->queue.storage);
    return extension ? extension->state : NULL;
}

static bool load_entry(void *context, const struct record *record, struct error *err) {
    struct queue *queue = context;
    const struct instance *exporter = queue->prepared_crew->exporter;
    struct entry loaded = {
        .size = record_size(record), .storage = exporter_storage(exporter), .id = record->id};
    if (record->kind != RECORD_PARCEL || !slice_is(record->owner, exporter->component.id)) return true;
    /* Damage shows when its body is read, and is counted there. */
    if (!parcel_from_record(record, &loaded.parcel, err)) loaded.parcel = (struct parcel){0};
    struct entry *entry = malloc(sizeof *entry);
    if (!entry) return error_no_memory(err);
    *entry = loaded;
    entry_list_append(&queue->prepared_entries, entry);
    return true;
}

static void forget_prepared(struct queue *queue) {
    crew_free(queue->prepared_crew);
    queue->prepared_crew = NULL;
    for (struct entry *entry; (entry = entry_list_remove(&queue->prepared_entries, NULL));)
        entry_free(entry, false);
}

/* Then its records are in the queue already. */
static bool has_used(const struct queue *queue, const struct storage *storage) {
    VECTOR_EACH(used, &queue->storages)
        if (*used == storage) return true;
    return false;
}

const char *queue_exporter_id(const struct queue *queue) {
    return queue->exporter->component.id;
}

bool queue_prepare(struct queue *queue, struct instance *exporter, struct error *err) {
    forget_prepared(queue);
    if (!exporter || exporter == queue->exporter) return true;
    if (!(queue->prepared_crew = crew_new(queue, exporter, err))) return false;
    struct storage *storage = exporter_storage(exporter);
    if (!storage || has_used(queue, storage)) return true;
    if (!VECTOR_RESERVE(&queue->storages, 1)) return error_no_memory(err);
    return storage_list(storage, (struct record_visitor){load_entry, queue}, err);
}

static void adopt_storage(struct queue *queue, struct storage *storage) {
    if (storage && !has_used(queue, storage))
        queue->storages.items[queue->storages.count++] = storage_retain(storage);
    queue->storage = storage;
    if (queue->prepared_entries.count)
        log_info(queue->exporter->component.id, "%zu requests from an earlier run wait in %s",
                 queue->prepared_entries.count, storage_directory(storage));
    for (struct entry *entry; (entry = entry_list_remove(&queue->prepared_entries, NULL));) {
        queue_account(queue, entry);
        component_count(&queue->exporter->component, entry->parcel.item_kind, FLOW_CREATED,
                        entry->parcel.items);
        entry_list_append(&queue->waiting, entry);
    }
}

void queue_assign(struct queue *queue, struct instance *exporter,
                  const struct dead_letter_settings *dead_letters) {
    pthread_mutex_lock(&queue->lock);
    if (exporter != queue->exporter) {
        if (queue->exporter) instance_inherit_counters(exporter, queue->exporter);
        if (queue->crews) crew_dismiss(queue->crews, clock_monotonic_ns() + HANDOVER_NS);
        queue->prepared_crew->next = queue->crews;
        queue->crews = queue->prepared_crew;
        queue->prepared_crew = NULL;
        queue->exporter = exporter;
        queue->finishing = false;
        queue->give_up_ns = 0;
        adopt_storage(queue, exporter_storage(exporter));
        crew_wake(queue->crews);
    }
    queue->dead_letter_size = (size_t)dead_letters->max_size;
    queue->dead_letter_folder[0] = 0;
    if (dead_letters->directory)
        snprintf(queue->dead_letter_folder, PATH_MAX, "%s", dead_letters->directory);
    else if (queue->storage)
        snprintf(queue->dead_letter_folder, PATH_MAX, "%s/" DEAD_LETTERS_FOLDER_NAME,
                 storage_directory(queue->storage));
    pthread_mutex_unlock(&queue->lock);
}

void queue_finish(struct queue *queue, int64_t deadline_ns, int64_t patience_ns) {
    pthread_mutex_lock(&queue->lock);
    queue->deadline_ns = queue->finishing ? MIN(queue->deadline_ns, deadline_ns) : deadline_ns;
    /* What is stored loses nothing by waiting for the next start. */
    queue->patience_ns = queue->storage ? 0 : patience_ns;
    queue->finishing = true;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

static bool should_stop(const struct queue *queue, int64_t now_ns) {
    return !queue->requests || now_ns >= queue->deadline_ns ||
           (queue->give_up_ns && now_ns >= queue->give_up_ns);
}

bool queue_tend(struct queue *queue) {
    struct crew *gone = NULL;
    int64_t now_ns = clock_monotonic_ns();
    pthread_mutex_lock(&queue->lock);
    struct crew *current = queue->crews;
    if (queue->finishing && should_stop(queue, now_ns))
        crew_dismiss(current, MIN(now_ns + HANDOVER_NS, queue->deadline_ns));
    crew_wake(current);
    for (struct crew **link = &current->next, *crew; (crew = *link);) {
        if (!crew_tend(crew)) {
            link = &crew->next;
            continue;
        }
        *link = crew->next;
        crew->next = gone;
        gone = crew;
    }
    bool finished = crew_tend(current) && !current->next && !queue->committing;
    pthread_mutex_unlock(&queue->lock);
    for (struct crew *next; gone; gone = next) {
        next = gone->next;
        crew_free(gone);
    }
    return finished;
}

static void report_left(struct queue *queue) {
    const struct component *exporter = &queue->exporter->component;
    uint64_t dropped[ITEM_KIND_COUNT] = {0};
    size_t stored = 0, unsettled = 0;
    struct storage *storage = NULL;
    struct error fate;
    for (struct entry *entry; (entry = queue_take(queue));) {
        if (entry->storage) {
            stored++;
            storage = entry->storage;
        } else if (entry->is_awaited) {
            error_set(&fate, ERROR_RETRYABLE, "%s stopped before it had sent this", exporter->id);
            ticket_fail(entry->ticket, &fate);
        } else if (ticket_is_paced(entry->ticket) && queue->exporter->gateway->abandoning) {
            unsettled++;
        } else {
            dropped[entry->parcel.item_kind] += entry->parcel.items;
            queue_bury(queue, exporter, entry, "the exporter stopped before its backend took this", &fate);
        }
        queue_set_memory(queue, entry, 0);
        entry_free(entry, false);
    }
    if (stored)
        log_write(NULL, LOG_LEVEL_INFO, exporter->id, "left %zu requests in %s, to be sent at the next start",
                  stored, storage_directory(storage));
    if (unsettled)
        log_write(NULL, LOG_LEVEL_INFO, exporter->id,
                  "left %zu requests unsent, which will be read from their source again", unsettled);
    for (enum item_kind kind = 0; kind < ITEM_KIND_COUNT; kind++)
        if (dropped[kind])
            log_write(NULL, LOG_LEVEL_ERROR, exporter->id,
                      "dropped %" PRIu64 " %s that were not sent when it stopped. %s", dropped[kind],
                      item_kind_name(kind), fate.text);
}

void queue_free(struct queue *queue) {
    if (!queue) return;
    forget_prepared(queue);
    if (queue->exporter) report_left(queue);
    crew_free(queue->crews);
    VECTOR_EACH(storage, &queue->storages) storage_release(*storage);
    VECTOR_FREE(&queue->storages);
    queue_count--;
    free(queue);
}
