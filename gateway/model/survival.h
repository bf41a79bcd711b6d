/* model/survival.h: tells a leak from a bounded cache by the ages of an allocation site's survivors.
 *
 * A site that keeps what it allocates has survivors of every age in about equal numbers. A cache has no old
 * ones, or fewer of them. What was set up once has no young ones. */
#pragma once

#include "base/util.h"

/* Zero it. An age is a share of the time for which objects were followed, from 0 to 1. */
struct survival {
    double count, young_count, age_sum, oldest_age;
};

static inline void survival_add(struct survival *survival, double age, double count) {
    survival->count += count;
    survival->young_count += age < 0.5 ? count : 0;
    survival->age_sum += age * count;
    survival->oldest_age = MAX(survival->oldest_age, age);
}

/* Old survivors are missing, beyond chance. */
bool survival_shows_deaths(const struct survival *survival);

/* There are at least so many, and they are of every age. */
bool survival_is_even(const struct survival *survival, double least_count);
