/* One trace, as the rows of a waterfall. */
#include "extensions/viewer/query.h"
#include "extensions/viewer/split.h"
#include "formats/otlp/span.h"
#include "model/cause.h"

#define MOST_SPANS 20000

/* Whole spans take at most this part of the queries' memory, which leaves room for their JSON
 * and its copies. */
#define WHOLE_SPANS_DIVISOR 12

enum { STATUS_MESSAGE = 2 };

struct slice span_text(struct slice span, const char *key) {
    struct value value;
    bool is_text = otlp_span_attribute(span, slice_of(key), &value) && value.kind == VALUE_STRING;
    return is_text ? value.text : (struct slice){0};
}

/* An array's items come with commas between them. */
static void write_attribute(struct buffer *out, struct slice key, struct value value) {
    struct buffer text = {0};
    struct cursor items = otlp_items_of(value);
    if (!cursor_left(&items)) value_append_text(&text, value);
    const char *separator = "";
    for (struct value item; otlp_next_item(&items, &item); separator = ", ") {
        buffer_text(&text, separator);
        value_append_text(&text, item);
    }
    json_user_key(out, key);
    json_text(out, NULL, buffer_slice(&text));
    out->failed |= text.failed;
    buffer_free(&text);
}

static void write_attributes(struct buffer *out, struct slice message, uint32_t number) {
    struct cursor in = cursor_over(message);
    struct slice key;
    json_open(out, "attributes", '{');
    for (struct value value; otlp_next_attribute(&in, number, &key, &value);)
        write_attribute(out, key, value);
    json_close(out, '}');
}

static void write_step(struct buffer *out, const struct path_step *step, int64_t root_offset_ns) {
    json_open(out, NULL, '{');
    json_number(out, "offset_ns", clamped_add(root_offset_ns, step->start_ns));
    json_number(out, "duration_ns", step->length_ns);
    json_text(out, "cause", slice_of(cause_name(step->cause)));
    answer_id(out, "span", step->span_id, SPAN_ID_SIZE);
    json_number(out, "thread_id", step->thread_id);
    json_text(out, "method", step->method);
    json_close(out, '}');
}

static void write_path(struct buffer *out, const struct span *span, int64_t offset_ns) {
    struct path_step step = {.length_ns = MAX(span->end_ns - span->start_ns, 0)};
    json_open(out, "path", '[');
    if (span_is_local_root(span) && cause_named(span_text(span->bytes, ATTRIBUTE_CAUSE), &step.cause)) {
        struct slice path = span_text(span->bytes, ATTRIBUTE_CRITICAL_PATH);
        /* A path of one step is not written out, since the other attributes say it all. */
        step.method = span_text(span->bytes, ATTRIBUTE_CAUSE_METHOD);
        memcpy(step.span_id, span->span_id, SPAN_ID_SIZE);
        if (!path.size) write_step(out, &step, offset_ns);
        while (path_step_next(&path, &step)) write_step(out, &step, offset_ns);
    }
    json_close(out, ']');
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
                      size_t resource, int64_t origin_ns) {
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
    json_number(out, "resource", (int64_t)resource);
    json_flag(out, "local_root", span_is_local_root(span));
    json_text(out, "kind", slice_of(kinds[span->kind < COUNT_OF(kinds) ? span->kind : 0]));
    json_flag(out, "inferred", row->is_inferred);
    json_flag(out, "failed", span->failed);
    json_text(out, "error",
              otlp_field_bytes(otlp_field_bytes(span->bytes, OTLP_SPAN_STATUS), STATUS_MESSAGE));
    answer_exact(out, "start_unix_nano", span->start_ns);
    json_number(out, "offset_ns", MAX(span->start_ns - origin_ns, 0));
    json_number(out, "duration_ns", MAX(span->end_ns - span->start_ns, 0));
    json_flag(out, "abridged", row->is_abridged);
    write_split(out, split);
    write_path(out, span, MAX(span->start_ns - origin_ns, 0));
    write_attributes(out, span->bytes, OTLP_SPAN_ATTRIBUTES);
    write_events(out, span, origin_ns);
    json_close(out, '}');
}

int64_t trace_start_ns(const struct trace *trace) {
    int64_t start_ns = 0;
    VECTOR_EACH(row, &trace->spans)
        if (row->span.start_ns && (!start_ns || row->span.start_ns < start_ns)) start_ns = row->span.start_ns;
    return start_ns;
}

/* Writes each once, and leaves in `positions` where, from 1. */
static void write_resources(struct buffer *out, const struct trace_span *rows, size_t count,
                            struct map *positions) {
    json_open(out, "resources", '[');
    for (const struct trace_span *row = rows; row < rows + count; row++) {
        if (map_get(positions, (uintptr_t)row->resource)) continue;
        out->failed |= !map_put(positions, (uintptr_t)row->resource, positions->count + 1);
        json_open(out, NULL, '{');
        VECTOR_EACH(attribute, &row->resource->attributes)
            write_attribute(out, attribute->key, attribute->value);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_waterfall(struct buffer *out, const struct trace *trace, const struct time_split *splits) {
    const struct trace_span *rows = trace->spans.items;
    size_t count = MIN(trace->spans.count, MOST_SPANS);
    int64_t start_ns = trace_start_ns(trace), end_ns = 0;
    VECTOR_EACH(row, &trace->spans) end_ns = MAX(end_ns, row->span.end_ns);
    answer_instant(out, "start_us", start_ns);
    json_number(out, "duration_ns", MAX(end_ns - start_ns, 0));
    json_flag(out, "truncated", trace->spans.count > count);
    struct map resources = {0};
    write_resources(out, rows, count, &resources);
    json_open(out, "spans", '[');
    for (size_t i = 0; i < count; i++)
        write_row(out, &rows[i], &splits[i], map_get(&resources, (uintptr_t)rows[i].resource) - 1, start_ns);
    json_close(out, ']');
    map_free(&resources);
}

bool query_read_trace(struct query *query, struct trace *trace, struct error *err) {
    const struct selection *selection = &query->own.selection;
    if (selection->traces.count > 1) return error_set(err, ERROR_INPUT, "trace: give it only once");
    trace->id = selection->traces.items[0].trace_id;
    trace->whole_bytes = MIN(query_budget_limit(), 3 * ANSWER_MOST_BYTES) / WHOLE_SPANS_DIVISOR;
    return dataset_trace(query->dataset, selection->tenant, trace, err);
}

bool query_trace(struct query *query, struct error *err) {
    const struct selection *selection = &query->own.selection;
    struct dataset *dataset = query->dataset;
    struct trace trace = {0};
    struct selected_profile samples = {0};
    bool ok = query_read_trace(query, &trace, err) &&
              dataset->ops->read_profile(dataset, selection, (struct profile_options){.keep = KEEP_ALL},
                                         &samples, err);
    const struct time_split *splits = ok ? split_trace(&trace, samples.batch, &query->arena) : NULL;
    if (ok && !splits) ok = error_no_memory(err);
    batch_release(samples.batch);
    answer_id(&query->out, "trace", selection->traces.items[0].trace_id, TRACE_ID_SIZE);
    if (splits) write_waterfall(&query->out, &trace, splits);
    trace_free(&trace);
    return ok;
}
