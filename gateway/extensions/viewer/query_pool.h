/* extensions/viewer/query_pool.h: the threads that read the store, so that the loop and the workers never do.
 * Threads: the loop's, unless a function says otherwise. No thread holds `lock` and `running` at once. */
#pragma once

#include "extensions/viewer/query.h"

#define QUERY_POOL_MOST_THREADS 16
#define QUERY_POOL_MOST_WAITING 64

struct query_settings {
    int64_t concurrency, timeout_ns, max_samples;
};

struct query_pool;

/* Both arguments are borrowed. It gives NULL on failure. */
struct query_pool *query_pool_new(const char *name, const struct query_settings *settings, struct error *err);

/* Says whether its parameters are right. Any thread. */
bool query_check(struct query *query, struct error *err);

/* Takes the query, which is from calloc(), and sees that its request gets a reply. */
void query_pool_submit(struct query_pool *pool, struct query *query);

void query_fail(struct query *query, const struct error *why); /* Replies, and frees it. Any thread. */

/* Cuts the running queries short, and refuses those that wait. Accepts NULL. */
void query_pool_free(struct query_pool *pool);
