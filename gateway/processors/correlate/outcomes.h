/* processors/correlate/outcomes.h: what correlation counts. Every real span has exactly one outcome. */
#pragma once

#include "pipeline/api/metrics.h"

enum correlate_outcome {
    OUTCOME_INFERRED,
    OUTCOME_NOTHING_TO_ADD,
    OUTCOME_NO_SAMPLES,
    OUTCOME_TIME_IN_CHILDREN,
    OUTCOME_ON_NO_THREAD,
    OUTCOME_BEFORE_RECORDING,
    OUTCOME_UNSAMPLED_TRACE,
    OUTCOME_NOT_KEPT,
    OUTCOME_NOT_A_JVM,
    OUTCOME_SHUTDOWN,
    /* From here on, the user can do something about it. */
    OUTCOME_NO_CHUNKS,
    OUTCOME_INSTANCE_IDS_DIFFER,
    OUTCOME_CHUNK_TOO_LATE,
    OUTCOME_SPAN_TOO_LATE,
    OUTCOME_SPAN_TOO_LONG,
    OUTCOME_MEMORY_LIMIT,
    OUTCOME_LABELS_DROPPED,
    OUTCOME_NOT_FOLLOWED,
    /* These also happen to single spans of a JVM that is set up well. */
    OUTCOME_NO_LABELS,
    OUTCOME_NO_WALL_SAMPLES,
    OUTCOME_ALL_FRAMES_EXCLUDED,
    OUTCOME_STACKS_CUT,
    OUTCOME_COUNT,
};

enum correlate_counter {
    COUNTER_INFERRED_SPANS,
    COUNTER_INFERRED_OVER_CAP,
    COUNTER_CHILDREN_MOVED,
    COUNTER_CHILDREN_APART,
    COUNTER_ENDPOINTS_OVER_CAP,
    COUNTER_LABELS_EXPIRED,
    COUNTER_LABELS_SHED,
    COUNTER_PROFILES_EARLY,
    COUNTER_COUNT,
};

/* One shard's, since it last published. */
struct counts {
    uint64_t outcomes[OUTCOME_COUNT], counters[COUNTER_COUNT];
};

/* The component's. Any thread. */
struct shared_counts {
    _Atomic uint64_t outcomes[OUTCOME_COUNT], counters[COUNTER_COUNT];
};

void counts_publish(struct counts *counts, struct shared_counts *shared); /* Leaves them zeroed. */
void counts_collect(const struct shared_counts *shared, struct metrics_page *page);
const char *outcome_name(enum correlate_outcome outcome);
