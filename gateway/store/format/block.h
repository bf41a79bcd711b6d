/* store/format/block.h: a block on its way into the store. Any thread makes one, and does there all the
 * work that needs no file. It may wait in a durable queue, so it is a stored format too: protobuf, with the
 * fields below and the blobs of format.h. */
#pragma once

#include "model/resource.h"
#include "model/spans.h"
#include "store/format/columns.h"
#include "store/format/format.h"

#define STORE_PARCEL_VERSION 2       /* It differs from 1 as STORE_VERSION does. */
#define STORE_PARCEL_MOST_SPANS 2048 /* So that one trace is not read out of a large block. */

/* Both append to `out`. Samples with no time and no window are placed at `now_ns`. */
bool store_parcel_of_batch(const struct resource *resource, const struct batch *batch, int64_t now_ns,
                           struct buffer *out, struct error *err);
bool store_parcel_of_spans(const struct resource *resource, const struct span_list *list,
                           struct span_range range, struct buffer *out, struct error *err);

/* The rest is for the store's own files. */

enum parcel_field {
    PARCEL_KIND = 1,
    PARCEL_START,
    PARCEL_END,
    PARCEL_DIGEST, /* The same for the same data. */
    PARCEL_SERVICE,
    PARCEL_RESOURCE, /* This and PARCEL_TYPE are not packed yet, so that their digests outlast a zstd upgrade.
                      */
    PARCEL_SUMMARY,
    PARCEL_BODY,
    PARCEL_KEYS,    /* For key_index.h. */
    PARCEL_SYMBOLS, /* A column of texts for each shelf, which refer to one another. A stack is all its
                       frames. */
    PARCEL_PROFILE, /* Repeated, with PARCEL_START, PARCEL_END and the fields below. */
    PARCEL_TYPE,
    PARCEL_STACKS, /* Each group's, as its number in PARCEL_SYMBOLS. */
    PARCEL_TOTALS,
    PARCEL_SAMPLES,
    PARCEL_FIELD_COUNT,
};

/* By field; of a repeated one, the last. It borrows from the parcel. */
struct parcel_fields {
    int64_t numbers[PARCEL_FIELD_COUNT];
    struct slice bytes[PARCEL_FIELD_COUNT];
};

bool parcel_read(struct slice parcel, struct parcel_fields *fields); /* False on bad bytes. */

struct extent {
    int64_t start_ns, end_ns; /* Both included. */
};
#define EXTENT_EMPTY ((struct extent){INT64_MAX, INT64_MIN})

static inline void extent_add(struct extent *extent, int64_t time_ns) {
    *extent = (struct extent){MIN(extent->start_ns, time_ns), MAX(extent->end_ns, time_ns)};
}

void parcel_put_source(struct buffer *out, enum block_kind kind, const struct resource *resource);
void parcel_put_extent(struct buffer *out, struct extent extent);
bool parcel_put_columns(struct buffer *out, enum parcel_field field, struct column_writer *columns,
                        struct error *err);
