/* formats/pprof/pprof_options.h: what a written pprof holds. */
#pragma once

#include "model/batch.h"

struct pprof_options {
    struct sample_range rows; /* Of the profile; SAMPLE_RANGE_ALL for all. */
    /* The columns. With neither name, the kind's own count type (if it has one) and the profile's type.
     * With one name, only that column. */
    const char *count_type, *value_type;
    bool threads;                        /* Write thread.name and thread.id. */
    bool attributes;                     /* Write the samples' attributes as labels. */
    const char *const *attribute_keys;   /* If not NULL, only these; ends with NULL. */
    const char *const *attribute_labels; /* If not NULL, the label for each of those keys. */
    bool links;
    bool without_trace_ids; /* A link is only its `span_id`. */
    bool profile_ids;       /* `span_id` is the local root's, if known, unless the batch says innermost. */
    bool slashed_packages;  /* java/lang/Thread.run, as Pyroscope's own parser writes it. */
    size_t max_depth;       /* If not 0, a deeper stack keeps its leaf end, under a `[truncated]` root. */
    int64_t time_shift_ns;  /* Added to the profile's start. */
};
