/* model/labelling.h: gives samples the span and labels that were current on their thread. */
#pragma once

#include "model/batch.h"

/* A stretch of one thread's time with one innermost activation. It includes start_ns, but not end_ns. */
struct segment {
    int64_t start_ns, end_ns;
    uint32_t thread;
    uint32_t activation; /* A position in the batch's activations. */
};

struct segments {
    VECTOR(struct segment) list; /* By thread, then by time. They never overlap. */
};

/* The innermost is the one that started last; on a tie the shorter, then the later in the batch.
 * That settles activations that overlap without nesting too. False when memory runs out. */
bool segments_build(struct segments *segments, const struct batch *batch);
void segments_free(struct segments *segments);

/* Sets each sample's link, attributes and submitter's stack from the batch's activations, and splits a
 * batched sample where its label changes. Samples outside all activations stay as they are. The JFR reader
 * has done this with the chunk's own activations: call it again after adding those of a later chunk. */
bool batch_label_samples(struct batch *batch, struct error *err);
