/* formats/collapsed/collapsed_write.h: one profile as sorted `root;...;leaf value` lines. */
#pragma once

#include "model/batch.h"

struct collapsed_options {
    bool counts;  /* Sample counts instead of values. */
    bool threads; /* The thread's name as the root frame. */
    bool classes; /* The allocated, locked or thrown class as the leaf frame. */
    bool lines;   /* `:line` after each frame that has one. */
    bool kinds;   /* The suffixes by which flame-graph tools colour frames: _[j], _[i], _[k], _[0], _[1]. */
};

/* Appends to `out`. */
bool collapsed_write(const struct batch *batch, const struct profile *profile,
                     const struct collapsed_options *options, struct buffer *out, struct error *err);
