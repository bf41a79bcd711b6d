/* model/cause.h: why a request took its time, and the span attributes that say so. `correlate` writes them,
 * and the commands and the viewer read them. docs/causes.md explains each to users. */
#pragma once

#include "base/buffer.h"
#include "model/dictionary.h"

enum cause {
    CAUSE_UNKNOWN,
    CAUSE_CPU,
    CAUSE_CPU_WAIT,
    CAUSE_GC,
    CAUSE_LOCK,
    CAUSE_POOL,
    CAUSE_QUEUE,
    CAUSE_IO,
    CAUSE_REMOTE,
    CAUSE_REPEATED_CALLS,
    CAUSE_SLEEP,
    CAUSE_WAIT,
    CAUSE_COUNT,
};

const char *cause_name(enum cause cause);               /* "cpu_wait" */
const char *cause_time_attribute(enum cause cause);     /* "profgate.path.cpu_wait_ms" */
bool cause_named(struct slice name, enum cause *cause); /* False for no cause's name. */

/* On a local root. Times are doubles, in milliseconds. */
#define ATTRIBUTE_CAUSE "profgate.cause"
#define ATTRIBUTE_CAUSE_MS "profgate.cause.ms"
#define ATTRIBUTE_CAUSE_METHOD "profgate.cause.method"
#define ATTRIBUTE_CAUSE_SUMMARY "profgate.cause.summary"
#define ATTRIBUTE_CAUSE_CALLS "profgate.cause.calls"         /* Of repeated calls: how many. */
#define ATTRIBUTE_CAUSE_STATEMENT "profgate.cause.statement" /* Of repeated calls: what they ask. */
#define ATTRIBUTE_CRITICAL_PATH "profgate.critical_path"     /* Absent if the path is one step. */
#define ATTRIBUTE_THROTTLED_MS "profgate.throttled_ms" /* The part of cpu_wait that a CPU limit caused. */

/* The other party. Also on the inferred span of a wait. */
#define ATTRIBUTE_BY_METHOD "profgate.cause.by.method"
#define ATTRIBUTE_BY_THREAD "profgate.cause.by.thread" /* Its name. */
#define ATTRIBUTE_BY_TRACE_ID "profgate.cause.by.trace_id"
#define ATTRIBUTE_BY_SPAN_ID "profgate.cause.by.span_id"

#define ATTRIBUTE_WAIT "profgate.wait" /* On the inferred span of a wait: its cause. */

/* On any span that ran on a virtual thread. */
#define ATTRIBUTE_CARRIER_WAIT_MS "profgate.carrier_wait_ms"
#define ATTRIBUTE_PINNED_MS "profgate.pinned_ms"
#define ATTRIBUTE_PINNED_METHOD "profgate.pinned_method"

/* A stretch of a critical path with one cause, span and method. */
struct path_step {
    int64_t start_ns, length_ns; /* The start counts from the local root's. */
    enum cause cause;
    uint8_t span_id[SPAN_ID_SIZE]; /* The real span that it was spent in. For `remote`, the client span. */
    int64_t thread_id;             /* Java's, or 0. */
    struct slice method;           /* Class#method, or empty. */
};

/* The value of ATTRIBUTE_CRITICAL_PATH is steps in the order of time, with `;` between them:
 * START_MS,LENGTH_MS,CAUSE,SPAN_ID,THREAD_ID,METHOD. A long path leaves out its shortest steps. */
void path_step_append(struct buffer *path, const struct path_step *step);

/* Takes the next step off `path`, and borrows from it. False at the end, and at text that is no step. */
bool path_step_next(struct slice *path, struct path_step *step);
