/* store/read/dataset_ops.h: the store's struct dataset_ops. The first is in profile.c, and the others are in
 * spans.c. */
#pragma once

#include "store/read/reader_state.h"

bool reader_read_profile(struct dataset *dataset, const struct selection *selection,
                         struct profile_options options, struct selected_profile *profile, struct error *err);
bool reader_walk_requests(struct dataset *dataset, const struct selection *selection, unsigned reach,
                          struct request_visitor visitor, struct error *err);
bool reader_read_trace(struct dataset *dataset, struct slice tenant, struct trace *trace, struct error *err);
bool reader_find_trace(struct dataset *dataset, struct slice tenant, int64_t block, struct link *link,
                       struct error *err);
