/* What a queue gives up. A letter waits for the disk, so those of a full or a stopped queue are written on a
 * thread of their own, which holds up neither the loop nor a worker. */
#include "pipeline/api/memory.h"
#include "pipeline/delivery/queue.h"
#include "pipeline/delivery/queue_internal.h"

#include <inttypes.h>

void queue_write_dead_letter(struct queue *queue, const struct entry *entry, const char *reason,
                             struct error *fate) {
    pthread_mutex_lock(&queue->lock);
    struct dead_letter_place place = queue->dead_letters;
    pthread_mutex_unlock(&queue->lock);
    struct dead_letter letter = {.record = entry_record(queue, entry), .reason = slice_of(reason)};
    bool kept = dead_letter_keep(&place, queue->id, letter, fate);
    pthread_mutex_lock(&queue->lock);
    queue->figures.dead_letters += kept;
    pthread_mutex_unlock(&queue->lock);
}

void queue_give_up(struct queue *queue, struct entry *entry) {
    size_t memory = entry->memory;
    queue_settle(queue, entry, 0);
    entry->memory = memory;
    memory_charge(MEMORY_QUEUES, memory);
    queue->given_up_load.requests++;
    queue->given_up_load.bytes += entry->size;
    queue->given_up_load.memory += memory;
    entry_list_append(&queue->given_up, entry);
}

static void write_letter(struct queue *queue, struct entry *entry, struct error *fate) {
    const char *reason = entry->was_evicted ? "the queue was full, and the other exporters had to go on"
                                            : "the exporter stopped before its backend took this";
    if (entry_read_body(entry, fate))
        queue_write_dead_letter(queue, entry, reason, fate);
    else
        error_wrap(fate, "They cannot be read back");
    memory_refund(MEMORY_QUEUES, entry->memory);
    pthread_mutex_lock(&queue->lock);
    queue->given_up_load.requests--;
    queue->given_up_load.bytes -= entry->size;
    queue->given_up_load.memory -= entry->memory;
    pthread_mutex_unlock(&queue->lock);
    entry_free(entry, true);
}

static void *run_letter_writer(void *context) {
    struct queue *queue = context;
    pthread_mutex_lock(&queue->lock);
    struct entry_list entries = queue->given_up;
    queue->given_up = (struct entry_list){0};
    pthread_mutex_unlock(&queue->lock);

    uint64_t unsent[ITEM_KIND_COUNT] = {0};
    struct error fate = {0};
    for (struct entry *entry; (entry = entry_list_remove(&entries, NULL));) {
        struct export_request outgoing = entry->outgoing;
        bool was_evicted = entry->was_evicted;
        write_letter(queue, entry, &fate);
        if (was_evicted)
            log_warn(queue->id,
                     "dropped the oldest %" PRIu64
                     " %s: the queue is full, and the pipeline's other exporters "
                     "must go on unless sending_queue.block_on_overflow is set. %s",
                     outgoing.items, item_kind_name(outgoing.item_kind), fate.text);
        else
            unsent[outgoing.item_kind] += outgoing.items;
    }
    for (enum item_kind kind = 0; kind < ITEM_KIND_COUNT; kind++)
        if (unsent[kind])
            log_write(NULL, LOG_LEVEL_ERROR, queue->id,
                      "dropped %" PRIu64 " %s that were not sent when it stopped. %s", unsent[kind],
                      item_kind_name(kind), fate.text);

    pthread_mutex_lock(&queue->lock);
    queue->letter_writer_state = WRITER_ENDED;
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

bool queue_poll_dead_letters(struct queue *queue) {
    if (queue->letter_writer_state == WRITER_RUNNING) return false;
    if (queue->letter_writer_state == WRITER_ENDED) pthread_join(queue->letter_writer, NULL);
    queue->letter_writer_state = WRITER_NONE;
    if (!queue->given_up.count) return true;
    struct error err;
    if (thread_start(&queue->letter_writer, "dead letters", run_letter_writer, queue, &err))
        queue->letter_writer_state = WRITER_RUNNING;
    else
        log_warn(queue->id, "%s; will try again", err.text);
    return false;
}
