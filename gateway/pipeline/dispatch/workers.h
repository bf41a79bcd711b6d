/* pipeline/dispatch/workers.h: the threads that parse, process and encode. They serve client queues in turn,
 * so a client with a thousand requests waiting delays another's by one. Threads: the loop's. */
#pragma once

#include "base/error.h"

struct jfr_reader;

struct work {
    void (*run)(struct work *work, struct jfr_reader *reader);
    void (*cancel)(struct work *work); /* Instead of `run`, on the loop thread, at a shutdown. */
    struct work *next;
};

/* The workers' own while work is in it. A zeroed client queue is ready. */
struct client_queue {
    struct work *first, *last;
    struct client_queue *next;
};

struct workers;
struct graph;

struct workers *workers_new(void);          /* NULL when memory runs out. */
void workers_free(struct workers *workers); /* Accepts NULL. */

bool workers_start(struct workers *workers, const struct graph *graph, size_t count,
                   struct error *err); /* True if any did. */
/* Each ends what it is doing, and waiting work stays. Another thread may call this, while the loop submits.
 */
void workers_stop(struct workers *workers);

void workers_submit(struct workers *workers, struct client_queue *client_queue, struct work *work);
void workers_cancel(struct workers *workers); /* All that waits. Only while stopped. */
/* Any thread. Whether what waits would keep them busy through a commit, and bring more for it. */
bool workers_have_backlog(const struct workers *workers);
void workers_tick(struct workers *workers); /* Has every shard ticked once. */
