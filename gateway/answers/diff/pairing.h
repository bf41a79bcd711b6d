/* answers/diff/pairing.h: sets the cost of each path after beside what the side before leads one to expect.
 *
 * A method that only one side has is taken out of its paths, so that its cost counts as its caller's own.
 * Cost that moved in a renaming then meets itself again. Where requests are known, the expected cost is that
 * of as many requests of the same endpoint, so neither more traffic nor another mix is a change. */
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
    bool is_background;         /* Requests are known, and it is of none. */
    bool is_explained; /* It is part of a change that has been named, or there is nothing to compare it with.
                        */
};

/* Zero it. */
struct pairing {
    struct costs *costs;
    VECTOR(struct cost_pair) pairs;
    uint32_t *pair_of_cost[SIDE_COUNT]; /* By a side's groups: the position of its pair plus 1, or 0. */
    double *requests[SIDE_COUNT];       /* By endpoint. */
    double all_requests[SIDE_COUNT];
    bool is_by_request;
    double total; /* Of what was observed. */
    struct arena arena;
};

bool pairing_build(struct pairing *pairing, struct costs *costs, struct error *err);
void pairing_free(struct pairing *pairing);
