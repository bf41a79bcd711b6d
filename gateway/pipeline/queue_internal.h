/* What queue.c, queue_life.c and sender.c share. All of a queue, and of its crews, is under the queue's lock.
 */
#pragma once

#include "pipeline/queue.h"
#include "pipeline/storage.h"
#include "pipeline/thread.h"

#include <limits.h>

struct entry {
    struct entry *next;
    struct parcel parcel; /* A stored one may have no body until it is sent. */
    size_t size, memory;
    struct ticket *ticket;
    struct storage *storage; /* With `id`, where it is stored; or NULL. */
    int64_t id;
    bool expendable;
    bool is_awaited; /* Its sender waits, and will try again if this fails. */
};

struct entry_list {
    struct entry *first, *last;
    size_t count;
};

/* The threads of one exporter instance. */
struct crew {
    struct crew *next;
    struct queue *queue;
    struct instance *exporter;
    int cancel_fd;
    pthread_t *threads;
    size_t most, started, running, idle;
    bool leaving;
    int64_t cancel_ns; /* Of one that is leaving: when its sends are cut short. */
};

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t work, changed; /* For idle threads; for those between two attempts. */
    struct instance *exporter;
    struct crew *crews; /* The current one first. */
    struct storage *storage;
    VECTOR(struct storage *) storages; /* Every one that an entry may point to. */
    struct entry_list waiting;
    size_t committing;
    uint64_t requests, items, bytes; /* Being committed, waiting, or being sent. */
    struct queue_figures figures;
    bool failing;

    bool finishing;
    int64_t deadline_ns, patience_ns, give_up_ns;

    char dead_letter_folder[PATH_MAX];
    size_t dead_letter_size;

    struct crew *prepared_crew;
    struct entry_list prepared_entries;
};

extern atomic_size_t queue_count; /* They split their share of the budget evenly. */

void entry_list_append(struct entry_list *list, struct entry *entry);
struct entry *entry_list_remove(struct entry_list *list,
                                struct entry *previous); /* The next one, or the first. */

/* With the lock. */
void queue_account(struct queue *queue, struct entry *entry);
void queue_set_memory(struct queue *queue, struct entry *entry, size_t memory);
void queue_put_back(struct queue *queue, struct entry *entry);
struct entry *queue_take(struct queue *queue);
void queue_settle(struct queue *queue, struct entry *entry,
                  uint64_t sent);  /* The rest of its items are dropped. */
void crew_wake(struct crew *crew); /* Starts a thread if none is free. */
void crew_dismiss(struct crew *crew, int64_t cancel_ns);
bool crew_tend(struct crew *crew); /* True once all its threads have left. */

/* Without it. */
void entry_free(struct entry *entry, bool remove_stored);
struct crew *crew_new(struct queue *queue, struct instance *exporter, struct error *err);
void crew_free(struct crew *crew);

/* Writes a dead letter if there is a folder for them. `fate` gets a sentence for the log. */
void queue_bury(struct queue *queue, const struct component *exporter, const struct entry *entry,
                const char *reason, struct error *fate);
