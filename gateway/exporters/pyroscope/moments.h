/* exporters/pyroscope/moments.h: gives each profile a millisecond of its own in its series.
 * Pyroscope takes a second profile of one series and millisecond for a replica's copy, and never shows it.
 * That would hit the pieces of a split profile, and JVMs whose labels are alike. Any thread may call. */
#pragma once

#include "base/map.h"

#include <pthread.h>

/* At least this many of the latest are remembered. */
#define MOMENTS_REMEMBERED 32768

struct moments {
    pthread_mutex_t lock;
    struct map newer,
        older; /* From a series and a millisecond that is taken, to how far on the next free one may be. */
};

void moments_init(struct moments *moments);
void moments_free(struct moments *moments);

/* Takes the first free millisecond from that of `time_ns` on, and tells how much later it is. */
int64_t moments_take(struct moments *moments, uint64_t series, int64_t time_ns);
