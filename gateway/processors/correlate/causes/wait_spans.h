/* processors/correlate/causes/wait_spans.h: the waits and the library work on a critical path that are worth
 * a span of their own. */
#pragma once

#include "processors/correlate/causes/critical_path.h"
#include "processors/correlate/inference.h"

/* Each is some steps in a row, joined into the first. A zeroed one is ready. */
struct wait_spans {
    VECTOR(struct step) list;
};

/* When memory runs out, there are fewer. */
void wait_spans_find(struct wait_spans *waits, const struct critical_path *path, int64_t min_duration_ns);

/* Appends those of one real span to the calls that were inferred beneath it, up to `most` in all. */
void wait_spans_add(const struct wait_spans *waits, uint32_t span, struct inference *inference, size_t most,
                    int64_t offset_ns);
