/* store/format/span_block.h: reads the blobs that block_encode_spans() made. */
#pragma once

#include "query/dataset.h"
#include "store/format/columns.h"

/* A zeroed one is ready, and may be used again. What it gives lasts until then. */
struct span_block {
    struct column_reader blob;
    VECTOR(struct slice) texts; /* The scopes of a body, or the names of a summary. */
    struct id_reader ids;
    int64_t last_start_ns;
};

void span_block_free(struct span_block *block);

/* The blob is a body, which has spans, or a summary, which has requests. After the last of either,
 * column_reader_check() says whether they were sound. */
bool span_block_open(struct span_block *block, struct slice blob, struct error *err);

/* A span's `scope` is a position in `texts`, and its `bytes` lack the IDs and the times. */
bool span_block_next_span(struct span_block *block, struct span *span);

/* Makes such a span whole, with its bytes in `arena`. */
bool span_block_complete(struct span *span, struct arena *arena, struct error *err);

/* Opens a summary, and fills in the names and the list. */
bool span_block_read_requests(struct span_block *block, struct slice summary, struct request_block *requests,
                              struct error *err);

/* Gives those requests their `span`, from the same block's body, which has just been opened. */
bool span_block_add_fields(struct span_block *body, struct request_block *requests, struct error *err);

/* A request's `name` is a position in `texts`. */
bool span_block_next_request(struct span_block *block, struct root_span *request);
