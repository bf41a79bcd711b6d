/* pipeline/delivery/queue.h: an exporter's queue, in memory or in storage, and the threads that send from it.
 * It belongs to the exporter's ID, so after a reload what it holds goes to the new address. */
#pragma once

#include "pipeline/api/exporter.h"
#include "pipeline/delivery/queue_figures.h"
#include "pipeline/graph/instance.h"
#include "pipeline/storage/dead_letter_place.h"
#include "pipeline/storage/record.h"

struct queue;
struct storage;

/* Data that is about to come. A queue may be full for some, and have room for other. */
struct traffic {
    enum signal signal;
    const struct tenant *tenant; /* NULL if it is not known yet. */
    bool is_paced, is_awaited;   /* As of a ticket. */
};

/* Any thread. */

/* Takes references of its own. With `may_evict`, older export requests may be given up for room. A failure is
 * already counted. */
bool queue_push(struct queue *queue, const struct export_request *outgoing, struct ticket *ticket,
                bool may_evict, struct error *err);

unsigned queue_percent_full(struct queue *queue, const struct traffic *traffic); /* NULL for all traffic. */
void queue_explain_pressure(struct queue *queue, const struct traffic *traffic, struct error *why);
bool queue_works(struct queue *queue, const struct traffic *traffic); /* It has room, and is not failing. */
bool queue_may_evict(struct queue *queue,
                     const struct traffic *traffic); /* When full; else it pushes back. */

struct queue_figures queue_figures(struct queue *queue);

/* The loop thread. */

struct queue *queue_new(const char *exporter_id); /* NULL when memory runs out. */

const char *queue_exporter_id(const struct queue *queue);

/* The half of queue_assign() that can fail. A NULL exporter takes it back. */
bool queue_prepare(struct queue *queue, struct instance *exporter, struct error *err);

/* While no worker runs. From now on `exporter` sends, and has the old one's counters. Sends in progress get a
 * moment to end. */
void queue_assign(struct queue *queue, struct instance *exporter,
                  const struct dead_letter_settings *dead_letters);

/* Queues what earlier runs left in `storage` for this exporter, unless the queue has used that storage
 * before. Call it before anything is pushed there, and from outside loop_run(). */
void queue_load(struct queue *queue, struct storage *storage);
bool queue_has_loaded(const struct queue *queue, const struct storage *storage);

/* Lets go of a storage that holds nothing any more, and that it does not push to. */
void queue_forget_storage(struct queue *queue, struct storage *storage);

/* No more will be pushed. It sends what it can until `deadline_ns`, or until its backend has failed for
 * `patience_ns`. A later call can only bring the deadline nearer. */
void queue_finish(struct queue *queue, int64_t deadline_ns, int64_t patience_ns);

/* Keeps deadlines and joins threads. True once a queue has finished. */
bool queue_poll(struct queue *queue);

/* Once it has finished, or if it never had an exporter. Logs what is left, and where. Accepts NULL. */
void queue_free(struct queue *queue);

/* The export request has no body yet. False if the record's numbers are out of range. */
bool export_request_from_record(const struct record *record, struct export_request *outgoing,
                                struct error *err);
