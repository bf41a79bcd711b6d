/* store/format/block.h: a block on its way into the store. Any thread makes one, and does there all the
 * work that needs no file. It may wait in a durable queue, so it is a stored format too: protobuf, with the
 * fields below and the blobs of format.h. */
#pragma once

#include "model/spans.h"
#include "query/selection.h"
#include "store/format/columns.h"
#include "store/format/format.h"

#define BLOCK_FORMAT_VERSION 2 /* It differs from 1 as STORE_VERSION does. */
#define BLOCK_MOST_SPANS 2048  /* So that one trace is not read out of a large block. */

/* Both append to `out`. Samples with no time and no window are placed at `now_ns`. */
bool block_encode_batch(const struct resource *resource, const struct batch *batch, int64_t now_ns,
                        struct buffer *out, struct error *err);
bool block_encode_spans(const struct resource *resource, const struct span_list *list,
                        struct span_range range, struct buffer *out, struct error *err);

/* The rest is for the store's own files. */

/* Fills a new batch with the profiles of an encoded chunk. */
bool block_decode_batch(struct slice encoded, struct batch *batch, struct error *err);

enum block_field {
    FIELD_KIND = 1,
    FIELD_START,
    FIELD_END,
    FIELD_DIGEST, /* It is the same for the same data. */
    FIELD_SERVICE,
    /* This and FIELD_TYPE are not packed yet, so that their digests outlast a zstd upgrade. */
    FIELD_RESOURCE,
    FIELD_SUMMARY,
    FIELD_BODY,
    FIELD_KEYS, /* They are as keys_finish() gives them. */
    /* A column of texts for each section, which refer to one another. A stack is all its frames. */
    FIELD_SYMBOLS,
    FIELD_PROFILE, /* It repeats, and holds FIELD_START, FIELD_END and the fields below. */
    FIELD_TYPE,
    FIELD_STACKS, /* Each group's, as its number in FIELD_SYMBOLS. */
    FIELD_TOTALS,
    FIELD_SAMPLES,
    BLOCK_FIELD_COUNT,
};

/* An enum block_field indexes both. A field that repeats has its last value. The bytes are borrowed. */
struct block_fields {
    int64_t numbers[BLOCK_FIELD_COUNT];
    struct slice bytes[BLOCK_FIELD_COUNT];
};

bool block_read_fields(struct slice encoded, struct block_fields *fields); /* Gives false on bad bytes. */

void block_put_source(struct buffer *out, enum block_kind kind, const struct resource *resource);
void block_put_extent(struct buffer *out, struct extent extent);
bool block_put_columns(struct buffer *out, enum block_field field, struct column_writer *columns,
                       struct error *err);
