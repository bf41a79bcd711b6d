/* The causes of each endpoint: in a tail of slow requests, or in so many requests that they are no tail. */
#include "answers/explain/review.h"
#include "answers/explain/tail.h"
#include "answers/explain/weights.h"

#include <math.h>

#define LEAST_REQUESTS 3

/* Requests that overlap may have met one hiccup, which is no pattern unless it took much of all the time. */
#define LEAST_EPISODES 3
#define SINGLE_EPISODE_SHARE 0.1

#define LEAST_MEAN_WAIT_NS 5e6

/* Among a service's endpoints, one is slow if its median is so long, and so many times that of another. */
#define SLOW_MEDIAN_NS 250e6
#define SLOW_MEDIAN_RATIO 3
#define SLOW_ENDPOINT_SHARE 0.5 /* Of its time, for the cause that is named. */

#define SLOWEST_DIVISOR 20
#define MOST_CONTRAST_ROWS 12

struct cause_rule {
    double least_excess_ns, least_excess_share; /* As in struct tail_search. */
    double least_tail_share;                    /* Of the endpoint's time. */
    double least_usual_share; /* For a finding with no tail. It is 0 for a request's own work. */
    bool strikes_anywhere;    /* A healthy service has some of it, at random times. */
};

/* The least excess is more than one wall sample. */
#define OWN_WORK                                                                                             \
    { 30e6, 0.5, 0.01, 0, false }
#define CONTENTION                                                                                           \
    { 30e6, 0.5, 0.01, 0.25, false }

static const struct cause_rule rules[CAUSE_COUNT] = {
    [CAUSE_UNKNOWN] = {50e6, 1, 0.03, 0, true},
    [CAUSE_CPU_WAIT] = {50e6, 1, 0.05, 0.5, true},
    [CAUSE_GC] = {50e6, 1, 0.03, 0.2, true},
    [CAUSE_CPU] = OWN_WORK,
    [CAUSE_IO] = OWN_WORK,
    [CAUSE_REMOTE] = OWN_WORK,
    [CAUSE_SLEEP] = OWN_WORK,
    [CAUSE_WAIT] = OWN_WORK,
    [CAUSE_LOCK] = CONTENTION,
    [CAUSE_POOL] = CONTENTION,
    [CAUSE_QUEUE] = CONTENTION,
    [CAUSE_REPEATED_CALLS] = CONTENTION,
};

struct ranked_request {
    double ns;
    struct logged_request *request;
};

struct endpoint_reviewer {
    struct question *question;
    struct review *review;
    int64_t lowest_median_ns; /* Of all the endpoints. */
    /* Each has room for all the requests. */
    struct ranked_request *ranked;
    double *times_ns, *durations_ns, *scratch;

    struct request_range range;
    double total_ns;
};

static struct slice name_of(const struct endpoint_reviewer *reviewer, uint64_t string) {
    return dictionary_string(&reviewer->review->log.names, (uint32_t)string);
}

static void finish_weights(struct endpoint_reviewer *reviewer, struct key_weights *weights) {
    reviewer->question->arena.failed |= !weights_free(weights);
}

static const struct request_part *parts_of(const struct endpoint_reviewer *reviewer,
                                           const struct logged_request *request) {
    return reviewer->review->log.parts.items + request->first_part;
}

static uint32_t method_of(const struct endpoint_reviewer *reviewer, const struct logged_request *request,
                          enum cause cause) {
    for (size_t i = 0; i < request->part_count; i++)
        if (parts_of(reviewer, request)[i].cause == cause) return parts_of(reviewer, request)[i].method;
    return 0;
}

static int compare_highest_first(const void *a, const void *b) {
    return COMPARE(((const struct ranked_request *)b)->ns, ((const struct ranked_request *)a)->ns);
}

static int compare_starts(const void *a, const void *b) {
    return COMPARE(((const struct ranked_request *)a)->request->start_ns,
                   ((const struct ranked_request *)b)->request->start_ns);
}

/* Fills `ranked`, `times_ns` and `durations_ns` with the requests that are not early. Gives their number. */
static size_t rank_by(struct endpoint_reviewer *reviewer, enum cause cause) {
    size_t count = 0;
    for (size_t i = 0; i < reviewer->range.count; i++) {
        struct logged_request *request = &reviewer->range.items[i];
        if (request->is_early) continue;
        reviewer->durations_ns[count] = (double)request->duration_ns;
        reviewer->ranked[count++] = (struct ranked_request){request->ns[cause], request};
    }
    qsort(reviewer->ranked, count, sizeof *reviewer->ranked, compare_highest_first);
    for (size_t i = 0; i < count; i++) reviewer->times_ns[i] = reviewer->ranked[i].ns;
    return count;
}

/* It sorts the first `size` of `ranked` by their starts. */
static size_t count_episodes(struct endpoint_reviewer *reviewer, size_t size) {
    qsort(reviewer->ranked, size, sizeof *reviewer->ranked, compare_starts);
    size_t episodes = 0;
    int64_t end_ns = INT64_MIN;
    for (const struct ranked_request *each = reviewer->ranked; each < reviewer->ranked + size; each++) {
        episodes += each->request->start_ns > end_ns;
        end_ns = MAX(end_ns, clamped_add(each->request->start_ns, each->request->duration_ns));
    }
    return episodes;
}

/* The requests that a finding is about are the first `size` of `ranked`. */
struct cause_group {
    enum cause cause;
    size_t size;
    double excess_ns;
};

/* Names the method and the other party that have most of the group's time, and a request that has both. */
static bool name_parties(struct endpoint_reviewer *reviewer, struct cause_group group,
                         struct finding *finding, struct error *err) {
    struct key_weights methods = {0}, others = {0};
    for (const struct ranked_request *each = reviewer->ranked; each < reviewer->ranked + group.size; each++) {
        uint32_t method = method_of(reviewer, each->request, group.cause);
        if (method) weights_add(&methods, method, each->ns);
        if (each->request->cause == group.cause && each->request->by_method)
            weights_add(&others, each->request->by_method, each->ns);
    }
    uint64_t method = weights_rank(&methods).key, other = weights_rank(&others).key;
    finding->method = name_of(reviewer, method);
    finding->by_method = name_of(reviewer, other);
    finish_weights(reviewer, &methods);
    finish_weights(reviewer, &others);
    const struct ranked_request *example = reviewer->ranked;
    int best_fit = -1;
    for (const struct ranked_request *each = reviewer->ranked; each < reviewer->ranked + group.size; each++) {
        int fit = 2 * (method_of(reviewer, each->request, group.cause) == method) +
                  (each->request->by_method == other);
        if (fit > best_fit || (fit == best_fit && each->ns > example->ns)) example = each;
        best_fit = MAX(best_fit, fit);
    }
    struct dataset *dataset = store_dataset(reviewer->question->reader);
    memcpy(finding->example.span_id, &example->request->span_id, SPAN_ID_SIZE);
    return dataset->ops->find_trace(dataset, reviewer->question->selection->tenant, example->request->block,
                                    &finding->example, err);
}

/* `summary` is the sentence's start. */
static bool add_finding(struct endpoint_reviewer *reviewer, struct cause_group group, const char *summary,
                        const char *evidence, struct error *err) {
    struct question *question = reviewer->question;
    struct finding finding = {.kind = cause_name(group.cause),
                              .endpoint = name_of(reviewer, reviewer->range.items->endpoint),
                              .type = group.cause == CAUSE_CPU ? "cpu" : "wall",
                              .weight = group.excess_ns / reviewer->review->log.total_ns};
    if (!name_parties(reviewer, group, &finding, err)) return false;
    finding.summary = question_text(question, "%s %s%s.", summary, cause_phrase(group.cause),
                                    in_method(question, finding.method));
    finding_add_evidence(&finding, evidence);
    if (finding.by_method.size && !slice_equal(finding.by_method, finding.method))
        finding_add_evidence(&finding, question_text(question, "The other party was mostly %.*s.",
                                                     SLICE_ARGS(finding.by_method)));
    char trace[2 * TRACE_ID_SIZE + 1];
    hex_encode(slice_from(finding.example.trace_id, TRACE_ID_SIZE), trace);
    finding.command = question_text(question, "profgate explain %s --trace %s", question->origin, trace);
    finding_add_figure(&finding, "time_ns", group.excess_ns);
    finding_add_figure(&finding, "requests", (double)group.size);
    findings_add(question, &reviewer->review->findings, &finding);
    return true;
}

/* Its size is 0 if there is none. */
static struct cause_group find_tail(struct endpoint_reviewer *reviewer, enum cause cause, size_t count) {
    const struct cause_rule *rule = &rules[cause];
    struct tail_search search = {count,
                                 reviewer->times_ns,
                                 reviewer->durations_ns,
                                 rule->least_excess_ns,
                                 rule->least_excess_share,
                                 reviewer->scratch};
    struct cause_group group = {cause, .size = tail_find(&search)};
    if (!group.size) return group;
    for (size_t i = 0; i < group.size; i++)
        group.excess_ns += reviewer->times_ns[i] - reviewer->times_ns[(group.size + count) / 2];
    double share = group.excess_ns / reviewer->total_ns;
    bool is_a_pattern = count_episodes(reviewer, group.size) >= LEAST_EPISODES ||
                        (!rule->strikes_anywhere && share >= SINGLE_EPISODE_SHARE);
    if (share < rule->least_tail_share || !is_a_pattern) group.size = 0;
    return group;
}

static bool add_tail(struct endpoint_reviewer *reviewer, struct cause_group group, size_t count,
                     struct error *err) {
    struct question *question = reviewer->question;
    double slow_ns = 0;
    for (size_t i = 0; i < group.size; i++) {
        reviewer->ranked[i].request->is_slow = true;
        slow_ns += (double)reviewer->ranked[i].request->duration_ns / (double)group.size;
    }
    const char *summary = question_text(question, "%s of the requests to %.*s lose %s",
                                        percent_of((double)group.size / (double)count).text,
                                        SLICE_ARGS(name_of(reviewer, reviewer->range.items->endpoint)),
                                        time_amount(group.excess_ns / (double)group.size).text);
    const char *evidence = question_text(question, "These %zu take %s, and a typical one takes %s.",
                                         group.size, time_amount(slow_ns).text,
                                         time_amount(reviewer->durations_ns[(count - group.size) / 2]).text);
    return add_finding(reviewer, group, summary, evidence, err);
}

static bool is_slow_endpoint(const struct endpoint_reviewer *reviewer) {
    int64_t median_ns = reviewer->range.items[reviewer->range.count / 2].duration_ns;
    return (double)median_ns >= fmax(SLOW_MEDIAN_NS, SLOW_MEDIAN_RATIO * (double)reviewer->lowest_median_ns);
}

static bool add_usual_cause(struct endpoint_reviewer *reviewer, enum cause cause, size_t count,
                            struct error *err) {
    struct cause_group group = {.cause = cause};
    double total_ns = 0;
    for (size_t i = 0; i < count; i++) {
        group.size += reviewer->ranked[i].ns > 0;
        group.excess_ns += reviewer->ranked[i].ns;
        total_ns += reviewer->durations_ns[i];
    }
    double least_share = rules[cause].least_usual_share, share = group.excess_ns / fmax(total_ns, 1);
    if (!least_share && cause != CAUSE_UNKNOWN && is_slow_endpoint(reviewer))
        least_share = SLOW_ENDPOINT_SHARE;
    if (!least_share || share < least_share || group.size < LEAST_REQUESTS ||
        group.excess_ns < LEAST_MEAN_WAIT_NS * (double)count)
        return true;
    struct question *question = reviewer->question;
    const char *summary =
        question_text(question, "%.*s spends %s of its time",
                      SLICE_ARGS(name_of(reviewer, reviewer->range.items->endpoint)), percent_of(share).text);
    const char *evidence =
        question_text(question, "That is %s in each of %zu requests, out of %zu.",
                      time_amount(group.excess_ns / (double)group.size).text, group.size, count);
    return add_finding(reviewer, group, summary, evidence, err);
}

static bool review_cause(struct endpoint_reviewer *reviewer, enum cause cause, struct error *err) {
    size_t count = rank_by(reviewer, cause);
    struct cause_group tail = find_tail(reviewer, cause, count);
    return tail.size ? add_tail(reviewer, tail, count, err) : add_usual_cause(reviewer, cause, count, err);
}

static uint64_t part_key(const struct request_part *part) {
    return (uint64_t)part->method << 32 | part->cause;
}

static void add_parts(struct endpoint_reviewer *reviewer, const struct logged_request *request, double weight,
                      struct key_weights *weights) {
    for (size_t i = 0; i < request->part_count; i++)
        weights_add(weights, part_key(&parts_of(reviewer, request)[i]),
                    weight * parts_of(reviewer, request)[i].ns);
}

static void add_overview(struct endpoint_reviewer *reviewer) {
    struct request_range range = reviewer->range;
    struct endpoint_overview overview = {name_of(reviewer, range.items->endpoint), range.count,
                                         reviewer->total_ns, range.items[(range.count - 1) / 2].duration_ns,
                                         .p99_ns =
                                             range.items[(range.count * 99 + 99) / 100 - 1].duration_ns};
    struct key_weights parts = {0};
    for (size_t i = 0; i < range.count; i++) add_parts(reviewer, &range.items[i], 1, &parts);
    weights_rank(&parts);
    for (size_t i = 0; i < MIN(parts.entries.count, REVIEW_CAUSES_AN_ENDPOINT); i++) {
        struct key_weight part = parts.entries.items[i];
        overview.causes[i] =
            (struct endpoint_cause){(enum cause)(uint32_t)part.key, name_of(reviewer, part.key >> 32),
                                    part.weight / fmax(reviewer->total_ns, 1)};
    }
    finish_weights(reviewer, &parts);
    reviewer->question->arena.failed |= !VECTOR_PUSH(&reviewer->review->endpoints, overview);
}

static double weight_in(const struct key_weights *weights, uint64_t key) {
    size_t position = map_get(&weights->positions, key);
    return position ? weights->entries.items[position - 1].weight : 0;
}

/* The typical requests are the middle half of those that are not slow. */
static void add_contrast(struct endpoint_reviewer *reviewer) {
    struct contrast *contrast = &reviewer->review->contrast;
    struct request_range range = reviewer->range;
    for (size_t i = 0; i < range.count; i++) contrast->slow_count += range.items[i].is_slow;
    contrast->has_tail = contrast->slow_count;
    if (!contrast->has_tail) contrast->slow_count = (range.count + SLOWEST_DIVISOR - 1) / SLOWEST_DIVISOR;
    size_t others = range.count - contrast->slow_count, rank = 0;
    contrast->typical_count = others - others / 4 * 2;
    struct key_weights typical = {0}, slow = {0}, differences = {0};
    for (size_t i = 0; i < range.count; i++) {
        const struct logged_request *request = &range.items[i];
        bool is_slow = contrast->has_tail ? request->is_slow : i >= others;
        rank += !is_slow;
        if (!is_slow && (rank <= others / 4 || rank > others - others / 4)) continue;
        double weight = 1 / (double)(is_slow ? contrast->slow_count : contrast->typical_count);
        *(is_slow ? &contrast->slow_ns : &contrast->typical_ns) += weight * (double)request->duration_ns;
        add_parts(reviewer, request, weight, is_slow ? &slow : &typical);
        add_parts(reviewer, request, is_slow ? weight : -weight, &differences);
    }
    weights_rank(&differences);
    for (size_t i = 0; i < MIN(differences.entries.count, MOST_CONTRAST_ROWS); i++) {
        uint64_t key = differences.entries.items[i].key;
        struct contrast_row row = {(enum cause)(uint32_t)key, name_of(reviewer, key >> 32),
                                   weight_in(&typical, key), weight_in(&slow, key)};
        reviewer->question->arena.failed |= !VECTOR_PUSH(&contrast->rows, row);
    }
    finish_weights(reviewer, &typical);
    finish_weights(reviewer, &slow);
    finish_weights(reviewer, &differences);
}

static bool review_endpoint(struct endpoint_reviewer *reviewer, struct error *err) {
    bool has_cause[CAUSE_COUNT] = {0};
    reviewer->total_ns = 0;
    for (size_t i = 0; i < reviewer->range.count; i++) {
        reviewer->total_ns += (double)reviewer->range.items[i].duration_ns;
        for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
            has_cause[cause] |= reviewer->range.items[i].ns[cause] > 0;
    }
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (has_cause[cause] && !review_cause(reviewer, cause, err)) return false;
    add_overview(reviewer);
    if (reviewer->question->selection->endpoint.size) add_contrast(reviewer);
    return true;
}

static int compare_most_time_first(const void *a, const void *b) {
    return COMPARE(((const struct endpoint_overview *)b)->total_ns,
                   ((const struct endpoint_overview *)a)->total_ns);
}

/* It looks at all the service's endpoints, so that a question about one gets the same findings. */
static bool find_lowest_median(struct endpoint_reviewer *reviewer, struct error *err) {
    struct selection all = *reviewer->question->selection;
    all.endpoint = SLICE("");
    const struct endpoint_summary *endpoints;
    size_t count;
    if (!dataset_endpoints(store_dataset(reviewer->question->reader), &all, &endpoints, &count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        reviewer->lowest_median_ns = MIN(reviewer->lowest_median_ns, endpoints[i].percentiles_ns[P50]);
    return true;
}

bool review_endpoints(struct question *question, struct review *review, struct error *err) {
    struct arena arena = {0};
    size_t room = review->log.requests.count + 1;
    struct endpoint_reviewer reviewer = {question,
                                         review,
                                         INT64_MAX,
                                         ARENA_NEW(&arena, struct ranked_request, room),
                                         ARENA_NEW(&arena, double, room),
                                         ARENA_NEW(&arena, double, room),
                                         .scratch = ARENA_NEW(&arena, double, room)};
    bool ok = (!arena.failed || error_no_memory(err)) && find_lowest_median(&reviewer, err);
    while (ok && request_log_next_endpoint(&review->log, &reviewer.range))
        ok = review_endpoint(&reviewer, err);
    VECTOR_SORT(&review->endpoints, compare_most_time_first);
    arena_free(&arena);
    return ok;
}
