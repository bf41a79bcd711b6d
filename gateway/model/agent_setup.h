/* model/agent_setup.h: what our agent says in each chunk about its place in its JVM. Other profilers and
 * older agents say nothing. A `struct agent_setup` owns its texts, and is for one thread at a time. */
#pragma once

#include "base/slice.h"

#define AGENT_FACT_LONGEST 511

/* In the order of their fields in the profgate.Chunk event. */
enum agent_fact {
    AGENT_WAY_IN,
    AGENT_ENGINE,
    /* Each of these is a sentence with a cause and a cure, or empty if that part works. */
    OBSTACLE_TO_SPANS,
    OBSTACLE_TO_REACTIVE_CODE,
    OBSTACLE_TO_VIRTUAL_THREADS,
    OBSTACLE_TO_WALL_SAMPLES,
    AGENT_FACT_COUNT,
};

/* A zeroed one is ready. */
struct agent_setup {
    char *facts[AGENT_FACT_COUNT]; /* NULL for an empty one. */
};

/* Copies at most AGENT_FACT_LONGEST bytes. When memory runs out, the fact is empty. */
void agent_setup_set(struct agent_setup *setup, enum agent_fact fact, struct slice text);
size_t agent_setup_bytes(const struct agent_setup *setup);
void agent_setup_free(struct agent_setup *setup);
