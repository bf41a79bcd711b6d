/* exporters/pyroscope/allowance.h: decides whether profiles may share a request.
 *
 * The server takes or refuses each series of a request by itself, and its answer does not say which it
 * refused. A shared request that fails in part has to be sent again whole, which repeats the rest. So
 * profiles share a request only while the server is not expected to refuse any: within a model of its rate
 * limit, and not for a while after a refusal. Otherwise each goes in a request of its own, whose answer is
 * exact. What the server takes that way raises the model's limit.
 *
 * Any thread may call. */
#pragma once

#include "pipeline/api/message.h"

#include <pthread.h>

/* Tenants that share a slot forget each other's raised limits, which is safe. */
#define ALLOWANCE_SLOTS 64

/* The limits that the server may have, from a little below its default up to 300 times that. */
#define ALLOWANCE_LIMITS 27

/* A leaky bucket of uncompressed bytes for each limit. Once the server has taken what overflows a bucket, its
 * own limit is known to be higher. */
struct allowance {
    uint64_t tenant; /* A hash. */
    double levels[ALLOWANCE_LIMITS];
    size_t limit; /* The highest that is known to be safe. */
    int64_t drained_ns, shares_from_ns, learns_from_ns;
    size_t shared;  /* Shared requests that have no answer yet. */
    size_t waiting; /* Threads that wait for those, to go past the limit. */
};

struct allowances {
    pthread_mutex_t lock;
    pthread_cond_t answered;
    struct allowance slots[ALLOWANCE_SLOTS];
};

/* Leave to send, until allowance_return(). */
struct permit {
    struct allowance *allowance;
    bool is_shared;
    size_t overflowed; /* The highest limit that it goes past, or 0. */
};

enum permit_outcome {
    PERMIT_TAKEN,   /* The server took everything. */
    PERMIT_REFUSED, /* It refused something that it was expected to take. */
    PERMIT_UNKNOWN, /* Nothing was learnt of its limits. */
};

void allowances_init(struct allowances *all);
void allowances_free(struct allowances *all);

/* For one request of many profiles. False if they must go apart. */
bool allowance_take_shared(struct allowances *all, const struct tenant *tenant, size_t bytes,
                           struct permit *permit);

/* For requests of one profile each. If they may use up the server's limit, it first waits until the shared
 * requests have their answers. */
struct permit allowance_take_apart(struct allowances *all, const struct tenant *tenant, size_t bytes);

void allowance_return(struct allowances *all, const struct permit *permit, enum permit_outcome outcome);
