#include "exporters/pyroscope/allowance.h"

#include "base/clock.h"
#include "base/hash.h"

#include <math.h>

/* By default the server allows a burst of 2 MiB, and twice that a second. The rest is for the delay between
 * our clock and its own. */
#define FIRST_CAPACITY (1.5 * MIB)
#define CAPACITY_STEP 1.25
#define CAPACITIES_A_SECOND 2

/* Each new try at sharing may cost one repeated request. */
#define WARY_NS (3600 * NS_PER_S)
/* By then, bytes that the server did not take have left the buckets. */
#define DRAINED_NS NS_PER_S

void allowances_init(struct allowances *all) {
    *all = (struct allowances){0};
    pthread_mutex_init(&all->lock, NULL);
    pthread_cond_init(&all->answered, NULL);
}

void allowances_free(struct allowances *all) {
    pthread_cond_destroy(&all->answered);
    pthread_mutex_destroy(&all->lock);
}

static double capacity_of(size_t limit) {
    return FIRST_CAPACITY * pow(CAPACITY_STEP, (double)limit);
}

/* With the lock. Brings it up to date. */
static struct allowance *allowance_of(struct allowances *all, const struct tenant *tenant) {
    uint64_t hash = hash_bytes(slice_of(tenant->name));
    struct allowance *allowance = &all->slots[hash % ALLOWANCE_SLOTS];
    int64_t now_ns = clock_monotonic_ns();
    if (allowance->drained_ns && allowance->tenant != hash) {
        allowance->limit = 0;
        allowance->learns_from_ns = MAX(allowance->learns_from_ns, now_ns + DRAINED_NS);
    }
    allowance->tenant = hash;
    double capacities = (double)(now_ns - allowance->drained_ns) / NS_PER_S * CAPACITIES_A_SECOND;
    for (size_t i = 0; i < ALLOWANCE_LIMITS; i++)
        allowance->levels[i] = MAX(0, allowance->levels[i] - capacities * capacity_of(i));
    allowance->drained_ns = now_ns;
    return allowance;
}

static bool has_room(const struct allowance *allowance, size_t limit, size_t bytes) {
    return allowance->levels[limit] + (double)bytes <= capacity_of(limit);
}

static struct permit charge(struct allowance *allowance, size_t bytes, bool is_shared) {
    struct permit permit = {.allowance = allowance, .is_shared = is_shared};
    bool learns = allowance->drained_ns >= allowance->learns_from_ns;
    for (size_t i = 0; i < ALLOWANCE_LIMITS; i++) {
        if (learns && !has_room(allowance, i, bytes)) permit.overflowed = i;
        allowance->levels[i] = MIN(allowance->levels[i] + (double)bytes, capacity_of(i));
    }
    allowance->shared += is_shared;
    return permit;
}

bool allowance_take_shared(struct allowances *all, const struct tenant *tenant, size_t bytes,
                           struct permit *permit) {
    pthread_mutex_lock(&all->lock);
    struct allowance *allowance = allowance_of(all, tenant);
    bool granted = has_room(allowance, allowance->limit, bytes) && !allowance->waiting &&
                   allowance->drained_ns >= allowance->shares_from_ns;
    if (granted) *permit = charge(allowance, bytes, true);
    pthread_mutex_unlock(&all->lock);
    return granted;
}

struct permit allowance_take_apart(struct allowances *all, const struct tenant *tenant, size_t bytes) {
    pthread_mutex_lock(&all->lock);
    struct allowance *allowance = allowance_of(all, tenant);
    if (!has_room(allowance, allowance->limit, bytes)) {
        allowance->waiting++;
        while (allowance->shared) pthread_cond_wait(&all->answered, &all->lock);
        allowance->waiting--;
        allowance = allowance_of(all, tenant);
    }
    struct permit permit = charge(allowance, bytes, false);
    pthread_mutex_unlock(&all->lock);
    return permit;
}

void allowance_return(struct allowances *all, const struct permit *permit, enum permit_outcome outcome) {
    struct allowance *allowance = permit->allowance;
    pthread_mutex_lock(&all->lock);
    int64_t now_ns = clock_monotonic_ns();
    if (outcome == PERMIT_REFUSED) {
        allowance->limit = 0;
        allowance->shares_from_ns = allowance->learns_from_ns = now_ns + WARY_NS;
    } else if (outcome == PERMIT_UNKNOWN) {
        allowance->learns_from_ns = MAX(allowance->learns_from_ns, now_ns + DRAINED_NS);
    } else if (now_ns >= allowance->learns_from_ns) {
        allowance->limit = MAX(allowance->limit, permit->overflowed);
    }
    allowance->shared -= permit->is_shared;
    pthread_cond_broadcast(&all->answered);
    pthread_mutex_unlock(&all->lock);
}
