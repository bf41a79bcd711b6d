/* One trace, as the rows of a waterfall. */
#include "extensions/viewer/query.h"
#include "extensions/viewer/waterfall.h"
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
    answer_open(out, "attributes", '{');
    for (struct value value; otlp_next_attribute(&in, number, &key, &value); text.size = 0) {
        append_value(&text, value);
        answer_user_pair(out, key, buffer_slice(&text));
    }
    buffer_byte(out, '}');
    out->failed |= text.failed;
    buffer_free(&text);
}

static void write_events(struct buffer *out, const struct span *span, int64_t origin_ns) {
    struct cursor in = cursor_over(span->bytes);
    answer_open(out, "events", '[');
    for (struct span_event event; span_next_event(&in, &event);) {
        answer_open(out, NULL, '{');
        answer_text(out, "name", event.name);
        answer_number(out, "offset_ns", (event.time_ns ? event.time_ns : span->start_ns) - origin_ns);
        write_attributes(out, event.bytes, OTLP_EVENT_ATTRIBUTES);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
}

static void write_split(struct buffer *out, const struct time_split *split) {
    if (!split->cpu_ns && !split->lock_ns && !split->wait_ns && !split->gc_ns)
        return answer_null(out, "split");
    answer_open(out, "split", '{');
    answer_number(out, "cpu_ns", split->cpu_ns);
    answer_number(out, "lock_ns", split->lock_ns);
    answer_number(out, "wait_ns", split->wait_ns);
    answer_number(out, "gc_ns", split->gc_ns);
    buffer_byte(out, '}');
}

static void write_row(struct buffer *out, const struct waterfall_row *row, int64_t origin_ns) {
    static const char *const kinds[] = {"unspecified", "internal", "server",
                                        "client",      "producer", "consumer"};
    const struct span *span = &row->stored->span;
    struct slice service = resource_text(row->stored->resource, "service.name");
    answer_open(out, NULL, '{');
    answer_id(out, "span", span->span_id, SPAN_ID_SIZE);
    answer_id(out, "parent", span->parent_id, SPAN_ID_SIZE);
    answer_number(out, "depth", (int64_t)row->depth);
    answer_text(out, "name", otlp_span_name(span->bytes));
    answer_text(out, "service", service.size ? service : SLICE(STORE_UNNAMED_SERVICE));
    answer_text(out, "instance", resource_text(row->stored->resource, "service.instance.id"));
    answer_text(out, "kind", slice_of(kinds[span->kind < COUNT_OF(kinds) ? span->kind : 0]));
    answer_flag(out, "inferred", row->stored->is_inferred);
    answer_flag(out, "failed", span->failed);
    answer_exact(out, "start_unix_nano", span->start_ns);
    answer_number(out, "offset_ns", MAX(span->start_ns - origin_ns, 0));
    answer_number(out, "duration_ns", MAX(span->end_ns - span->start_ns, 0));
    answer_flag(out, "abridged", row->stored->is_abridged);
    write_split(out, &row->split);
    write_attributes(out, span->bytes, OTLP_SPAN_ATTRIBUTES);
    write_events(out, span, origin_ns);
    buffer_byte(out, '}');
}

static void write_waterfall(struct buffer *out, const struct waterfall *waterfall) {
    int64_t start_ns = 0, end_ns = 0;
    for (size_t i = 0; i < waterfall->count; i++) {
        const struct span *span = &waterfall->rows[i].stored->span;
        if (span->start_ns && (!start_ns || span->start_ns < start_ns)) start_ns = span->start_ns;
        end_ns = MAX(end_ns, span->end_ns);
    }
    answer_instant(out, "start_us", start_ns);
    answer_number(out, "duration_ns", MAX(end_ns - start_ns, 0));
    answer_flag(out, "truncated", waterfall->count > MOST_SPANS);
    answer_open(out, "spans", '[');
    for (size_t i = 0; i < MIN(waterfall->count, MOST_SPANS); i++)
        write_row(out, &waterfall->rows[i], start_ns);
    buffer_byte(out, ']');
}

bool query_trace(struct query *query, struct error *err) {
    const struct store_filter *filter = &query->own.filter;
    if (filter->trace_count > 1) return error_set(err, ERROR_INPUT, "trace: give it only once");
    const struct store_span *spans;
    size_t count, whole_bytes = MIN(query_budget_limit(), 3 * ANSWER_MOST_BYTES) / WHOLE_SPANS_DIVISOR;
    struct store_profile samples;
    if (!store_trace(query->reader, filter->tenant, filter->trace_ids, whole_bytes, &spans, &count, err) ||
        !store_profile(query->reader, filter, KEEP_ALL, &samples, err))
        return false;
    struct waterfall waterfall;
    bool ok = waterfall_arrange(&waterfall, spans, count, &query->arena) &&
              waterfall_split(&waterfall, samples.batch, &query->arena);
    batch_release(samples.batch);
    if (!ok) return error_no_memory(err);
    answer_id(&query->out, "trace", filter->trace_ids, TRACE_ID_SIZE);
    write_waterfall(&query->out, &waterfall);
    return true;
}
