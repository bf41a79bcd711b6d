#include "sketch.h"

#include "formats/otlp/jvm_metrics.h"
#include "formats/otlp/nesting.h"
#include "formats/otlp/response.h"
#include "formats/otlp/span.h"
#include "formats/otlp/traces.h"

#define IDS "'traceId':'0102030405060708090a0b0c0d0e0f10','spanId':'1112131415161718'"
#define ONE_SPAN(fields) "{'resourceSpans':[{'resource':{},'scopeSpans':[{'spans':[{" fields "}]}]}]}"

static struct otlp_traces read_whole(struct slice request) {
    struct otlp_traces traces = {0};
    struct error err;
    assert_ok(otlp_traces_read(request, &traces, &err), &err);
    return traces;
}

static struct buffer written(const struct resource *resource, const struct span_list *list,
                             struct span_range range) {
    struct buffer out = {0};
    struct error err;
    assert_ok(otlp_traces_write(resource, list, range, &out, &err), &err);
    return out;
}

static struct buffer request_around(struct slice span) {
    struct buffer request = {0};
    size_t group = wire_begin(&request, 1), scope = wire_begin(&request, 2);
    wire_write_bytes(&request, 2, span);
    wire_end(&request, scope);
    wire_end(&request, group);
    return request;
}

static void a_request_becomes_one_list_for_each_resource(void **state) {
    (void)state;
    struct buffer request = sketch_protobuf(
        OTLP_TRACES_REQUEST,
        "{'resourceSpans':[{'resource':{'attributes':[{'key':'a','value':{'intValue':1}}]},'scopeSpans':["
        "{'scope':{'name':'jdbc'},'spans':[{" IDS
        ",'parentSpanId':'2122232425262728','name':'one','kind':2,'flags':769,"
        "'startTimeUnixNano':'5','endTimeUnixNano':'18446744073709551615','status':{'code':2}}]},"
        "{'spans':[{" IDS ",'name':'two'}]}]},{'scopeSpans':[{}]},{'scopeSpans':[{'spans':[{" IDS
        ",'name':'three'}]}]}]}");
    struct otlp_traces traces = read_whole(buffer_slice(&request));
    buffer_free(&request);
    assert_int_equal(traces.parts.count, 2);
    const struct span_list *list = traces.parts.items[0].spans;
    assert_resource(traces.parts.items[0].resource, "a=1");
    assert_span_names(list, "one two");
    assert_span_names(traces.parts.items[1].spans, "three");
    const struct span *span = list->spans.items;
    assert_true(span->trace_id[15] == 0x10 && span->span_id[0] == 0x11 && span->parent_id[7] == 0x28);
    assert_true(span->start_ns == 5 && span->end_ns == INT64_MAX && span->flags == 769);
    assert_true(span->kind == SPAN_KIND_SERVER && span->failed && !span[1].failed);
    assert_text(otlp_scope_name(span_list_scope_of(list, span)), "jdbc");
    otlp_traces_free(&traces);
}

static void unknown_fields_survive_at_every_level(void **state) {
    (void)state;
    struct buffer request = {0};
    size_t group = wire_begin(&request, 1), resource = wire_begin(&request, 1),
           attribute = wire_begin(&request, 1);
    wire_write_bytes(&request, 1, SLICE("key"));
    otlp_value_write(&request, 2, value_int(1));
    wire_write_bytes(&request, 90, SLICE("of an attribute"));
    wire_end(&request, attribute);
    wire_write_bytes(&request, 91, SLICE("of the resource"));
    wire_end(&request, resource);
    wire_write_bytes(&request, 3, SLICE("schema"));
    wire_write_fixed32(&request, 92, 7);
    size_t scope = wire_begin(&request, 2);
    wire_write_bytes(&request, 1, SLICE("\xe8\x05\x01"));
    wire_write_fixed64(&request, 94, 8);
    size_t span = wire_begin(&request, 2);
    wire_write_bytes(&request, 95, SLICE("of the span"));
    wire_end(&request, span);
    wire_end(&request, scope);
    wire_end(&request, group);
    wire_write_varint(&request, 96, 9);

    struct otlp_traces traces = read_whole(buffer_slice(&request));
    struct buffer again = written(traces.parts.items->resource, traces.parts.items->spans, SPAN_RANGE_ALL);
    assert_true(slice_equal(buffer_slice(&again), buffer_slice(&request)));
    buffer_free(&again);
    buffer_free(&request);
    otlp_traces_free(&traces);
}

static void a_malformed_span_costs_only_itself(void **state) {
    (void)state;
    static const struct {
        struct slice span;
        const char *cause;
    } cases[] = {
        {SLICE("\x0a\x07"
               "1234567"),
         "trace ID is not 16 bytes"},
        {SLICE("\x6a\x09\x12\x07"
               "1234567"),
         "span ID is not 8 bytes"},
        {SLICE("\x2a\x04name\x38\x01"), "wrong protobuf type"},
        {SLICE("\x2a\x04name\x4a\x02\x12\x05"), "malformed or cut short"},
        {SLICE(""), "a span is empty"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer request = request_around(cases[i].span),
                      good = sketch_protobuf(OTLP_TRACES_REQUEST, ONE_SPAN(IDS ",'name':'good'"));
        buffer_append(&request, buffer_slice(&good));
        struct otlp_traces traces = {0};
        struct error err;
        assert_false(otlp_traces_read(buffer_slice(&request), &traces, &err));
        assert_contains(err.text, cases[i].cause);
        assert_true(err.kind == ERROR_DAMAGED && traces.rejected == 1 && traces.parts.count == 1);
        assert_span_names(traces.parts.items->spans, "good");
        otlp_traces_free(&traces);
        buffer_free(&request);
        buffer_free(&good);
    }
}

static void a_request_cut_anywhere_is_refused_whole(void **state) {
    (void)state;
    struct buffer request = sketch_protobuf(OTLP_TRACES_REQUEST, ONE_SPAN(IDS));
    for (size_t size = 1; size < request.size; size++) {
        struct otlp_traces traces = {0};
        struct error err;
        assert_false(otlp_traces_read(slice_from(request.data, size), &traces, &err));
        assert_true(err.kind == ERROR_INPUT && !traces.parts.count);
        otlp_traces_free(&traces);
    }
    buffer_free(&request);
}

static void nest_maps(struct buffer *out, uint32_t number, int depth) {
    size_t attribute = wire_begin(out, number), value = wire_begin(out, 2);
    if (depth) {
        size_t map = wire_begin(out, 6);
        nest_maps(out, 1, depth - 1);
        wire_end(out, map);
    }
    wire_end(out, value);
    wire_end(out, attribute);
}

static void values_nest_up_to_the_limit_in_both_encodings(void **state) {
    (void)state;
    static const int depths[] = {OTLP_DEFAULT_VALUE_DEPTH, OTLP_DEFAULT_VALUE_DEPTH + 1, 6000};
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        struct buffer bytes = {0}, json = {0}, again = {0};
        nest_maps(&bytes, OTLP_SPAN_ATTRIBUTES, depths[i]);
        struct buffer request = request_around(buffer_slice(&bytes));
        struct span span;
        struct error err;
        assert_int_equal(otlp_span_check(buffer_slice(&bytes), &span, &err), i == 0);
        if (i) assert_contains(err.text, "deeper than the limit of 32");
        assert_int_equal(otlp_to_json(OTLP_TRACES_REQUEST, buffer_slice(&request), &json, &err), i < 2);
        assert_true(i == 2 || otlp_from_json(OTLP_TRACES_REQUEST, buffer_slice(&json), &again, &err));
        buffer_free(&bytes);
        buffer_free(&json);
        buffer_free(&again);
        buffer_free(&request);
    }
}

static void append_group(struct buffer *request, size_t resource, const char *span_name) {
    struct buffer json = {0};
    buffer_printf(&json,
                  "{'resourceSpans':[{'resource':{'attributes':[{'key':'a','value':{'intValue':%zu}}]},"
                  "'scopeSpans':[{'spans':[{" IDS ",'name':'%s'}]}]}]}",
                  resource, span_name);
    struct buffer group = sketch_protobuf(OTLP_TRACES_REQUEST, buffer_terminate(&json));
    buffer_append(request, buffer_slice(&group));
    buffer_free(&group);
    buffer_free(&json);
}

static void resources_are_taken_up_to_the_limit(void **state) {
    (void)state;
    struct buffer request = {0};
    for (size_t i = 0; i < OTLP_MOST_RESOURCES; i++) append_group(&request, i, "any");
    struct otlp_traces traces = read_whole(buffer_slice(&request));
    append_group(&request, OTLP_MOST_RESOURCES, "any");
    otlp_traces_free(&traces);
    struct error err;
    assert_false(otlp_traces_read(buffer_slice(&request), &traces, &err));
    assert_true(err.kind == ERROR_TOO_LARGE && !traces.parts.count);
    otlp_traces_free(&traces);
    buffer_free(&request);
}

static void groups_of_one_resource_become_one_list(void **state) {
    (void)state;
    struct buffer request = {0};
    append_group(&request, 1, "root");
    append_group(&request, 2, "other");
    append_group(&request, 1, "child");
    struct otlp_traces traces = read_whole(buffer_slice(&request));
    assert_int_equal(traces.parts.count, 2);
    assert_span_names(traces.parts.items[0].spans, "root child");
    assert_span_names(traces.parts.items[1].spans, "other");
    otlp_traces_free(&traces);
    buffer_free(&request);
}

static void a_scope_is_taken_up_to_the_limit(void **state) {
    (void)state;
    for (int size = OTLP_LARGEST_SCOPE; size <= (int)OTLP_LARGEST_SCOPE + 1; size++) {
        struct buffer json = {0};
        buffer_printf(&json, "{'resourceSpans':[{'scopeSpans':[{'schemaUrl':'%*s','spans':[{" IDS "}]}]}]}",
                      size - 3, "");
        struct buffer request = sketch_protobuf(OTLP_TRACES_REQUEST, buffer_terminate(&json));
        struct otlp_traces traces = {0};
        struct error err;
        assert_int_equal(otlp_traces_read(buffer_slice(&request), &traces, &err), size == OTLP_LARGEST_SCOPE);
        assert_int_equal(traces.rejected, size != OTLP_LARGEST_SCOPE);
        otlp_traces_free(&traces);
        buffer_free(&request);
        buffer_free(&json);
    }
}

static void spans_in_any_order_leave_grouped_by_scope(void **state) {
    (void)state;
    struct message source = sketch_spans("", "", "a b c d e");
    struct span_list *list = span_list_new();
    for (size_t i = 0; i < 5; i++)
        assert_true(
            span_list_add(list, &source.spans->spans.items[i], i % 2 ? SLICE("\x1a\x01x") : SLICE("")));
    struct buffer request = written(NULL, list, (struct span_range){1, 3});
    struct otlp_traces traces = read_whole(buffer_slice(&request));
    assert_span_names(traces.parts.items->spans, "c b d");
    assert_int_equal(traces.parts.items->spans->scopes.count, 2);
    otlp_traces_free(&traces);
    buffer_free(&request);
    span_list_release(list);
    message_release(&source);
}

static void pieces_fit_their_size_and_hold_every_span_once(void **state) {
    (void)state;
    struct message message = sketch_spans("", "service.name=shop", "a bb ccc dddd eeeee ffffff ggggggg");
    for (size_t most = 1; most < 300; most++) {
        size_t first = 0, pieces = 0;
        for (; first < 7; pieces++) {
            struct span_range range = otlp_traces_fit(message.resource, message.spans, first, most);
            struct buffer request = written(message.resource, message.spans, range);
            assert_true(range.first == first && range.count && (request.size <= most || range.count == 1));
            first += range.count;
            buffer_free(&request);
        }
        assert_true(first == 7 && (most < 250 || pieces == 1));
    }
    message_release(&message);
}

static void an_edit_changes_only_what_it_names(void **state) {
    (void)state;
    struct buffer request = sketch_protobuf(
        OTLP_TRACES_REQUEST, ONE_SPAN(IDS ",'parentSpanId':'0000000000000001','attributes':["
                                          "{'key':'old','value':{'intValue':1}},{'key':'gone'},{'key':'kept',"
                                          "'value':{'boolValue':true}}],'flags':1"));
    struct otlp_traces traces = read_whole(buffer_slice(&request));
    const struct resource_attribute set[] = {{SLICE("old"), value_double(0.5)},
                                             {SLICE("new"), value_string(SLICE("x"))}};
    struct span_edit edit = {.parent_id = (const uint8_t *)"AAAAAAAA",
                             .set = set,
                             .set_count = 2,
                             .remove = &SLICE("gone"),
                             .remove_count = 1};
    struct buffer bytes = {0};
    otlp_span_edit(traces.parts.items->spans->spans.items->bytes, &edit, &bytes);
    otlp_span_append_event(&bytes, 7, SLICE("pause"), set + 1, 1);
    struct value value;
    assert_true(otlp_span_attribute(buffer_slice(&bytes), SLICE("old"), &value) && value.real == 0.5);
    assert_false(otlp_span_attribute(buffer_slice(&bytes), SLICE("gone"), &value));
    struct buffer edited = request_around(buffer_slice(&bytes));
    assert_json(OTLP_TRACES_REQUEST, buffer_slice(&edited),
                "{'resourceSpans':[{'scopeSpans':[{'spans':[{" IDS
                ",'parentSpanId':'4141414141414141','attributes':["
                "{'key':'kept','value':{'boolValue':true}},{'key':'old','value':{'doubleValue':0.5}},{'key':'"
                "new','value':{'stringValue':'x'}}],"
                "'events':[{'timeUnixNano':'7','name':'pause','attributes':[{'key':'new','value':{'"
                "stringValue':'x'}}]}],'flags':1}]}]}]}");
    buffer_free(&edited);
    buffer_free(&bytes);
    buffer_free(&request);
    otlp_traces_free(&traces);
}

static void a_partial_success_has_its_signals_own_key(void **state) {
    (void)state;
    struct buffer response = {0};
    otlp_response_write(&response, 0, SLICE(""));
    assert_json(OTLP_TRACES_RESPONSE, buffer_slice(&response), "{}");
    otlp_response_write(&response, 3, SLICE("why"));
    assert_json(OTLP_TRACES_RESPONSE, buffer_slice(&response),
                "{'partialSuccess':{'rejectedSpans':'3','errorMessage':'why'}}");
    assert_json(OTLP_PROFILES_RESPONSE, buffer_slice(&response),
                "{'partialSuccess':{'rejectedProfiles':'3','errorMessage':'why'}}");
    int64_t rejected;
    struct slice message;
    assert_true(otlp_response_read(buffer_slice(&response), &rejected, &message) && rejected == 3);
    assert_text(message, "why");
    buffer_free(&response);
}

static void jvm_health_leaves_under_the_conventions_names(void **state) {
    (void)state;
    struct batch *batch = sketch_batch(1, "");
    struct buffer request = {0};
    struct error err;
    assert_true(otlp_jvm_metrics_write(NULL, batch, 0, &request, &err) && !request.size);
    uint32_t name = dictionary_add_string(&batch->dictionary, SLICE("G1New"));
    assert_true(VECTOR_PUSH(&batch->memory, (struct jvm_memory){2, 100, -1, -1, 30, -1, 500}));
    assert_true(VECTOR_PUSH(&batch->pauses, (struct gc_pause){0, 500000000, name, 0}));
    assert_true(VECTOR_PUSH(&batch->pauses, (struct gc_pause){0, 7812500, name, 0}));
    assert_ok(otlp_jvm_metrics_write(NULL, batch, 0, &request, &err), &err);
    assert_json(
        OTLP_METRICS_REQUEST, buffer_slice(&request),
        "{'resourceMetrics':[{'scopeMetrics':[{'scope':{'name':'profgate','version':'" PROFGATE_VERSION
        "'},'metrics':["
        "{'name':'jvm.memory.used','unit':'By','sum':{'dataPoints':["
        "{'timeUnixNano':'2','asInt':'100','attributes':[{'key':'jvm.memory.type','value':{'stringValue':'"
        "heap'}}]},"
        "{'timeUnixNano':'2','asInt':'30','attributes':[{'key':'jvm.memory.type','value':{'stringValue':'non_"
        "heap'}},"
        "{'key':'jvm.memory.pool.name','value':{'stringValue':'Metaspace'}}]}],'aggregationTemporality':2}},"
        "{'name':'process.memory.usage','unit':'By','sum':{'dataPoints':[{'timeUnixNano':'2','asInt':'500'}],"
        "'aggregationTemporality':2}},"
        "{'name':'jvm.gc.duration','unit':'s','histogram':{'dataPoints':[{'startTimeUnixNano':'1000000000','"
        "timeUnixNano':'11000000000',"
        "'count':'2','sum':0.5078125,'bucketCounts':['1','0','1','0','0'],'explicitBounds':[0.01,0.1,1,10],"
        "'attributes':[{'key':'jvm.gc.name','value':{'stringValue':'G1New'}}],'min':0.0078125,'max':0.5}],'"
        "aggregationTemporality':1}}]}]}]}");
    buffer_free(&request);
    batch_release(batch);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_becomes_one_list_for_each_resource),
        cmocka_unit_test(unknown_fields_survive_at_every_level),
        cmocka_unit_test(a_malformed_span_costs_only_itself),
        cmocka_unit_test(a_request_cut_anywhere_is_refused_whole),
        cmocka_unit_test(values_nest_up_to_the_limit_in_both_encodings),
        cmocka_unit_test(resources_are_taken_up_to_the_limit),
        cmocka_unit_test(groups_of_one_resource_become_one_list),
        cmocka_unit_test(a_scope_is_taken_up_to_the_limit),
        cmocka_unit_test(spans_in_any_order_leave_grouped_by_scope),
        cmocka_unit_test(pieces_fit_their_size_and_hold_every_span_once),
        cmocka_unit_test(an_edit_changes_only_what_it_names),
        cmocka_unit_test(a_partial_success_has_its_signals_own_key),
        cmocka_unit_test(jvm_health_leaves_under_the_conventions_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
