/* pipeline/dispatch/dispatch.h: moves messages through a graph's processors, to its exporters, on the calling
 * thread.
 */
#pragma once

#include "pipeline/api/partition.h"
#include "pipeline/delivery/queue.h"
#include "pipeline/graph/graph.h"

#define DISPATCH_TICK_NS (50 * NS_PER_MS)

/* One dispatch. Zero it, and set `decode` if the message may be a raw chunk. */
struct dispatch {
    /* Gives the chunk's batch, with a reference for the caller, or NULL. `last` if nobody will ask again. */
    struct batch *(*decode)(void *context, const struct message *message, bool last);
    /* Optional: the message is about to wait for a shard that another worker is in. */
    void (*before_waiting)(void *context, const struct message *message);
    void *context;
    struct ticket *awaited; /* Joins the message in each pipeline that replies wait for. */
    bool more_pipelines;
    bool failed; /* Data was dropped for a cause that may pass, which `why` gives. */
    struct error why;
};

/* Both take the message. */
void dispatch_from_receiver(const struct graph *graph, const struct slot *receiver, struct message *message,
                            struct dispatch *dispatch);
void dispatch_to_exporters(const struct pipeline *pipeline, struct message *message,
                           struct dispatch *dispatch);

/* After a dispatch from a receiver, once its chunk's memory is returned. */
void dispatch_keep_held_state_in_budget(const struct graph *graph, struct dispatch *dispatch);

/* Swaps a raw chunk for its profiles. If it cannot be read, releases the message and gives false. */
bool dispatch_decode(struct dispatch *dispatch, struct message *message, bool last);

/* Logs a drop that is already counted. */
void dispatch_report(struct dispatch *dispatch, const struct component *component, enum item_kind kind,
                     size_t items, const struct error *why);

/* Ticks that shared shard, and an even share of the partitions' shards. */
void dispatch_tick(const struct graph *graph, size_t shard);

/* Before a partition's next message: a backlog moves its clock much faster than the ticks come. */
void dispatch_catch_up(const struct graph *graph, struct partition *partition);

/* For pull_flush(). Workers may run meanwhile. */
void dispatch_close_partition(const struct graph *graph, struct partition *partition);
void dispatch_flush_shared(const struct graph *graph, bool without_partition);

/* Empties the processors that `successor` does not keep: all of them, if that is NULL. */
void dispatch_flush(const struct graph *graph, const struct graph *successor);

enum pressure { PRESSURE_NONE, PRESSURE_HIGH, PRESSURE_FULL };

/* How near the receiver's exporters are to pushing back. Unless there is no pressure, `why` names the cause.
 */
enum pressure dispatch_pressure(const struct graph *graph, const struct slot *receiver,
                                struct traffic traffic, struct error *why);
bool dispatch_is_awaited(const struct graph *graph, const struct slot *receiver, enum signal signal);
bool dispatch_processors_admit(const struct graph *graph, const struct slot *receiver, enum signal signal,
                               struct error *why);

static inline bool pipeline_takes_from(const struct pipeline *pipeline, const struct slot *receiver,
                                       enum signal signal) {
    return pipeline->signal == signal && slots_contain(pipeline->receivers, receiver);
}
