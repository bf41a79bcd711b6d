/* processors/correlate/timeline.h: copies what a batch says about each span into its entry in the span table.
 */
#pragma once

#include "processors/correlate/chunk_input.h"

/* Both give false when memory runs out. */
bool timeline_add_runs(const struct chunk_input *chunk);
bool timeline_add_totals(const struct chunk_input *chunk);
