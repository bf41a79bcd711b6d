/* processors/correlate/emitted_spans.h: the spans that left lately, for children and samples that come after
 * them. */
#pragma once

#include "base/index.h"
#include "processors/correlate/recordings.h"

struct emitted_span {
    uint64_t span_id;
    struct time_window time;
    struct request_info request;
};

struct emitted_generation {
    VECTOR(struct emitted_span) list;
    struct index index;
};

/* A zeroed one is ready. It forgets when it is full or memory runs out, which only makes latecomers wait. */
struct emitted_spans {
    struct emitted_generation young, old;
    int64_t young_since_ns;
};

void emitted_spans_add(struct emitted_spans *emitted_spans, const struct emitted_span *emitted);
const struct emitted_span *emitted_spans_find(const struct emitted_spans *emitted_spans,
                                              uint64_t span_id); /* Or NULL. */

/* Each is remembered for one `lifetime_ns` at least, and two at most. */
void emitted_spans_age(struct emitted_spans *emitted_spans, int64_t lifetime_ns, int64_t now_ns);

size_t emitted_spans_bytes(const struct emitted_spans *emitted_spans);
void emitted_spans_free(struct emitted_spans *emitted_spans);
