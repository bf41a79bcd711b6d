/* processors/correlate/departures.h: the spans that left lately, for children and samples that come after
 * them. */
#pragma once

#include "base/index.h"
#include "processors/correlate/streams.h"

struct departure {
    uint64_t span_id;
    struct time_range time;
    struct origin origin;
};

struct departure_generation {
    VECTOR(struct departure) list;
    struct index index;
};

/* A zeroed one is ready. It forgets when it is full or memory runs out, which only makes latecomers wait. */
struct departures {
    struct departure_generation young, old;
    int64_t young_since_ns;
};

void departures_add(struct departures *departures, const struct departure *departure);
const struct departure *departures_find(const struct departures *departures, uint64_t span_id); /* Or NULL. */

/* Each is remembered for one `lifetime_ns` at least, and two at most. */
void departures_age(struct departures *departures, int64_t lifetime_ns, int64_t now_ns);

size_t departures_bytes(const struct departures *departures);
void departures_free(struct departures *departures);
