/* store/format/span_block.h: reads the blobs that store_parcel_of_spans() made. */
#pragma once

#include "base/vector.h"
#include "model/spans.h"
#include "store/format/columns.h"

/* A zeroed one is ready, and may be used again. What it gives lasts until then. */
struct span_block {
    struct column_reader blob;
    VECTOR(struct slice) texts; /* The scopes of a body, or the names of a summary. */
    struct id_reader ids;
    int64_t last_start_ns;
};

void span_block_free(struct span_block *block);

/* After the last of either kind, column_reader_check() says whether they were sound. */

/* A span's `scope` is a position in `texts`, and its `bytes` lack the IDs and the times. */
bool span_block_open_body(struct span_block *block, struct slice body, struct error *err);
bool span_block_next_span(struct span_block *block, struct span *span);

/* Makes such a span whole, with its bytes in `arena`. */
bool span_block_complete(struct span *span, struct arena *arena, struct error *err);

struct stored_request {
    uint32_t name; /* A position in `texts`. */
    bool failed;
    int64_t start_ns, duration_ns;
    uint64_t span_id; /* As id_number() gives it. */
};

bool span_block_open_summary(struct span_block *block, struct slice summary, struct error *err);
bool span_block_next_request(struct span_block *block, struct stored_request *request);
