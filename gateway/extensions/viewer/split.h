/* extensions/viewer/split.h: where the time of each span of a trace went. */
#pragma once

#include "base/cursor.h"
#include "query/dataset.h"

struct time_split {
    int64_t cpu_ns, lock_ns, wait_ns, gc_ns;
};

/* Gives one for each span, in `arena`, or NULL when memory runs out. `samples` are the trace's, with all that
 * they can keep. */
const struct time_split *split_trace(const struct trace *trace, const struct batch *samples,
                                     struct arena *arena);

struct span_event {
    int64_t time_ns;
    struct slice name, bytes;
};

/* Goes on to the next event of a span's bytes. */
bool span_next_event(struct cursor *in, struct span_event *event);
