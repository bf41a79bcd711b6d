#include "rig.h"

#include "base/machine.h"
#include "formats/otlp/span.h"
#include "formats/otlp/traces.h"
#include "pipeline/api/memory.h"

#include <sys/mman.h>

extern const struct component_type resource_processor, attributes_processor, filter_processor,
    frames_processor, memory_limiter_processor;

#define SHA256_OF_X "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881"

struct rewrite {
    const char *yaml, *before, *after; /* `after` is NULL if nothing leaves. */
};

/* Another pipeline holds each batch too, and must not see it change. */
static void assert_rewrites(const struct component_type *type, const struct rewrite *cases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct rig rig = rig_open(type, cases[i].yaml);
        struct message shared = sketch_profiles("blue", "service.name=shop zone=eu", 1, cases[i].before);
        rig_feed(&rig, message_share(&shared), 0);
        assert_int_equal(rig.output.messages.count, cases[i].after != NULL);
        if (cases[i].after) assert_batch(rig.output.messages.items->batch, cases[i].after);
        assert_batch(shared.batch, cases[i].before);
        message_release(&shared);
        rig_close(&rig);
    }
}

static void actions_do_what_the_collectors_do(void **state) {
    (void)state;
    static const struct rewrite cases[] = {
        {"{action: insert, key: a, value: 2}, {action: insert, key: b, value: true}", "a=1", "a=1 b=true"},
        {"{action: update, key: a, value: 2.5}, {action: update, key: b, value: 3}", "a=1", "a=2.5"},
        {"{action: upsert, key: a, from_attribute: b}, {action: upsert, key: c, from_attribute: d}",
         "a=1 b=2", "a=2 b=2"},
        {"{action: upsert, key: c, from_attribute: d, default_value: none}", "", "c=none"},
        {"{action: upsert, key: t, from_context: metadata.X-Scope-OrgID}", "", "t=blue"},
        {"{action: delete, key: a, pattern: '^secret\\.\\d'}", "a=1 secret.1=x secret.b=y", "secret.b=y"},
        {"{action: hash, key: a, pattern: '[ab]'}", "a=x b=x c=x", "a=" SHA256_OF_X " b=" SHA256_OF_X " c=x"},
        {"{action: upsert, key: a, value: 1}, {action: hash, key: a}", "",
         "a=7c9fa136d4413fa6173637e883b6998d32e1d675f88cddff9dcbcf331820f4b8"},
        {"{action: extract, key: u, pattern: '^/(?P<area>\\w+)/(?P<id>\\d+)?'}", "u=/cart/ area=old",
         "u=/cart/ area=cart id="},
        {"{action: convert, key: a, converted_type: int}, {action: convert, key: b, converted_type: int}",
         "a=007 b=7x", "a=7 b=7x"},
        {"{action: convert, key: a, converted_type: double}, {action: convert, key: a, converted_type: int}",
         "a=2.9e1", "a=29"},
        {"{action: upsert, key: a, value: true}, {action: convert, key: a, converted_type: string}, {action: "
         "extract, key: a, pattern: '(?P<b>r.)'}",
         "", "a=true b=ru"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer yaml = {0};
        buffer_printf(&yaml, "attributes: [%s]", cases[i].yaml);
        struct rig rig = rig_open(&resource_processor, buffer_terminate(&yaml));
        struct message shared = sketch_spans("blue", cases[i].before, "one");
        rig_feed(&rig, message_share(&shared), 0);
        assert_resource(rig_output(&rig, 0, 1)->resource, cases[i].after);
        assert_resource(shared.resource, cases[i].before);
        message_release(&shared);
        rig_close(&rig);
        buffer_free(&yaml);
    }
}

static void settings_that_cannot_work_are_refused(void **state) {
    (void)state;
    assert_refused(&resource_processor, "attributes: [{action: insert, key: a}]", "exactly one of value");
    assert_refused(&resource_processor, "attributes: [{action: delete}]", "a key or a pattern");
    assert_refused(&resource_processor, "attributes: [{action: delete, key: a, value: 1}]", "takes no value");
    assert_refused(&resource_processor, "attributes: [{action: convert, key: a}]", "converted_type");
    assert_refused(&resource_processor, "attributes: [{action: extract, key: a, pattern: '(x)'}]",
                   "each named");
    assert_refused(&resource_processor, "attributes: [{action: hash, pattern: '('}]",
                   "not a regular expression");
    assert_refused(&resource_processor, "attributes: [{action: insert, key: a, from_context: auth.user}]",
                   "only its tenant");
    assert_refused(&filter_processor, "", "needs an include");
    assert_refused(&filter_processor, "exclude: {}", "no condition");
    assert_refused(&filter_processor, "exclude: {span_kinds: [server]}", "matches no kind");
    assert_refused(&frames_processor, "", "would change nothing");
    assert_refused(&frames_processor, "rename: [{pattern: a, replacement: '\\1'}]", "no group 1");
    assert_refused(&memory_limiter_processor, "check_interval: 1s", "one of limit_mib");
    assert_refused(&memory_limiter_processor, "{limit_mib: 10, spike_limit_mib: 10}", "larger");
}

static void actions_reach_samples_and_their_threads(void **state) {
    (void)state;
    static const struct rewrite cases[] = {
        {"actions: [{action: delete, key: user}]", "cpu a 1 thread=t span=1 user=x k=v\ncpu a 2",
         "cpu a 1 thread=t span=1 k=v\ncpu a 2"},
        {"actions: [{action: hash, key: thread.name}]", "cpu a 1 thread=x", "cpu a 1 thread=" SHA256_OF_X},
        {"actions: [{action: extract, key: thread.name, pattern: '(?P<job>[a-z]+)'}, {action: delete, key: "
         "thread.name}]",
         "cpu a 1 thread=gc-1", "cpu a 1 job=gc"},
        {"{include: {frames: [b]}, actions: [{action: insert, key: k, value: v}]}", "cpu a 1\ncpu b 2",
         "cpu a 1\ncpu b 2 k=v"},
        {"{exclude: {services: [shop]}, actions: [{action: insert, key: k, value: v}]}", "cpu a 1",
         "cpu a 1"},
    };
    assert_rewrites(&attributes_processor, cases, COUNT_OF(cases));
}

static void a_deleted_label_does_not_wait_in_an_activation(void **state) {
    (void)state;
    struct rig rig = rig_open(&attributes_processor, "actions: [{action: delete, key: user}]");
    struct message message = sketch_profiles("", "", 1, "cpu a 1 user=x");
    struct activation activation = {.attributes =
                                        message.batch->profiles.items[0]->samples.items->attributes};
    assert_true(VECTOR_PUSH(&message.batch->activations, activation));
    rig_feed(&rig, message, 0);
    assert_int_equal(rig_output(&rig, 0, 1)->batch->activations.items->attributes, 0);
    rig_close(&rig);
}

static struct message two_spans(void) {
    struct buffer request = sketch_protobuf(OTLP_TRACES_REQUEST,
                                            "{'resourceSpans':[{'scopeSpans':[{'scope':{'name':'jdbc','"
                                            "version':'2'},'spans':[{'name':'query','kind':3,'attributes':["
                                            "{'key':'user','value':{'stringValue':'x'}},{'key':'rows','value'"
                                            ":{'intValue':3}},{'key':'user','value':{'stringValue':'y'}}]}]},"
                                            "{'spans':[{'name':'health','kind':2,'attributes':[{'key':'user',"
                                            "'value':{'stringValue':'z'}}]}]}]}]}");
    struct otlp_traces traces = {0};
    struct error err;
    assert_ok(otlp_traces_read(buffer_slice(&request), &traces, &err), &err);
    struct message message = {.signal = SIGNAL_TRACES,
                              .payload = PAYLOAD_SPANS,
                              .spans = span_list_retain(traces.parts.items->spans)};
    otlp_traces_free(&traces);
    buffer_free(&request);
    return message;
}

static void actions_reach_every_copy_of_a_key_in_the_chosen_spans(void **state) {
    (void)state;
    struct rig rig =
        rig_open(&attributes_processor,
                 "{include: {span_names: [qu*]}, actions: [{action: update, key: user, value: hidden}]}");
    struct message shared = two_spans();
    rig_feed(&rig, message_share(&shared), 0);
    struct buffer request = {0};
    struct error err;
    assert_ok(otlp_traces_write(NULL, rig_output(&rig, 0, 1)->spans, SPAN_RANGE_ALL, &request, &err), &err);
    assert_json(OTLP_TRACES_REQUEST, buffer_slice(&request),
                "{'resourceSpans':[{'scopeSpans':[{'scope':{'name':'jdbc','version':'2'},'spans':[{'name':'"
                "query','kind':3,'attributes':["
                "{'key':'user','value':{'stringValue':'hidden'}},{'key':'rows','value':{'intValue':'3'}},{'"
                "key':'user','value':{'stringValue':'hidden'}}]}]},"
                "{'spans':[{'name':'health','kind':2,'attributes':[{'key':'user','value':{'stringValue':'z'}}"
                "]}]}]}]}");
    struct value value;
    assert_true(otlp_span_attribute(shared.spans->spans.items->bytes, SLICE("user"), &value) &&
                slice_is(value.text, "x"));
    buffer_free(&request);
    message_release(&shared);
    rig_close(&rig);
}

static void filter_chooses_samples(void **state) {
    (void)state;
#define ROWS                                                                                                 \
    "cpu run;work 1 thread=http-1 k=v\nwall run;take;park 2 thread=http-2\nalloc_sample_bytes park;x 3 "     \
    "thread=main"
    static const struct rewrite cases[] = {
        {"include: {tenants: [green]}", ROWS, NULL},
        {"include: {tenants: [blue], services: ['sh*'], resources: [{key: zone, value: eu}]}", ROWS, ROWS},
        {"include: {match_type: strict, services: ['sh*']}", ROWS, NULL},
        {"exclude: {resources: [{key: zone}]}", ROWS, NULL},
        {"exclude: {services: [shop], resources: [{key: zone, value: us}]}", ROWS, ROWS},
        {"include: {profile_types: [alloc]}", ROWS, "alloc_sample_bytes park;x 3 thread=main"},
        {"exclude: {match_type: regexp, threads: ['^http-\\d+$']}", ROWS,
         "alloc_sample_bytes park;x 3 thread=main"},
        {"exclude: {frames: [park]}", ROWS, "cpu run;work 1 thread=http-1 k=v"},
        {"include: {leaf_frames: [park]}", ROWS, "wall run;take;park 2 thread=http-2"},
        {"{include: {frames: [run]}, exclude: {profile_types: [wall], frames: [run]}}", ROWS,
         "cpu run;work 1 thread=http-1 k=v"},
        {"include: {attributes: [{key: k, value: v}]}", ROWS, "cpu run;work 1 thread=http-1 k=v"},
        {"include: {threads: [nobody]}", ROWS, ""},
        {"{include: {span_names: [a]}, exclude: {services: [shop], span_names: ['*']}}", ROWS, ROWS},
    };
    assert_rewrites(&filter_processor, cases, COUNT_OF(cases));
}

static void filter_chooses_spans(void **state) {
    (void)state;
    static const struct {
        const char *yaml, *names;
    } cases[] = {
        {"exclude: {span_names: [health]}", "query"},
        {"include: {span_kinds: [SPAN_KIND_SERVER]}", "health"},
        {"include: {libraries: [{name: jdbc, version: '2'}]}", "query"},
        {"include: {libraries: [{name: jdbc, version: '3'}]}", NULL},
        {"exclude: {attributes: [{key: rows, value: 3}]}", "health"},
        {"{include: {threads: [a]}, exclude: {frames: ['*']}}", "query health"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig rig = rig_open(&filter_processor, cases[i].yaml);
        rig_feed(&rig, two_spans(), 0);
        assert_int_equal(rig.output.messages.count, cases[i].names != NULL);
        if (cases[i].names) assert_span_names(rig.output.messages.items->spans, cases[i].names);
        rig_close(&rig);
    }
}

static void a_pattern_that_backtracks_gives_up(void **state) {
    (void)state;
#define LONG_ROW "cpu aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab 1"
    assert_rewrites(
        &filter_processor,
        &(struct rewrite){"exclude: {match_type: regexp, frames: ['^(a+)+$']}", LONG_ROW, LONG_ROW}, 1);
}

static void frames_rewrites_stacks_and_keeps_totals(void **state) {
    (void)state;
    static const struct rewrite cases[] = {
        {"drop: ['jdk.*']", "cpu jdk.A;app;jdk.B;leaf 1\ncpu app;jdk.B 2\ncpu jdk.A 3",
         "cpu app;leaf 1\ncpu app 2\ncpu 3"},
        {"rename: [{pattern: '\\$\\d+'}, {pattern: '^com\\.(\\w+)', replacement: '<\\1>'}]",
         "cpu com.shop.A$1$22.run;x 1", "cpu <shop>.A.run;x 1"},
        {"rename: [{pattern: '\\d*'}]", "cpu a1b22 1", "cpu ab 1"},
        {"fold_recursion: true", "cpu m;a;a;a;z 1\ncpu m;a;b;a;b;a;b;z 2\ncpu a;b;a 3",
         "cpu m;a;z 1\ncpu m;a;b;z 2\ncpu a;b;a 3"},
        {"max_depth: 2", "cpu a;b;c 1\ncpu a;b 2", "cpu [truncated];b;c 1\ncpu a;b 2"},
        {"thread_pool: root_frame", "cpu a 1 thread=http-8080-exec-12\ncpu a 2 thread=main\ncpu a 3",
         "cpu [http-8080-exec];a 1 thread=http-8080-exec-12\ncpu [main];a 2 thread=main\ncpu a 3"},
        {"thread_pool: attribute", "cpu a 1 thread=GC#0\ncpu a 1 thread=42",
         "cpu a 1 thread=GC#0 thread.pool.name=GC\ncpu a 1 thread=42 thread.pool.name=42"},
    };
    assert_rewrites(&frames_processor, cases, COUNT_OF(cases));
}

static void a_frame_is_not_left_inlined_into_a_stranger(void **state) {
    (void)state;
    struct rig rig = rig_open(&frames_processor, "drop: [host]");
    struct message message = sketch_profiles("", "", 1, "cpu main;host;inlined 1");
    struct dictionary *dictionary = &message.batch->dictionary;
    struct sample *sample = message.batch->profiles.items[0]->samples.items;
    dictionary->locations.items[dictionary_stack(dictionary, sample->stack).items[0]].continues = 1;
    rig_feed(&rig, message, 0);
    assert_batch(rig_output(&rig, 0, 1)->batch, "cpu main;inlined 1");
    assert_false(dictionary->locations.items[dictionary_stack(dictionary, sample->stack).items[0]].continues);
    rig_close(&rig);
}

static void memory_limiter_refuses_above_its_limit_and_recovers(void **state) {
    (void)state;
    struct buffer yaml = {0};
    buffer_printf(&yaml, "{check_interval: 0, limit_mib: %zu, spike_limit_mib: 100}",
                  machine_memory_resident() / MIB + 120);
    struct rig rig = rig_open(&memory_limiter_processor, buffer_terminate(&yaml));
    struct error err;
    assert_ok(rig.ops->admits(rig.component, &err), &err);
    void *ballast =
        mmap(NULL, 40 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    assert_true(!rig.ops->admits(rig.component, &err) && err.kind == ERROR_RETRYABLE);
    munmap(ballast, 40 * MIB);
    assert_ok(rig.ops->admits(rig.component, &err), &err);
    rig_close(&rig);
    buffer_free(&yaml);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(actions_do_what_the_collectors_do),
        cmocka_unit_test(settings_that_cannot_work_are_refused),
        cmocka_unit_test(actions_reach_samples_and_their_threads),
        cmocka_unit_test(a_deleted_label_does_not_wait_in_an_activation),
        cmocka_unit_test(actions_reach_every_copy_of_a_key_in_the_chosen_spans),
        cmocka_unit_test(filter_chooses_samples),
        cmocka_unit_test(filter_chooses_spans),
        cmocka_unit_test(a_pattern_that_backtracks_gives_up),
        cmocka_unit_test(frames_rewrites_stacks_and_keeps_totals),
        cmocka_unit_test(a_frame_is_not_left_inlined_into_a_stranger),
        cmocka_unit_test(memory_limiter_refuses_above_its_limit_and_recovers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
