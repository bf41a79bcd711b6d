/* processors/correlate/causes/verdict.h: what a critical path comes to. */
#pragma once

#include "processors/correlate/causes/critical_path.h"

/* It borrows from the path. */
struct verdict {
    int64_t times_ns[CAUSE_COUNT];
    int64_t throttled_ns;
    enum cause cause;          /* With the most time. */
    const struct step *step;   /* The one that speaks for it. NULL for a request that took no time. */
    const struct call *method; /* With most of that time, or NULL. */
    int64_t other_methods_ns;  /* Of the cause's time. */
    const struct party *party; /* Or NULL. */
    size_t calls;              /* Of repeated calls: how many were like that step's. */
};

/* When memory runs out, it has no method. */
struct verdict verdict_of(struct critical_path *path);
