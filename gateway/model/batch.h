/* model/batch.h: the profiles of one process that travel together; from JFR, one chunk's.
 * Ownership: counted. The last release frees everything and ends every slice into it.
 * Threads: one thread writes while it holds the only reference. Once shared, any thread may read.
 * Times are nanoseconds since 1970, by the sender's clock. Numbers such as `stack` index the dictionary. */
#pragma once

#include "base/error.h"
#include "model/agent_setup.h"
#include "model/dictionary.h"
#include "model/profile_kind.h"

#include <stdatomic.h>

/* Keys of the sample attributes that the JFR reader sets. */
#define ATTRIBUTE_THREAD_NAME "thread.name"
#define ATTRIBUTE_THREAD_ID "thread.id"
#define ATTRIBUTE_THREAD_STATE "thread.state"         /* runnable, sleeping, ... in lower case */
#define ATTRIBUTE_OBJECT_CLASS "object.class"         /* What was allocated, locked, parked on or thrown. */
#define ATTRIBUTE_OBJECT_AGE "object.age_ms"          /* Of a live object, rounded down by 3% at most. */
#define ATTRIBUTE_OBJECT_ROOT_PATH "object.root_path" /* What keeps it alive, from the GC root on. */

/* A sample type for the waits of jdk.JavaMonitorEnter, with the field that names the thread which left. */
#define MONITOR_OWNER_TYPE "monitor_owner"
#define MONITOR_OWNER_ATTRIBUTE "previousOwner"

/* On a whole profile, in the formats that have no place for `lower_bounds`. */
#define ATTRIBUTE_LOWER_BOUND "profgate.lower_bound"

/* States that our agent gives virtual threads. */
#define THREAD_STATE_BLOCKED "blocked" /* At a monitor. */
#define THREAD_STATE_PINNED "pinned"   /* Waiting, and keeping its carrier from other work. */
#define THREAD_STATE_WAITING_FOR_CARRIER "waiting_for_carrier"

bool thread_state_is_running(struct slice state);
/* Where async-profiler's walk of a virtual thread ends, if its outer frames are still on the heap. */
bool frame_is_return_barrier(struct slice name);
/* Threads also park for queues, futures and conditions, which is not contention. */
bool class_is_a_lock(struct slice name);

struct sample {
    int64_t time_ns; /* 0 if unknown. Of a wait, its start. */
    int64_t span_ns; /* Of a batched wall sample: its `count` samples lie evenly from time_ns to this much
                        later. Of a wait that stands for more than itself: its real length. */
    int64_t value;   /* In the profile's unit, for all `count` samples together. */
    int64_t count;   /* Of samples. 0 for time that was measured, but not sampled. */
    uint32_t stack, thread, link;
    uint32_t attributes; /* An attribute list. */
};

struct profile_type {
    enum profile_kind kind;
    uint32_t type, unit, period_type, period_unit; /* Strings. Always set, from the kind if we know it. */
    uint32_t family;     /* A string: Pyroscope's __name__, if the sender gave one. */
    uint32_t attributes; /* An attribute list, of the whole profile. */
    uint32_t
        scope; /* An attribute whose VALUE_ENCODED is the sender's OTLP InstrumentationScope; 0 for ours. */
};

struct profile {
    struct profile_type type;
    int64_t period;           /* The sampling interval in the period's unit, or 0. */
    int64_t start_ns, end_ns; /* Its window. */
    bool redundant;           /* Another profile here measures the same thing better: don't add the two. */
    VECTOR(struct sample) samples; /* In no order. */
};

/* A time in which a span, or scoped labels, were current on a thread. Those of a thread should nest. */
struct activation {
    int64_t start_ns, end_ns; /* The start may lie in an earlier chunk. */
    uint32_t thread;
    uint32_t link;       /* 0: no span is active, not even one further out. */
    uint32_t attributes; /* An attribute list: the scoped labels. */
    uint32_t caller;     /* A stack: where the running task was submitted. */
    bool open;           /* It went on past end_ns, which is the chunk's end. */
    bool resumes; /* Its request had begun no activation for a while, so it may have been in a queue. */
};

enum holdup_kind {
    HOLDUP_OWNER,      /* It waited for a lock that the other thread owned. */
    HOLDUP_WAKER,      /* It was parked until the other thread woke it. */
    HOLDUP_CORES,      /* It was runnable at both ends, and used only `cpu_ns`. */
    HOLDUP_THROTTLING, /* The JVM's CPU limit stopped all threads. */
    HOLDUP_KIND_COUNT,
};

/* What kept a thread from going on, as our agent saw it. */
struct holdup {
    int64_t start_ns, end_ns;
    int64_t thread_id, other_thread_id; /* Java's; 0 if unknown. */
    int64_t cpu_ns;
    enum holdup_kind kind;
    uint32_t blocker; /* Equal for the waits on one object; 0 if unknown. */
};

#define PAUSE_CAUSE_EXPLICIT "System.gc()"

struct gc_pause {
    int64_t start_ns, end_ns;
    uint32_t name, cause; /* Strings. */
};

/* In bytes; -1 if unknown. */
struct jvm_memory {
    int64_t time_ns;
    int64_t heap_used, heap_committed, heap_max, metaspace_used, metaspace_committed, resident;
};

enum batch_labels {
    LABELS_NONE,       /* Nothing says that this JVM labels its samples. */
    LABELS_MAY_FOLLOW, /* Activations are written when they end, so a later chunk may label these samples. */
    LABELS_COMPLETE,   /* Our agent's activations, or links on the samples themselves. */
};

struct batch {
    atomic_int references;
    struct dictionary dictionary;
    int64_t start_ns, end_ns;
    VECTOR(struct profile *) profiles; /* A profile never moves. It may be empty; writers leave those out. */
    VECTOR(struct activation) activations;
    VECTOR(struct holdup) holdups;
    VECTOR(struct gc_pause) pauses;
    VECTOR(struct jvm_memory) memory;
    enum batch_labels labels;
    uint32_t agent_facts[AGENT_FACT_COUNT]; /* Strings. */
    int64_t lost_samples, lost_activations; /* By the recorder, and by the agent. */
    /* PROFILE_KIND_BIT()s: the recorder left out events of these kinds, and does not say how many. */
    uint32_t lower_bounds;
    bool intervals_guessed;     /* The recording did not give its sampling intervals, so the usual ones were
                                   taken. */
    bool is_aggregate;          /* It stands for many JVMs, of which other gateways may have more. */
    bool innermost_profile_ids; /* Pyroscope gets each link's span ID, not its local root's. */
};

struct batch *batch_new(void); /* NULL when memory runs out. */
struct batch *batch_retain(struct batch *batch);
void batch_release(struct batch *batch); /* Accepts NULL. */
bool batch_is_shared(const struct batch *batch);
size_t batch_bytes(const struct batch *batch); /* Of memory. */

/* Every failed allocation in a batch sets its dictionary's `failed`. This turns that into an error. */
bool batch_check(const struct batch *batch, struct error *err);

/* A kind's usual type, with its strings in this batch. */
struct profile_type batch_profile_type(struct batch *batch, enum profile_kind kind);

/* Both give the new profile the batch's window, or give NULL when memory runs out. */
struct profile *batch_add_profile(struct batch *batch, struct profile_type type);
struct profile *batch_profile_for(struct batch *batch,
                                  struct profile_type type); /* Adds one only if none is there. */

const struct profile *batch_find_profile(const struct batch *batch,
                                         enum profile_kind kind); /* The first, or NULL. */

static inline void batch_add_sample(struct batch *batch, struct profile *profile, struct sample sample) {
    if (!VECTOR_PUSH(&profile->samples, sample)) batch->dictionary.failed = true;
}

static inline bool profile_is_lower_bound(const struct batch *batch, const struct profile *profile) {
    return batch->lower_bounds & PROFILE_KIND_BIT(profile->type.kind);
}

void batch_widen_window(struct batch *batch, int64_t start_ns, int64_t end_ns);
size_t batch_sample_rows(const struct batch *batch); /* What the gateway's counters count. */
struct slice profile_name(const struct batch *batch, const struct profile *profile); /* What --type takes. */
int64_t profile_total(const struct profile *profile); /* The sum of its values. */
int64_t profile_count(const struct profile *profile); /* The sum of its counts. */

static inline int64_t wait_length_ns(const struct sample *wait) {
    return wait->span_ns ? wait->span_ns : wait->value;
}

/* The time of a batched sample's `number`th, from 0. */
static inline int64_t sample_time_at(const struct sample *sample, int64_t number) {
    if (sample->count < 2) return sample->time_ns;
    return clamped_add(sample->time_ns, share_of(sample->span_ns, number, sample->count - 1));
}

int64_t sample_count_before(const struct sample *sample,
                            int64_t time_ns); /* How many of its samples lie earlier. */

/* Samples `first` up to `end` of a batched one. The parts of a sample add up to exactly its value. */
struct sample sample_part(const struct sample *sample, int64_t first, int64_t end);

/* Leaves the part from `from_ns` up to `to_ns`, and says whether there is one. A sample with no time is there
 * if its profile's window overlaps. */
static inline bool sample_cut(struct sample *sample, bool window_overlaps, int64_t from_ns, int64_t to_ns) {
    if (!sample->time_ns) return window_overlaps;
    if (sample->count < 2) return sample->time_ns >= from_ns && sample->time_ns < to_ns;
    int64_t first = sample_count_before(sample, from_ns), end = sample_count_before(sample, to_ns);
    if (first < end) *sample = sample_part(sample, first, end);
    return first < end;
}

/* Rows of a profile, or of all a batch's profiles one after another. */
struct sample_range {
    size_t first, count;
};
#define SAMPLE_RANGE_ALL ((struct sample_range){0, SIZE_MAX})
