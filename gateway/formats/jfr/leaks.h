/* formats/jfr/leaks.h: pairs each native allocation with its free, across chunks. */
#pragma once

#include "model/batch.h"

#define LEAKS_MOST_ALLOCATIONS 1000000 /* Past it the oldest are forgotten, and counted as lost samples. */

struct heap_event {
    uint64_t address;
    uint32_t order;       /* In the chunk. */
    struct sample sample; /* Its count is 0 for a free. */
};

struct heap_events {
    VECTOR(struct heap_event) list;
};

struct leaks;

/* Takes in a chunk's events, whose samples index `batch`, and adds to `batch` a profile of all that is still
 * allocated. Creates `*leaks` if needed. Failed allocations set the batch's flag. */
void leaks_update(struct leaks **leaks, struct heap_events *events, struct batch *batch);
size_t leaks_bytes(const struct leaks *leaks); /* Both accept NULL. */
void leaks_free(struct leaks *leaks);
