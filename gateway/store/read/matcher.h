/* store/read/matcher.h: a filter's attributes as tests. Each key is one bit, and data must collect them
 * all.
 */
#pragma once

#include "store/read/reader.h"

#define ENDPOINT_KEY "span.name"
#define MATCHER_ENDPOINT_BIT (UINT64_C(1) << STORE_MOST_MATCHES)

struct matcher {
    struct store_match matches[STORE_MOST_MATCHES + 1];
    uint64_t bits[STORE_MOST_MATCHES + 1];
    size_t count;
    uint64_t all;
};

struct verdict {
    uint64_t tested, passed;
};

/* An `endpoint` that is not empty is one more test. */
bool matcher_init(struct matcher *matcher, const struct store_filter *filter, struct slice endpoint,
                  struct error *err);

struct verdict matcher_test(const struct matcher *matcher, struct slice key, struct value value);
struct verdict matcher_test_resource(const struct matcher *matcher, const struct resource *resource);
struct verdict matcher_test_thread(const struct matcher *matcher, struct slice name,
                                   const struct thread *thread);
