/* pipeline/runtime/gateway.h: a running graph, from its start through reloads to its shutdown. Threads: the
 * loop's.
 */
#pragma once

#include "pipeline/graph/graph.h"

struct gateway;

/* The first four run the loop, so call them from outside loop_run(). */

/* Takes the graph, and starts it on the caller's loop. NULL on failure. */
struct gateway *gateway_start(struct loop *loop, struct graph *graph, struct error *err);

/* Serves until loop_stop(), or until it has done some upkeep. Call it again then. */
void gateway_run(struct gateway *gateway);

/* Takes the graph; NULL only counts a failure. After one, the old graph runs on. */
bool gateway_reload(struct gateway *gateway, struct graph *graph, struct error *err);

/* Fails readiness, serves on for `drain_delay`, finishes the open requests, flushes, empties the queues, and
 * frees the gateway. */
void gateway_shut_down(struct gateway *gateway);
void gateway_hurry(struct gateway *gateway); /* Ends the waits of a shutdown. */

/* Of the gateway that the component is in. */
bool gateway_is_ready(const struct component *self);
const struct graph *gateway_graph(const struct component *self); /* Not inside `start`. Until a reload. */
int64_t gateway_uptime_ns(const struct component *self);
/* Why queues that should lie in the state folder are in memory; or NULL. */
const char *gateway_state_failure(const struct component *self);
