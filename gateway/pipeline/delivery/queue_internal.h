/* pipeline/delivery/queue_internal.h: how an exporter's queue works.
 *
 *     queue.c             takes export requests in      subqueue.c             says which go next
 *     queue_capacity.c    says when it is full          sender.c               sends them
 *     queue_lifecycle.c   starts, reloads and ends it   queue_dead_letters.c   keeps what is given up
 *
 * States. An entry is in one place at a time, and is counted in its queue's load from the first to the last:
 *
 *     committing -> waiting -> with a sender -> settled
 *                      ^             |     \
 *                   delayed <--------+      given up -> a dead letter
 *
 * Only a stored entry is ever committing, with the storage's thread. A delayed one has failed, and waits for
 * its backoff. One is given up when the backend refuses it for good, or when it is evicted for room.
 *
 * Costs. Pushing and settling take constant time. A sender that looks for work passes over the subqueues, of
 * which there is one for each signal and tenant that has entries.
 *
 * Threads. Workers push, the sender pool's threads send, and the loop starts, reloads and ends the queue. All
 * of a queue, its subqueues and its sender pools is under the queue's lock, which is never held during a
 * send. The storage's lock may be taken under it, and never the other way round. */
#pragma once

#include "base/map.h"
#include "base/thread.h"
#include "pipeline/api/exporter.h"
#include "pipeline/delivery/queue_figures.h"
#include "pipeline/graph/instance.h"
#include "pipeline/storage/dead_letter_place.h"
#include "pipeline/storage/storage.h"

#include <limits.h>
#include <sys/queue.h>

#define FINISHING_RETRY_NS (200 * NS_PER_MS) /* The longest backoff of a queue that is about to stop. */

struct entry {
    struct entry *next;
    struct subqueue *subqueue;
    struct export_request outgoing; /* A stored one may have no body until it is sent. */
    size_t size, memory;
    uint64_t number;         /* In the order of arrival. */
    struct ticket *ticket;   /* If something else still has the data, and waits to hear of it. */
    struct storage *storage; /* With `id`, where it is stored; or NULL. */
    int64_t id;
    int64_t first_attempt_ns;
    int64_t interval_ns; /* Of its next backoff. 0 until it has failed. */
    int64_t due_ns;      /* Of its next attempt. */
    bool is_put_off;     /* The backend itself named that time. */
    bool is_awaited;     /* Its client waits, and will try again if this fails. */
    bool is_paced, was_evicted;
};

struct entry_list {
    struct entry *first, *last;
    size_t count;
};

struct load {
    uint64_t requests, items, bytes, memory;
};

/* One signal of one tenant. Each fails, waits and fills up apart from the others. It lasts while it has
 * entries. */
struct subqueue {
    LIST_ENTRY(subqueue) link;
    uint64_t key;
    struct entry_list waiting, delayed;
    int64_t due_ns; /* When the next of `delayed` may go. */
    struct load load;
    size_t sending; /* Attempts in progress. */
    bool failing;   /* Its last attempt failed. */
    /* Entries that were delayed since the backend last took any. They count against `num_consumers`, so a
     * dead backend is tried with a few, while a request that it keeps putting off holds up nothing. */
    size_t unanswered;
    int64_t failing_since_ns, probe_ns;
};

/* The threads of one exporter instance. */
struct sender_pool {
    struct sender_pool *next;
    struct queue *queue;
    struct instance *exporter;
    int cancel_fd;
    pthread_t *threads;
    struct attempt *attempts; /* One for each thread. Large, and mostly never touched. */
    size_t attempts_taken;
    size_t most, started, running, idle, sending;
    int64_t all_busy_ns; /* Since when `num_consumers` have been sending. */
    atomic_bool leaving;
    int64_t cancel_ns; /* Of one that is leaving: when its sends are cut short. */
};

/* The least that the queue held in each period. */
struct growth {
    int64_t period_end_ns, quiet_until_ns;
    uint64_t least, least_before;
    unsigned rises;
};

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t work;
    char *id; /* The exporter's. */
    struct instance *exporter;
    struct sender_pool *pools; /* The current one first. */
    struct storage *storage;
    VECTOR(struct storage *) storages; /* Every one that an entry may point to. */
    LIST_HEAD(, subqueue) subqueues;
    struct map subqueue_by_key;
    uint64_t arrivals;
    size_t committing, paced; /* Counts of entries. */
    struct load load;         /* Of all subqueues. */
    struct queue_figures figures;
    bool failing; /* Its last attempt failed. */
    struct growth growth;

    bool finishing, has_stopped;
    int64_t deadline_ns, patience_ns, give_up_ns;

    struct entry_list given_up;
    struct load given_up_load; /* Until they are dead letters. */
    pthread_t letter_writer;
    enum { WRITER_NONE, WRITER_RUNNING, WRITER_ENDED } letter_writer_state;
    struct dead_letter_place dead_letters;

    struct sender_pool *prepared_pool;
};

extern atomic_size_t queue_count; /* They split their share of the budget evenly. */

void entry_list_append(struct entry_list *list, struct entry *entry);
/* Removes the one after `previous`, or the first if that is NULL. */
struct entry *entry_list_remove(struct entry_list *list, struct entry *previous);
struct record entry_record(const struct queue *queue, const struct entry *entry);

/* With the lock. */

bool queue_account(struct queue *queue, struct entry *entry); /* False when memory runs out. */
void queue_set_memory(struct queue *queue, struct entry *entry, size_t memory);
/* The rest of its items are dropped. It may free the entry's subqueue. */
void queue_settle(struct queue *queue, struct entry *entry, uint64_t sent);
void queue_give_up(struct queue *queue,
                   struct entry *entry); /* Settles it, and makes it a dead letter soon. */
bool queue_is_failing(const struct queue *queue);

size_t queue_memory_room(void);
void queue_measure(const struct queue *queue, const struct load *load, uint64_t *size, uint64_t *capacity);
void queue_evict(struct queue *queue, struct subqueue *subqueue); /* Its oldest, while there is too much. */
void queue_watch_growth(struct queue *queue, int64_t now_ns);

struct subqueue *subqueue_find(const struct queue *queue, enum signal signal, const struct tenant *tenant);
struct subqueue *subqueue_for(struct queue *queue,
                              const struct export_request *outgoing); /* NULL without memory. */
void subqueue_free_if_empty(struct queue *queue, struct subqueue *subqueue);
/* The one whose turn it is, or NULL. `due_ns`, unless NULL, is lowered to the time of the next retry. */
struct subqueue *subqueue_next(const struct sender_pool *pool, int64_t now_ns, int64_t *due_ns);
/* The entry that may go now, or NULL if there is none of at most `most_bytes`. */
struct entry *subqueue_take(struct subqueue *subqueue, const struct sender_pool *pool, int64_t now_ns,
                            size_t most_bytes);
void subqueue_delay(struct subqueue *subqueue, struct entry *entry, int64_t now_ns);
void subqueue_put_back(struct subqueue *subqueue, struct entry *entry);
void subqueue_hasten(struct subqueue *subqueue, int64_t due_ns); /* But for those that the backend put off. */
void subqueue_reset(struct subqueue *subqueue);                  /* Its delayed entries wait again. */

void sender_pool_wake(struct sender_pool *pool); /* Starts a thread if none is free. */
void sender_pool_dismiss(struct sender_pool *pool, int64_t cancel_ns);
bool sender_pool_poll(struct sender_pool *pool); /* True once all its threads have left. */

bool queue_poll_dead_letters(struct queue *queue); /* The loop thread. True if none is left to write. */

/* Without it. */

void entry_free(struct entry *entry, bool remove_stored);
bool entry_read_body(struct entry *entry, struct error *err); /* From the storage, unless it has it. */
struct sender_pool *sender_pool_new(struct queue *queue, struct instance *exporter, struct error *err);
void sender_pool_free(struct sender_pool *pool);

/* Writes a dead letter if there is a folder for them. `fate` gets a sentence for the log. */
void queue_write_dead_letter(struct queue *queue, const struct entry *entry, const char *reason,
                             struct error *fate);
