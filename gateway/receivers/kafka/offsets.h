/* receivers/kafka/offsets.h: how far a partition may be committed: up to its oldest message whose data has
 * not all left. Threads: the loop's. */
#pragma once

#include "base/util.h"

struct mark {
    struct mark *next;
    struct offsets *offsets;
    int64_t offset;
    size_t holds;
};

/* A zeroed one is ready. It must not move. */
struct offsets {
    struct mark *oldest, *newest;
    size_t marks;
    int64_t safe; /* The offset to commit, or 0. */
};

/* For each message, in order. It starts with one hold. NULL when memory runs out. */
struct mark *offsets_mark(struct offsets *offsets, int64_t offset);
void mark_release(void *mark); /* Takes one hold off. */
void offsets_free(struct offsets *offsets);
