/* store/read/requests.h: walks the local root spans that pass a filter. */
#pragma once

#include "store/format/span_block.h"
#include "store/read/reader_state.h"

/* One block's, until the visitor returns. */
struct requests {
    const struct block *block;
    const struct slice *names, *endpoints; /* As they are, and as they are listed. */
    size_t name_count;
    VECTOR(struct stored_request) list; /* Never empty. */
};

enum request_times { REQUESTS_THAT_START, REQUESTS_THAT_OVERLAP }; /* The filter's times. */

/* The newest blocks come first. Unless the filter names one endpoint, all names after the first
 * STORE_MOST_ENDPOINTS are STORE_OTHER_ENDPOINTS. A request whose length cannot be true is left out. */
bool requests_walk(struct store_reader *reader, const struct store_filter *filter, enum request_times times,
                   bool (*visit)(void *context, const struct requests *requests, struct error *err),
                   void *context, struct error *err);
