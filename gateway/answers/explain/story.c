#include "answers/explain/story.h"

#include "answers/explain/span_causes.h"
#include "formats/otlp/span.h"

#include <math.h>

#define MOST_DEPTH 16
#define MOST_FIRST_REQUESTS 10
#define MOST_LINES 2000
#define LEAST_SHOWN_SHARE 0.005 /* Of the story's length, for a step. */
#define LEAST_FINDING_SHARE 0.05
#define BAR_WIDTH 30

struct story_teller {
    struct question *question;
    struct story *story;
    const struct trace_span *spans;
    size_t count;
    struct map positions; /* By a span's ID, its position plus 1. */
    size_t *callees;      /* By span: the position plus 1 of the longest request that it called. */
    bool *is_told;
    size_t hidden_steps;
    double hidden_ns;
    bool is_cut; /* It has more lines than are shown. */
};

static int64_t length_of(const struct span *span) {
    return MAX(span->end_ns - span->start_ns, 0);
}

static bool is_request(const struct trace_span *span) {
    return !span->is_inferred && (span->parent == TRACE_NO_SPAN || span_is_local_root(&span->span));
}

/* Children come after their parents, so a request passes up through the spans of its caller. */
static void find_callees(struct story_teller *teller) {
    for (size_t at = teller->count; at--;) {
        const struct trace_span *span = &teller->spans[at];
        size_t own = is_request(span) ? at + 1 : teller->callees[at];
        if (!own || span->parent == TRACE_NO_SPAN) continue;
        size_t *longest = &teller->callees[span->parent];
        if (!*longest ||
            length_of(&teller->spans[own - 1].span) >= length_of(&teller->spans[*longest - 1].span))
            *longest = own;
    }
}

static void add_line(struct story_teller *teller, struct story_line line) {
    if (teller->story->lines.count >= MOST_LINES) {
        teller->is_cut = true;
        return;
    }
    teller->question->arena.failed |= !VECTOR_PUSH(&teller->story->lines, line);
}

/* One request while it is told. */
struct telling {
    size_t at, depth;
    struct span_causes causes;
    int64_t start_ns;   /* In the story. */
    double scale;       /* The part of its time that lies on the story's critical path. */
    double followed_ns; /* Of its own time, that which the requests it called explain. */
};

static void add_finding(struct story_teller *teller, const struct telling *telling, enum cause cause,
                        double ns) {
    struct question *question = teller->question;
    const struct trace_span *request = &teller->spans[telling->at];
    const struct span_causes *causes = &telling->causes;
    struct finding finding = {.kind = cause_name(cause),
                              .method = span_causes_method(causes, cause),
                              .endpoint = otlp_span_name(request->span.bytes),
                              .service = service_of(request->resource),
                              .type = cause == CAUSE_CPU ? "cpu" : "wall",
                              .weight = ns * telling->scale / (double)MAX(teller->story->length_ns, 1)};
    memcpy(finding.example.trace_id, request->span.trace_id, TRACE_ID_SIZE);
    memcpy(finding.example.span_id, request->span.span_id, SPAN_ID_SIZE);
    bool is_first = cause == causes->cause && ns == causes->ns[cause];
    if (is_first && causes->summary.size)
        finding.summary = question_text(question, "%.*s", SLICE_ARGS(causes->summary));
    else
        finding.summary = question_text(question, "%s %s%s.", time_amount(ns).text, cause_phrase(cause),
                                        in_method(question, finding.method));
    if (is_first) finding.by_method = causes->by_method;
    if (telling->depth)
        finding_add_evidence(&finding,
                             question_text(question, "That is in %.*s of %.*s.", SLICE_ARGS(finding.endpoint),
                                           SLICE_ARGS(finding.service)));
    if (is_first && causes->by_trace.size) {
        finding_add_evidence(&finding, "The other party's request:");
        finding.command = question_text(question, "profgate explain %s --trace %s", question->origin,
                                        question_quote(question, causes->by_trace));
    }
    finding_add_figure(&finding, "time_ns", ns * telling->scale);
    findings_add(question, &teller->story->findings, &finding);
}

static void tell_request(struct story_teller *teller, struct telling telling);

/* A call may be in several steps, as when a pause interrupts it. */
static int64_t remote_time_in(const struct telling *telling, const struct path_step *call) {
    int64_t sum_ns = 0;
    struct path_step step;
    for (struct slice rest = telling->causes.path; rest.size && path_step_next(&rest, &step);)
        if (step.cause == call->cause && id_number(step.span_id) == id_number(call->span_id))
            sum_ns = clamped_add(sum_ns, step.length_ns);
    return MAX(sum_ns, call->length_ns);
}

/* The two hosts' clocks may differ, so the request is kept inside the call that made it. */
static void follow_call(struct story_teller *teller, struct telling *caller, const struct path_step *step,
                        size_t span) {
    size_t callee = teller->callees[span];
    if (!callee || teller->is_told[callee - 1] || caller->depth >= MOST_DEPTH) return;
    const struct span *call = &teller->spans[span].span, *request = &teller->spans[callee - 1].span;
    int64_t offset_ns = MAX(MIN(request->start_ns - call->start_ns, length_of(call) - length_of(request)), 0);
    int64_t call_start_ns =
        clamped_add(caller->start_ns, call->start_ns - teller->spans[caller->at].span.start_ns);
    double waited_ns = (double)MIN(remote_time_in(caller, step), length_of(request));
    caller->followed_ns += waited_ns;
    tell_request(teller,
                 (struct telling){.at = callee - 1,
                                  .depth = caller->depth + 1,
                                  .start_ns = clamped_add(call_start_ns, offset_ns),
                                  .scale = caller->scale * waited_ns / (double)MAX(length_of(request), 1)});
}

static void tell_step(struct story_teller *teller, struct telling *telling, const struct path_step *step) {
    size_t position = map_get(&teller->positions, id_number(step->span_id));
    struct story_line line = {.depth = telling->depth,
                              .start_ns = clamped_add(telling->start_ns, step->start_ns),
                              .length_ns = step->length_ns,
                              .cause = step->cause,
                              .method = step->method,
                              .service = service_of(teller->spans[telling->at].resource)};
    memcpy(line.span_id, step->span_id, SPAN_ID_SIZE);
    if (position && position - 1 != telling->at)
        line.name = otlp_span_name(teller->spans[position - 1].span.bytes);
    if ((double)step->length_ns < LEAST_SHOWN_SHARE * (double)teller->story->length_ns) {
        teller->hidden_steps++;
        teller->hidden_ns += (double)step->length_ns;
        return;
    }
    add_line(teller, line);
    /* A service with no profiles may only pass the request on. */
    if (position && (step->cause == CAUSE_REMOTE || !telling->causes.is_known))
        follow_call(teller, telling, step, position - 1);
}

static void tell_request(struct story_teller *teller, struct telling telling) {
    const struct trace_span *request = &teller->spans[telling.at];
    const struct span_causes *causes = &telling.causes;
    teller->is_told[telling.at] = true;
    telling.causes = span_causes_read(request->span.bytes, length_of(&request->span));
    struct story_line line = {telling.depth,
                              true,
                              telling.start_ns,
                              length_of(&request->span),
                              causes->cause,
                              causes->method,
                              service_of(request->resource),
                              otlp_span_name(request->span.bytes),
                              .summary = causes->summary};
    memcpy(line.span_id, request->span.span_id, SPAN_ID_SIZE);
    add_line(teller, line);
    struct path_step step = {.length_ns = line.length_ns, .cause = causes->cause, .method = causes->method};
    memcpy(step.span_id, line.span_id, SPAN_ID_SIZE);
    if (!causes->path.size) tell_step(teller, &telling, &step);
    for (struct slice rest = causes->path; rest.size && path_step_next(&rest, &step);)
        tell_step(teller, &telling, &step);
    enum cause followed = causes->is_known ? CAUSE_REMOTE : CAUSE_UNKNOWN;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        double ns = causes->ns[cause] - (cause == followed ? telling.followed_ns : 0);
        if (ns > 0) add_finding(teller, &telling, cause, ns);
    }
    if (!causes->is_known && telling.followed_ns < (double)line.length_ns / 2)
        question_note(teller->question,
                      "%.*s has no causes for this request: it was too short to be sampled, or its profiles "
                      "did not reach `correlate`.",
                      SLICE_ARGS(line.service));
}

static bool starts_a_story(const struct story_teller *teller, size_t at) {
    const struct selection *selection = teller->question->selection;
    const struct trace_span *span = &teller->spans[at];
    if (!is_request(span) || teller->is_told[at]) return false;
    if (selection->spans.count)
        return id_number(selection->spans.items->span_id) == id_number(span->span.span_id);
    return selection->service.size ? selection_has_service(selection, span->resource)
                                   : span->parent == TRACE_NO_SPAN;
}

static void tell_trace(struct story_teller *teller) {
    struct extent extent = EXTENT_EMPTY;
    for (size_t at = 0; at < teller->count; at++)
        if (starts_a_story(teller, at))
            extent_join(&extent, teller->spans[at].span.start_ns, teller->spans[at].span.end_ns);
    if (extent.start_ns > extent.end_ns) return;
    teller->story->length_ns = extent.end_ns - extent.start_ns;
    for (size_t at = 0, told = 0; at < teller->count; at++) {
        if (!starts_a_story(teller, at)) continue;
        if (told++ == MOST_FIRST_REQUESTS) {
            question_note(
                teller->question,
                "The trace has further requests whose callers are not stored. --span starts at one.");
            break;
        }
        tell_request(teller, (struct telling){.at = at,
                                              .start_ns = teller->spans[at].span.start_ns - extent.start_ns,
                                              .scale = 1});
    }
    if (teller->is_cut) question_note(teller->question, "Only the first %d lines are shown.", MOST_LINES);
    /* Less than that leaves no gap that a reader would wonder about. */
    if (teller->hidden_steps && teller->hidden_ns >= LEAST_FINDING_SHARE * (double)teller->story->length_ns)
        question_note(teller->question, "%zu short steps, of %s in all, are not shown.", teller->hidden_steps,
                      time_amount(teller->hidden_ns).text);
}

static void drop_light_findings(struct question *question, struct findings *findings) {
    double heaviest = 0;
    size_t kept = 0;
    VECTOR_EACH(finding, &findings->list) heaviest = fmax(heaviest, finding->weight);
    VECTOR_EACH(finding, &findings->list)
        if (finding->weight >= fmin(LEAST_FINDING_SHARE, heaviest)) findings->list.items[kept++] = *finding;
    findings->list.count = kept;
    findings_rank(question, findings);
}

bool story_find(struct question *question, struct story *story, struct error *err) {
    const struct selection *selection = question->selection;
    if (selection->traces.count != 1) return error_set(err, ERROR_INPUT, "name one trace at a time");
    story->trace = (struct trace){.id = selection->traces.items->trace_id, .whole_bytes = 64 * MIB};
    if (!dataset_trace(store_dataset(question->reader), selection->tenant, &story->trace, err)) return false;
    struct story_teller teller = {question, story, story->trace.spans.items,
                                  .count = story->trace.spans.count};
    teller.callees = ARENA_NEW(&question->arena, size_t, teller.count + 1);
    teller.is_told = ARENA_NEW(&question->arena, bool, teller.count + 1);
    for (size_t at = 0; at < teller.count; at++)
        question->arena.failed |=
            !map_put(&teller.positions, id_number(teller.spans[at].span.span_id), at + 1);
    if (!question->arena.failed) {
        find_callees(&teller);
        tell_trace(&teller);
        drop_light_findings(question, &story->findings);
    }
    map_free(&teller.positions);
    return question_check(question, err);
}

static void write_json(struct buffer *out, const struct story *story) {
    json_id(out, "trace", story->trace.id, TRACE_ID_SIZE);
    json_number(out, "duration_ns", story->length_ns);
    json_open(out, "path", '[');
    VECTOR_EACH(line, &story->lines) {
        json_open(out, NULL, '{');
        json_number(out, "depth", (int64_t)line->depth);
        json_flag(out, "request", line->is_request);
        json_number(out, "offset_ns", line->start_ns);
        json_number(out, "duration_ns", line->length_ns);
        json_text(out, "cause", slice_of(cause_name(line->cause)));
        json_text(out, "method", line->method);
        json_text(out, "service", line->service);
        json_text(out, "name", line->name);
        json_id(out, "span", line->span_id, SPAN_ID_SIZE);
        if (line->summary.size) json_text(out, "summary", line->summary);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void add_bar(struct report_table *table, const struct story_line *line, int64_t whole_ns) {
    char bar[BAR_WIDTH + 1] = {0};
    double scale = BAR_WIDTH / (double)MAX(whole_ns, 1);
    size_t first = (size_t)fmin(fmax((double)line->start_ns * scale, 0), BAR_WIDTH - 1);
    size_t end = (size_t)fmin(
        fmax(round(((double)line->start_ns + (double)line->length_ns) * scale), (double)first + 1),
        BAR_WIDTH);
    memset(bar, ' ', first);
    memset(bar + first, line->is_request ? '-' : '#', end - first);
    table_cell(table, "%s", bar);
}

static void write_waterfall(struct report report, const struct story *story) {
    struct report_table table = {.alignment = "rrll"};
    table_head(&table, "start|time||critical path");
    VECTOR_EACH(line, &story->lines) {
        int indent = (int)(4 * line->depth);
        table_cell(&table, "%s", time_amount((double)line->start_ns).text);
        table_cell(&table, "%s", time_amount((double)line->length_ns).text);
        add_bar(&table, line, story->length_ns);
        if (line->is_request)
            table_cell(&table, "%*s%.*s: %.*s", indent, "", SLICE_ARGS(line->service),
                       SLICE_ARGS(line->name));
        else
            table_cell(&table, "%*s%s%s%.*s%s%.*s%s", indent + 2, "", cause_name(line->cause),
                       line->method.size ? " in " : "", SLICE_ARGS(line->method), line->name.size ? " (" : "",
                       SLICE_ARGS(line->name), line->name.size ? ")" : "");
    }
    table_write(report, &table);
}

void story_write(struct report report, const struct question *question, const struct story *story) {
    if (report.style == REPORT_JSON) {
        write_json(report.out, story);
    } else if (story->lines.count) {
        const struct story_line *first = story->lines.items;
        report_line(report, "%.*s of %.*s took %s.", SLICE_ARGS(first->name), SLICE_ARGS(first->service),
                    time_amount((double)first->length_ns).text);
    }
    findings_write(report, &story->findings);
    if (report.style != REPORT_JSON) write_waterfall(report, story);
    report_notes(report, question);
}

void story_free(struct story *story) {
    trace_free(&story->trace);
    VECTOR_FREE(&story->lines);
    VECTOR_FREE(&story->findings.list);
}
