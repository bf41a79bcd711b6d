#include "answers/diff/changes.h"

#include <math.h>

#define MOST_CHANGES 20

/* A path with this share of the cost has a vote of its own, and the smaller ones share a few. */
#define VOTER_SHARE 0.02
#define SHARED_VOTERS 4
#define MOST_VOTERS (50 + SHARED_VOTERS)
#define LEAST_VOTER_PRECISION 0.5 /* A vote whose relative deviation is above this says nothing. */
#define AGREEING_DEVIATIONS 3

/* A method's share differs by so much between runs of the same code, however long they are. */
#define RUN_DEVIATION 0.025
/* A machine's speed drifts by about the first. Past the second, cost for each request has really changed. */
#define DRIFT_DEVIATION 0.1
#define MOST_DRIFT 1.3

/* A fall shows scatter once it is beyond so many deviations. A large one may be a real improvement, and must
 * not hide a large growth. */
#define SCATTER_DEVIATIONS 2
#define MOST_SCATTER 0.1

/* The chances of a false alarm, for all methods together. */
#define REGRESSION_RISK 0.02
#define SUSPECT_RISK 0.3

#define LEAST_CHANGE_SHARE 0.01 /* Of the whole cost. */
#define NORMAL_95 1.96

/* A callee takes the place of its caller if it has so much of the change, and stands out nearly as much. */
#define CALLEE_SHARE 0.8
#define CALLEE_CONTAINMENT 0.95

/* Where work comes in phases, the largest steps from cell to cell are their ends. The mean of the other
 * squares of normal steps is so much of the whole mean. */
#define UNPHASED_SHARE 0.85
#define UNPHASED_MEAN 0.521
#define LEAST_CELLS 5

struct cost_vote {
    struct measured expected, observed;
    double jit_deviation;
};

/* A method with all that it calls, or only its own cost. */
struct change_candidate {
    uint32_t method;
    bool is_own;
    double dispersion; /* It is 0 until it is measured. */
    /* The rest is added up anew after each change that is named. */
    struct cost_vote sum, votes[MOST_VOTERS];
    double expected_by_time, observed_by_time; /* The parts of the sum in such pairs. */
    double depth_sum;
    double factor, deviation, score;
};

struct change_search {
    struct pairing *pairing;
    const struct dictionary *names;
    bool is_steady, can_drift;
    bool ignores_scatter, ignores_jit;
    struct arena arena;
    uint8_t *voter_of_pair; /* MOST_VOTERS for none. */
    struct cost_vote votes[MOST_VOTERS];
    double common_factor;
    uint32_t *candidate_of_method; /* Its position plus 1, or 0. The candidate for its own cost follows. */
    VECTOR(struct change_candidate) candidates;
};

static void vote_add(struct cost_vote *vote, const struct cost_pair *pair) {
    measured_add(&vote->expected, pair->expected);
    measured_add(&vote->observed, pair->observed);
    vote->jit_deviation += pair->jit_deviation;
}

static void choose_voters(struct change_search *search) {
    const struct pairing *pairing = search->pairing;
    size_t count = SHARED_VOTERS;
    for (size_t i = 0; i < pairing->pairs.count; i++) {
        const struct cost_pair *pair = &pairing->pairs.items[i];
        bool is_large = pair->observed.value >= VOTER_SHARE * pairing->total && count < MOST_VOTERS;
        size_t voter = is_large ? count++ : pair->path % SHARED_VOTERS;
        bool is_background = pair->is_by_time && pairing->has_labels;
        search->voter_of_pair[i] = (uint8_t)(is_background || pair->is_explained ? MOST_VOTERS : voter);
        if (search->voter_of_pair[i] < MOST_VOTERS) vote_add(&search->votes[voter], pair);
    }
}

struct log_ratio {
    double value, variance, weight;
    double sampling_variance;
};

struct ballot {
    struct log_ratio ratios[MOST_VOTERS + 1];
    size_t count;
};

/* The votes, less a candidate's part in them. `own` may be NULL. */
static void collect_votes(const struct change_search *search, const struct cost_vote *own,
                          struct ballot *ballot) {
    ballot->count = 0;
    for (size_t i = 0; i < MOST_VOTERS; i++) {
        struct cost_vote vote = search->votes[i], part = own ? own[i] : (struct cost_vote){0};
        double expected = vote.expected.value - part.expected.value,
               observed = vote.observed.value - part.observed.value;
        if (expected < 0.5 || observed < 0.5) continue;
        double variance = fmax(vote.expected.variance - part.expected.variance, 0) / (expected * expected) +
                          fmax(vote.observed.variance - part.observed.variance, 0) / (observed * observed);
        double of_sampling = variance;
        variance += pow((vote.jit_deviation - part.jit_deviation) / expected, 2);
        if (variance > LEAST_VOTER_PRECISION * LEAST_VOTER_PRECISION) continue;
        ballot->ratios[ballot->count++] = (struct log_ratio){
            log(observed / expected), variance + RUN_DEVIATION * RUN_DEVIATION, sqrt(expected), of_sampling};
    }
}

static int compare_ratios(const void *a, const void *b) {
    return COMPARE(((const struct log_ratio *)a)->value, ((const struct log_ratio *)b)->value);
}

/* The ballot is not empty. */
static struct log_ratio median_vote(struct ballot *ballot) {
    qsort(ballot->ratios, ballot->count, sizeof *ballot->ratios, compare_ratios);
    double rest = 0;
    for (size_t i = 0; i < ballot->count; i++) rest += ballot->ratios[i].weight / 2;
    size_t at = 0;
    while (at + 1 < ballot->count && (rest -= ballot->ratios[at].weight) > 0) at++;
    return ballot->ratios[at];
}

static struct measured mean_near(const struct ballot *ballot, struct log_ratio median) {
    double weights = 0, sum = 0;
    for (const struct log_ratio *ratio = ballot->ratios; ratio < ballot->ratios + ballot->count; ratio++) {
        if (fabs(ratio->value - median.value) >
            AGREEING_DEVIATIONS * sqrt(ratio->variance + median.variance / 2))
            continue;
        weights += 1 / ratio->variance;
        sum += ratio->value / ratio->variance;
    }
    return weights ? (struct measured){sum / weights, 1 / weights}
                   : (struct measured){median.value, median.variance};
}

/* With no requests, the sides may have done the same work, or have worked at the same rate. */
static double likeliest_factor(const struct change_search *search, const struct ballot *ballot) {
    const struct cost_side *sides = search->pairing->costs->sides;
    if (search->pairing->is_by_request || sides[BEFORE].duration_ns <= 0 || sides[AFTER].duration_ns <= 0)
        return 0;
    double by_time = log(sides[AFTER].duration_ns / sides[BEFORE].duration_ns), from_work = INFINITY,
           from_time = INFINITY;
    for (size_t i = 0; i < ballot->count; i++) {
        from_work = fmin(from_work, fabs(ballot->ratios[i].value));
        from_time = fmin(from_time, fabs(ballot->ratios[i].value - by_time));
    }
    return from_work < from_time ? 0 : by_time;
}

static bool is_plausible(const struct change_search *search, double log_factor) {
    return !search->pairing->is_by_request || (search->can_drift && fabs(log_factor) <= log(MOST_DRIFT));
}

/* What would be without any change has a vote too, which outweighs any one path. */
static double find_common_factor(const struct change_search *search) {
    struct ballot ballot;
    collect_votes(search, NULL, &ballot);
    struct log_ratio prior = {likeliest_factor(search, &ballot), .variance = RUN_DEVIATION * RUN_DEVIATION};
    for (size_t i = 0; i < ballot.count; i++)
        prior.weight = fmax(prior.weight, 1.01 * ballot.ratios[i].weight);
    struct ballot with_prior = ballot;
    with_prior.ratios[with_prior.count++] = prior;
    double log_factor = mean_near(&ballot, median_vote(&with_prior)).value;
    return is_plausible(search, log_factor) ? exp(log_factor) : 1;
}

/* The variance between runs that the votes below the factor show. Half of all votes would lie there. */
static double scatter_of(const struct ballot *ballot, double log_factor) {
    double squares = 0, weights = 0;
    for (const struct log_ratio *ratio = ballot->ratios; ratio < ballot->ratios + ballot->count; ratio++) {
        double fall = fmax(log_factor - ratio->value, 0);
        double chance = SCATTER_DEVIATIONS * SCATTER_DEVIATIONS * ratio->sampling_variance;
        squares += ratio->weight * fmax(fall * fall - chance, 0);
        weights += ratio->weight / 2;
    }
    return weights ? fmin(squares / weights, MOST_SCATTER * MOST_SCATTER) : 0;
}

/* The factor for a candidate's whole sum, once its cost that goes by time has used its leeway. It is applied
 * to sums, since the noise of many small paths would add up if each used its own. */
static double factor_with_leeway(const struct pairing *pairing, const struct change_candidate *candidate,
                                 double factor) {
    double by_time = candidate->expected_by_time, by_request = candidate->sum.expected.value - by_time;
    if (by_time <= 0) return factor;
    /* Background work need not share a change of all requests. */
    double own_factor = pairing->has_labels ? 1 : factor;
    double least = by_time * pairing->leeway.least * fmin(factor, own_factor);
    double most = by_time * pairing->leeway.most * fmax(factor, own_factor);
    return (factor * by_request + fmin(fmax(candidate->observed_by_time, least), most)) /
           (by_request + by_time);
}

static void judge(const struct change_search *search, struct change_candidate *candidate) {
    struct ballot ballot;
    collect_votes(search, candidate->votes, &ballot);
    bool is_exact = search->pairing->is_by_request && !search->can_drift;
    struct measured log_factor = {log(search->common_factor),
                                  is_exact ? 0 : DRIFT_DEVIATION * DRIFT_DEVIATION};
    if (ballot.count) {
        struct measured voted = mean_near(&ballot, median_vote(&ballot));
        if (is_plausible(search, voted.value) && voted.variance < log_factor.variance) log_factor = voted;
    }
    double factor = factor_with_leeway(search->pairing, candidate, exp(log_factor.value));
    struct cost_vote sum = candidate->sum;
    double mean = (sum.observed.value + factor * sum.expected.value) / 2;
    double sampling =
        fmax(candidate->dispersion, 1) * (sum.observed.variance + factor * factor * sum.expected.variance);
    candidate->factor = factor;
    double scatter =
        search->ignores_scatter || !search->can_drift ? 0 : scatter_of(&ballot, log_factor.value);
    double between_runs = (RUN_DEVIATION * RUN_DEVIATION + scatter + log_factor.variance) * mean * mean;
    double of_jit = search->ignores_jit ? 0 : factor * sum.jit_deviation;
    candidate->deviation = sqrt(sampling + between_runs + of_jit * of_jit);
    double difference = sum.observed.value - factor * sum.expected.value;
    /* Of two methods, the one that stayed as it was has changed against the other too. */
    double common_factor = factor_with_leeway(search->pairing, candidate, search->common_factor);
    double from_common = sum.observed.value - common_factor * sum.expected.value;
    bool is_confirmed = from_common * difference > 0 && fabs(from_common) > sqrt(sampling);
    bool matters = fabs(difference) >= LEAST_CHANGE_SHARE * search->pairing->total;
    candidate->score = is_confirmed && matters ? difference / candidate->deviation : 0;
}

static bool choose_candidates(struct change_search *search) {
    const struct pairing *pairing = search->pairing;
    double *largest = ARENA_NEW(&search->arena, double, search->names->locations.count);
    if (!largest) return false;
    VECTOR_EACH(pair, &pairing->pairs) {
        struct indices methods = dictionary_stack(search->names, pair->path);
        double value = fmax(pair->observed.value, search->common_factor * pair->expected.value);
        for (size_t i = 0; i < methods.count; i++) largest[methods.items[i]] += value;
    }
    for (uint32_t method = 0; method < search->names->locations.count; method++) {
        if (method && largest[method] < LEAST_CHANGE_SHARE * pairing->total) continue;
        search->candidate_of_method[method] = (uint32_t)search->candidates.count + 1;
        if (!VECTOR_PUSH(&search->candidates, (struct change_candidate){.method = method}) ||
            !VECTOR_PUSH(&search->candidates, (struct change_candidate){.method = method, .is_own = true}))
            return false;
    }
    return true;
}

static struct change_candidate *candidate_for(const struct change_search *search, uint32_t method,
                                              bool is_own) {
    uint32_t position = search->candidate_of_method[method];
    return position ? &search->candidates.items[position - 1 + is_own] : NULL;
}

static void add_to_candidate(struct change_candidate *candidate, const struct cost_pair *pair, size_t voter,
                             size_t depth) {
    if (!candidate) return;
    vote_add(&candidate->sum, pair);
    if (voter < MOST_VOTERS) vote_add(&candidate->votes[voter], pair);
    if (pair->is_by_time) {
        candidate->expected_by_time += pair->expected.value;
        candidate->observed_by_time += pair->observed.value;
    }
    candidate->depth_sum += (double)depth * (pair->observed.value + pair->expected.value);
}

static void add_up_candidates(struct change_search *search) {
    VECTOR_EACH(candidate, &search->candidates)
        *candidate = (struct change_candidate){candidate->method, candidate->is_own,
                                               .dispersion = candidate->dispersion};
    memset(search->votes, 0, sizeof search->votes);
    for (size_t at = 0; at < search->pairing->pairs.count; at++) {
        const struct cost_pair *pair = &search->pairing->pairs.items[at];
        size_t voter = search->voter_of_pair[at];
        if (pair->is_explained) continue;
        if (voter < MOST_VOTERS) vote_add(&search->votes[voter], pair);
        struct indices methods = dictionary_stack(search->names, pair->path);
        add_to_candidate(candidate_for(search, methods.count ? methods.items[0] : 0, true), pair, voter,
                         methods.count);
        for (size_t i = 0; i < methods.count; i++)
            add_to_candidate(candidate_for(search, methods.items[i], false), pair, voter, methods.count - i);
    }
    VECTOR_EACH(candidate, &search->candidates) judge(search, candidate);
}

static bool has_pair(const struct change_search *search, const struct change_candidate *candidate,
                     const struct cost_pair *pair) {
    struct indices methods = dictionary_stack(search->names, pair->path);
    if (pair->is_explained) return false;
    if (candidate->is_own) return (methods.count ? methods.items[0] : 0) == candidate->method;
    for (size_t i = 0; i < methods.count; i++)
        if (methods.items[i] == candidate->method) return true;
    return false;
}

struct cell_sum {
    double own, all;
};

static int compare_squares(const void *a, const void *b) {
    return COMPARE(*(const double *)a, *(const double *)b);
}

/* Adds the squared steps between the cells' residuals, each of which sampling alone would make 1. */
static void add_steps(const struct cell_sum *cells, size_t count, struct measured own, double *squares,
                      size_t *steps) {
    double all = 0, last = NAN;
    for (size_t i = 0; i < count; i++) all += cells[i].all;
    double share = own.value / fmax(all, 1);
    if (own.variance <= 0 || share > 0.95) return;
    for (size_t i = 0; i < count; i++) {
        if (cells[i].all <= 0) continue;
        double variance = own.variance / own.value * share * (1 - share) * cells[i].all;
        double residual = (cells[i].own - share * cells[i].all) / sqrt(variance);
        if (!isnan(last)) squares[(*steps)++] = (residual - last) * (residual - last) / 2;
        last = residual;
    }
}

/* How many times more it varies from cell to cell than sampling explains. */
static double measure_dispersion(struct change_search *search, const struct change_candidate *candidate) {
    const struct pairing *pairing = search->pairing;
    const struct cost_side *sides = pairing->costs->sides;
    struct arena arena = {0};
    bool *is_member = ARENA_NEW(&arena, bool, pairing->pairs.count + 1);
    double *squares = ARENA_NEW(&arena, double, sides[BEFORE].cells.count + sides[AFTER].cells.count + 1);
    size_t steps = 0;
    for (size_t i = 0; !arena.failed && i < pairing->pairs.count; i++)
        is_member[i + 1] = has_pair(search, candidate, &pairing->pairs.items[i]);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        struct cell_sum *cells = ARENA_NEW(&arena, struct cell_sum, sides[side].cells.count + 1);
        struct measured own = {0};
        for (size_t i = 0; !arena.failed && i < sides[side].costs.list.count; i++) {
            const struct group *cost = &sides[side].costs.list.items[i];
            uint32_t position = pairing->pair_of_cost[side][i];
            if (position) cells[cost->key.link].all += (double)cost->value;
            if (!is_member[position]) continue;
            cells[cost->key.link].own += (double)cost->value;
            measured_add(&own, (struct measured){(double)cost->value, sampling_variance(cost)});
        }
        if (!arena.failed) add_steps(cells, sides[side].cells.count, own, squares, &steps);
    }
    double dispersion = 1;
    if (steps >= LEAST_CELLS) {
        qsort(squares, steps, sizeof *squares, compare_squares);
        size_t used = search->is_steady ? steps : (size_t)(UNPHASED_SHARE * (double)steps);
        double sum = 0;
        for (size_t i = 0; i < used; i++) sum += squares[i];
        dispersion = sum / (double)used / (search->is_steady ? 1 : UNPHASED_MEAN);
    }
    search->arena.failed |= arena.failed;
    arena_free(&arena);
    return fmax(dispersion, 1);
}

static double difference_of(const struct change_candidate *candidate) {
    return candidate->sum.observed.value - candidate->factor * candidate->sum.expected.value;
}

static bool stands_out(const struct change_search *search, const struct change_candidate *candidate,
                       double risk) {
    double larger = fmax(candidate->sum.observed.value, candidate->factor * candidate->sum.expected.value);
    double chance = erfc(fabs(candidate->score) / M_SQRT2) / 2;
    if (!candidate->score || chance > risk * fmin(larger / search->pairing->total, 0.5)) return false;
    if (!candidate->is_own || !candidate->method) return true;
    /* Cost may only have moved between a method and its callees, as when the JIT inlines otherwise. */
    const struct change_candidate *whole = candidate_for(search, candidate->method, false);
    double with_callees = whole->sum.observed.value - candidate->factor * whole->sum.expected.value;
    return with_callees / difference_of(candidate) >= 0.5;
}

/* `sign` is 1 for growth, and -1 for a fall. NULL if none stands out. */
static struct change_candidate *find_clearest(struct change_search *search, double sign, double risk) {
    for (;;) {
        struct change_candidate *best = NULL;
        VECTOR_EACH(candidate, &search->candidates) {
            bool is_better = sign * candidate->score > (best ? sign * best->score : 0);
            if (is_better && stands_out(search, candidate, risk)) best = candidate;
        }
        if (!best || best->dispersion) return best;
        best->dispersion = measure_dispersion(search, best);
        judge(search, best);
    }
}

static double depth_of(const struct change_candidate *candidate) {
    return candidate->depth_sum / (candidate->sum.observed.value + candidate->sum.expected.value);
}

static bool lies_within(const struct change_search *search, const struct change_candidate *inner,
                        const struct change_candidate *outer) {
    double shared = 0;
    VECTOR_EACH(pair, &search->pairing->pairs)
        if (has_pair(search, inner, pair) && has_pair(search, outer, pair))
            shared += pair->observed.value + pair->expected.value;
    return shared >= CALLEE_CONTAINMENT * (inner->sum.observed.value + inner->sum.expected.value);
}

static struct change_candidate *innermost_of(struct change_search *search, struct change_candidate *found) {
    struct change_candidate *best = found;
    VECTOR_EACH(candidate, &search->candidates) {
        bool is_alike = candidate->score / found->score >= CALLEE_SHARE &&
                        difference_of(candidate) / difference_of(found) >= CALLEE_SHARE;
        if (is_alike && candidate->method != found->method && depth_of(candidate) > depth_of(best) &&
            lies_within(search, candidate, found))
            best = candidate;
    }
    return best;
}

/* Describes the change, and sets its pairs aside. */
static struct method_change take_change(struct change_search *search,
                                        const struct change_candidate *candidate) {
    struct method_change change = {.method = candidate->method,
                                   .is_own = candidate->is_own,
                                   .is_by_time =
                                       candidate->observed_by_time + candidate->expected_by_time >
                                       (candidate->sum.observed.value + candidate->sum.expected.value) / 2,
                                   .may_be_of_jit = search->ignores_jit,
                                   .expected = candidate->factor * candidate->sum.expected.value,
                                   .observed = candidate->sum.observed.value,
                                   .margin = NORMAL_95 * candidate->deviation};
    double difference = difference_of(candidate), largest_part = 0, largest_new = 0, added = 0;
    uint32_t new_method = 0;
    VECTOR_EACH(pair, &search->pairing->pairs) {
        if (!has_pair(search, candidate, pair)) continue;
        pair->is_explained = true;
        double part = (pair->observed.value - candidate->factor * pair->expected.value) / difference;
        if (part > largest_part) change.endpoint = pair->endpoint;
        largest_part = fmax(largest_part, part);
        added += pair->new_value - candidate->factor * pair->gone_value;
        if (pair->new_value > largest_new) new_method = pair->new_method;
        largest_new = fmax(largest_new, pair->new_value);
    }
    if (difference > 0 && added >= difference / 2 && largest_new >= difference / 2)
        change.new_method = new_method;
    return change;
}

static double find_resolution(const struct change_search *search) {
    const double share = 0.2, threshold = 2.65; /* In deviations, for that share of REGRESSION_RISK. */
    struct cost_vote all = {0};
    VECTOR_EACH(pair, &search->pairing->pairs) vote_add(&all, pair);
    double sampling = all.observed.variance / (all.observed.value * all.observed.value) +
                      all.expected.variance / (all.expected.value * all.expected.value);
    return threshold * sqrt((sampling / share + RUN_DEVIATION * RUN_DEVIATION) / (1 - share));
}

static bool name_changes(struct change_search *search, struct changes *changes, enum change_verdict verdict) {
    double sign = verdict == CHANGE_IMPROVEMENT ? -1 : 1;
    double risk = verdict == CHANGE_SUSPECT && !search->ignores_jit ? SUSPECT_RISK : REGRESSION_RISK;
    for (size_t count = 0; count < MOST_CHANGES; count++) {
        struct change_candidate *found = find_clearest(search, sign, risk);
        if (!found) break;
        struct change_candidate *named = innermost_of(search, found);
        named->dispersion = found->dispersion;
        judge(search, named);
        struct method_change change = take_change(search, named);
        change.verdict = verdict;
        if (!VECTOR_PUSH(&changes->list, change)) return false;
        add_up_candidates(search);
    }
    return !search->arena.failed;
}

bool changes_find(struct changes *changes, struct pairing *pairing, bool is_steady, struct error *err) {
    struct change_search search = {pairing, &pairing->costs->names, is_steady,
                                   .can_drift = slice_is(pairing->costs->unit, "nanoseconds")};
    search.voter_of_pair = ARENA_NEW(&search.arena, uint8_t, pairing->pairs.count + 1);
    search.candidate_of_method = ARENA_NEW(&search.arena, uint32_t, search.names->locations.count);
    bool ok = !search.arena.failed;
    if (ok) {
        choose_voters(&search);
        changes->common_factor = search.common_factor = find_common_factor(&search);
        changes->resolution = find_resolution(&search);
        ok = (!is_steady || pairing_set_aside_timers(pairing, search.common_factor)) &&
             choose_candidates(&search);
    }
    if (ok) add_up_candidates(&search);
    ok = ok && name_changes(&search, changes, CHANGE_REGRESSION) &&
         name_changes(&search, changes, CHANGE_IMPROVEMENT);
    search.ignores_scatter = true;
    if (ok) add_up_candidates(&search);
    ok = ok && name_changes(&search, changes, CHANGE_SUSPECT);
    search.ignores_jit = true;
    if (ok) add_up_candidates(&search);
    ok = ok && name_changes(&search, changes, CHANGE_SUSPECT);
    VECTOR_FREE(&search.candidates);
    arena_free(&search.arena);
    return ok || error_no_memory(err);
}
