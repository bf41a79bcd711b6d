/* One trace, as the rows of a waterfall. */
#include "extensions/viewer/query.h"
#include "extensions/viewer/split.h"
#include "formats/otlp/span.h"

#define MOST_SPANS 20000

/* Whole spans take at most this part of the queries' memory, which leaves room for their JSON
 * and its copies. */
#define WHOLE_SPANS_DIVISOR 12

enum { ANY_VALUE_ARRAY = 5, ARRAY_VALUES = 1 };

/* An array's items come with commas between them. */
static void append_value(struct buffer *text, struct value value) {
    struct slice array =
        value.kind == VALUE_ENCODED ? otlp_field_bytes(value.text, ANY_VALUE_ARRAY) : (struct slice){0};
    if (!array.size) return value_append_text(text, value);
    struct cursor in = cursor_over(array);
    const char *separator = "";
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag != WIRE_TAG(ARRAY_VALUES, WIRE_BYTES) || !otlp_value_read(field.bytes, &value))
            continue;
        buffer_text(text, separator);
        value_append_text(text, value);
        separator = ", ";
    }
}

static void write_attributes(struct buffer *out, struct slice message, uint32_t number) {
    struct cursor in = cursor_over(message);
    struct buffer text = {0};
    struct slice key;
    json_open(out, "attributes", '{');
    for (struct value value; otlp_next_attribute(&in, number, &key, &value); text.size = 0) {
        append_value(&text, value);
        json_user_key(out, key);
        json_text(out, NULL, buffer_slice(&text));
    }
    json_close(out, '}');
    out->failed |= text.failed;
    buffer_free(&text);
}

static void write_events(struct buffer *out, const struct span *span, int64_t origin_ns) {
    struct cursor in = cursor_over(span->bytes);
    json_open(out, "events", '[');
    for (struct span_event event; span_next_event(&in, &event);) {
        json_open(out, NULL, '{');
        json_text(out, "name", event.name);
        json_number(out, "offset_ns", (event.time_ns ? event.time_ns : span->start_ns) - origin_ns);
        write_attributes(out, event.bytes, OTLP_EVENT_ATTRIBUTES);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_split(struct buffer *out, const struct time_split *split) {
    if (!split->cpu_ns && !split->lock_ns && !split->wait_ns && !split->gc_ns) return json_null(out, "split");
    json_open(out, "split", '{');
    json_number(out, "cpu_ns", split->cpu_ns);
    json_number(out, "lock_ns", split->lock_ns);
    json_number(out, "wait_ns", split->wait_ns);
    json_number(out, "gc_ns", split->gc_ns);
    json_close(out, '}');
}

static void write_row(struct buffer *out, const struct trace_span *row, const struct time_split *split,
                      int64_t origin_ns) {
    static const char *const kinds[] = {"unspecified", "internal", "server",
                                        "client",      "producer", "consumer"};
    const struct span *span = &row->span;
    json_open(out, NULL, '{');
    answer_id(out, "span", span->span_id, SPAN_ID_SIZE);
    answer_id(out, "parent", span->parent_id, SPAN_ID_SIZE);
    json_number(out, "depth", (int64_t)row->depth);
    json_text(out, "name", otlp_span_name(span->bytes));
    json_text(out, "service", service_of(row->resource));
    json_text(out, "instance", resource_text(row->resource, "service.instance.id"));
    json_text(out, "kind", slice_of(kinds[span->kind < COUNT_OF(kinds) ? span->kind : 0]));
    json_flag(out, "inferred", row->is_inferred);
    json_flag(out, "failed", span->failed);
    answer_exact(out, "start_unix_nano", span->start_ns);
    json_number(out, "offset_ns", MAX(span->start_ns - origin_ns, 0));
    json_number(out, "duration_ns", MAX(span->end_ns - span->start_ns, 0));
    json_flag(out, "abridged", row->is_abridged);
    write_split(out, split);
    write_attributes(out, span->bytes, OTLP_SPAN_ATTRIBUTES);
    write_events(out, span, origin_ns);
    json_close(out, '}');
}

static void write_waterfall(struct buffer *out, const struct trace *trace, const struct time_split *splits) {
    int64_t start_ns = 0, end_ns = 0;
    VECTOR_EACH(row, &trace->spans) {
        const struct span *span = &row->span;
        if (span->start_ns && (!start_ns || span->start_ns < start_ns)) start_ns = span->start_ns;
        end_ns = MAX(end_ns, span->end_ns);
    }
    answer_instant(out, "start_us", start_ns);
    json_number(out, "duration_ns", MAX(end_ns - start_ns, 0));
    json_flag(out, "truncated", trace->spans.count > MOST_SPANS);
    json_open(out, "spans", '[');
    for (size_t i = 0; i < MIN(trace->spans.count, MOST_SPANS); i++)
        write_row(out, &trace->spans.items[i], &splits[i], start_ns);
    json_close(out, ']');
}

bool query_trace(struct query *query, struct error *err) {
    const struct selection *selection = &query->own.selection;
    if (selection->traces.count > 1) return error_set(err, ERROR_INPUT, "trace: give it only once");
    struct dataset *dataset = query->dataset;
    struct trace trace = {.id = selection->traces.items[0].trace_id,
                          .whole_bytes =
                              MIN(query_budget_limit(), 3 * ANSWER_MOST_BYTES) / WHOLE_SPANS_DIVISOR};
    struct selected_profile samples = {0};
    bool ok = dataset_trace(dataset, selection->tenant, &trace, err) &&
              dataset->ops->read_profile(dataset, selection, (struct profile_options){.keep = KEEP_ALL},
                                         &samples, err);
    const struct time_split *splits = ok ? split_trace(&trace, samples.batch, &query->arena) : NULL;
    if (ok && !splits) ok = error_no_memory(err);
    batch_release(samples.batch);
    answer_id(&query->out, "trace", trace.id, TRACE_ID_SIZE);
    if (splits) write_waterfall(&query->out, &trace, splits);
    trace_free(&trace);
    return ok;
}
