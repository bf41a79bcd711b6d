/* answers/explain/review.h: what to look at first in a service, an endpoint or a recording.
 *
 *     review.c           Runs the others, and compares the version with the one before.
 *     endpoint_causes.c  Each endpoint's tails and waits, and its slow requests against its typical ones.
 *     sampled_faults.c   Lock convoys, exceptions, pinning, throttling and a dominant method.
 *     memory.c           Leaks, a rising heap, and GC pressure. */
#pragma once

#include "answers/explain/request_log.h"
#include "answers/report/findings.h"

#define REVIEW_CAUSES_AN_ENDPOINT 3

struct endpoint_cause {
    enum cause cause;
    struct slice method;
    double share; /* Of the endpoint's time. */
};

struct endpoint_overview {
    struct slice name;
    size_t requests;
    double total_ns;
    int64_t median_ns, p99_ns;
    struct endpoint_cause causes[REVIEW_CAUSES_AN_ENDPOINT]; /* Those that are not there have no share. */
};

/* A mean for each request. */
struct contrast_row {
    enum cause cause;
    struct slice method;
    double typical_ns, slow_ns;
};

/* An endpoint's slow requests against its typical ones. */
struct contrast {
    bool has_tail; /* Otherwise the slow ones are simply the slowest twentieth. */
    size_t typical_count, slow_count;
    double typical_ns, slow_ns;
    VECTOR(struct contrast_row) rows; /* The largest difference comes first. */
};

/* Zero it. */
struct review {
    struct store_coverage coverage;
    struct request_log log;
    struct findings findings;
    VECTOR(struct endpoint_overview) endpoints; /* The one with the most time comes first. */
    struct contrast contrast;                   /* Only if the selection has an endpoint. */
};

/* In a store, a selection with no start gets the last hour of its data. With an endpoint, the findings are
 * only about its requests. */
bool review_find(struct question *question, struct review *review, struct error *err);

static inline bool review_is_empty(const struct question *question, const struct review *review) {
    if (question->selection->endpoint.size) return !review->log.requests.count;
    return review->coverage.extent.start_ns > review->coverage.extent.end_ns;
}

void review_write(struct report report, const struct question *question, const struct review *review);
void review_free(struct review *review);

/* These are the parts that review.c runs. Each adds to the review's findings. */
bool review_endpoints(struct question *question, struct review *review, struct error *err);
bool review_samples(struct question *question, struct review *review, struct error *err);
bool review_memory(struct question *question, struct review *review, struct error *err);

/* The question's selection for one profile type, which is a kind's name. It borrows all. */
static inline struct selection selection_of_type(const struct question *question, const char *type) {
    struct selection selection = *question->selection;
    selection.type_text = slice_of(type);
    selection.kinds = profile_kinds_named(selection.type_text);
    selection.types.count = 0;
    return selection;
}
