/* processors/correlate/no_samples.h: tells apart the reasons why a span has no samples. */
#pragma once

#include "processors/correlate/local_trace.h"

bool ended_before_recording(const struct jvm_state *jvm, const struct trace_node *node);

/* For a span that its JVM's chunks cover. */
enum correlate_outcome why_no_samples(const struct sweep *sweep, const struct local_trace *trace,
                                      const struct trace_node *node);

/* Whether the request would have wall samples wherever it was on a thread. */
bool has_all_samples(const struct sweep *sweep, const struct local_trace *trace,
                     const struct trace_node *root);
