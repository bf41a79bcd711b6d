#include "answers/report/findings.h"

#include <math.h>

void finding_add_evidence(struct finding *finding, const char *sentence) {
    size_t at = 0;
    while (at < FINDING_MOST_EVIDENCE && finding->evidence[at]) at++;
    if (at < FINDING_MOST_EVIDENCE) finding->evidence[at] = sentence;
}

void finding_add_figure(struct finding *finding, const char *key, double value) {
    size_t at = 0;
    while (at < FINDING_MOST_FIGURES && finding->figures[at].key) at++;
    if (at < FINDING_MOST_FIGURES) finding->figures[at] = (struct finding_figure){key, value};
}

void findings_add(struct question *question, struct findings *findings, const struct finding *finding) {
    question->arena.failed |= !VECTOR_PUSH(&findings->list, *finding);
}

static int compare_weightiest_first(const void *first, const void *second) {
    const struct finding *a = first, *b = second;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : strcmp(a->summary, b->summary);
}

void findings_rank(struct question *question, struct findings *findings) {
    VECTOR_SORT(&findings->list, compare_weightiest_first);
    if (findings->list.count <= question->limit) return;
    question_note(question, "%zu lighter findings are left out. A higher limit shows them.",
                  findings->list.count - question->limit);
    findings->list.count = question->limit;
}

static void write_if_known(struct buffer *out, const char *key, struct slice text) {
    if (text.size) json_text(out, key, text);
}

static void write_json(struct buffer *out, const struct finding *finding) {
    json_open(out, NULL, '{');
    json_text(out, "kind", slice_of(finding->kind));
    json_text(out, "method", finding->method);
    json_text(out, "summary", slice_of(finding->summary));
    json_ratio(out, "weight", finding->weight);
    write_if_known(out, "service", finding->service);
    write_if_known(out, "endpoint", finding->endpoint);
    write_if_known(out, "by_method", finding->by_method);
    write_if_known(out, "type", slice_of(finding->type));
    if (!id_is_zero(finding->example.trace_id, TRACE_ID_SIZE)) {
        json_id(out, "trace", finding->example.trace_id, TRACE_ID_SIZE);
        json_id(out, "span", finding->example.span_id, SPAN_ID_SIZE);
    }
    for (size_t i = 0; i < FINDING_MOST_FIGURES && finding->figures[i].key; i++) {
        const struct finding_figure *figure = &finding->figures[i];
        if (isfinite(figure->value) && (figure->value == floor(figure->value) || fabs(figure->value) >= 1000))
            json_number(out, figure->key, rounded(figure->value));
        else
            json_ratio(out, figure->key, figure->value);
    }
    json_open(out, "evidence", '[');
    for (size_t i = 0; i < FINDING_MOST_EVIDENCE && finding->evidence[i]; i++)
        json_text(out, NULL, slice_of(finding->evidence[i]));
    json_close(out, ']');
    write_if_known(out, "command", slice_of(finding->command));
    json_close(out, '}');
}

void findings_write(struct report report, const struct findings *findings) {
    if (report.style == REPORT_JSON) {
        json_open(report.out, "findings", '[');
        VECTOR_EACH(finding, &findings->list) write_json(report.out, finding);
        return json_close(report.out, ']');
    }
    const char *indent = report.style == REPORT_MARKDOWN ? "   - " : "   ";
    for (size_t number = 1; number <= findings->list.count; number++) {
        const struct finding *finding = &findings->list.items[number - 1];
        report_gap(report);
        report_line(report, "%zu. %s: %s", number, finding->kind, finding->summary);
        for (size_t i = 0; i < FINDING_MOST_EVIDENCE && finding->evidence[i]; i++)
            report_line(report, "%s%s", indent, finding->evidence[i]);
        if (finding->command) report_line(report, "%s$ %s", indent, finding->command);
    }
}

const char *cause_phrase(enum cause cause) {
    static const char *const phrases[CAUSE_COUNT] = {
        [CAUSE_UNKNOWN] = "that no sample explains",
        [CAUSE_CPU] = "running",
        [CAUSE_CPU_WAIT] = "waiting for a core",
        [CAUSE_GC] = "stopped for garbage collection",
        [CAUSE_LOCK] = "waiting for a lock",
        [CAUSE_POOL] = "waiting for a pool",
        [CAUSE_QUEUE] = "waiting in a queue for a thread",
        [CAUSE_IO] = "waiting for a socket or a file",
        [CAUSE_REMOTE] = "waiting for a remote call",
        [CAUSE_REPEATED_CALLS] = "making repeated calls",
        [CAUSE_SLEEP] = "sleeping",
        [CAUSE_WAIT] = "waiting",
    };
    return phrases[cause];
}

const char *in_method(struct question *question, struct slice method) {
    return method.size ? question_text(question, ", in %.*s", SLICE_ARGS(method)) : "";
}
