#include "model/survival.h"

#include <math.h>

/* Each of the two tests takes a steady leak for a cache in one case in a hundred. */
#define RARE_CHANCE 0.01
#define RARE_DEVIATIONS 2.33

/* Load is never quite steady, and ages are rounded, so many samples must still differ by this much. */
#define LEAST_MISSING_AGE 0.1
#define LEAST_SHIFT_OF_MEAN 0.08

#define LEAST_YOUNG_SHARE 0.2

bool survival_shows_deaths(const struct survival *survival) {
    if (survival->count <= 0) return false;
    bool lacks_the_oldest = survival->oldest_age < 1 - LEAST_MISSING_AGE &&
                            pow(survival->oldest_age, survival->count) < RARE_CHANCE;
    double shift = 0.5 - survival->age_sum / survival->count;
    double deviation = sqrt(1 / (12 * survival->count)); /* Of the mean of so many uniform ages. */
    return lacks_the_oldest || shift > MAX(RARE_DEVIATIONS * deviation, LEAST_SHIFT_OF_MEAN);
}

bool survival_is_even(const struct survival *survival, double least_count) {
    return survival->count >= least_count && survival->young_count < survival->count &&
           survival->young_count >= LEAST_YOUNG_SHARE * survival->count && !survival_shows_deaths(survival);
}
