/* answers/explain/tail.h: finds a group of requests that is slow for a reason of its own, whatever its size.
 *
 * Healthy latencies have a long tail too, but a smooth one. The yardstick is a power law, which is heavier
 * than the usual shapes. Under it, the mean by which the logarithms of the k highest values exceed the next
 * follows from how densely the values below them lie. Each k is tried, and a group counts only if it exceeds
 * that by far more than chance would, and is slow enough to matter. */
#pragma once

#include "base/util.h"

struct tail_search {
    size_t count;
    const double *times_ns;     /* Each request's time for one cause, the highest first. */
    const double *durations_ns; /* The same requests' whole durations, sorted apart, the lowest first. */
    /* The group's median must be above the others' by this, and by this share of a typical duration. */
    double least_excess_ns, least_excess_share;
    double *scratch; /* Room for `count` + 1. */
};

/* How many of the highest times are such a group, or 0. */
size_t tail_find(const struct tail_search *search);
