/* query/plausible_time.h: tells the times that a sender's mistake made from those that can be true.
 * The store keeps both as they came. Only what is derived from many of them leaves the mistakes out. */
#pragma once

#include "base/clock.h"

/* The year 2000. Earlier times come from unset fields and wrong units. */
#define EARLIEST_PLAUSIBLE_NS (INT64_C(946684800) * NS_PER_S)
#define PLAUSIBLE_CLOCK_SKEW_NS (60 * NS_PER_S)

static inline bool time_is_ahead(int64_t time_ns, int64_t arrived_ns) {
    return clamped_subtract(time_ns, arrived_ns) > PLAUSIBLE_CLOCK_SKEW_NS;
}

static inline bool time_is_plausible(int64_t time_ns, int64_t arrived_ns) {
    return time_ns >= EARLIEST_PLAUSIBLE_NS && !time_is_ahead(time_ns, arrived_ns);
}

/* A clock that is wrong at both ends of a span still measures its length. */
static inline bool length_is_plausible(int64_t start_ns, int64_t end_ns, int64_t arrived_ns) {
    if (start_ns <= 0 || (start_ns < EARLIEST_PLAUSIBLE_NS && end_ns >= EARLIEST_PLAUSIBLE_NS)) return false;
    return time_is_ahead(start_ns, arrived_ns) || !time_is_ahead(end_ns, MAX(start_ns, arrived_ns));
}
