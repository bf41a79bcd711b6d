/* store/embedded/requests.h: walks the local root spans that pass a filter. */
#pragma once

#include "store/embedded/reader_state.h"
#include "store/embedded/span_block.h"

/* One block's, until the visitor returns. */
struct requests {
    const struct block *block;
    const struct slice *names;
    size_t name_count;
    VECTOR(struct stored_request) list; /* Never empty. */
};

bool requests_walk(struct store_reader *reader, const struct store_filter *filter,
                   bool (*visit)(void *context, const struct requests *requests, struct error *err),
                   void *context, struct error *err);
