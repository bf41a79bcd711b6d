/* formats/perf/perf_events.h: gives each of perf's events a profile of its own. */
#pragma once

#include "formats/perf/perf_line.h"
#include "model/batch.h"

/* The type for a sample while the text is read, which is named for its event as that is spelled. */
struct profile_type perf_event_type(struct batch *batch, const struct perf_heading *heading);

/* Afterwards, for the profiles from `first` on. One clock becomes `cpu`, and an event that was recorded in
 * only one way loses its modifiers. `cycles:u` and `cycles` may count the same work, so they stay apart. */
void perf_events_finish(struct batch *batch, size_t first);
