/* extensions/viewer/waterfall.h: a trace's spans as a tree, and where each one's time went. */
#pragma once

#include "store/read/reader.h"

#define WATERFALL_NO_ROW SIZE_MAX

struct time_split {
    int64_t cpu_ns, lock_ns, wait_ns, gc_ns;
};

struct waterfall_row {
    const struct store_span *stored;
    size_t parent; /* An earlier row, or WATERFALL_NO_ROW. */
    size_t depth;
    struct time_split split;
};

struct waterfall {
    struct waterfall_row *rows; /* Depth first. */
    size_t count;
};

/* Both keep what they make in `arena`, and give false when memory runs out. */

/* `spans` are by their start. A loop of parents is cut, so each span gets a row. */
bool waterfall_arrange(struct waterfall *waterfall, const struct store_span *spans, size_t count,
                       struct arena *arena);

/* `samples` are the trace's, with all that they can keep. */
bool waterfall_split(struct waterfall *waterfall, const struct batch *samples, struct arena *arena);

/* Goes on to the next event of a span's bytes. */
struct span_event {
    int64_t time_ns;
    struct slice name, bytes;
};

struct cursor;
bool span_next_event(struct cursor *in, struct span_event *event);
