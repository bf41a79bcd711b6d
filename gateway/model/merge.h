/* model/merge.h: joins and copies batches. */
#pragma once

#include "model/batch.h"

/* What a sample keeps besides its stack. Without its time, it is added to the others that are then alike. */
enum merge_keep {
    KEEP_TIMES = 1 << 0, /* Also keeps activations, pauses and memory counters. */
    KEEP_THREADS = 1 << 1,
    KEEP_LINKS = 1 << 2,
    KEEP_ATTRIBUTES = 1 << 3,
    KEEP_ALL = (1 << 4) - 1,
};

/* Zero it, and set `into` and `keep`. While it is in use, only the merger may add samples to `into`. */
struct merger {
    struct batch *into; /* Borrowed. */
    unsigned keep;
    VECTOR(struct index) rows; /* One for each profile of `into`. */
};

bool merger_add(struct merger *merger, const struct batch *from, struct error *err);
size_t merger_bytes(const struct merger *merger); /* Of memory, less the batch's. */
void merger_free(struct merger *merger);

struct batch *batch_copy(const struct batch *batch); /* NULL when memory runs out. */

/* Makes `*batch` safe to change: if it is shared, swaps it for a copy. */
bool batch_own(struct batch **batch, struct error *err);
