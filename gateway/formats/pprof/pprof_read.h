/* formats/pprof/pprof_read.h: uncompressed pprof to a batch.
 * Each sample type becomes a profile, except that a column of counts folds into the column that it counts.
 * The labels span_id (or profile_id) and trace_id become links, thread.name and thread.id threads, and the
 * others sample attributes. */
#pragma once

#include "model/batch.h"

#define PPROF_MOST_SAMPLE_TYPES 32

/* Zero it for the defaults. */
struct pprof_read_options {
    /* Pyroscope's __name__, if the sender gave one. It tells `mutex` from `block`, whose columns are alike.
     */
    struct slice family;
    int64_t start_ns, end_ns; /* The window of a profile that names none. */
};

/* Whether it parses as a pprof with a sample type and a string table. */
bool pprof_looks_like(struct slice bytes);

/* Gives a new batch, which borrows nothing from `bytes`; NULL after an error. `options` may be NULL. */
bool pprof_read(struct slice bytes, const struct pprof_read_options *options, struct batch **batch,
                struct error *err);
