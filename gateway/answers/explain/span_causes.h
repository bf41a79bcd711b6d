/* answers/explain/span_causes.h: what `correlate` concluded about one request, read from its local root span.
 */
#pragma once

#include "model/cause.h"
#include "model/spans.h"

/* Its texts are borrowed from the span. */
struct span_causes {
    bool is_known; /* Otherwise `correlate` had no evidence, and all the time is CAUSE_UNKNOWN. */
    enum cause cause;
    double ns[CAUSE_COUNT];
    struct slice method, summary, path;
    struct slice by_method, by_trace, pinned_method;
    double throttled_ns, pinned_ns;
};

/* `span` is its OTLP fields. No time comes out longer than the request. */
struct span_causes span_causes_read(struct slice span, int64_t duration_ns);

/* The method in which the path has the most time of that cause, or nothing. */
struct slice span_causes_method(const struct span_causes *causes, enum cause cause);
