#include "answers/explain/review.h"

#include "answers/diff/comparison.h"
#include "store/format/format.h"

/* The time that is reviewed unless another is named, and the most of each version that is compared. */
#define USUAL_TIME_NS ROLLUP_HOUR_NS

static bool choose_times(struct question *question, struct error *err) {
    struct selection *selection = question->selection;
    if (question->is_of_recordings || selection->from.ns != INT64_MIN) return true;
    const struct store_service *services;
    size_t count;
    if (!store_services(question->reader, selection, &services, &count, err)) return false;
    if (!count) return true;
    int64_t from_ns = clamped_subtract(MIN(services->last_ns, selection->to.ns), USUAL_TIME_NS);
    if (from_ns > services->first_ns) selection->from.ns = from_ns;
    return true;
}

static void limit_to_last_hour(struct comparison_side *side, const struct store_version *version) {
    side->selection.from.ns = clamped_subtract(version->extent.end_ns, USUAL_TIME_NS);
}

static void adopt_findings(struct question *question, struct review *review,
                           const struct comparison *comparison) {
    struct slice before = comparison->sides[BEFORE].name, after = comparison->sides[AFTER].name;
    /* A sender chooses its version, which must not pass for a flag. */
    bool ends_flags = slice_starts_with(before, SLICE("-")) || slice_starts_with(after, SLICE("-"));
    VECTOR_EACH(found, &comparison->findings.list) {
        struct finding finding = *found;
        if (!strcmp(finding.kind, "suspect")) continue;
        finding.summary =
            question_text(question, "Since version %.*s, %s", SLICE_ARGS(before), finding.summary);
        finding.command =
            question_text(question, "profgate diff %s --service %s %s%s %s", question->origin,
                          question_quote(question, question->selection->service), ends_flags ? "-- " : "",
                          question_quote(question, before), question_quote(question, after));
        findings_add(question, &review->findings, &finding);
    }
}

/* The newest version in the selection's times is held against the one that began before it, however long ago.
 */
static bool review_version(struct question *question, struct review *review, struct error *err) {
    struct selection until_now = selection_of_type(question, "cpu");
    until_now.from.ns = INT64_MIN;
    const struct store_version *versions;
    size_t count;
    if (!store_versions(question->reader, &until_now, &versions, &count, err)) return false;
    while (count && versions[count - 1].extent.end_ns < question->selection->from.ns) count--;
    if (count < SIDE_COUNT) return true;
    /* Its notes are about the comparison, and are left out. Its texts last, since the arena is handed back.
     */
    struct question inner = {question->reader, &until_now, question->origin, .limit = question->limit,
                             .arena = question->arena};
    struct comparison comparison = {0};
    bool ok = side_of_version(&inner, versions[count - 2].name, &comparison.sides[BEFORE], err) &&
              side_of_version(&inner, versions[count - 1].name, &comparison.sides[AFTER], err);
    limit_to_last_hour(&comparison.sides[BEFORE], &versions[count - 2]);
    limit_to_last_hour(&comparison.sides[AFTER], &versions[count - 1]);
    ok = ok && (comparison_run(&inner, &comparison, err) || comparison.is_empty);
    question->arena = inner.arena;
    VECTOR_FREE(&inner.notes);
    if (ok) adopt_findings(question, review, &comparison);
    comparison_free(&comparison);
    return ok;
}

static void add_notes(struct question *question, const struct review *review, int64_t rolled_up_until_ns) {
    bool has_causes = false;
    VECTOR_EACH(request, &review->log.requests) has_causes |= request->is_known;
    if (review->log.requests.count && !has_causes)
        question_note(
            question,
            "No request has causes. They need the JVM's wall samples and spans to meet in `correlate`.");
    if (!review->log.requests.count && question->is_of_recordings)
        question_note(question, "--spans FILE would add the causes of slow requests.");
    if (rolled_up_until_ns)
        question_note(question,
                      "The data before %s is rolled up, and has no causes of tails and no memory curves. "
                      "`top` and `diff` cover it.",
                      time_text(rolled_up_until_ns).text);
}

bool review_find(struct question *question, struct review *review, struct error *err) {
    review->coverage.extent = EXTENT_EMPTY;
    if (!question_choose_service(question, err) || !choose_times(question, err) ||
        !store_coverage(question->reader, question->selection, &review->coverage, err) ||
        !request_log_read(question, &review->log, err) || !review_endpoints(question, review, err))
        return false;
    int64_t rolled_up_until_ns = store_dataset(question->reader)->rolled_up_until_ns;
    if (!selection_tests_requests(question->selection) && !review_is_empty(question, review)) {
        /* A roll-up knows no JVMs, so its samples could not be set against their time. */
        int64_t from_ns = question->selection->from.ns;
        question->selection->from.ns = rolled_up_until_ns ? MAX(from_ns, rolled_up_until_ns) : from_ns;
        bool ok = review_samples(question, review, err) && review_memory(question, review, err);
        question->selection->from.ns = from_ns;
        if (!ok || !review_version(question, review, err)) return false;
    }
    findings_rank(question, &review->findings);
    add_notes(question, review, rolled_up_until_ns);
    return question_check(question, err);
}

void review_free(struct review *review) {
    request_log_free(&review->log);
    VECTOR_FREE(&review->findings.list);
    VECTOR_FREE(&review->endpoints);
    VECTOR_FREE(&review->contrast.rows);
}
