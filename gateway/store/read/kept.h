/* store/read/kept.h: reads the slow and failed requests that were copied whole, to outlive their blocks.
 * As a request block, a kept request has its own ID with a minus sign. */
#pragma once

#include "store/read/reader_state.h"

static inline int64_t kept_trace_key(const uint8_t trace_id[TRACE_ID_SIZE]) {
    return (int64_t)hash_stable(slice_from(trace_id, TRACE_ID_SIZE), 0);
}

/* Visits those whose own blocks may be gone. */
bool kept_walk_requests(struct store_reader *reader, const struct selection *selection,
                        const struct sources *sources, struct request_visitor visitor, struct error *err);

/* Visits the blocks of spans in a trace's copy, as if they were stored blocks. */
bool kept_walk_spans(struct store_reader *reader, const uint8_t *trace_id, struct block_walk walk,
                     struct error *err);

/* As dataset_ops.find_trace, for the kept requests' own spans. */
bool kept_find_trace(struct store_reader *reader, struct slice tenant, struct link *link, struct error *err);

/* Answers for a selection of one trace, if its copy may be all that is left. Otherwise `profile->batch` stays
 * NULL. */
bool kept_read_profile(struct store_reader *reader, const struct selection *selection,
                       struct profile_options options, struct selected_profile *profile, struct error *err);
