/* store/read/scan.h: visits the samples that pass a filter, one stored profile at a time. */
#pragma once

#include "store/read/sample_filter.h"
#include "store/read/series.h"

/* Until the visitor returns. */
struct scanned {
    const struct series *series;
    const struct chunk *chunk;
    bool is_new_chunk;
    int64_t symbol_table;
    int64_t period, start_ns, end_ns; /* Its window, cut to the filter's times. */
    struct sample_rows rows;          /* Never empty. As in struct stored_profile. */
};

struct scan_order {
    const struct store_filter *filter;
    unsigned keep;                 /* What the visitor needs, as enum merge_keep. Rows may have more. */
    struct dictionary *dictionary; /* For the series' types. */
    int64_t *requests;             /* If not NULL, gets store_profile's. */
    bool (*visit)(void *context, const struct scanned *scanned, struct error *err);
    void *context;
};

bool scan_profiles(struct store_reader *reader, const struct scan_order *order, struct error *err);
