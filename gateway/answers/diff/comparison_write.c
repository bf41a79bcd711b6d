#include "answers/diff/comparison.h"

#include <math.h>

static const char *const verdict_names[] = {
    [CHANGE_REGRESSION] = "regression", [CHANGE_SUSPECT] = "suspect", [CHANGE_IMPROVEMENT] = "improvement"};

static double total_of(const struct cost_side *side) {
    double total = 0;
    VECTOR_EACH(cell, &side->cells) total += cell->is_left_out ? 0 : cell->total;
    return total;
}

static void write_amount(struct buffer *out, const char *key, const struct compared_amount *amount) {
    json_open(out, key, '{');
    json_ratio(out, "before", amount->before);
    json_ratio(out, "after", amount->after);
    json_ratio(out, "change", amount->change);
    json_ratio(out, "margin", amount->margin);
    json_flag(out, "beyond_noise", amount->is_beyond_noise);
    json_close(out, '}');
}

/* A new method is judged by the cost of its caller, and shown with only what it added. */
static double cost_before(const struct method_change *change) {
    return change->new_method ? 0 : change->expected;
}

static double cost_after(const struct method_change *change) {
    return change->observed - (change->expected - cost_before(change));
}

static void write_json_methods(struct buffer *out, struct question *question,
                               const struct comparison *comparison) {
    json_open(out, "methods", '[');
    VECTOR_EACH(change, &comparison->changes.list) {
        json_open(out, NULL, '{');
        json_text(out, "method", comparison_method(question, &comparison->costs, change));
        json_text(out, "verdict", slice_of(verdict_names[change->verdict]));
        json_flag(out, "new", change->new_method);
        json_flag(out, "per_second", change->is_by_time);
        json_ratio(out, "before", cost_before(change) / comparison_divisor(comparison, change));
        json_ratio(out, "after", cost_after(change) / comparison_divisor(comparison, change));
        json_ratio(out, "change", cost_after(change) / cost_before(change) - 1);
        json_ratio(out, "margin", change->margin / cost_before(change));
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_json(struct buffer *out, struct question *question, const struct comparison *comparison) {
    json_text(out, "type", question->selection->type_text);
    json_text(out, "unit", comparison->costs.unit);
    json_flag(out, "per_request", comparison->pairing.is_by_request);
    json_ratio(out, "common_factor", comparison->changes.common_factor);
    json_ratio(out, "resolution", comparison->changes.resolution);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        json_open(out, side == BEFORE ? "before" : "after", '{');
        json_text(out, "name", comparison->sides[side].name);
        json_number(out, "duration_ns", rounded(comparison->costs.sides[side].duration_ns));
        json_number(out, "sum", rounded(total_of(&comparison->costs.sides[side])));
        json_number(out, "requests", rounded(comparison->pairing.all_requests[side]));
        json_close(out, '}');
    }
    write_json_methods(out, question, comparison);
    json_open(out, "endpoints", '[');
    for (size_t i = 0; i < MIN(comparison->endpoints.count, question->limit); i++) {
        const struct endpoint_change *endpoint = &comparison->endpoints.items[i];
        json_open(out, NULL, '{');
        json_text(out, "name", endpoint->name);
        json_number(out, "requests_before", rounded(endpoint->requests[BEFORE]));
        json_number(out, "requests_after", rounded(endpoint->requests[AFTER]));
        write_amount(out, "latency", &endpoint->latency);
        write_amount(out, "cost", &endpoint->cost);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void add_change_cell(struct report_table *table, double change, double margin, const char *mark) {
    if (!isfinite(change) || !isfinite(margin)) return table_cell(table, "%s", "");
    table_cell(table, "%s ±%s%s", percent_change(change).text, percent_of(margin).text, mark);
}

static void write_methods(struct report report, struct question *question,
                          const struct comparison *comparison) {
    struct report_table table = {.alignment = "llrrr"};
    table_head(&table, "method|verdict|before|after|change");
    VECTOR_EACH(change, &comparison->changes.list) {
        struct slice method = comparison_method(question, &comparison->costs, change);
        table_cell(&table, "%.*s", SLICE_ARGS(method.size ? method : SLICE("[other code]")));
        table_cell(&table, "%s", verdict_names[change->verdict]);
        double before = cost_before(change);
        double divisor = comparison_divisor(comparison, change);
        const char *basis = change->is_by_time ? "/s" : "";
        table_cell(&table, "%s%s", amount_in(before / divisor, comparison->costs.unit).text, basis);
        double after = cost_after(change);
        table_cell(&table, "%s%s", amount_in(after / divisor, comparison->costs.unit).text, basis);
        add_change_cell(&table, after / before - 1, change->margin / before, "");
    }
    table_write(report, &table);
}

static void add_amount_cells(struct report_table *table, const struct compared_amount *amount,
                             struct slice unit) {
    table_cell(table, "%s", isfinite(amount->after) ? amount_in(amount->after, unit).text : "");
    add_change_cell(table, amount->change, amount->margin, amount->is_beyond_noise ? " !" : "");
}

static void write_endpoints(struct report report, struct question *question,
                            const struct comparison *comparison) {
    struct report_table table = {.alignment = "lrrlrl"};
    table_head(&table, "endpoint|requests|latency|change");
    table_cell(&table, "%.*s", SLICE_ARGS(question->selection->type_text));
    table_cell(&table, "change");
    for (size_t i = 0; i < MIN(comparison->endpoints.count, question->limit); i++) {
        const struct endpoint_change *endpoint = &comparison->endpoints.items[i];
        table_cell(&table, "%.*s", SLICE_ARGS(endpoint->name));
        table_cell(&table, "%.0f to %.0f", endpoint->requests[BEFORE], endpoint->requests[AFTER]);
        add_amount_cells(&table, &endpoint->latency, SLICE("nanoseconds"));
        add_amount_cells(&table, &endpoint->cost, comparison->costs.unit);
    }
    table_write(report, &table);
    report_gap(report);
    report_line(report, "These are means for each request. A ! marks a change beyond noise.");
}

void comparison_write(struct report report, struct question *question, const struct comparison *comparison) {
    if (report.style == REPORT_JSON) {
        write_json(report.out, question, comparison);
    } else {
        const struct comparison_side *sides = comparison->sides;
        const struct cost_side *costs = comparison->costs.sides;
        report_line(report, "%.*s of %.*s (%s) against %.*s (%s)%s",
                    SLICE_ARGS(question->selection->type_text), SLICE_ARGS(sides[AFTER].name),
                    time_amount(costs[AFTER].duration_ns).text, SLICE_ARGS(sides[BEFORE].name),
                    time_amount(costs[BEFORE].duration_ns).text,
                    comparison->findings.list.count ? ":" : ": nothing grew beyond noise.");
    }
    findings_write(report, &comparison->findings);
    if (report.style != REPORT_JSON && comparison->changes.list.count)
        write_methods(report, question, comparison);
    if (report.style != REPORT_JSON && comparison->endpoints.count)
        write_endpoints(report, question, comparison);
    report_notes(report, question);
}
