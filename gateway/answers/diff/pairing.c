#include "answers/diff/pairing.h"

#include <math.h>

/* With less of the cost labelled, the recorder does not label its samples, and all counts as the requests'.
 */
#define LEAST_LABELLED_SHARE 0.05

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
        uint32_t endpoint = pairing->is_by_request ? cost->key.attributes : 0;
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

/* Work outside requests may follow the traffic or the clock, so it gets the benefit of the doubt. */
static double background_scale(const struct pairing *pairing, const struct cost_pair *pair) {
    const struct cost_side *sides = pairing->costs->sides;
    double by_traffic = pairing->all_requests[AFTER] / pairing->all_requests[BEFORE];
    double by_time = sides[AFTER].duration_ns / fmax(sides[BEFORE].duration_ns, 1);
    double own = pair->expected.value > 0 ? pair->observed.value / pair->expected.value : by_traffic;
    return fmin(fmax(own, fmin(by_traffic, by_time)), fmax(by_traffic, by_time));
}

static void scale_to_traffic(struct pairing *pairing) {
    double labelled = 0;
    VECTOR_EACH(pair, &pairing->pairs) labelled += pair->endpoint ? pair->observed.value : 0;
    bool has_labels = labelled >= LEAST_LABELLED_SHARE * pairing->total;
    VECTOR_EACH(pair, &pairing->pairs) {
        double before = pairing->requests[BEFORE][pair->endpoint],
               after = pairing->requests[AFTER][pair->endpoint];
        double scale = pairing->all_requests[AFTER] / pairing->all_requests[BEFORE];
        pair->is_background = has_labels && (!pair->endpoint || (!before && !after));
        if (pair->is_background) {
            scale = background_scale(pairing, pair);
        } else if (has_labels) {
            pair->is_explained = !before || !after;
            scale = pair->is_explained ? 0 : after / before;
        }
        pair->expected =
            (struct measured){pair->expected.value * scale, pair->expected.variance * scale * scale};
        pair->gone_value *= scale;
        pair->inlined[BEFORE] *= scale;
    }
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
    bool ok = !arena->failed && add_side(&builder, BEFORE) && add_side(&builder, AFTER) && !names->failed;
    VECTOR_EACH(pair, &pairing->pairs) pairing->total += pair->observed.value;
    if (ok && pairing->is_by_request) scale_to_traffic(pairing);
    map_free(&builder.positions);
    VECTOR_FREE(&builder.members);
    return ok || error_no_memory(err);
}

void pairing_free(struct pairing *pairing) {
    VECTOR_FREE(&pairing->pairs);
    arena_free(&pairing->arena);
}
