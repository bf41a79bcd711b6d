#include "answers/diff/second_opinion.h"

#include <math.h>

/* The other samples must be so many times likelier with no change than with the suspected one. Few samples
 * never are. */
#define LEAST_ODDS 2

struct opinion_sum {
    struct measured expected, observed;
};

static bool is_testable(const struct method_change *change) {
    return change->verdict == CHANGE_SUSPECT && change->method && !change->new_method &&
           !change->is_by_time && change->expected > 0;
}

bool changes_have_suspects(const struct changes *changes) {
    VECTOR_EACH(change, &changes->list)
        if (is_testable(change)) return true;
    return false;
}

/* The position of the first change that has the path, or their count. `methods` are theirs, in the other's
 * names. */
static size_t change_of_path(const struct changes *changes, const uint32_t *methods, struct indices path) {
    for (size_t at = 0; at < changes->list.count; at++) {
        size_t depth = changes->list.items[at].is_own ? MIN(path.count, 1) : path.count;
        for (size_t i = 0; i < depth; i++)
            if (path.items[i] == methods[at]) return at;
    }
    return changes->list.count;
}

static double relative_variance(struct measured amount) {
    return amount.variance / (amount.value * amount.value);
}

static bool speaks_against(const struct method_change *change, struct opinion_sum own,
                           struct opinion_sum rest) {
    if (!own.expected.value || !own.observed.value || !rest.expected.value || !rest.observed.value)
        return false;
    double suspected = log(change->observed / change->expected);
    double seen =
        log(own.observed.value / own.expected.value) - log(rest.observed.value / rest.expected.value);
    double variance = relative_variance(own.expected) + relative_variance(own.observed) +
                      relative_variance(rest.expected) + relative_variance(rest.observed);
    return pow(seen - suspected, 2) - pow(seen, 2) > 2 * variance * log(LEAST_ODDS);
}

bool second_opinion_apply(struct changes *changes, const struct costs *costs, struct pairing *other,
                          struct error *err) {
    struct dictionary *names = &other->costs->names;
    size_t count = changes->list.count, kept = 0;
    uint32_t *methods = ARENA_NEW(&other->arena, uint32_t, count + 1);
    struct opinion_sum *sums = ARENA_NEW(&other->arena, struct opinion_sum, count + 1);
    if (!methods || !sums) return error_no_memory(err);
    for (size_t at = 0; at < count; at++) {
        uint32_t method = changes->list.items[at].method;
        if (method)
            methods[at] =
                dictionary_add_frame(names, dictionary_name_at(&costs->names, method), 0, FRAME_JAVA);
    }
    if (names->failed) return error_no_memory(err);
    VECTOR_EACH(pair, &other->pairs) {
        if (pair->is_explained || pair->is_by_time) continue;
        struct opinion_sum *sum =
            &sums[change_of_path(changes, methods, dictionary_stack(names, pair->path))];
        measured_add(&sum->expected, pair->expected);
        measured_add(&sum->observed, pair->observed);
    }
    for (size_t at = 0; at < count; at++) {
        struct method_change change = changes->list.items[at];
        if (!is_testable(&change) || !speaks_against(&change, sums[at], sums[count]))
            changes->list.items[kept++] = change;
    }
    changes->list.count = kept;
    return true;
}
