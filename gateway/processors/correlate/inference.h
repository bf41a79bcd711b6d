/* processors/correlate/inference.h: from one span's runs to the calls that are worth a span of their own. */
#pragma once

#include "processors/correlate/recordings.h"

struct step;

/* A chain of methods with the same samples, or a wait. Times are by the spans' clock. */
struct inferred {
    const struct call *outermost, *innermost,
        *named_after;        /* Borrowed from the span's entry. A wait may have none. */
    const struct step *wait; /* Or NULL. */
    int64_t start_ns, end_ns;
    int64_t
        recorded_start_ns; /* By the recorder's clock, so that it does not depend on the measured offset. */
    uint64_t samples;
    uint64_t span_id; /* The caller's to set. 0 for one that was not sent. */
    uint32_t parent;  /* A position in the list, or NO_POSITION for the real span. */
    uint32_t thread;
    uint32_t interval_ns;
    bool from_cpu;
    bool is_library_work;
};

/* What is known of a real child span. */
struct child_facts {
    struct time_window time;
    bool is_library_call; /* Instrumentation made it around a library's call, so all that shows in it are
                             callers. */
};

struct inference_input {
    struct span_samples *samples; /* Its runs are sorted in passing. */
    struct time_window span;
    int64_t offset_ns, min_duration_ns;
    size_t most;
    bool (*find_child)(void *argument, uint64_t span_id, struct child_facts *facts);
    void *argument;
};

struct thread_segment {
    struct time_window time;
    uint32_t thread;
};

struct nested_child {
    uint64_t span_id;
    int64_t start_ns;
    uint32_t inferred; /* The innermost around it, or NO_POSITION. */
};

/* The result, and working memory for the next. A zeroed one is ready. */
struct inference {
    VECTOR(struct inferred) list;    /* Each after its parent. */
    size_t over_cap;                 /* Calls that `most` left out. */
    uint64_t samples, shown_samples; /* In the runs; and of those, with a method that may be shown. */

    struct time_window span;
    VECTOR(struct thread_segment) segments;
    VECTOR(struct nested_child) children;
    VECTOR(struct call_run) runs;
    VECTOR(struct execution_role) roles;
    VECTOR(struct ranked) ranks;
    struct executions executions;
};

/* When memory runs out, the list is empty. */
void inference_run(struct inference *inference, const struct inference_input *input);
void inference_clear(struct inference *inference); /* For a span with no samples. */
void inference_free(struct inference *inference);

/* The position of the call that made a real child, or NO_POSITION if that is not sure. `thread` is 0 if
 * unknown. It may widen that call to hold the child. */
uint32_t inference_find_parent(struct inference *inference, uint64_t span_id, struct time_window child,
                               uint32_t thread);

/* The innermost shown method of the most samples, or of the most that were pinned; or NULL. */
const struct call *inference_hottest(struct inference *inference, const struct span_samples *samples,
                                     bool of_pinned);
