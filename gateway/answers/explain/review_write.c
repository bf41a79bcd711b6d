#include "answers/explain/review.h"

static void write_json_endpoint(struct buffer *out, const struct endpoint_overview *endpoint) {
    json_open(out, NULL, '{');
    json_text(out, "name", endpoint->name);
    json_number(out, "requests", (int64_t)endpoint->requests);
    json_number(out, "time_ns", rounded(endpoint->total_ns));
    json_number(out, "p50_ns", endpoint->median_ns);
    json_number(out, "p99_ns", endpoint->p99_ns);
    json_open(out, "causes", '[');
    for (size_t i = 0; i < REVIEW_CAUSES_AN_ENDPOINT && endpoint->causes[i].share; i++) {
        json_open(out, NULL, '{');
        json_text(out, "cause", slice_of(cause_name(endpoint->causes[i].cause)));
        json_text(out, "method", endpoint->causes[i].method);
        json_ratio(out, "share", endpoint->causes[i].share);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

static void write_json_contrast(struct buffer *out, const struct contrast *contrast) {
    json_open(out, "contrast", '{');
    json_flag(out, "tail", contrast->has_tail);
    json_number(out, "typical_requests", (int64_t)contrast->typical_count);
    json_number(out, "slow_requests", (int64_t)contrast->slow_count);
    json_number(out, "typical_ns", rounded(contrast->typical_ns));
    json_number(out, "slow_ns", rounded(contrast->slow_ns));
    json_open(out, "rows", '[');
    VECTOR_EACH(row, &contrast->rows) {
        json_open(out, NULL, '{');
        json_text(out, "cause", slice_of(cause_name(row->cause)));
        json_text(out, "method", row->method);
        json_number(out, "typical_ns", rounded(row->typical_ns));
        json_number(out, "slow_ns", rounded(row->slow_ns));
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

static void write_json(struct buffer *out, const struct question *question, const struct review *review) {
    struct extent extent = review->coverage.extent;
    json_text(out, "service", question->selection->service);
    if (extent.start_ns <= extent.end_ns) {
        json_number(out, "from_us", extent.start_ns / NS_PER_US);
        json_number(out, "to_us", extent.end_ns / NS_PER_US);
    }
    json_number(out, "requests", (int64_t)review->log.requests.count);
    json_open(out, "endpoints", '[');
    for (size_t i = 0; i < MIN(review->endpoints.count, question->limit); i++)
        write_json_endpoint(out, &review->endpoints.items[i]);
    json_close(out, ']');
    if (review->contrast.slow_count) write_json_contrast(out, &review->contrast);
}

static void write_endpoints(struct report report, const struct question *question,
                            const struct review *review) {
    struct report_table table = {.alignment = "lrrrl"};
    table_head(&table, "endpoint|requests|median|p99|most time");
    for (size_t i = 0; i < MIN(review->endpoints.count, question->limit); i++) {
        const struct endpoint_overview *endpoint = &review->endpoints.items[i];
        const struct endpoint_cause *first = endpoint->causes;
        table_cell(&table, "%.*s", SLICE_ARGS(endpoint->name));
        table_cell(&table, "%zu", endpoint->requests);
        table_cell(&table, "%s", time_amount((double)endpoint->median_ns).text);
        table_cell(&table, "%s", time_amount((double)endpoint->p99_ns).text);
        table_cell(&table, "%s %s%s%.*s", percent_of(first->share).text, cause_name(first->cause),
                   first->method.size ? " in " : "", SLICE_ARGS(first->method));
    }
    table_write(report, &table);
}

static void write_contrast(struct report report, const struct contrast *contrast) {
    report_gap(report);
    report_line(report, "%s (%zu) against typical requests (%zu):",
                contrast->has_tail ? "The tail" : "No group stands apart. The slowest twentieth",
                contrast->slow_count, contrast->typical_count);
    struct report_table table = {.alignment = "rrll"};
    table_head(&table, "typical|slow|cause|method");
    VECTOR_EACH(row, &contrast->rows) {
        table_cell(&table, "%s", time_amount(row->typical_ns).text);
        table_cell(&table, "%s", time_amount(row->slow_ns).text);
        table_cell(&table, "%s", cause_name(row->cause));
        table_cell(&table, "%.*s", SLICE_ARGS(row->method));
    }
    table_cell(&table, "%s", time_amount(contrast->typical_ns).text);
    table_cell(&table, "%s", time_amount(contrast->slow_ns).text);
    table_cell(&table, "in all");
    table_cell(&table, "%s", "");
    table_write(report, &table);
}

static void write_heading(struct report report, const struct question *question,
                          const struct review *review) {
    const struct selection *selection = question->selection;
    struct extent extent = review->coverage.extent;
    struct slice subject = selection->endpoint.size ? selection->endpoint : selection->service;
    if (question->is_of_recordings && slice_is(subject, UNNAMED_SERVICE)) subject = SLICE("The recording");
    report_line(report, "%.*s, in the %s up to %s%s", SLICE_ARGS(subject),
                time_amount((double)extent.end_ns - (double)extent.start_ns).text,
                time_text(extent.end_ns).text, review->findings.list.count ? ":" : ": nothing stands out.");
}

void review_write(struct report report, const struct question *question, const struct review *review) {
    if (report.style == REPORT_JSON)
        write_json(report.out, question, review);
    else
        write_heading(report, question, review);
    findings_write(report, &review->findings);
    if (report.style != REPORT_JSON && review->contrast.slow_count)
        write_contrast(report, &review->contrast);
    else if (report.style != REPORT_JSON && review->endpoints.count)
        write_endpoints(report, question, review);
    report_notes(report, question);
}
