#include "answers/diff/jit.h"

#include <math.h>

/* A move has so much of all the cost, and of each of its two pairs. */
#define LEAST_MOVED_SHARE 0.02
#define LEAST_MOVED_SHARE_OF_PAIR (1.0 / 3)
#define LEAST_INLINED_RATIO 4 /* The inlined cost of each changes so many times. */
#define MOST_IMBALANCE 1.5    /* Between what one gains and what the other loses. */

/* This much of the cost that falls on other compiled methods is taken for one standard deviation. */
#define DEVIATION_OF_DISPLACED 0.6
#define MOST_DEVIATION 0.35 /* Of a method's cost, so that a large growth is always named. */
#define CHANCE_DEVIATIONS 2

static bool are_siblings(const struct pairing *pairing, const struct cost_pair *a,
                         const struct cost_pair *b) {
    struct indices first = dictionary_stack(&pairing->costs->names, a->path);
    struct indices second = dictionary_stack(&pairing->costs->names, b->path);
    if (a->endpoint != b->endpoint) return false;
    for (size_t i = 1; i < first.count; i++)
        for (size_t j = 1; j < second.count; j++)
            if (first.items[i] == second.items[j]) return true;
    return false;
}

/* The inlined cost that the pair has on one side and not on the other, or 0. It is in terms of the side
 * after. */
static double surplus_of(const struct pairing *pairing, const struct cost_pair *pair, enum side side,
                         double scale) {
    enum side other = side == BEFORE ? AFTER : BEFORE;
    const double whole[] = {scale * pair->expected.value, pair->observed.value};
    const double inlined[] = {scale * pair->inlined[BEFORE], pair->inlined[AFTER]};
    double surplus = fmin(inlined[side] - inlined[other], whole[side] - whole[other]);
    bool is_clear =
        inlined[side] >= LEAST_INLINED_RATIO * inlined[other] &&
        surplus >= fmax(LEAST_MOVED_SHARE * pairing->total, LEAST_MOVED_SHARE_OF_PAIR * whole[side]);
    return is_clear && !pair->is_explained ? surplus : 0;
}

static void follow_moves(struct pairing *pairing) {
    double expected = 0;
    VECTOR_EACH(pair, &pairing->pairs) expected += pair->expected.value;
    double scale = pairing->total / fmax(expected, 1);
    VECTOR_EACH(gainer, &pairing->pairs) {
        double gain = surplus_of(pairing, gainer, AFTER, scale);
        for (size_t i = 0; gain && i < pairing->pairs.count; i++) {
            struct cost_pair *loser = &pairing->pairs.items[i];
            double loss = surplus_of(pairing, loser, BEFORE, scale);
            if (fmax(gain, loss) > MOST_IMBALANCE * fmin(gain, loss) || !are_siblings(pairing, gainer, loser))
                continue;
            double moved = fmin(gain, loss) / scale;
            measured_add(&gainer->expected, (struct measured){moved, loser->expected.variance});
            loser->expected.value -= moved;
            loser->inlined[BEFORE] -= moved;
            gain = 0;
        }
    }
}

/* The samples of a compiled method beneath one call of a library. */
struct compiled_share {
    struct group_key key;
    double samples[SIDE_COUNT];
};

struct compiled_shares {
    VECTOR(struct compiled_share) list;
};

static int compare_calls(const struct compiled_share *a, const struct compiled_share *b) {
    return a->key.stack != b->key.stack ? COMPARE(a->key.stack, b->key.stack)
                                        : COMPARE(a->key.thread, b->key.thread);
}

static int compare_shares(const void *first, const void *second) {
    const struct compiled_share *a = first, *b = second;
    return compare_calls(a, b) ? compare_calls(a, b) : COMPARE(a->key.attributes, b->key.attributes);
}

static bool join_sides(const struct costs *costs, struct compiled_shares *shares) {
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        VECTOR_EACH(group, &costs->sides[side].compiled.list) {
            struct compiled_share share = {.key = group->key};
            share.samples[side] = (double)group->count;
            if (!VECTOR_PUSH(&shares->list, share)) return false;
        }
    }
    VECTOR_SORT(&shares->list, compare_shares);
    size_t count = 0;
    VECTOR_EACH(share, &shares->list) {
        if (!count || compare_shares(share, &shares->list.items[count - 1])) {
            shares->list.items[count++] = *share;
            continue;
        }
        for (enum side side = BEFORE; side < SIDE_COUNT; side++)
            shares->list.items[count - 1].samples[side] += share->samples[side];
    }
    shares->list.count = count;
    return true;
}

/* The sum of the squares of a call's displaced samples, beyond chance. Each compiled method is a choice of
 * its own, so many small differences cancel out. */
static double squared_displacement(const struct compiled_share *first, const struct compiled_share *end) {
    double before = 0, after = 0, squares = 0;
    for (const struct compiled_share *share = first; share < end; share++) {
        before += share->samples[BEFORE];
        after += share->samples[AFTER];
    }
    for (const struct compiled_share *share = first; before > 0 && after > 0 && share < end; share++) {
        double usual = (share->samples[BEFORE] + share->samples[AFTER]) / (before + after);
        double chance =
            CHANCE_DEVIATIONS * CHANCE_DEVIATIONS * usual * (1 - usual) * (1 / before + 1 / after);
        double difference = share->samples[AFTER] / after - share->samples[BEFORE] / before;
        squares += fmax(difference * difference - chance, 0) * before * before;
    }
    return squares;
}

/* Of the side before. */
struct method_displacement {
    double samples, squares;
};

static uint32_t innermost_of(const struct costs *costs, uint32_t path) {
    struct indices methods = dictionary_stack(&costs->names, path);
    return methods.count ? methods.items[0] : 0;
}

static void add_deviations(struct pairing *pairing, const struct compiled_shares *shares,
                           struct method_displacement *methods) {
    const struct costs *costs = pairing->costs;
    VECTOR_EACH(share, &shares->list)
        methods[innermost_of(costs, share->key.stack)].samples += share->samples[BEFORE];
    for (size_t first = 0, end = 0; first < shares->list.count; first = end) {
        const struct compiled_share *items = shares->list.items;
        while (end < shares->list.count && !compare_calls(&items[first], &items[end])) end++;
        methods[innermost_of(costs, items[first].key.stack)].squares +=
            squared_displacement(&items[first], &items[end]);
    }
    VECTOR_EACH(pair, &pairing->pairs) {
        struct method_displacement method = methods[innermost_of(costs, pair->path)];
        double displaced = sqrt(method.squares) / fmax(method.samples, 1);
        pair->jit_deviation = fmin(DEVIATION_OF_DISPLACED * displaced, MOST_DEVIATION) * pair->expected.value;
    }
}

bool jit_allow_for(struct pairing *pairing, struct error *err) {
    if (!slice_is(pairing->costs->unit, "nanoseconds")) return true;
    follow_moves(pairing);
    struct compiled_shares shares = {0};
    struct method_displacement *methods = calloc(pairing->costs->names.locations.count, sizeof *methods);
    bool ok = methods && join_sides(pairing->costs, &shares);
    if (ok) add_deviations(pairing, &shares, methods);
    free(methods);
    VECTOR_FREE(&shares.list);
    return ok || error_no_memory(err);
}
