/* processors/correlate/causes/parties.h: finds in one chunk who held each request up, and tells its span's
 * entry. Nobody is named unless the JVM, the agent or the hand-over itself shows who it was. When memory runs
 * out, fewer are named. */
#pragma once

#include "processors/correlate/causes/thread_states.h"

/* Zero it, and set `states`. */
struct party_finder {
    struct thread_states *states;
    size_t searches;     /* Of all threads, so far. */
    struct map requests; /* By a method and a time: 1 + the number of requests that were in it. */
};

void parties_find_holders(struct party_finder *finder); /* Of locks and pools. */
void parties_find_pausers(struct party_finder *finder);

/* For a span that went on at this time and on this thread, after a gap. `earlier_end_ns` is the end of the
 * thread's activation before that, or 0. */
void parties_find_occupant(struct party_finder *finder, const struct activation *activation,
                           struct span_samples *samples, int64_t earlier_end_ns);

void party_finder_free(struct party_finder *finder);
