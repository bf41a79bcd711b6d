/* pipeline/queue.h: an exporter's queue, in memory or in storage, and the threads that send from it.
 * It belongs to the exporter's ID, so after a reload what it holds goes to the new address. */
#pragma once

#include "pipeline/exporter.h"
#include "pipeline/instance.h"
#include "store/record.h"

struct queue;
struct storage;

/* Any thread. */

/* Takes references of its own. An `expendable` parcel may be dropped for room. A failure is already counted.
 */
bool queue_push(struct queue *queue, const struct parcel *parcel, struct ticket *ticket, bool expendable,
                struct error *err);

unsigned queue_percent_full(struct queue *queue);
void queue_explain_pressure(struct queue *queue, struct error *why);
bool queue_works(struct queue *queue);    /* It has room, and is not stuck on a failure. */
bool queue_may_drop(struct queue *queue); /* When full; else it always pushes back. */

struct queue_figures {
    uint64_t size, capacity; /* In the unit of its `sizer`. */
    uint64_t memory, retries, dead_letters;
    uint64_t held[ITEM_KIND_COUNT], send_failed[ITEM_KIND_COUNT], enqueue_failed[ITEM_KIND_COUNT];
    bool failing;
    struct error failure; /* The last, while it is failing. */
};

struct queue_figures queue_figures(struct queue *queue);

/* The loop thread, while no worker runs. */

struct queue *queue_new(void); /* NULL when memory runs out. */

const char *queue_exporter_id(const struct queue *queue); /* Once it has had one. */

/* The half of queue_assign() that can fail. A NULL exporter takes it back. */
bool queue_prepare(struct queue *queue, struct instance *exporter, struct error *err);

/* From now on `exporter` sends, and has the old one's counters. Sends in progress get a moment to end. */
void queue_assign(struct queue *queue, struct instance *exporter,
                  const struct dead_letter_settings *dead_letters);

/* No more will be pushed. It sends what it can until `deadline_ns`, or until its backend has failed for
 * `patience_ns`. A later call can only bring the deadline nearer. */
void queue_finish(struct queue *queue, int64_t deadline_ns, int64_t patience_ns);

/* The loop thread, at any time. Keeps deadlines and joins threads. True once a queue has finished. */
bool queue_tend(struct queue *queue);

/* Once it has finished, or if it never had an exporter. Logs what is left, and where. Accepts NULL. */
void queue_free(struct queue *queue);

struct storage *exporter_storage(const struct instance *exporter); /* Of a running exporter; or NULL. */

/* The parcel has no body yet. False if the record's numbers are out of range. */
bool parcel_from_record(const struct record *record, struct parcel *parcel, struct error *err);
