/* processors/correlate/chance.h: tells a long call from a loop of short ones.
 * In a loop, a few samples in a row often fall into the same method. They look like one call, which never
 * was. */
#pragma once

#include "processors/correlate/runs.h"

/* Sets `is_chance` in one segment's executions. False when memory runs out. */
bool chance_mark(struct executions *executions, uint64_t segment_samples);
