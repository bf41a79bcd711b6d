/* answers/diff/comparison.h: what changed between two sides: the endpoints that got slower or costlier, and
 * the methods that explain it. changes.h has the statistics. */
#pragma once

#include "answers/diff/changes.h"
#include "answers/diff/sides.h"
#include "answers/report/findings.h"

/* An amount for each request, on both sides. The others are relative, and the margin has 95% confidence. */
struct compared_amount {
    double before, after;
    double change, margin; /* They are not finite if a side has no such amount. */
    bool is_beyond_noise;
};

struct endpoint_change {
    struct slice name;
    uint32_t endpoint;
    double requests[SIDE_COUNT];
    struct compared_amount latency, cost;
};

/* Zero it, and fill in the sides. */
struct comparison {
    struct comparison_side sides[SIDE_COUNT];

    bool is_empty; /* A side has no samples, and the error says which. */
    struct costs costs;
    struct pairing pairing;
    struct changes changes;
    VECTOR(struct endpoint_change) endpoints; /* Those that lost the most time come first. */
    struct findings findings;                 /* The regressions come first. */
};

/* Its notes and texts go to `question`. It is an error if a side has no samples. */
bool comparison_run(struct question *question, struct comparison *comparison, struct error *err);

/* Whether a method grew beyond noise, and by more than that share of its earlier cost. */
bool comparison_exceeds(const struct comparison *comparison, double growth);

void comparison_write(struct report report, struct question *question, const struct comparison *comparison);
void comparison_free(struct comparison *comparison);

/* What a change's amounts are divided by: the requests, the seconds, or 1 if no requests are known. */
double comparison_divisor(const struct comparison *comparison, const struct method_change *change);

/* What a change is called: the new method if there is one. */
struct slice comparison_method(struct question *question, const struct costs *costs,
                               const struct method_change *change);
