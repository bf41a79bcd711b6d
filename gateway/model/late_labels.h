/* model/late_labels.h: holds a recording's batches back, since a span is written only when it ends, and so
 * may label the samples of earlier chunks. A zeroed one is ready. */
#pragma once

#include "model/batch.h"

#define LATE_LABELS_MOST_BYTES (48 * MIB)

/* Copies those of `later`'s first `count` activations that began before it and overlap `earlier`. Gives how
 * many. A failed allocation sets the flag of `earlier`'s dictionary. */
size_t late_labels_pass_back(struct batch *earlier, const struct batch *later, size_t count);

struct held_batch {
    struct batch *batch;
    size_t bytes;
    bool has_new_labels;
};

struct late_labels {
    VECTOR(struct held_batch) held;
    size_t first, bytes;
    int64_t released_until_ns; /* The end of the last batch that left for lack of room. */
    size_t missed;             /* Spans that began before that. */
};

/* Takes the reference, also when memory runs out, which gives false. */
bool late_labels_add(struct late_labels *labels, struct batch *batch);

/* The oldest batch, with its labels applied, if too much is held or `all` is set. Else NULL. */
struct batch *late_labels_take(struct late_labels *labels, bool all);

void late_labels_free(struct late_labels *labels);
