/* model/selection.h: keeps the samples that a user asked for. */
#pragma once

#include "base/map.h"
#include "model/batch.h"

struct patterns {
    VECTOR(struct slice) list; /* With a `*`, one must match a whole name. Without, any part of it. */
};

/* Borrows `text`. False when memory runs out. */
bool patterns_add_frame(struct arena *arena, struct patterns *patterns, struct slice text);

struct span_extent {
    int64_t start_ns, end_ns;
};

/* How long spans took, as far as their labels show. A zeroed one is ready. */
struct span_lengths {
    struct map positions;
    VECTOR(struct span_extent) extents;
};

bool span_lengths_note(struct span_lengths *lengths, const uint8_t id[SPAN_ID_SIZE], int64_t start_ns,
                       int64_t end_ns);
bool span_lengths_learn(struct span_lengths *lengths,
                        const struct batch *batch); /* Both: false when memory runs out. */
void span_lengths_free(struct span_lengths *lengths);

/* A zeroed one keeps everything. A sample must pass every test that is set. */
struct selection {
    int64_t from_ns, to_ns;   /* Includes the first, and not the second. */
    struct patterns threads;  /* A number also matches a thread's Java or native ID. */
    struct patterns includes; /* Some frame matches one of these, */
    struct patterns excludes; /* and no frame one of these. */
    /* A sample is inside a span also while a child of that span runs on the same thread. */
    VECTOR(struct link) traces, spans; /* Only the one ID of each is looked at. */
    int64_t slower_than_ns;
    const struct span_lengths *lengths;
};

static inline bool selection_needs_links(const struct selection *selection) {
    return selection->traces.count || selection->spans.count || selection->slower_than_ns;
}

/* Removes the other samples, and cuts a batched one at the ends of the time range. */
bool selection_apply(const struct selection *selection, struct batch *batch, struct error *err);
void selection_free(struct selection *selection);
