/* processors/correlate/coverage.h: whether a JVM's chunks for some span are in, when no label says whose it
 * is. */
#pragma once

#include "processors/correlate/state.h"

struct coverage coverage_of(const struct jvm_context *context);

/* `recording` is the span's own, or NULL if that is unknown. */
bool coverage_includes(const struct coverage *coverage, const struct jvm_state *jvm,
                       const struct recording *recording, struct time_window span);
