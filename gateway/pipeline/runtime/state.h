/* pipeline/runtime/state.h: the storage in a gateway's state folder, for the exporters that name none.
 * Threads: the loop's, from outside loop_run(). */
#pragma once

#include "pipeline/graph/graph.h"
#include "pipeline/storage/state_folder.h"

#define STATE_NAME "state" /* Its name in the log and the metrics. */

struct gateway;
struct state;

struct state_identity state_identity_of(const struct graph *graph);

/* Opens the storage if `graph` needs one, or an earlier run left one. Without it, the gateway runs from
 * memory and says so. */
void state_open(struct gateway *gateway, const struct graph *graph);

/* Once a graph runs: queues what the folder holds for it, and marks the folder as that graph's. */
void state_load(struct gateway *gateway);

/* About once a second while `seeks_former`: sends on what a former folder holds, and then lets go of it. */
void state_poll(struct gateway *gateway);

void state_close(struct state *state);
