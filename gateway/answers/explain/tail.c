#include "answers/explain/tail.h"

#include <math.h>

#define SMALLEST_GROUP 3
#define LARGEST_GROUP_SHARE 0.75

/* The yardstick is made from so many of the values below the group, and at least the second number. */
#define REFERENCE_FOR_EACH 5
#define USUAL_REFERENCE 50
#define SMALLEST_REFERENCE 5

/* A cause that a request lacks has no logarithm, so this share of a short request is added to all. */
#define OFFSET_SHARE 0.5
#define LEAST_OFFSET_NS 5e6

/* Equal values, which sampling makes, are taken to be this far apart in their logarithms. */
#define LEAST_SPREAD 0.03

/* In standard deviations. It allows for all the sizes and causes that are tried. */
#define SIGNIFICANT_SCORE 3.0
/* With very many requests any bend in the tail is significant, so the group must also stand this far apart.
 */
#define LEAST_SEPARATION 3.5

struct log_sums {
    const struct tail_search *search;
    double offset_ns;
};

static double log_at(const struct log_sums *sums, size_t at) {
    return log(sums->search->times_ns[at] + sums->offset_ns);
}

/* The mean by which the logarithms from `first` up to `end` exceed the one at `end`. */
static double mean_excess(const struct log_sums *sums, size_t first, size_t end) {
    const double *running = sums->search->scratch;
    return (running[end] - running[first]) / (double)(end - first) - log_at(sums, end);
}

static bool matters(const struct tail_search *search, size_t size) {
    size_t others = search->count - size;
    double usual_ns = search->times_ns[size + others / 2];
    double least_ns =
        fmax(search->least_excess_ns, search->least_excess_share * search->durations_ns[others / 2]);
    return search->times_ns[size / 2] - usual_ns >= least_ns &&
           search->times_ns[size - 1] - usual_ns >= least_ns / 2;
}

static double score_of(const struct log_sums *sums, size_t size) {
    size_t reference =
        MIN(MAX(REFERENCE_FOR_EACH * size, USUAL_REFERENCE), (sums->search->count - size) * 3 / 4);
    if (reference < SMALLEST_REFERENCE) return 0;
    double separation =
        mean_excess(sums, 0, size) / fmax(mean_excess(sums, size, size + reference), LEAST_SPREAD);
    if (separation < LEAST_SEPARATION) return 0;
    /* The reference lacks its own highest values, which would make up the rest of its mean excess. */
    double ratio = (double)size / (double)reference, remaining = 1 - ratio * log1p(1 / ratio);
    return log(separation * remaining) / sqrt(1 / (double)size + 1 / (double)reference);
}

size_t tail_find(const struct tail_search *search) {
    if (search->count < SMALLEST_GROUP + SMALLEST_REFERENCE) return 0;
    struct log_sums sums = {search,
                            fmax(OFFSET_SHARE * search->durations_ns[search->count / 8], LEAST_OFFSET_NS)};
    search->scratch[0] = 0;
    for (size_t i = 0; i < search->count; i++) search->scratch[i + 1] = search->scratch[i] + log_at(&sums, i);
    size_t best = 0;
    double best_score = SIGNIFICANT_SCORE;
    for (size_t size = SMALLEST_GROUP; (double)size <= LARGEST_GROUP_SHARE * (double)search->count; size++) {
        double score = matters(search, size) ? score_of(&sums, size) : 0;
        if (score <= best_score) continue;
        best = size;
        best_score = score;
    }
    return best;
}
