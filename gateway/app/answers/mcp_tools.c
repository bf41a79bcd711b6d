#include "app/answers/mcp_tools.h"

#include "answers/ask.h"
#include "answers/diff/sides.h"
#include "answers/top/top.h"

#define USUAL_LIMIT 10
#define LONGEST_CALL_NS (60 * NS_PER_S)
#define LONGEST_NAME 32

/* These continue enum selection_topic. */
enum tool_topic { TOOL_LIMIT = 1 << 12, TOOL_BY = 1 << 13, TOOL_SIDES = 1 << 14 };

#define OF_REQUESTS (SELECTS_SERVICE | SELECTS_TIME | SELECTS_ATTRIBUTES | SELECTS_REQUESTS | TOOL_LIMIT)
#define OF_SAMPLES (OF_REQUESTS | SELECTS_TYPE | SELECTS_THREADS | SELECTS_FRAMES)

struct tool_call {
    struct selection selection;
    struct slice by, before, after;
    int64_t limit;
    struct question question;
    struct report report;
};

#define AT(field) offsetof(struct tool_call, field)

static const struct parameter own_parameters[] = {
    {"by", "KEY", parse_slice, AT(by), TOP_BY_HELP, .topic = TOOL_BY},
    {"before", "SIDE", parse_slice, AT(before), SIDES_HELP, .topic = TOOL_SIDES},
    {"after", "SIDE", parse_slice, AT(after), "as `before`; with neither, the last two versions",
     .topic = TOOL_SIDES},
    {"limit", "N", parse_count, AT(limit), "the most rows or findings; 10 by default", .max = 100,
     .topic = TOOL_LIMIT},
    {0},
};

static bool describe_service(struct tool_call *call, const struct store_service *service, struct error *err) {
    struct question *question = &call->question;
    struct selection own = selection_of_service(call->selection.tenant, service->name);
    const struct store_version *versions;
    size_t count;
    if (!store_versions(question->reader, &own, &versions, &count, err)) return false;
    const char *text = service->has_spans ? "spans" : "no spans";
    for (size_t i = 0; i < service->type_count; i++)
        text = question_text(question, "%s, %.*s", text, SLICE_ARGS(service->types[i].name));
    for (size_t i = count - MIN(count, question->limit), first = i; i < count; i++)
        text = question_text(question, "%s%s%.*s", text, i == first ? "; versions " : ", ",
                             SLICE_ARGS(versions[i].name));
    report_line(call->report, "%.*s, from %s to %s: %s", SLICE_ARGS(service->name),
                time_text(service->first_ns).text, time_text(service->last_ns).text, text);
    return true;
}

static bool run_services(struct tool_call *call, struct error *err) {
    const struct store_service *services;
    size_t count;
    if (!store_services(call->question.reader, &call->selection, &services, &count, err)) return false;
    for (size_t i = 0; i < MIN(count, call->question.limit); i++)
        if (!describe_service(call, &services[i], err)) return false;
    if (count > call->question.limit) report_line(call->report, "There are %zu services in all.", count);
    return count || question_refuse_as_empty(&call->question, "no service has data in that time", err);
}

static bool run_slowest(struct tool_call *call, struct error *err) {
    struct question *question = &call->question;
    struct slow_request *requests = ARENA_NEW(&question->arena, struct slow_request, question->limit);
    size_t count;
    if (!requests) return error_no_memory(err);
    if (!dataset_slowest(store_dataset(question->reader), &call->selection, question->limit, requests, &count,
                         err))
        return false;
    for (const struct slow_request *request = requests; request < requests + count; request++) {
        char trace[2 * TRACE_ID_SIZE + 1];
        hex_encode(slice_from(request->ids.trace_id, TRACE_ID_SIZE), trace);
        report_line(call->report, "%s, %.*s%s, at %s, trace %s",
                    time_amount((double)request->duration_ns).text, SLICE_ARGS(request->endpoint),
                    request->failed ? " (failed)" : "", time_text(request->start_ns).text, trace);
    }
    return count || question_refuse_as_empty(question, "no request matches", err);
}

static bool run_explain(struct tool_call *call, struct error *err) {
    return ask_explain(&call->question, call->report, false, err);
}

static bool run_explain_trace(struct tool_call *call, struct error *err) {
    if (!call->selection.traces.count)
        return error_set(err, ERROR_INPUT, "trace is missing; slowest_requests lists some");
    return run_explain(call, err);
}

static bool run_top(struct tool_call *call, struct error *err) {
    return ask_top(&call->question, call->by, call->report, false, err);
}

static bool run_diff(struct tool_call *call, struct error *err) {
    return ask_diff(&call->question, call->before, call->after, call->report, err);
}

static const struct mcp_tool {
    const char *name, *description;
    unsigned topics;
    bool (*run)(struct tool_call *call, struct error *err);
} tools[] = {
    {"list_services", "Lists the profiled JVM services, with their times, profile types and versions.",
     SELECTS_TIME | TOOL_LIMIT, run_services},
    {"explain_service",
     "Start here. Ranks what deserves a look in a service's last hour: the causes of slow requests, "
     "regressions, leaks, locks and GC. "
     "With an endpoint, sets its slow requests against its typical ones.",
     OF_REQUESTS, run_explain},
    {"slowest_requests", "Lists the slowest of the selected requests, with their trace IDs.", OF_REQUESTS,
     run_slowest},
    {"explain_trace",
     "Says why one request was slow, and who caused it, along its critical path across services.",
     SELECTS_TRACE | SELECTS_SERVICE, run_explain_trace},
    {"top",
     "Ranks CPU time, allocations or another profile type by method, endpoint, thread pool or any attribute.",
     OF_SAMPLES | TOOL_BY, run_top},
    {"diff",
     "Names the methods and endpoints that got costlier or slower between two versions or times, beyond "
     "noise.",
     OF_SAMPLES | TOOL_SIDES, run_diff},
};

struct parameter_name {
    char text[LONGEST_NAME];
};

static struct parameter_name name_of(const struct parameter *row) {
    struct parameter_name name = {0};
    memcpy(name.text, row->name, MIN(strlen(row->name), LONGEST_NAME - 1));
    text_replace_byte((uint8_t *)name.text, strlen(name.text), '-', '_');
    return name;
}

static void write_properties(struct buffer *out, const struct parameter *rows, unsigned topics) {
    for (const struct parameter *row = rows; row->name; row++) {
        if (!(row->topic & topics)) continue;
        json_open(out, name_of(row).text, '{');
        const char *type = row->parse == parse_count ? "integer" : "string";
        json_text(out, "type", slice_of(row->value ? type : "boolean"));
        struct buffer help = {0};
        if (row->value && strchr(row->value, '=')) buffer_printf(&help, "%s: ", row->value);
        buffer_printf(&help, "%s%s",
                      rows == selection_parameters && row->topic != SELECTS_TYPE ? "only data " : "",
                      row->help);
        json_text(out, "description", buffer_slice(&help));
        buffer_free(&help);
        json_close(out, '}');
    }
}

void mcp_tools_list(struct buffer *out) {
    json_open(out, "tools", '[');
    for (const struct mcp_tool *tool = tools; tool < tools + COUNT_OF(tools); tool++) {
        json_open(out, NULL, '{');
        json_text(out, "name", slice_of(tool->name));
        json_text(out, "description", slice_of(tool->description));
        json_open(out, "inputSchema", '{');
        json_text(out, "type", SLICE("object"));
        json_open(out, "properties", '{');
        write_properties(out, own_parameters, tool->topics);
        write_properties(out, selection_parameters, tool->topics);
        json_close(out, '}');
        if (tool->topics & SELECTS_TRACE) buffer_text(out, ",\"required\":[\"trace\"]");
        json_close(out, '}');
        json_open(out, "annotations", '{');
        json_flag(out, "readOnlyHint", true);
        json_flag(out, "openWorldHint", false);
        json_close(out, '}');
        json_close(out, '}');
    }
    json_close(out, ']');
}

static const struct mcp_tool *tool_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (!strcmp(tools[i].name, name)) return &tools[i];
    return NULL;
}

bool mcp_tool_exists(const char *name) {
    return tool_named(name);
}

/* A null or an empty text counts as absent. An array repeats its parameter. */
static bool parse_value(const struct parameter *row, void *values, struct json_object *value,
                        struct error *err) {
    if (json_object_is_type(value, json_type_array) && row->repeats == PARAMETER_REPEATS) {
        for (size_t i = 0; i < json_object_array_length(value); i++)
            if (!parse_value(row, values, json_object_array_get_idx(value, i), err)) return false;
        return true;
    }
    if (json_object_is_type(value, json_type_array) || json_object_is_type(value, json_type_object))
        return error_set(err, ERROR_INPUT, "give one plain value");
    struct slice text = slice_of(json_object_get_string(value));
    return !text.size || row->parse((struct argument){row, text, (char *)values + row->offset, err});
}

static bool parse_argument(const struct mcp_tool *tool, struct tool_call *call, const char *key,
                           struct json_object *value, struct error *err) {
    const struct parameter_group groups[] = {{NULL, own_parameters, call},
                                             {NULL, selection_parameters, &call->selection}};
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct parameter *row = groups[i].rows; row->name; row++)
            if ((row->topic & tool->topics) && !strcmp(name_of(row).text, key))
                return parse_value(row, groups[i].values, value, err) || error_wrap(err, "%s", key);
    return error_set(err, ERROR_INPUT,
                     "%s has no argument \"%.*s\"; its input schema lists those that it has", tool->name,
                     SLICE_ARGS(utf8_head(slice_of(key), ARGUMENT_LONGEST_QUOTE)));
}

static bool parse_arguments(const struct mcp_tool *tool, struct tool_call *call,
                            struct json_object *arguments, struct error *err) {
    if (!arguments) return true;
    if (!json_object_is_type(arguments, json_type_object))
        return error_set(err, ERROR_INPUT, "the arguments must be an object");
    struct json_object_iterator end = json_object_iter_end(arguments);
    for (struct json_object_iterator at = json_object_iter_begin(arguments);
         !json_object_iter_equal(&at, &end); json_object_iter_next(&at))
        if (!parse_argument(tool, call, json_object_iter_peek_name(&at), json_object_iter_peek_value(&at),
                            err))
            return false;
    return selection_resolve(&call->selection, TIME_BEFORE_NOW, clock_epoch_ns()) ||
           error_set(err, ERROR_INPUT, "from must be earlier than to");
}

bool mcp_tool_call(const struct mcp_store *store, const char *name, struct json_object *arguments,
                   struct buffer *answer, struct error *err) {
    const struct mcp_tool *tool = tool_named(name);
    struct tool_call call = {SELECTION_ALL, .limit = USUAL_LIMIT, .report = {answer, REPORT_TEXT}};
    struct question *question = &call.question;
    call.selection.tenant = store->tenant;
    bool ok = parse_arguments(tool, &call, arguments, err);
    *question = (struct question){.selection = &call.selection, .limit = (size_t)call.limit};
    question->origin = question_text(question, "--store %s", question_quote(question, slice_of(store->path)));
    if (store->tenant.size)
        question->origin = question_text(question, "%s --tenant %s", question->origin,
                                         question_quote(question, store->tenant));
    if (ok)
        question->reader = store_reader_open(
            store->path, (struct store_limits){.deadline_ns = clock_monotonic_ns() + LONGEST_CALL_NS}, err);
    ok = question->reader && store_resolve_start(question->reader, &call.selection, err) &&
         tool->run(&call, err) && question_check(question, err);
    if (ok && store_dataset(question->reader)->damage)
        report_line(call.report, "The store is damaged, and this leaves some of it out.");
    question_free(question);
    store_reader_close(question->reader);
    selection_free(&call.selection);
    return ok && (!answer->failed || error_no_memory(err));
}
