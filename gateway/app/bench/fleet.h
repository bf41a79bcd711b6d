/* app/bench/fleet.h: the simulated JVMs, all on one thread. */
#pragma once

#include "app/bench/client.h"
#include "app/bench/replay.h"
#include "app/bench/tally.h"

struct fleet_plan {
    const struct bench_options *options;
    VECTOR(struct replay_chunk) replays; /* Each JVM plays them all, in turn. */
    VECTOR(size_t) firsts; /* Where each recording begins. Only its first chunk names its intervals. */
    size_t recorded_bytes;
    struct destination chunks_to, spans_to;
};

/* Runs until the JVMs are done, or SIGINT or SIGTERM comes. */
bool fleet_run(struct fleet_plan *plan, struct bench_outcome *outcome, struct error *err);
