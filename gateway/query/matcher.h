/* query/matcher.h: a selection's attributes as tests. Each key is one bit. A sample collects bits from its
 * resource, its profile, its attributes and its thread, and it passes once it has them all. */
#pragma once

#include "query/selection.h"

/* A selection with an endpoint may add this test, of the attribute `span.name`. */
#define MATCHER_ENDPOINT_BIT (UINT64_C(1) << SELECTION_MOST_ATTRIBUTES)

struct matcher {
    struct attribute_match matches[SELECTION_MOST_ATTRIBUTES + 1];
    uint64_t bits[SELECTION_MOST_ATTRIBUTES + 1];
    size_t count;
    uint64_t all;
    uint64_t of_resources; /* The tests whose keys the noted resources have. */
};

struct match_result {
    uint64_t tested; /* These tests found their key. */
    uint64_t passed; /* These tests also found their value. */
};

void matcher_init(struct matcher *matcher, const struct selection *selection);
void matcher_init_for_spans(struct matcher *matcher, const struct selection *selection);
void matcher_add_endpoint(struct matcher *matcher, struct slice endpoint);

uint64_t matcher_test_list(const struct matcher *matcher, const struct dictionary *dictionary, uint32_t list);
bool matcher_has_span(const struct matcher *matcher, struct slice span); /* Takes its OTLP fields. */
struct match_result matcher_test_resource(const struct matcher *matcher, const struct resource *resource);
struct match_result matcher_test_thread(const struct matcher *matcher, struct slice name,
                                        const struct thread *thread);

/* A request or a curve has no attributes but its resource's. It must pass the tests whose keys any of the
 * service's resources have, so note all of those first. */
static inline void matcher_note_resource(struct matcher *matcher, const struct resource *resource) {
    matcher->of_resources |= matcher_test_resource(matcher, resource).tested;
}

static inline bool matcher_has_resource(const struct matcher *matcher, const struct resource *resource) {
    return matcher_test_resource(matcher, resource).passed == matcher->of_resources;
}
