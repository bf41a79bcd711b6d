/* Fails each of our allocations in turn along the main paths. Nothing may crash or hang, and a failure may
 * not pass for success with less data. Under ASan, nothing may leak either. */
#include "rig.h"
#include "served.h"
#include "targets.h"

#include "base/clock.h"
#include "formats/otlp/traces.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>

static atomic_long countdown; /* The allocation that takes it to 0 fails. */

static bool should_fail(void) {
    bool fails = atomic_load(&countdown) > 0 && atomic_fetch_sub(&countdown, 1) == 1;
    if (fails) errno = ENOMEM;
    return fails;
}

/* Gives whether the allocation was reached. */
static bool disarm(void) {
    return atomic_exchange(&countdown, 0) <= 0;
}

/* A test goes on after a fault, to show them all. */
static int faults;
#define NOTE_FAULT(format, ...) (faults++, print_error(format "\n", __VA_ARGS__))

static void assert_no_faults(void) {
    int count = faults;
    faults = 0;
    assert_int_equal(count, 0);
}

#define WRAP(name, parameters, arguments)                                                                    \
    void *__real_##name parameters;                                                                          \
    void *__wrap_##name parameters;                                                                          \
    void *__wrap_##name parameters {                                                                         \
        return should_fail() ? NULL : __real_##name arguments;                                               \
    }

// clang-format off
WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP(strdup, (const char *text), (text))
WRAP(strndup, (const char *text, size_t size), (text, size))
// clang-format on

static void starve_first_seed(struct seeds *seeds, struct slice input) {
    const struct target *target = seeds->target;
    if (seeds->count++) return;
    uint64_t expected = target->run(input);
    for (long nth = 1;; nth++) {
        countdown = nth;
        uint64_t result = target->run(input);
        bool reached = disarm();
        if (result != expected && (result || !reached))
            NOTE_FAULT("%s: without allocation %ld, it succeeds with another result", target->name, nth);
        if (reached) continue;
        print_message("%s: %ld allocations\n", target->name, nth - 1);
        return;
    }
}

static void readers_and_writers_fail_or_give_the_same_result(void **state) {
    (void)state;
    const struct target *target;
    for (size_t i = 0; (target = target_at(i)); i++)
        if (!target->is_served && strcmp(target->name, "label_snapshot") != 0)
            target->seed(&(struct seeds){.add = starve_first_seed, .target = target});
    assert_no_faults();
}

#define SAMPLES "wall main;a;a;b 1 thread=t-1 span=1 user=x\nwall main;c 2 thread=t-2\nlive_bytes main 3"

/* A span whose thread spends half its time in each of two methods. */
static struct message labelled_profiles(void) {
    struct message message = sketch_profiles("", "service.name=shop", 1700000000, SAMPLES);
    struct batch *batch = message.batch;
    struct profile *wall = batch->profiles.items[0];
    struct link link = {.trace_id = "\1\2\3\4\5\6\7\10\11\12\13\14\15\16\17\20",
                        .span_id = "\21\22\23\24\25\26\27\30"};
    memcpy(link.root_id, link.span_id, SPAN_ID_SIZE);
    struct activation activation = {.start_ns = batch->start_ns,
                                    .end_ns = batch->start_ns + NS_PER_S,
                                    .thread = wall->samples.items->thread,
                                    .link = dictionary_add_link(&batch->dictionary, &link)};
    wall->period = 50 * NS_PER_MS;
    for (int64_t i = 0; i < 20; i++)
        batch_add_sample(batch, wall,
                         (struct sample){.time_ns = batch->start_ns + i * wall->period,
                                         .value = wall->period,
                                         .count = 1,
                                         .stack = wall->samples.items[i / 10].stack,
                                         .thread = activation.thread,
                                         .link = activation.link});
    assert_true(VECTOR_PUSH(&batch->activations, activation));
    batch->labels = LABELS_COMPLETE;
    return message;
}

static struct message example_spans(void) {
    struct buffer request = example_traces();
    struct otlp_traces traces = {0};
    struct error err;
    assert_ok(otlp_traces_read(buffer_slice(&request), &traces, &err), &err);
    struct message message = {.signal = SIGNAL_TRACES,
                              .payload = PAYLOAD_SPANS,
                              .spans = span_list_retain(traces.parts.items->spans),
                              .resource = sketch_resource("service.name=shop")};
    otlp_traces_free(&traces);
    buffer_free(&request);
    return message;
}

/* Gives how many items the processor gave up, as the pipeline would count them. */
static uint64_t offer(struct rig *rig, struct message message) {
    struct error err;
    uint64_t items = message_items(&message);
    rig->items_in += items;
    bool ok = rig->shard ? rig->ops->consume(rig->shard, &message, 0, &rig->output, &err)
                         : rig->ops->process(rig->component, &message, &err);
    if (!ok) assert_int_equal(err.kind, ERROR_SYSTEM);
    uint64_t given_up = rig->shard ? message_items(&message) : ok ? items - message_items(&message) : items;
    if (ok && message.payload) processor_emit(&rig->output, &message);
    message_release(&message);
    return given_up;
}

/* Gives whether the allocation was reached. The inputs are shared, so that every copy is made. */
static bool starve_processor(const struct component_type *type, const char *yaml,
                             const struct message *inputs, size_t count, long nth) {
    struct rig rig = rig_open(type, yaml);
    uint64_t accounted = 0;
    countdown = nth;
    for (size_t i = 0; i < count; i++)
        if (type->signals & SIGNAL_BIT(inputs[i].signal)) accounted += offer(&rig, message_share(&inputs[i]));
    if (rig.shard) rig.ops->flush(rig.shard, NS_PER_S, &rig.output);
    bool reached = disarm();
    VECTOR_EACH(message, &rig.output.messages) {
        /* Metrics are made from the items, and are none of them. */
        if (message->signal != SIGNAL_METRICS) accounted += message_items(message);
        if (message->payload == PAYLOAD_PROFILES && message->batch->dictionary.failed)
            NOTE_FAULT("%s: without allocation %ld, it emits a failed batch", type->name, nth);
    }
    for (enum item_kind kind = ITEM_SAMPLES; kind <= ITEM_SPANS; kind++) {
        const _Atomic uint64_t *flows = rig.component->flows[kind];
        accounted += rig.output.lost[kind] + flows[FLOW_MERGED] + flows[FLOW_DROPPED] - flows[FLOW_CREATED];
    }
    if (accounted != rig.items_in)
        NOTE_FAULT("%s: without allocation %ld, %ld items are not accounted for", type->name, nth,
                   (long)(rig.items_in - accounted));
    if (rig.shard) rig.ops->shard_free(rig.shard);
    rig.shard = NULL;
    rig_close(&rig);
    return reached;
}

extern const struct component_type correlate_processor, resource_processor, attributes_processor,
    filter_processor, frames_processor, batch_processor, aggregate_processor;

static void processors_account_for_every_item(void **state) {
    (void)state;
    static const struct {
        const struct component_type *type;
        const char *yaml;
    } cases[] = {
        {&resource_processor,
         "attributes: [{action: hash, pattern: name}, {action: insert, key: a, value: 1}]"},
        {&attributes_processor, "{exclude: {threads: [t-2]}, actions: [{action: hash, key: user}, {action: "
                                "convert, key: d, converted_type: string}]}"},
        {&filter_processor, "{include: {span_names: [child]}, exclude: {frames: [c]}}"},
        {&frames_processor, "{drop: [c], rename: [{pattern: b, replacement: d}], fold_recursion: true, "
                            "max_depth: 2, thread_pool: root_frame}"},
        {&batch_processor, "{send_batch_size: 3, send_batch_max_size: 3}"},
        {&batch_processor, ""},
        {&aggregate_processor, "{pass_linked: true, max_nodes: 1}"},
        {&correlate_processor, ""},
    };
    struct message inputs[] = {example_spans(), labelled_profiles(),
                               sketch_profiles("", "service.name=shop", 1700000010, "wall main;e 4"),
                               example_spans()};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        long nth = 1;
        while (starve_processor(cases[i].type, cases[i].yaml, inputs, COUNT_OF(inputs), nth)) nth++;
        print_message("%s: %ld allocations\n", cases[i].type->name, nth - 1);
        assert_true(nth > 1);
    }
    for (size_t i = 0; i < COUNT_OF(inputs); i++) message_release(&inputs[i]);
    assert_no_faults();
}

/* The request is good, so the answer is a success, a "try again", or a closed connection. */
static void starve_request(struct seeds *seeds, struct slice request) {
    bool is_http1 = slice_starts_with(request, SLICE("POST"));
    for (long nth = 1;; nth++) {
        countdown = nth;
        struct slice reply = served_exchange(request, false);
        bool reached = disarm(), succeeded = slice_starts_with(reply, SLICE("HTTP/1.1 200"));
        bool may_retry = !reply.size || slice_starts_with(reply, SLICE("HTTP/1.1 503"));
        if (is_http1 && !succeeded && !(reached && may_retry))
            NOTE_FAULT("request %zu, without allocation %ld: %.*s", seeds->count, nth, SLICE_ARGS(reply));
        if (reached) continue;
        print_message("request %zu: %ld allocations\n", seeds->count++, nth - 1);
        assert_true(nth > 10);
        return;
    }
}

static int stop_gateway(void **state) {
    (void)state;
    served_stop();
    return 0;
}

static void a_gateway_refuses_for_now_and_goes_on(void **state) {
    (void)state;
    served_start(NULL);
    served_targets->seed(&(struct seeds){.add = starve_request});
    assert_no_faults();
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void so_does_one_with_a_durable_queue(void **state) {
    (void)state;
    char folder[] = "/tmp/profgate-allocation-XXXXXX";
    assert_non_null(mkdtemp(folder));
    served_start(folder);
    struct buffer request = http_post("/v1/traces", "application/x-protobuf", example_traces());
    starve_request(&(struct seeds){0}, buffer_slice(&request));
    buffer_free(&request);
    served_stop();
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    assert_no_faults();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readers_and_writers_fail_or_give_the_same_result),
        cmocka_unit_test(processors_account_for_every_item),
        cmocka_unit_test_teardown(a_gateway_refuses_for_now_and_goes_on, stop_gateway),
        cmocka_unit_test_teardown(so_does_one_with_a_durable_queue, stop_gateway),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
