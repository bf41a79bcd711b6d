#include "answers/diff/pairing.h"

#include <math.h>

/* With less of the cost labelled, the recorder does not label its samples, and all counts as the requests'.
 */
#define LEAST_LABELLED_SHARE 0.05

#define CHANCE_DEVIATIONS 3  /* An endpoint's traffic differs from that of the others by so much. */
#define TIMER_DEVIATIONS 2.5 /* And a timer's cost from what the clock leads one to expect. */
#define LEAST_TRAFFIC_CHANGE 1.1

struct folded_path {
    uint32_t path;
    uint32_t lone_method; /* The outermost method of one side only that lies beneath the others, or 0. */
    bool is_known;
};

struct pair_builder {
    struct pairing *pairing;
    struct dictionary *names;
    uint8_t *sides_of_method; /* As bits. */
    uint32_t *seen_in;        /* By method, the last path that had it. */
    struct folded_path *folded;
    struct map positions;
    VECTOR(uint32_t) members;
};

static bool is_counted(const struct cost_side *side, const struct group *group) {
    return !side->cells.items[group->key.link].is_left_out;
}

static void survey_side(struct pair_builder *builder, enum side which) {
    struct pairing *pairing = builder->pairing;
    const struct cost_side *side = &pairing->costs->sides[which];
    bool *is_surveyed = ARENA_NEW(&pairing->arena, bool, dictionary_stack_count(builder->names));
    if (!is_surveyed) return;
    VECTOR_EACH(cost, &side->costs.list) {
        if (!is_counted(side, cost) || is_surveyed[cost->key.stack]) continue;
        is_surveyed[cost->key.stack] = true;
        struct indices methods = dictionary_stack(builder->names, cost->key.stack);
        for (size_t i = 0; i < methods.count; i++) builder->sides_of_method[methods.items[i]] |= 1U << which;
    }
    VECTOR_EACH(requests, &side->requests.list) {
        if (!is_counted(side, requests)) continue;
        pairing->requests[which][requests->key.attributes] += (double)requests->count;
        pairing->all_requests[which] += (double)requests->count;
    }
}

static struct folded_path fold_path(struct pair_builder *builder, uint32_t path) {
    if (builder->folded[path].is_known) return builder->folded[path];
    struct indices methods = dictionary_stack(builder->names, path);
    uint32_t lone_method = 0;
    builder->members.count = 0;
    for (size_t i = 0; i < methods.count; i++) {
        uint32_t method = methods.items[i];
        bool is_on_both = builder->sides_of_method[method] == (1U << BEFORE | 1U << AFTER);
        if (!is_on_both && !builder->members.count) lone_method = method;
        if (!is_on_both || builder->seen_in[method] == path) continue;
        builder->seen_in[method] = path;
        builder->names->failed |= !VECTOR_PUSH(&builder->members, method);
    }
    uint32_t folded = dictionary_add_stack(builder->names, builder->members.items, builder->members.count);
    builder->folded[path] = (struct folded_path){folded, lone_method, true};
    return builder->folded[path];
}

static void add_cost(struct cost_pair *pair, enum side which, const struct group *cost,
                     uint32_t lone_method) {
    double value = (double)cost->value;
    measured_add(which == BEFORE ? &pair->expected : &pair->observed,
                 (struct measured){value, sampling_variance(cost)});
    if (cost->key.thread) pair->inlined[which] += value;
    if (!lone_method) return;
    if (which == BEFORE) {
        pair->gone_value += value;
        return;
    }
    pair->new_value += value;
    /* It is a majority vote, which needs no table. */
    pair->new_method_value += pair->new_method == lone_method ? value : -value;
    if (pair->new_method_value >= 0) return;
    pair->new_method = lone_method;
    pair->new_method_value = -pair->new_method_value;
}

static bool add_side(struct pair_builder *builder, enum side which) {
    struct pairing *pairing = builder->pairing;
    const struct cost_side *side = &pairing->costs->sides[which];
    for (size_t i = 0; i < side->costs.list.count; i++) {
        const struct group *cost = &side->costs.list.items[i];
        if (!is_counted(side, cost)) continue;
        struct folded_path folded = fold_path(builder, cost->key.stack);
        uint32_t endpoint = pairing->has_labels ? cost->key.attributes : 0;
        uint64_t key = (uint64_t)folded.path << 32 | endpoint, position = map_get(&builder->positions, key);
        if (!position) {
            position = pairing->pairs.count + 1;
            if (!VECTOR_PUSH(&pairing->pairs,
                             (struct cost_pair){.path = folded.path, .endpoint = endpoint}) ||
                !map_put(&builder->positions, key, position))
                return false;
        }
        pairing->pair_of_cost[which][i] = (uint32_t)position;
        add_cost(&pairing->pairs.items[position - 1], which, cost, folded.lone_method);
    }
    return true;
}

static double labelled_share(const struct cost_side *side) {
    double labelled = 0, all = 0;
    VECTOR_EACH(cost, &side->costs.list) {
        labelled += cost->key.attributes ? (double)cost->value : 0;
        all += (double)cost->value;
    }
    return labelled / fmax(all, 1);
}

/* With little traffic on one side, few of its samples are of requests. */
static bool have_labels(const struct costs *costs) {
    double before = labelled_share(&costs->sides[BEFORE]), after = labelled_share(&costs->sides[AFTER]);
    return before > 0 && after > 0 && fmax(before, after) >= LEAST_LABELLED_SHARE;
}

static double time_scale(const struct costs *costs) {
    return fmax(costs->sides[AFTER].duration_ns, 1) / fmax(costs->sides[BEFORE].duration_ns, 1);
}

static void range_include(struct scale_range *range, double scale) {
    *range = (struct scale_range){fmin(range->least, scale), fmax(range->most, scale)};
}

/* That of all requests, and those of the endpoints that differ from it by more than chance. */
static struct scale_range traffic_scales(const struct pairing *pairing) {
    double overall = pairing->all_requests[AFTER] / pairing->all_requests[BEFORE];
    struct scale_range range = {overall, overall};
    for (uint32_t endpoint = 1; endpoint < pairing->costs->names.strings.count; endpoint++) {
        double before = pairing->requests[BEFORE][endpoint], after = pairing->requests[AFTER][endpoint];
        if (before && after &&
            fabs(log(after / before / overall)) > CHANCE_DEVIATIONS * sqrt(1 / before + 1 / after))
            range_include(&range, after / before);
    }
    return range;
}

static void find_leeway(struct pairing *pairing) {
    const struct cost_side *sides = pairing->costs->sides;
    double by_time = time_scale(pairing->costs);
    struct scale_range range = traffic_scales(pairing);
    /* A worker of the application waits longer for work when there is less of it. */
    pairing->skips_background =
        pairing->has_labels && pairing->costs->is_wall_time && range.least * LEAST_TRAFFIC_CHANGE < by_time;
    range_include(&range, by_time);
    if (sides[BEFORE].jvms && sides[AFTER].jvms)
        range_include(&range, by_time * sides[AFTER].jvms / sides[BEFORE].jvms);
    pairing->usual_scale =
        pairing->has_labels ? by_time : pairing->all_requests[AFTER] / pairing->all_requests[BEFORE];
    pairing->leeway =
        (struct scale_range){range.least / pairing->usual_scale, range.most / pairing->usual_scale};
}

static void scale_to_traffic(struct pairing *pairing) {
    double expected_by_time = 0, observed_by_time = 0;
    find_leeway(pairing);
    VECTOR_EACH(pair, &pairing->pairs) {
        double before = pairing->requests[BEFORE][pair->endpoint],
               after = pairing->requests[AFTER][pair->endpoint];
        double scale = pairing->usual_scale;
        pair->is_by_time = !pair->endpoint || (!before && !after);
        if (pair->is_by_time) {
            pair->is_explained = pairing->skips_background;
            expected_by_time += scale * pair->expected.value;
            observed_by_time += pair->observed.value;
        } else {
            pair->is_explained = !before || !after;
            scale = pair->is_explained ? 0 : after / before;
        }
        pair->expected =
            (struct measured){pair->expected.value * scale, pair->expected.variance * scale * scale};
        pair->gone_value *= scale;
        pair->inlined[BEFORE] *= scale;
    }
    double fit = observed_by_time / fmax(expected_by_time, 1);
    pairing->likeliest_scale =
        pairing->usual_scale * fmin(fmax(fit, pairing->leeway.least), pairing->leeway.most);
    pairing->skips_background &= observed_by_time > 0;
}

bool pairing_build(struct pairing *pairing, struct costs *costs, struct error *err) {
    struct dictionary *names = &costs->names;
    struct arena *arena = &pairing->arena;
    pairing->costs = costs;
    struct pair_builder builder = {pairing, names, ARENA_NEW(arena, uint8_t, names->locations.count),
                                   ARENA_NEW(arena, uint32_t, names->locations.count),
                                   .folded =
                                       ARENA_NEW(arena, struct folded_path, dictionary_stack_count(names))};
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        pairing->pair_of_cost[side] = ARENA_NEW(arena, uint32_t, costs->sides[side].costs.list.count + 1);
        pairing->requests[side] = ARENA_NEW(arena, double, names->strings.count);
        if (!arena->failed) survey_side(&builder, side);
    }
    pairing->is_by_request = pairing->all_requests[BEFORE] && pairing->all_requests[AFTER];
    pairing->has_labels = pairing->is_by_request && have_labels(costs);
    bool ok = !arena->failed && add_side(&builder, BEFORE) && add_side(&builder, AFTER) && !names->failed;
    VECTOR_EACH(pair, &pairing->pairs) pairing->total += pair->observed.value;
    if (ok && pairing->is_by_request) scale_to_traffic(pairing);
    map_free(&builder.positions);
    VECTOR_FREE(&builder.members);
    return ok || error_no_memory(err);
}

double pairing_scale_for(const struct pairing *pairing, uint32_t endpoint) {
    if (!pairing->is_by_request) return 1;
    double before = pairing->requests[BEFORE][endpoint];
    if (pairing->has_labels && endpoint && before) return pairing->requests[AFTER][endpoint] / before;
    return pairing->likeliest_scale;
}

struct root_sum {
    struct measured before, after;
};

static uint32_t root_of(const struct pairing *pairing, const struct cost_pair *pair) {
    struct indices methods = dictionary_stack(&pairing->costs->names, pair->path);
    return methods.count ? methods.items[methods.count - 1] : 0;
}

bool pairing_set_aside_timers(struct pairing *pairing, double common_factor) {
    double by_time = time_scale(pairing->costs), all_before = 0;
    if (pairing->is_by_request || fabs(log(common_factor / by_time)) < log(LEAST_TRAFFIC_CHANGE)) return true;
    struct root_sum *roots =
        ARENA_NEW(&pairing->arena, struct root_sum, pairing->costs->names.locations.count);
    if (!roots) return false;
    VECTOR_EACH(pair, &pairing->pairs) {
        measured_add(&roots[root_of(pairing, pair)].before, pair->expected);
        measured_add(&roots[root_of(pairing, pair)].after, pair->observed);
        all_before += pair->expected.value;
    }
    VECTOR_EACH(pair, &pairing->pairs) {
        struct root_sum root = roots[root_of(pairing, pair)];
        double from_clock = fabs(root.after.value - by_time * root.before.value);
        double from_others = fabs(root.after.value - common_factor * root.before.value);
        double deviation = sqrt(root.after.variance + by_time * by_time * root.before.variance);
        pair->is_explained |= root.before.value < all_before / 2 &&
                              from_clock < fmin(from_others, TIMER_DEVIATIONS * deviation);
    }
    return true;
}

void pairing_free(struct pairing *pairing) {
    VECTOR_FREE(&pairing->pairs);
    arena_free(&pairing->arena);
}
