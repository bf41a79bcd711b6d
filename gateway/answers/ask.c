#include "answers/ask.h"

#include "answers/diff/comparison.h"
#include "answers/explain/review.h"
#include "answers/explain/story.h"
#include "answers/top/top.h"

#define MOST_LISTED_ENDPOINTS 6
#define LONGEST_NAME 50

static bool refuse_missing_trace(struct question *question, const struct story *story, struct error *err) {
    if (story->trace.spans.count)
        return error_set(err, ERROR_INPUT,
                         "the trace has no request of that service or span; leave those out");
    if (question->is_of_recordings)
        return error_set(err, ERROR_INPUT,
                         "no span has that trace ID; give the trace's spans with --spans FILE");
    return error_set(
        err, ERROR_INPUT,
        "the store has no span of that trace. Spans arrive up to half a minute after their request, and of "
        "older data "
        "only the slowest and the failed requests are kept; `profgate explain --service NAME` names some");
}

static bool ask_story(struct question *question, struct report report, bool may_be_empty, struct error *err) {
    struct story story = {0};
    bool ok = story_find(question, &story, err) &&
              (story.lines.count || may_be_empty || refuse_missing_trace(question, &story, err));
    if (ok) story_write(report, question, &story);
    story_free(&story);
    return ok;
}

static bool refuse_missing_endpoint(struct question *question, struct error *err) {
    struct selection all = *question->selection;
    all.endpoint = SLICE("");
    const struct endpoint_summary *endpoints;
    size_t count;
    if (!dataset_endpoints(store_dataset(question->reader), &all, &endpoints, &count, err)) return false;
    if (!count) return question_refuse_as_empty(question, "no request matches", err);
    const char *list = "";
    for (size_t i = 0; i < MIN(count, MOST_LISTED_ENDPOINTS); i++)
        list = question_text(question, "%s%s\"%.*s\"", list, i ? ", " : "",
                             SLICE_ARGS(utf8_head(endpoints[i].name, LONGEST_NAME)));
    return error_set(
        err, ERROR_INPUT,
        "no whole request to that endpoint is stored for that time; the slowest endpoints are %s", list);
}

bool ask_explain(struct question *question, struct report report, bool may_be_empty, struct error *err) {
    if (question->selection->traces.count) return ask_story(question, report, may_be_empty, err);
    struct review review = {0};
    bool ok = review_find(question, &review, err);
    if (ok && !may_be_empty && review_is_empty(question, &review))
        ok = question->selection->endpoint.size ? refuse_missing_endpoint(question, err)
                                                : question_refuse_as_empty(question, "no data matches", err);
    if (ok) review_write(report, question, &review);
    review_free(&review);
    return ok;
}

bool ask_top(struct question *question, struct slice by, struct report report, bool may_be_empty,
             struct error *err) {
    struct top_list list = {0};
    bool ok = top_find(question, by, &list, err);
    if (ok && !list.rows.count && !may_be_empty)
        ok = list.idle_ns
                 ? error_set(err, ERROR_INPUT, "only idle threads match; --show-idle ranks their time")
                 : question_refuse_as_empty(question, "no sample matches", err);
    if (ok) top_write(report, question, &list);
    top_free(&list);
    return ok;
}

bool ask_diff(struct question *question, struct slice before, struct slice after, struct report report,
              struct error *err) {
    struct comparison comparison = {0};
    const struct slice texts[SIDE_COUNT] = {before, after};
    bool ok =
        sides_choose(question, texts, comparison.sides, err) && comparison_run(question, &comparison, err);
    if (ok) comparison_write(report, question, &comparison);
    comparison_free(&comparison);
    return ok;
}
