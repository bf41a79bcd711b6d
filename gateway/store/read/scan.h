/* store/read/scan.h: visits the samples that pass a selection, one stored profile at a time. */
#pragma once

#include "query/sample_filter.h"
#include "store/format/chunk.h"
#include "store/read/series.h"

/* It lasts until the visitor returns. */
struct scanned {
    const struct store_series *series;
    const struct chunk *chunk;
    bool is_new_chunk;
    int64_t symbol_table; /* If it is 0, the rows' stacks are those of the scan's dictionary already. */
    int64_t period, start_ns, end_ns; /* Its window, cut to the selection's times. */
    struct sample_rows rows;          /* They are never empty, and are as in struct stored_profile. */
};

struct scan_options {
    const struct selection *selection;
    unsigned keep;                 /* What the visitor needs, as enum merge_keep. Rows may have more. */
    struct dictionary *dictionary; /* It gets the strings of the series' types. */
    int64_t *requests;             /* If not NULL, it gets the count that struct selected_profile has. */
    bool (*visit)(void *context, const struct scanned *scanned, struct error *err);
    void *context;
    /* If it is not 0, the visitor needs times only to this precision, and else does not ask for KEEP_TIMES.
     */
    int64_t precision_ns;
    bool without_stacks;
};

bool scan_profiles(struct store_reader *reader, const struct scan_options *options, struct error *err);
