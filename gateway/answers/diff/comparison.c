#include "answers/diff/comparison.h"

#include "answers/diff/jit.h"
#include "answers/diff/second_opinion.h"

#include <math.h>

/* An endpoint's latency and cost differ by so much between runs of the same code, with the machine's speed.
 */
#define ENDPOINT_RUN_DEVIATION 0.05
#define NORMAL_95 1.96
#define BEYOND_NOISE_DEVIATIONS 3

/* A slowdown is a finding only from so many requests and so much time on. */
#define LEAST_REQUESTS 10
#define LEAST_SLOWDOWN_NS 1e6

#define JIT_DISCOUNT 0.25 /* On the weight of a growth that the JIT may explain. */

struct slice comparison_method(struct question *question, const struct costs *costs,
                               const struct method_change *change) {
    uint32_t method = change->new_method ? change->new_method : change->method;
    return method ? question_method(question, &costs->names, costs->names.locations.items[method].function)
                  : SLICE("");
}

double comparison_divisor(const struct comparison *comparison, const struct method_change *change) {
    if (change->is_by_time) return fmax(comparison->costs.sides[AFTER].duration_ns, 1) / NS_PER_S;
    return comparison->pairing.is_by_request ? comparison->pairing.all_requests[AFTER] : 1;
}

struct endpoint_sums {
    double duration_ns, squares, cell_squares, cells;
    struct measured cost;
};

static void add_up_endpoints(const struct comparison *comparison, enum side which,
                             struct endpoint_sums *sums) {
    const struct cost_side *side = &comparison->costs.sides[which];
    VECTOR_EACH(cost, &side->costs.list)
        if (!side->cells.items[cost->key.link].is_left_out)
            measured_add(&sums[cost->key.attributes].cost,
                         (struct measured){(double)cost->value, sampling_variance(cost)});
    for (size_t i = 0; i < side->requests.list.count; i++) {
        const struct group *cell = &side->requests.list.items[i];
        if (side->cells.items[cell->key.link].is_left_out) continue;
        sums[cell->key.attributes].duration_ns += (double)cell->value;
        sums[cell->key.attributes].squares += side->squared_durations.items[i];
    }
    VECTOR_EACH(cell, &side->requests.list) {
        if (side->cells.items[cell->key.link].is_left_out) continue;
        struct endpoint_sums *sum = &sums[cell->key.attributes];
        double mean_ns = sum->duration_ns / comparison->pairing.requests[which][cell->key.attributes];
        double residual = (double)cell->value - mean_ns * (double)cell->count;
        sum->cell_squares += residual * residual;
        sum->cells++;
    }
}

/* Slow requests come in bursts, so whole cells may differ more than single requests would let them. */
static struct measured mean_latency(const struct endpoint_sums *sum, double requests) {
    double mean_ns = sum->duration_ns / requests;
    double by_requests =
        fmax(sum->squares - mean_ns * sum->duration_ns, 0) * requests / fmax(requests - 1, 1);
    double by_cells = sum->cell_squares * sum->cells / fmax(sum->cells - 1, 1);
    return (struct measured){mean_ns, fmax(by_requests, by_cells) / (requests * requests)};
}

static struct compared_amount compare_amounts(struct measured before, struct measured after,
                                              double requests) {
    double mean = (before.value + after.value) / 2, floor = ENDPOINT_RUN_DEVIATION * mean;
    double deviation = sqrt(before.variance + after.variance + floor * floor),
           difference = after.value - before.value;
    return (struct compared_amount){
        before.value, after.value, difference / before.value, NORMAL_95 * deviation / before.value,
        requests >= LEAST_REQUESTS && fabs(difference) > BEYOND_NOISE_DEVIATIONS * deviation};
}

static double lost_time_ns(const struct endpoint_change *change) {
    double lost_ns = (change->latency.after - change->latency.before) * change->requests[AFTER];
    return isfinite(lost_ns) ? lost_ns : 0;
}

static int compare_most_lost_first(const void *first, const void *second) {
    const struct endpoint_change *a = first, *b = second;
    int order = COMPARE(lost_time_ns(b), lost_time_ns(a));
    return order ? order : slice_compare(a->name, b->name);
}

static bool compare_endpoints(struct comparison *comparison, struct error *err) {
    const struct dictionary *names = &comparison->costs.names;
    struct endpoint_sums *sums[SIDE_COUNT];
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        sums[side] = ARENA_NEW(&comparison->pairing.arena, struct endpoint_sums, names->strings.count);
        if (!sums[side]) return error_no_memory(err);
        add_up_endpoints(comparison, side, sums[side]);
    }
    for (uint32_t endpoint = 1; endpoint < names->strings.count; endpoint++) {
        struct endpoint_change change = {dictionary_string(names, endpoint), .endpoint = endpoint};
        struct measured latency[SIDE_COUNT], cost[SIDE_COUNT];
        for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
            double requests = change.requests[side] = comparison->pairing.requests[side][endpoint];
            struct measured sum = sums[side][endpoint].cost;
            latency[side] = mean_latency(&sums[side][endpoint], requests);
            cost[side] = (struct measured){sum.value / requests, sum.variance / (requests * requests)};
        }
        if (!change.requests[BEFORE] && !change.requests[AFTER]) continue;
        double fewer = fmin(change.requests[BEFORE], change.requests[AFTER]);
        change.latency = compare_amounts(latency[BEFORE], latency[AFTER], fewer);
        change.cost = compare_amounts(cost[BEFORE], cost[AFTER], fewer);
        if (!VECTOR_PUSH(&comparison->endpoints, change)) return error_no_memory(err);
    }
    VECTOR_SORT(&comparison->endpoints, compare_most_lost_first);
    return true;
}

static const char *describe_growth(struct question *question, const struct comparison *comparison,
                                   const struct method_change *change, struct slice method) {
    const struct pairing *pairing = &comparison->pairing;
    struct slice type = question->selection->type_text, unit = comparison->costs.unit;
    double divisor = comparison_divisor(comparison, change);
    const char *basis = pairing->is_by_request ? " for each request" : "";
    if (change->is_by_time) basis = " each second";
    if (!method.size) method = SLICE("New code");
    if (change->new_method || change->expected <= 0)
        return question_text(
            question, "%.*s is new, and adds %s of %.*s%s, which is %s of all.", SLICE_ARGS(method),
            amount_in((change->observed - change->expected) / divisor, unit).text, SLICE_ARGS(type), basis,
            percent_of((change->observed - change->expected) / pairing->total).text);
    return question_text(question, "%.*s takes %s more %.*s%s, give or take %s: %s instead of %s.",
                         SLICE_ARGS(method), percent_of(change->observed / change->expected - 1).text,
                         SLICE_ARGS(type), basis, percent_of(change->margin / change->expected).text,
                         amount_in(change->observed / divisor, unit).text,
                         amount_in(change->expected / divisor, unit).text);
}

static void add_growth(struct question *question, struct comparison *comparison,
                       const struct method_change *change) {
    const struct costs *costs = &comparison->costs;
    bool is_suspect = change->verdict == CHANGE_SUSPECT;
    double share = (change->observed - change->expected) / comparison->pairing.total;
    struct finding finding = {
        .kind = is_suspect ? "suspect" : "regression",
        .method = comparison_method(question, costs, change),
        .endpoint = arena_copy(&question->arena, dictionary_string(&costs->names, change->endpoint)),
        .type = question_text(question, "%.*s", SLICE_ARGS(question->selection->type_text)),
        .weight = share};
    finding.summary = describe_growth(question, comparison, change, finding.method);
    if (finding.endpoint.size)
        finding_add_evidence(&finding,
                             question_text(question, "Most of it is in %.*s.", SLICE_ARGS(finding.endpoint)));
    if (change->is_by_time && comparison->pairing.has_labels)
        finding_add_evidence(
            &finding, "It runs outside requests. The earlier figure allows for any growth in traffic.");
    if (change->new_method && change->method) {
        struct slice caller =
            question_method(question, &costs->names, costs->names.locations.items[change->method].function);
        finding_add_evidence(&finding, question_text(question, "It runs under %.*s.", SLICE_ARGS(caller)));
    }
    if (change->may_be_of_jit) {
        finding.weight *= JIT_DISCOUNT;
        finding_add_evidence(&finding,
                             "The two sides compiled the libraries that it calls differently, which may "
                             "be all. More JVMs on each side would tell.");
    } else if (is_suspect) {
        finding_add_evidence(&finding,
                             "This may be noise. More time, or more JVMs on each side, would tell.");
    }
    finding_add_figure(&finding, "change", change->observed / change->expected - 1);
    finding_add_figure(&finding, "margin", change->margin / change->expected);
    findings_add(question, &comparison->findings, &finding);
}

/* A roll-up lacks the ends of its light stacks, which would look like growth on a side that has them. */
static bool read_sides(struct comparison *comparison, struct error *err) {
    struct costs *costs = &comparison->costs;
    bool ok = true;
    for (enum side which = BEFORE; ok && !costs->is_rolled_up && which < SIDE_COUNT; which++) {
        const struct comparison_side *side = &comparison->sides[which];
        ok = store_needs_rollups(side->question->reader, &side->selection, &costs->is_rolled_up, err);
    }
    for (enum side which = BEFORE; ok && !comparison->is_empty && which < SIDE_COUNT; which++) {
        const struct comparison_side *side = &comparison->sides[which];
        store_prefer_rollups(side->question->reader, costs->is_rolled_up);
        ok = costs_read_side(costs, which, side->question, &side->selection, err);
        store_prefer_rollups(side->question->reader, false);
        comparison->is_empty = !costs->sides[which].costs.list.count;
    }
    return ok;
}

static bool read_and_judge(struct comparison *comparison, struct error *err) {
    if (!read_sides(comparison, err)) return false;
    if (comparison->is_empty) return true;
    bool is_steady = costs_leave_out_warm_up(&comparison->costs);
    return pairing_build(&comparison->pairing, &comparison->costs, err) &&
           jit_allow_for(&comparison->pairing, err) &&
           changes_find(&comparison->changes, &comparison->pairing, is_steady, err);
}

static void borrow_sides_for_wall_time(const struct comparison *comparison, struct comparison *wall) {
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        wall->sides[side] = comparison->sides[side];
        wall->sides[side].owns_attributes = false;
        wall->sides[side].selection.kinds = PROFILE_KIND_BIT(PROFILE_WALL);
        wall->sides[side].selection.types.count = 0;
    }
}

/* A request that waits longer uses no more CPU, so its wall time names the method. */
static bool compare_wall_time(const struct comparison *comparison, struct comparison *wall,
                              struct error *err) {
    wall->costs.is_of_requests_alone = true;
    borrow_sides_for_wall_time(comparison, wall);
    return read_and_judge(wall, err);
}

static bool test_suspects(const struct question *question, struct comparison *comparison, struct error *err) {
    bool is_cpu = question->selection->kinds & PROFILE_KIND_BIT(PROFILE_CPU);
    if (!is_cpu || !changes_have_suspects(&comparison->changes)) return true;
    struct comparison running = {0};
    struct attribute_match state = {SLICE(ATTRIBUTE_THREAD_STATE), SLICE("runnable")};
    bool ok = true;
    borrow_sides_for_wall_time(comparison, &running);
    for (struct comparison_side *side = running.sides; ok && side < running.sides + SIDE_COUNT; side++) {
        struct selection wall = side->selection;
        side->owns_attributes = true;
        ok = selection_narrow(&side->selection, &wall, state, err);
    }
    ok = ok && read_sides(&running, err);
    if (ok && !running.is_empty) {
        costs_leave_out_warm_up(&running.costs);
        ok = pairing_build(&running.pairing, &running.costs, err) &&
             second_opinion_apply(&comparison->changes, &comparison->costs, &running.pairing, err);
    }
    comparison_free(&running);
    return ok;
}

static const struct method_change *find_growth_in(const struct comparison *comparison,
                                                  struct slice endpoint) {
    const struct method_change *largest = NULL;
    VECTOR_EACH(change, &comparison->changes.list) {
        if (change->verdict == CHANGE_IMPROVEMENT ||
            !slice_equal(dictionary_string(&comparison->costs.names, change->endpoint), endpoint))
            continue;
        if (!largest || change->observed - change->expected > largest->observed - largest->expected)
            largest = change;
    }
    return largest;
}

static void add_slowdown(struct question *question, struct comparison *comparison,
                         const struct comparison *explaining, const struct endpoint_change *endpoint,
                         double all_time_ns) {
    const struct compared_amount *latency = &endpoint->latency;
    const struct method_change *change = find_growth_in(explaining, endpoint->name);
    struct finding finding = {.kind = "slowdown",
                              .method = change ? comparison_method(question, &explaining->costs, change)
                                               : SLICE(""),
                              .endpoint = arena_copy(&question->arena, endpoint->name),
                              .type = "wall",
                              .weight = lost_time_ns(endpoint) / all_time_ns};
    finding.summary = question_text(question, "%.*s takes %s longer, give or take %s: %s instead of %s%s.",
                                    SLICE_ARGS(endpoint->name), percent_of(latency->change).text,
                                    percent_of(latency->margin).text, time_amount(latency->after).text,
                                    time_amount(latency->before).text, in_method(question, finding.method));
    finding_add_figure(&finding, "change", latency->change);
    finding_add_figure(&finding, "margin", latency->margin);
    findings_add(question, &comparison->findings, &finding);
}

static bool is_slowdown(const struct comparison *comparison, const struct endpoint_change *endpoint) {
    const struct method_change *growth = find_growth_in(comparison, endpoint->name);
    double lost_ns = lost_time_ns(endpoint);
    bool is_explained = growth && growth->verdict == CHANGE_REGRESSION &&
                        slice_is(comparison->costs.unit, "nanoseconds") &&
                        growth->observed - growth->expected >= lost_ns / 3;
    return endpoint->latency.is_beyond_noise && lost_ns >= LEAST_SLOWDOWN_NS * endpoint->requests[AFTER] &&
           !is_explained;
}

static bool add_slowdowns(struct question *question, struct comparison *comparison, struct error *err) {
    double all_time_ns = 0;
    bool has_any = false;
    VECTOR_EACH(endpoint, &comparison->endpoints) {
        if (endpoint->requests[AFTER]) all_time_ns += endpoint->latency.after * endpoint->requests[AFTER];
        has_any |= is_slowdown(comparison, endpoint);
    }
    if (!has_any) return true;
    struct comparison wall = {0};
    bool is_wall = question->selection->kinds == PROFILE_KIND_BIT(PROFILE_WALL);
    bool ok = is_wall || compare_wall_time(comparison, &wall, err);
    VECTOR_EACH(endpoint, &comparison->endpoints)
        if (ok && is_slowdown(comparison, endpoint))
            add_slowdown(question, comparison, is_wall ? comparison : &wall, endpoint, all_time_ns);
    comparison_free(&wall);
    return ok;
}

static void add_notes(struct question *question, const struct comparison *comparison) {
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        const struct cost_side *costs = &comparison->costs.sides[side];
        double left_out_ns = 0;
        VECTOR_EACH(cell, &costs->cells) left_out_ns += cell->is_left_out ? (double)costs->cell_ns : 0;
        if (left_out_ns)
            question_note(question, "About %s of %.*s are left out, since the JIT was warming up.",
                          time_amount(left_out_ns).text, SLICE_ARGS(comparison->sides[side].name));
    }
    const char *common =
        question_text(question, "%s", percent_change(comparison->changes.common_factor - 1).text);
    if (!comparison->pairing.is_by_request)
        question_note(
            question,
            "No requests are known, so each method is held against the others, which changed by %s.", common);
    else if (fabs(comparison->changes.common_factor - 1) >= ENDPOINT_RUN_DEVIATION)
        question_note(question,
                      "All methods changed by %s for each request, as on another machine. Their figures "
                      "leave that out.",
                      common);
    if (comparison->pairing.is_by_request && !comparison->pairing.has_labels)
        question_note(question, "The samples do not name their requests, so a method may follow either the "
                                "clock or the traffic.");
    if (comparison->pairing.skips_background)
        question_note(question, "Wall time outside requests is not judged, since threads wait longer for "
                                "work when traffic falls.");
    if (comparison->costs.sides[AFTER].idle_ns)
        question_note(question, "The time of idle threads is left out.");
    if (isfinite(comparison->changes.resolution))
        question_note(
            question,
            "With this much data, a method with a fifth of the cost must grow by about %s to be named.",
            percent_of(comparison->changes.resolution).text);
    question_note_lower_bounds(question);
}

static int rank_of(const struct finding *finding) {
    return !strcmp(finding->kind, "regression") ? 0 : !strcmp(finding->kind, "slowdown") ? 1 : 2;
}

static int compare_findings(const void *first, const void *second) {
    const struct finding *a = first, *b = second;
    return rank_of(a) != rank_of(b) ? COMPARE(rank_of(a), rank_of(b)) : COMPARE(b->weight, a->weight);
}

bool comparison_run(struct question *question, struct comparison *comparison, struct error *err) {
    if (!read_and_judge(comparison, err)) return false;
    if (comparison->is_empty) {
        enum side empty = comparison->costs.sides[BEFORE].costs.list.count ? AFTER : BEFORE;
        const struct comparison_side *side = &comparison->sides[empty];
        const char *wanted = question_text(
            question, "%.*s has no %.*s samples that match%s", SLICE_ARGS(utf8_head(side->name, 100)),
            SLICE_ARGS(utf8_head(question->selection->type_text, 40)),
            comparison->costs.sides[empty].idle_ns ? ", but for those of idle threads" : "");
        return question_refuse_as_empty(side->question, wanted, err);
    }
    if (!test_suspects(question, comparison, err)) return false;
    VECTOR_EACH(change, &comparison->changes.list)
        if (change->verdict != CHANGE_IMPROVEMENT) add_growth(question, comparison, change);
    if (!compare_endpoints(comparison, err) || !add_slowdowns(question, comparison, err)) return false;
    VECTOR_SORT(&comparison->findings.list, compare_findings);
    comparison->findings.list.count = MIN(comparison->findings.list.count, question->limit);
    add_notes(question, comparison);
    return question_check(question, err);
}

bool comparison_exceeds(const struct comparison *comparison, double growth) {
    VECTOR_EACH(change, &comparison->changes.list)
        if (change->verdict == CHANGE_REGRESSION &&
            (change->new_method || change->observed > (1 + growth) * change->expected))
            return true;
    return false;
}

void comparison_free(struct comparison *comparison) {
    sides_free(comparison->sides);
    costs_free(&comparison->costs);
    pairing_free(&comparison->pairing);
    VECTOR_FREE(&comparison->changes.list);
    VECTOR_FREE(&comparison->endpoints);
    VECTOR_FREE(&comparison->findings.list);
}
