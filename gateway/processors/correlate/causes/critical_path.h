/* processors/correlate/causes/critical_path.h: splits a request's time into causes. docs/causes.md says what
 * users see.
 *
 * Each chunk leaves in a span's entry what its samples were doing (thread_states.c, activities.c) and who
 * held it up (parties.h). When the local trace leaves:
 *
 *     lanes.c          lays each span's samples out as lanes, one for each of its activations
 *     critical_path.c  walks back from the root's end, and takes at each moment what was being waited for
 *     overlays.c       recolours the steps with repeated calls, queues, pauses and waits for a core
 *     verdict.c        picks the cause with the most time, its method and the other party
 *     cause_writer.c   writes that on the root, and wait_spans.c makes spans of the waits
 *
 * The steps tile the root's time whatever the spans say, so the causes always add up to its length. A walk
 * costs about a visit to each span and run. Times here are by the spans' clock. */
#pragma once

#include "model/spans.h"
#include "processors/correlate/recordings.h"

/* Past these, a request's later holdups name nobody. They bound the cost of matching one with the other. */
#define PATH_MOST_BLOCKINGS 256
#define PATH_MOST_NAMED_STEPS 256

/* A real span of the local trace. The root comes first, and each other after its parent. */
struct path_span {
    const struct span *span;
    struct span_samples *samples; /* Or NULL. Its runs are sorted in passing. */
    uint32_t parent;              /* A position, or NO_POSITION. */

    /* Set by the walk. */
    struct time_window time;
    uint32_t main_lane; /* The one that lasts about as long as the span, or NO_POSITION. */
    uint32_t first_worker, worker_count;
    uint64_t call_key; /* Of a client span on the path: equal for like calls. */
    int64_t gained_ns; /* Waiting that has no sample of its own: on no thread, or under its parent's label. */
    int64_t lent_ns;   /* Its samples' waiting that was really for a task or a call on the path. */
    const struct call *waiter; /* The method whose samples it gained, or NULL. */
    bool is_entered;
};

/* A part of a lane in which the thread did one thing. */
struct stretch {
    int64_t start_ns, end_ns;
    const struct call_run *run; /* NULL where nothing was sampled. */
};

/* One activation of a span on one thread. Its stretches tile it. */
struct lane {
    struct time_window time; /* Within its span's. */
    int64_t outlasting_ns;   /* For how long it went on after that. */
    uint32_t span, thread;
    uint32_t first_stretch, stretch_count;
    bool is_entered;
};

/* What a span may wait for: a child, or one of its own tasks. A span's workers are sorted by their ends. */
struct path_worker {
    struct time_window time;
    uint32_t span;
    uint32_t lane; /* Of a task; else NO_POSITION. */
};

struct step {
    int64_t start_ns, end_ns;
    const struct activity *activity; /* NULL where nothing is known. */
    const struct call *method;       /* The innermost of the application's, or NULL. */
    const struct call *entry;        /* The library's method that it was in, or NULL. */
    const struct blocking *blocking; /* Or NULL. */
    const struct pause *pause;       /* Of CAUSE_GC. */
    enum cause cause;
    uint32_t span, thread;
    uint32_t samples;
    uint16_t starved_permille;
    bool is_throttled, is_pinned, on_event_loop;
};

/* A time in which something that no thread's samples show held the request up. */
struct cover {
    int64_t start_ns, end_ns;
    const void *detail;
};

struct steps {
    VECTOR(struct step) list;
};

/* A client span that was never current, and the samples of its parent that waited for it. */
struct adoption_of_span {
    uint32_t span, parent;
    uint32_t thread;
    struct time_window time;
};

/* The input, the result, and working memory for the next request. A zeroed one is ready. */
struct critical_path {
    VECTOR(struct path_span) spans;
    const struct recording *recording;
    struct time_window own_time; /* By the recorder's clock: when the recording is surely of this JVM. */
    int64_t offset_ns, interval_ns;
    bool has_all_samples; /* Wherever the request was on a thread, it has wall samples. */

    struct steps steps; /* In the order of time. */
    VECTOR(struct adoption_of_span) adoptions;

    VECTOR(struct lane) lanes;
    VECTOR(struct stretch) stretches;
    VECTOR(struct path_worker) workers;
    VECTOR(const struct blocking *) blockings;
    VECTOR(struct cover) covers;
    struct steps spare_steps;
    struct map by_key;
    size_t visits_left;
    bool has_labels; /* Some span was seen on a thread, so one that has no lane was on none. */
    bool failed;
};

/* Once `spans` and the five fields after it are set. False when memory runs out. */
bool critical_path_find(struct critical_path *path);
void critical_path_free(struct critical_path *path);

struct slice call_statement(const struct span *call); /* Its query or URL, or empty. */

/* Its parts. */
void lanes_lay_out(struct critical_path *path);
void overlays_apply(struct critical_path *path);

static inline int64_t step_length_ns(const struct step *step) {
    return step->end_ns - step->start_ns;
}

static inline bool path_span_is_call(const struct path_span *span) {
    return span->span->kind == SPAN_KIND_CLIENT || span->span->kind == SPAN_KIND_PRODUCER;
}
