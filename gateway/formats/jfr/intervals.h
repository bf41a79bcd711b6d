/* formats/jfr/intervals.h: how long a sample stands for, from the recorder's settings. */
#pragma once

#include "formats/jfr/pools.h"

#define MOST_PERIOD_CHANGES 16

/* async-profiler and Datadog write theirs in the first chunk only, so these outlive a chunk. */
struct jfr_settings {
    /* async-profiler. 0 stands for its default. */
    bool known, has_wall;
    char event[64];
    int64_t interval, wall;
    bool fires_at_ticks, has_alloc, has_lock;
    int64_t alloc, lock, native_memory, native_lock;
    int64_t java_version; /* Such as 21; 0 if unknown. */
    /* Datadog. */
    int64_t datadog_cpu_ns, datadog_wall_ns;
    /* The JDK, which may change its period inside a chunk. By time. */
    struct period_change {
        int64_t time_ns, period_ns;
    } periods[MOST_PERIOD_CHANGES];
    size_t period_count;
};

struct intervals {
    bool guessed;
    bool all_wall;       /* Every execution sample is a wall sample. */
    bool state_decides;  /* One that has a thread state is. */
    const char *counter; /* The hardware counter that the others count, or NULL for CPU time. */
    int64_t cpu, wall_ns;
    const struct period_change *periods; /* If not NULL, these give `cpu`. */
    size_t period_count;
    /* async-profiler. An interval of 0 keeps every event. */
    bool fires_at_ticks; /* Its CPU timer is one that the kernel checks only at its ticks. */
    bool records_locks;
    int64_t alloc_bytes, lock_ns, native_bytes, native_lock_ns;
    int64_t
        picking_bytes; /* In place of `alloc_bytes` where the JVM picks the objects, as from Java 11 on. */
    int64_t java_version;
    /* The JDK, as PROFILE_KIND_BIT()s: the waits and exceptions that it records, and those of which it leaves
     * some out. */
    uint32_t recorded, thresholded, throttled;
};

/* What our agent says of how it sampled. docs/formats.md explains each. All is 0 where it says
 * nothing. */
struct stated_sampling {
    bool is_present;
    int64_t cpu_weight_ns, unsampled_cpu_ns, lock_interval_ns, collected_until_ns, java_version,
        carrier_threads, allocation_permille;
};

struct stated_sampling jfr_read_stated_sampling(struct jfr_chunk *chunk);

/* Takes the chunk's own settings into `settings`, and then applies those. The result points into them. */
struct intervals jfr_read_intervals(struct jfr_chunk *chunk, struct jfr_settings *settings);

static inline int64_t intervals_cpu_at(const struct intervals *intervals, int64_t time_ns) {
    size_t at = intervals->period_count;
    if (LIKELY(at < 2)) return intervals->cpu;
    while (--at && intervals->periods[at].time_ns > time_ns) {
    }
    return intervals->periods[at].period_ns;
}
