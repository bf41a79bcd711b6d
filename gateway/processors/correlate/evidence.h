/* processors/correlate/evidence.h: what a JVM's chunks have told that can explain a span with no samples.
 * Where many JVMs share one state, the latest chunk speaks for all. Times are by the recorder's clock. */
#pragma once

#include "processors/correlate/recordings.h"

/* A zeroed one is ready. */
struct jvm_evidence {
    struct agent_setup agent;
    int64_t wall_interval_ns;          /* As measured, which on many threads is more than was asked for. */
    struct time_window labels_dropped; /* The latest run of chunks in which the agent dropped activations. */
    int64_t shed_until_ns;             /* The end of the latest samples that the memory limit took. */
};

void evidence_add_chunk(struct jvm_evidence *evidence, const struct batch *batch);

/* The time between two samples of a thread, or the agent's default if no chunk has shown it. */
int64_t evidence_interval_ns(const struct jvm_evidence *evidence);
