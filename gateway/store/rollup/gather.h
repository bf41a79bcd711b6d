/* store/rollup/gather.h: adds a run of blocks up into pieces of roll-ups. It only reads the store. */
#pragma once

#include "formats/common/groups.h"
#include "store/read/reader_state.h"
#include "store/rollup/fold.h"

/* The sources whose resources are equal but for what differs from JVM to JVM. */
struct rollup_group {
    struct slice tenant, service;
    struct slice resource; /* As sources.resource has it. */
    int64_t source;        /* The writer sets it. */
};

/* One hour of one group's profiles of one type, or of its requests. */
struct rollup_piece {
    struct rollup_group *group;
    struct slice type; /* As series.type has it. It is empty for requests. */
    struct extent extent;
    int64_t period;
    uint32_t lower_bounds;
    struct groups sums; /* Their `link` is the minute in the hour. */
    struct rollup_blobs blobs;
};

struct gathered_request {
    struct rollup_group *group;
    int64_t block, endpoint_key;
    struct root_span root; /* Its name and its span mean nothing. */
};

/* Zero it, and set the reader. */
struct gathering {
    struct store_reader *reader;

    VECTOR(struct rollup_piece *) pieces;
    VECTOR(struct gathered_request) requests;
    struct arena arena;
};

/* Reads the blocks from `first` to `last`, and leaves damaged ones out. The pieces' blobs together take about
 * `most_bytes` at most. */
bool gathering_run(struct gathering *gathering, int64_t first, int64_t last, size_t most_bytes,
                   struct error *err);
void gathering_free(struct gathering *gathering);
