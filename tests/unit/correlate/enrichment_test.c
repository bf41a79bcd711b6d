/* What samples and real spans gain from one another. */
#include "correlate/stage.h"

#include "base/clock.h"
#include "formats/otlp/span.h"
#include "processors/correlate/state.h"

#define ROOT 1
#define CHILD 2
#define PROFILE_ID "pyroscope.profile.id"

static struct stage *with_request(void **state) {
    struct stage *stage = *state;
    SPAN(&stage->scene, "GET /cart", .end = 300, .thread = 1, .route = "/cart");
    SPAN(&stage->scene, "child", ROOT, 150, 250, .thread = 1);
    scene_run(&stage->scene, 1, 0, 60, "Shop.handle Shop.load");
    scene_run(&stage->scene, 1, 60, 300, "Shop.handle Shop.store sleep");
    return stage;
}

static void samples_get_their_trace_root_and_endpoint_from_any_label_source_in_either_order(void **state) {
    struct stage *stage = with_request(state);
    for (int i = 0; i < 8; i++) {
        stage->scene.style = i / 2;
        stage_restart(stage, "");
        if (i % 2) stage_send_spans(stage);
        stage_send_chunk(stage, 0, 200);
        stage_send_chunk(stage, 200, 1000);
        if (i % 2 == 0) stage_send_spans(stage);
        if (stage->scene.style == STYLE_SPAN_API) stage_wait(stage, 20000);
        assert_int_equal(stage_linked_total(stage, CHILD, ROOT, ROOT),
                         stage->scene.style == STYLE_PYROSCOPE ? 0 : 100);
        assert_int_equal(stage_linked_total(stage, ROOT, ROOT, ROOT),
                         stage->scene.style == STYLE_PYROSCOPE ? 300 : 200);
        assert_int_equal(stage_attribute_total(stage, "span.name", "GET /cart"), 300);
        assert_int_equal(stage_attribute_total(stage, "http.route", "/cart"), 300);
        assert_string_equal(stage_attribute(stage, stage_span(stage, ROOT), PROFILE_ID), "0100000000000000");
    }
}

static void a_child_gives_its_samples_the_trace_id_when_its_root_never_comes(void **state) {
    struct stage *stage = with_request(state);
    stage->scene.style = STYLE_DATADOG;
    stage_send_chunk(stage, 0, 1000);
    stage_wait(stage, 5000);
    stage_send_span(stage, CHILD);
    stage_wait(stage, 15000);
    assert_int_equal(stage_linked_total(stage, CHILD, ROOT, ROOT), 100);
}

static void a_profile_waits_only_until_its_roots_come(void **state) {
    struct stage *stage = with_request(state);
    stage_send_chunk(stage, 0, 200);
    assert_int_equal(stage->batches.count, 0);
    stage_send_span(stage, ROOT);
    assert_int_equal(stage->batches.count, 1);
    assert_null(stage_span(stage, ROOT));
}

static void a_profile_with_whole_labels_and_no_endpoints_does_not_wait(void **state) {
    struct stage *stage = with_request(state);
    stage_restart(stage, "endpoints: {enabled: false}");
    stage_send_chunk(stage, 0, 1000);
    assert_int_equal(stage_linked_total(stage, CHILD, ROOT, ROOT), 100);
}

static void work_that_outlives_its_request_still_gets_the_endpoint(void **state) {
    struct stage *stage = with_request(state);
    scene_activate(&stage->scene, ROOT, 2, 1100, 1200);
    scene_run(&stage->scene, 2, 1100, 1200, "Mail.send");
    stage_play(stage, 1000, 2000);
    assert_int_equal(stage_attribute_total(stage, "http.route", "/cart"), 400);
}

static void endpoint_values_past_the_cap_become_other(void **state) {
    struct stage *stage = *state;
    static const char *const routes[] = {"/1", "/2", "/3", "/4"};
    stage_restart(stage, "endpoints: {max_values: 2}");
    for (int64_t i = 0; i < 4; i++)
        SPAN(&stage->scene, "GET", .start = i * 100, .end = i * 100 + 100, .thread = 1, .route = routes[i]);
    scene_run(&stage->scene, 1, 0, 400, "Shop.handle");
    stage_play(stage, 1000, 1000);
    assert_int_equal(stage_attribute_total(stage, "http.route", "[other]"), 200);
    assert_int_equal(stage_attribute_total(stage, "span.name", "GET"), 400);
    assert_int_equal(stage_counter(stage, COUNTER_ENDPOINTS_OVER_CAP), 2);
}

static void a_new_endpoint_takes_the_place_of_one_that_has_long_been_unused(void **state) {
    (void)state;
    static const struct {
        int64_t minute;
        const char *name, *label;
    } requests[] = {
        {0, "old", "old"},  {0, "busy", "busy"},  {9, "new", "[other]"},  {9, "busy", "busy"},
        {11, "new", "new"}, {11, "busy", "busy"}, {12, "old", "[other]"}, {30, "old", "old"},
    };
    const struct endpoint_settings settings = {.enabled = true, .max_values = 2};
    struct endpoints endpoints = {0};
    struct endpoint_id first = {0};
    struct dictionary dictionary;
    assert_true(dictionary_init(&dictionary));
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        struct buffer span = {0};
        wire_write_bytes(&span, OTLP_SPAN_NAME, slice_of(requests[i].name));
        struct endpoint_keys keys = endpoint_keys_of(&settings, buffer_slice(&span));
        struct endpoint_id endpoint =
            endpoint_find(&endpoints, &settings, &keys, requests[i].minute * 60 * NS_PER_S);
        buffer_free(&span);
        uint32_t list = endpoint_attributes(&endpoints, &settings, endpoint, &dictionary);
        assert_text(dictionary_list_get(&dictionary, list, SLICE("span.name"))->text, requests[i].label);
        if (!i) first = endpoint;
    }
    uint32_t outdated = endpoint_attributes(&endpoints, &settings, first, &dictionary);
    assert_text(dictionary_list_get(&dictionary, outdated, SLICE("span.name"))->text, "[other]");
    dictionary_free(&dictionary);
    endpoints_free(&endpoints);
}

static void keep_limits_detail_to_slow_or_failed_requests_and_totals_stay_whole(void **state) {
    struct stage *stage = with_request(state);
    static const struct {
        const char *yaml;
        bool child_fails, is_kept;
    } cases[] = {
        {"keep: {slower_than: 300ms}", false, true},
        {"keep: {slower_than: 301ms}", true, false},
        {"keep: {failed: true}", false, false},
        {"keep: {slower_than: 1s, failed: true}", true, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage->scene.spans.items[1].failed = cases[i].child_fails;
        stage_restart(stage, cases[i].yaml);
        stage_play(stage, 200, 1000);
        assert_int_equal(stage_attribute_total(stage, "http.route", "/cart"), 300);
        assert_int_equal(stage_linked_total(stage, 0, 0, 0), cases[i].is_kept ? 0 : 300);
        assert_int_equal(stage_counter(stage, COUNTER_INFERRED_SPANS), cases[i].is_kept ? 5 : 0);
        assert_int_equal(strlen(stage_attribute(stage, stage_span(stage, ROOT), PROFILE_ID)),
                         cases[i].is_kept ? 16 : 0);
    }
}

static void only_spans_whose_id_some_sample_carries_get_a_profile_id(void **state) {
    struct stage *stage = *state;
    SPAN(&stage->scene, "all in its child", .end = 100, .thread = 1);
    SPAN(&stage->scene, "child", ROOT, 1, 99, .thread = 1);
    uint64_t brief = SPAN(&stage->scene, "brief", .start = 101, .end = 103, .thread = 1);
    scene_run(&stage->scene, 1, 0, 200, "Shop.handle");
    for (int i = 0; i < 4; i++) {
        bool is_innermost = i % 2;
        stage->scene.style = i < 2 ? STYLE_AGENT : STYLE_SPAN_API;
        stage_restart(stage, is_innermost ? "profile_id: innermost" : "");
        stage_play(stage, 1000, 1000);
        stage_flush(stage);
        assert_string_equal(stage_attribute(stage, stage_span(stage, ROOT), PROFILE_ID),
                            is_innermost ? "" : "0100000000000000");
        assert_string_equal(stage_attribute(stage, stage_span(stage, CHILD), PROFILE_ID),
                            is_innermost ? "0200000000000000" : "");
        assert_string_equal(stage_attribute(stage, stage_span(stage, brief), PROFILE_ID), "");
        assert_int_equal(stage->batches.items[0]->innermost_profile_ids, is_innermost);
    }
}

static void a_further_holder_of_a_child_s_samples_gives_its_root_no_profile_id(void **state) {
    struct stage *stage = *state;
    SPAN(&stage->scene, "all in its child", .end = 100, .thread = 1);
    SPAN(&stage->scene, "child", ROOT, 1, 99, .thread = 1);
    scene_run(&stage->scene, 1, 0, 200, "Shop.handle");
    stage->scene.style = STYLE_SPAN_API;
    stage_restart(stage, "wait: 1s");
    stage_send_chunk(stage, 0, 1000);
    stage_wait(stage, 2000);
    /* The profile has left without the root's ID on its samples. */
    assert_int_equal(stage->batches.count, 1);
    struct span_table *table = &LIST_FIRST(&((struct correlator *)stage->shard)->jvms)->span_table;
    struct span_samples *held = span_table_find(table, CHILD);
    held->references++;

    stage_send_spans(stage);
    stage_wait(stage, 2000);

    span_samples_release(table, held);
    assert_string_equal(stage_attribute(stage, stage_span(stage, CHILD), "profgate.cpu_ms"), "100");
    assert_string_equal(stage_attribute(stage, stage_span(stage, ROOT), PROFILE_ID), "");
}

static void add_waits(struct scene *scene) {
    scene_add_event(scene, (struct scene_event){PROFILE_LOCK, 1, 70, 30, "com.example.Ledger"});
    scene_add_event(scene, (struct scene_event){PROFILE_PARK, 1, 101, 5,
                                                "java.util.concurrent.locks.ReentrantLock$NonfairSync"});
    scene_add_event(scene, (struct scene_event){PROFILE_PARK, 1, 110, 20, "java.util.concurrent.FutureTask"});
    scene_add_event(scene, (struct scene_event){PROFILE_ALLOC_SAMPLE, 1, 20, 4096, "byte[]"});
    scene_add_event(scene, (struct scene_event){PROFILE_OTHER, 0, 290, 25, "G1 Young"});
}

static void a_sampled_span_says_where_its_time_went(void **state) {
    struct stage *stage = with_request(state);
    static const char *const expected[][2] = {
        {"profgate.cpu_ms", "60"},
        {"profgate.lock_wait_ms", "35"},
        {"profgate.other_wait_ms", "95"},
        {"profgate.gc_pause_ms", "10"},
        {"profgate.allocated_bytes", "4096"},
        {"profgate.hottest_method", "com.example.Shop.store"},
    };
    add_waits(&stage->scene);
    stage->scene.clock_ahead_ns = 2 * NS_PER_S;
    for (enum label_style style = STYLE_AGENT; style <= STYLE_SPAN_API; style++) {
        stage->scene.style = style;
        stage_restart(stage, "");
        stage_play(stage, 130, 1000);
        for (size_t i = 0; i < COUNT_OF(expected); i++)
            assert_string_equal(stage_attribute(stage, stage_span(stage, ROOT), expected[i][0]),
                                expected[i][1]);
        assert_string_equal(stage_events(stage, stage_span(stage, ROOT)),
                            "profgate.gc_pause@290:25:G1 Young profgate.lock_wait@70:30:com.example.Ledger");
        assert_string_equal(stage_events(stage, stage_span(stage, CHILD)), "");
    }
}

static void one_span_has_room_for_every_attribute(void **state) {
    struct stage *stage = with_request(state);
    static const char *const keys[] = {PROFILE_ID,
                                       "profgate.original_parent_id",
                                       "profgate.cpu_ms",
                                       "profgate.lock_wait_ms",
                                       "profgate.other_wait_ms",
                                       "profgate.gc_pause_ms",
                                       "profgate.allocated_bytes",
                                       "profgate.hottest_method"};
    add_waits(&stage->scene);
    stage_restart(stage, "profile_id: innermost");
    stage_play(stage, 1000, 1000);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!*stage_attribute(stage, stage_span(stage, CHILD), keys[i])) fail_msg("%s", keys[i]);
}

static void attributes_and_events_can_be_turned_off(void **state) {
    struct stage *stage = with_request(state);
    add_waits(&stage->scene);
    stage_restart(stage, "{time_attributes: false, long_lock_wait: 31ms}");
    stage_play(stage, 1000, 1000);
    assert_string_equal(stage_attribute(stage, stage_span(stage, ROOT), "profgate.cpu_ms"), "");
    assert_string_equal(stage_events(stage, stage_span(stage, ROOT)), "profgate.gc_pause@290:25:G1 Young");
    stage_restart(stage, "events: false");
    stage_play(stage, 1000, 1000);
    assert_string_equal(stage_events(stage, stage_span(stage, ROOT)), "");
}

static void a_metrics_pipeline_gets_its_own_data_and_each_jvm_s_health(void **state) {
    struct stage *stage = with_request(state);
    add_waits(&stage->scene);
    stage_send_chunk(stage, 0, 1000);
    assert_int_equal(stage->others.count, 0);
    stage->component->signals |= SIGNAL_BIT(SIGNAL_METRICS);
    stage_consume(stage, (struct message){.signal = SIGNAL_METRICS,
                                          .payload = PAYLOAD_OPAQUE,
                                          .opaque = blob_copy(SLICE("theirs"))});
    stage_send_chunk(stage, 0, 1000);
    assert_int_equal(stage->others.count, 2);
    assert_text(stage->others.items[0].opaque->bytes, "theirs");
    assert_int_equal(stage->others.items[1].signal, SIGNAL_METRICS);
    assert_int_not_equal(slice_find(stage->others.items[1].opaque->bytes, SLICE("jvm.gc.duration")),
                         SLICE_NOT_FOUND);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STAGE_TEST(samples_get_their_trace_root_and_endpoint_from_any_label_source_in_either_order),
        STAGE_TEST(a_child_gives_its_samples_the_trace_id_when_its_root_never_comes),
        STAGE_TEST(a_profile_waits_only_until_its_roots_come),
        STAGE_TEST(a_profile_with_whole_labels_and_no_endpoints_does_not_wait),
        STAGE_TEST(work_that_outlives_its_request_still_gets_the_endpoint),
        STAGE_TEST(endpoint_values_past_the_cap_become_other),
        cmocka_unit_test(a_new_endpoint_takes_the_place_of_one_that_has_long_been_unused),
        STAGE_TEST(keep_limits_detail_to_slow_or_failed_requests_and_totals_stay_whole),
        STAGE_TEST(only_spans_whose_id_some_sample_carries_get_a_profile_id),
        STAGE_TEST(a_further_holder_of_a_child_s_samples_gives_its_root_no_profile_id),
        STAGE_TEST(a_sampled_span_says_where_its_time_went),
        STAGE_TEST(one_span_has_room_for_every_attribute),
        STAGE_TEST(attributes_and_events_can_be_turned_off),
        STAGE_TEST(a_metrics_pipeline_gets_its_own_data_and_each_jvm_s_health),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
