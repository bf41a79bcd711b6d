/* processors/correlate/correlate.h: joins a JVM's profiles with its spans.
 *
 *     a chunk    profiles.c   timeline.c, totals.c   ->  an entry of span samples for each labelled span
 *     spans      holding.c    local_trace.c, emit.c   <-  inference.c finds the calls in an entry of span
 * samples
 *
 * Whichever comes first waits for the other. docs/correlation.md says what users see. */
#pragma once

#include "pipeline/api/processor.h"

extern const struct component_type correlate_processor;

/* For a new shard that gets all its spans first: they then wait until their labels come, or until the flush.
 */
void correlate_shard_work_offline(void *shard);
