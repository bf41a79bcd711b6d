/* pipeline/runtime/runtime.h: the inside of a gateway, for this layer's own files.
 * Threads: the loop's, but for `graph`, which changes only while no worker runs, and the parts with locks. */
#pragma once

#include "net/server/server.h"
#include "pipeline/api/jvm_table.h"
#include "pipeline/delivery/queue.h"
#include "pipeline/graph/graph.h"
#include "pipeline/ingest/duplicates.h"
#include "pipeline/ingest/jfr_histories.h"
#include "pipeline/ingest/quotas.h"
#include "pipeline/storage/state_folder.h"

/* The storage in the state folder. A zeroed one is ready. */
struct state {
    struct storage *storage; /* NULL if none is needed, or none could be had. */
    bool has_failed;
    struct error failure;
    struct state_identity identity;
    bool seeks_former;
    struct storage *former; /* Of an earlier run that was still stopping when this one started. */
};

struct gateway {
    struct loop *loop;
    struct server *server;
    struct graph *graph;
    struct workers *workers;
    struct timer *ticker, *waker;
    int64_t started_ns, upkeep_ns, busy_ns;
    struct binding *metrics_binding;
    char *metrics_address;
    VECTOR(struct queue *) retiring; /* Of exporters that a reload removed. */
    struct state state;
    VECTOR(struct replay *) replays;
    struct client_queue tasks;

    struct quotas quotas;
    struct map last_in_order; /* From an order key to the newest request that has it. */
    size_t submitted;         /* Requests that have no response yet, and tasks. */
    size_t awaiting;          /* Requests that no longer count there, and wait only for an exporter. */
    struct jfr_histories histories;
    struct jvm_table jvm_table;
    struct duplicates duplicates;
    _Atomic uint64_t duplicate_chunks;
    uint64_t reloads, failed_reloads;

    bool is_reloading; /* Or starting. The loop may run between the steps of that. */
    bool state_is_due;
    bool ready, drained, closed, hurried, trimmed;
    atomic_bool abandoning; /* Tickets are now released for data that did not leave. */
};

/* From outside loop_run(). */
void gateway_stop_workers(struct gateway *gateway);
void gateway_flush(struct gateway *gateway, const struct graph *successor); /* As dispatch_flush(). */

/* Moves the metrics page to where `graph` wants it. After a failure it stays where it was. */
bool telemetry_bind(struct gateway *gateway, const struct graph *graph, struct error *err);
void telemetry_unbind(struct gateway *gateway);

/* Starts to run the storage's journal again, unless that has been done. From outside loop_run(). */
void journal_replay(struct gateway *gateway, struct storage *storage);
void journal_poll_replays(struct gateway *gateway); /* Resumes those that were put off, and frees the done. */
