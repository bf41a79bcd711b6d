/* app/bench/fleet.h: the simulated JVMs, all on one thread. */
#pragma once

#include "app/bench/line.h"
#include "app/bench/tally.h"
#include "app/bench/tape.h"

struct fleet_plan {
    const struct bench_options *options;
    VECTOR(struct tape) tapes; /* Each JVM plays them all, in turn. */
    VECTOR(size_t) firsts;     /* Where each recording begins. Only its first chunk names its intervals. */
    struct destination chunks_to, spans_to;
};

/* Until the JVMs are done, or SIGINT or SIGTERM comes. */
bool fleet_run(struct fleet_plan *plan, struct bench_outcome *outcome, struct error *err);
