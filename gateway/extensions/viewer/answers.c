/* Findings, rankings and comparisons, as `profgate explain`, `top` and `diff` give them. */
#include "answers/ask.h"
#include "extensions/viewer/query.h"

static struct question question_of(struct query *query) {
    struct question question = {query->reader, &query->own.selection, .limit = (size_t)query->own.limit};
    question.origin =
        question_text(&question, "--store %s", question_quote(&question, slice_of(query->store_path)));
    if (*query->tenant.name)
        question.origin = question_text(&question, "%s --tenant %s", question.origin,
                                        question_quote(&question, slice_of(query->tenant.name)));
    return question;
}

static bool finish(struct question *question, bool ok, struct error *err) {
    ok = ok && question_check(question, err);
    question_free(question);
    return ok;
}

bool query_findings(struct query *query, struct error *err) {
    struct question question = question_of(query);
    return finish(&question, ask_explain(&question, (struct report){&query->out, REPORT_JSON}, true, err),
                  err);
}

bool query_top(struct query *query, struct error *err) {
    struct question question = question_of(query);
    question.shows_idle = query->own.show_idle;
    return finish(&question,
                  ask_top(&question, query->own.by, (struct report){&query->out, REPORT_JSON}, true, err),
                  err);
}

bool query_changes(struct query *query, struct error *err) {
    struct question question = question_of(query);
    struct report report = {&query->out, REPORT_JSON};
    return finish(&question, ask_diff(&question, query->own.before, query->own.after, report, err), err);
}
