/* formats/collapsed/collapsed_read.h: reads `root;...;leaf number` lines.
 * The suffixes _[j], _[i], _[k], _[0] and _[1] give a frame's kind. lines.h has the limits. */
#pragma once

#include "model/batch.h"

/* The text does not say what its numbers mean. */
struct collapsed_meaning {
    struct profile_type type; /* With its strings in the batch. */
    int64_t period;  /* If not 0, a number counts samples of this weight. Else it is the value itself. */
    bool unnumbered; /* Pyroscope's `lines` format: each line is one sample, with no number. */
};

bool collapsed_sniff(
    struct slice head); /* Try perf_sniff() first: a line of `perf script` can end in a number. */

/* Adds a profile, whose samples have no times. With a NULL `meaning`, the numbers count samples.
 * A differential profile, with two numbers a line, is ERROR_INPUT. After ERROR_DAMAGED, the batch holds the
 * good lines. */
bool collapsed_read(struct slice text, const struct collapsed_meaning *meaning, struct batch *batch,
                    struct error *err);
