/* processors/correlate/runs.h: a span's samples as runs of one call, and the nested calls that those imply.
 */
#pragma once

#include "processors/correlate/calls.h"

#define RUNS_MOST 2048 /* For one span. Past it, short calls are folded into their callers. */
#define NO_POSITION UINT32_MAX
/* A busy wall sampler skips a few turns. A longer gap means that it was stopped, and shows nothing. */
#define MOST_SKIPPED_SAMPLES 6

/* A thread's number is Java's own ID, or else has its top bit set. Gives 0 for the latter. */
static inline uint32_t thread_java_id(uint32_t thread) {
    return thread >> 31 ? 0 : thread;
}

/* Consecutive samples of one thread with the same path and activity. Times are by the recorder's clock. */
struct call_run {
    int64_t start_ns, end_ns;
    int64_t segment_start_ns, segment_end_ns; /* The activation that it lies in. */
    struct call *call;
    const struct activity *activity;
    struct call *entry; /* The library's method of that activity, or NULL. */
    uint64_t
        child_id; /* If not 0, this span was active inside ours, and `call` is what all its samples share. */
    uint32_t samples;
    uint32_t thread;
    uint32_t interval_ns;
    uint16_t outer_depth; /* So many calls were also seen outside its activation, and so began before it. */
    uint16_t starved_permille; /* Of its time, so much was spent waiting for a core. */
    bool from_cpu;
    bool is_pinned, on_event_loop;
    bool is_timed;      /* It is a wait that can time out. */
    bool is_unbroken;   /* The thread did not wake between two of its samples, so those are of one call. */
    bool follows_break; /* Just before it, the thread served no span, or another trace. */
};

struct call_runs {
    VECTOR(struct call_run) list; /* Each holds a reference to its call and its entry. */
};

/* Retains the run's calls. False when memory runs out. */
bool runs_add(struct call_runs *runs, struct call_tree *tree, const struct call_run *run);
void runs_free(struct call_runs *runs, struct call_tree *tree);

/* Sets `outer_depth` of the run that was added last, if that lies in this segment. */
void runs_set_outer_depth(struct call_runs *runs, uint32_t thread, int64_t segment_end_ns, size_t depth);

/* By thread, then by time: chunks may come in any order. */
void runs_sort(struct call_runs *runs);

/* Of sorted runs: how many, from the first, belong to one segment. */
size_t runs_in_segment(const struct call_run *runs, size_t count);

/* One execution of a method, as far as samples can tell. */
struct execution {
    struct call *call;
    int64_t start_ns, end_ns;
    uint64_t samples;
    uint32_t parent; /* A position among the executions, or NO_POSITION. */
    uint32_t first_run;
    bool is_certain; /* It lasted: a real span ran inside it, or the thread slept through two samples. */
    bool is_chance;  /* See chance.h. */
};

struct executions {
    VECTOR(struct execution) list; /* Each after its parent, and before its next sibling. */
    VECTOR(uint32_t) innermost;    /* For each run: a position in `list`, or NO_POSITION. */
};

/* Replaces the contents with the executions in one segment's runs. False when memory runs out. */
bool executions_find(struct executions *executions, const struct call_run *runs, size_t count);
void executions_free(struct executions *executions);
