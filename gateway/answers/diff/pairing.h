/* answers/diff/pairing.h: sets the cost of each path after beside what the side before leads one to expect.
 *
 * A method that only one side has is taken out of its paths, so that its cost counts as its caller's own.
 * Cost that moved in a renaming then meets itself again. Where requests are known, the expected cost is that
 * of as many requests of the same endpoint, so neither more traffic nor another mix is a change.
 *
 * Cost that is of no request goes by time. But it may also follow the traffic, as a logger's does, or the
 * number of JVMs. So it has a leeway, which spans all of these, and only what lies beyond that is a change.
 */
#pragma once

#include "answers/diff/costs.h"

struct measured {
    double value, variance;
};

static inline void measured_add(struct measured *sum, struct measured part) {
    *sum = (struct measured){sum->value + part.value, sum->variance + part.variance};
}

struct cost_pair {
    uint32_t path, endpoint; /* The path has each method once. */
    struct measured expected, observed;
    /* These are the parts of its own cost in methods that only one side has. */
    double gone_value, new_value;
    uint32_t new_method; /* The outermost of the weightiest of those. */
    double new_method_value;
    double inlined[SIDE_COUNT]; /* The parts in which its method, with all that it calls, is inlined. */
    double jit_deviation;       /* By which the JIT's choices may have changed what is expected. */
    bool is_by_time;            /* Requests are known, but it is not known to be of any. */
    bool is_explained; /* It is part of a change that has been named, or there is nothing to compare it with.
                        */
};

struct scale_range {
    double least, most;
};

/* Zero it. */
struct pairing {
    struct costs *costs;
    VECTOR(struct cost_pair) pairs;
    uint32_t *pair_of_cost[SIDE_COUNT]; /* By a side's groups: the position of its pair plus 1, or 0. */
    double *requests[SIDE_COUNT];       /* By endpoint. */
    double all_requests[SIDE_COUNT];
    bool is_by_request;
    bool has_labels; /* The samples of requests name their endpoints. Otherwise all pairs go by time. */
    /* The pairs that go by time expect their cost before times this, and may differ from that by the leeway.
     */
    double usual_scale;
    struct scale_range leeway;
    double likeliest_scale; /* Within that, it is the one which best fits their sum. */
    bool skips_background;  /* Its wall time cannot be judged, since the traffic fell. */
    double total;           /* Of what was observed. */
    struct arena arena;
};

bool pairing_build(struct pairing *pairing, struct costs *costs, struct error *err);

/* What to multiply an endpoint's cost before by, for a picture of both sides. The endpoint may be 0. */
double pairing_scale_for(const struct pairing *pairing, uint32_t endpoint);

/* Without requests, methods are held against each other, so a timer would seem to grow when the traffic
 * falls. This sets aside the paths of each outermost method that kept pace with the clock while most others
 * did not. */
bool pairing_set_aside_timers(struct pairing *pairing, double common_factor);

void pairing_free(struct pairing *pairing);
