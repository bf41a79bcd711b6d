/* formats/otlp/traces.h: an OTLP ExportTraceServiceRequest to span lists, and back. */
#pragma once

#include "model/resource.h"
#include "model/spans.h"

/* Each costs about a kilobyte, however few bytes asked for it. */
#define OTLP_MOST_RESOURCES 16384
/* A scope is compared, and may be copied, for each of its spans. */
#define OTLP_LARGEST_SCOPE (16 * KIB)

struct resource_spans {
    struct resource *resource;
    struct span_list *spans; /* Never empty. */
};

/* Zero it. It holds one reference to each resource and list: retain what you keep, or take it and leave NULL.
 */
struct otlp_traces {
    VECTOR(struct resource_spans) parts;
    size_t rejected; /* Spans left out of `parts`, since they or their resource were malformed. */
};

/* Adds one part for each distinct resource; they borrow nothing from `request`. After ERROR_DAMAGED they hold
 * the good spans, and the text is for a partial success. After any other error, nothing was added. */
bool otlp_traces_read(struct slice request, struct otlp_traces *traces, struct error *err);
void otlp_traces_free(struct otlp_traces *traces);

/* Appends a whole request, its spans grouped by scope. Requests that follow one another in a buffer are one
 * valid request. `resource` may be NULL. */
bool otlp_traces_write(const struct resource *resource, const struct span_list *list, struct span_range range,
                       struct buffer *out, struct error *err);

/* For splitting: the spans from `first` on whose request takes at most `most_bytes`. It is at least one span
 * while any is left, even if that one is too large. */
struct span_range otlp_traces_fit(const struct resource *resource, const struct span_list *list, size_t first,
                                  size_t most_bytes);
