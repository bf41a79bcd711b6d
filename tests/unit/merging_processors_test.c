#include "rig.h"

#include "base/clock.h"
#include "model/spans.h"

extern const struct component_type batch_processor, aggregate_processor;

#define ONE "service.name=shop service.instance.id=1"
#define TWO "service.name=shop service.instance.id=2"

static void tick(struct rig *rig, int64_t now_ns) {
    rig->ops->tick(rig->shard, now_ns, &rig->output);
}

static void flush(struct rig *rig) {
    rig->ops->flush(rig->shard, 0, &rig->output);
}

static void batch_joins_only_one_tenants_and_resources_spans_until_the_timeout(void **state) {
    (void)state;
    struct rig rig = rig_open(&batch_processor, "timeout: 1s");
    struct message shared = sketch_spans("blue", "a=1 b=2", "one");
    rig_feed(&rig, message_share(&shared), 0);
    rig_feed(&rig, sketch_spans("green", "a=1 b=2", "two"), 1);
    rig_feed(&rig, sketch_spans("blue", "a=1", "three"), 2);
    rig_feed(&rig, sketch_spans("blue", "b=2 a=1", "four"), 3);
    tick(&rig, NS_PER_S - 1);
    assert_int_equal(rig.output.messages.count, 0);
    tick(&rig, NS_PER_S + 1);
    assert_span_names(rig_output(&rig, 0, 2)->spans, "one four");
    assert_span_names(rig_output(&rig, 1, 2)->spans, "two");
    assert_string_equal(rig_output(&rig, 1, 2)->tenant.name, "green");
    assert_span_names(shared.spans, "one");
    message_release(&shared);
    rig_close(&rig);
}

static void a_full_batch_leaves_at_once_in_pieces(void **state) {
    (void)state;
    struct rig rig = rig_open(&batch_processor, "{send_batch_size: 2, send_batch_max_size: 2}");
    rig_feed(&rig, sketch_spans("", "", "a"), 0);
    rig_feed(&rig, sketch_spans("", "", "b c d e"), 0);
    rig_feed(&rig, sketch_profiles("", "", 1, "cpu a 1\nwall b 2\nwall c 3 span=1"), 0);
    assert_span_names(rig_output(&rig, 0, 5)->spans, "a b");
    assert_span_names(rig_output(&rig, 1, 5)->spans, "c d");
    assert_span_names(rig_output(&rig, 2, 5)->spans, "e");
    assert_batch(rig_output(&rig, 3, 5)->batch, "cpu a 1\nwall b 2");
    assert_batch(rig_output(&rig, 4, 5)->batch, "wall c 3 span=1");
    rig_close(&rig);
    assert_refused(&batch_processor, "send_batch_max_size: 10", "less than send_batch_size");
}

static void batch_joins_neither_two_live_heaps_nor_times_far_apart(void **state) {
    (void)state;
    struct rig rig = rig_open(&batch_processor, "");
    rig_feed(&rig, sketch_profiles("", ONE, 10, "cpu a 1 span=1"), 0);
    rig_feed(&rig, sketch_profiles("", ONE, 20, "cpu a 2 thread=t"), 0);
    rig_feed(&rig, sketch_profiles("", ONE, 30, "live_bytes a 3"), 0);
    rig_feed(&rig, sketch_profiles("", ONE, 40, "live_bytes a 4"), 0);
    flush(&rig);
    assert_batch(rig_output(&rig, 0, 3)->batch, "cpu a 1 span=1\ncpu a 2 thread=t");
    assert_batch(rig_output(&rig, 1, 3)->batch, "live_bytes a 3");
    rig_close(&rig);
}

static void count_settled(void *count) {
    ++*(int *)count;
}

static void a_ticket_is_held_until_the_merged_data_has_left(void **state) {
    (void)state;
    const struct component_type *types[] = {&batch_processor, &aggregate_processor};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct rig rig = rig_open(types[i], "");
        int settled = 0;
        for (int k = 0; k < 3; k++) {
            struct message message = sketch_profiles("", ONE, 1, "cpu a 1");
            message.ticket = ticket_new(count_settled, &settled);
            rig_feed(&rig, message, 0);
        }
        flush(&rig);
        assert_int_equal(settled, 0);
        rig_close(&rig);
        assert_int_equal(settled, 3);
    }
}

static void aggregate_merges_instances_but_not_services_or_tenants(void **state) {
    (void)state;
    struct rig rig = rig_open(&aggregate_processor, "");
    rig_feed(&rig, sketch_profiles("", ONE, 60, "cpu a;b 1 thread=t span=1\ncpu a;b 2 k=v\nwall a 4"), 0);
    rig_feed(&rig, sketch_profiles("", TWO, 119, "cpu a;b 10 thread=u span=2"), 0);
    rig_feed(&rig, sketch_profiles("blue", ONE, 60, "cpu a;b 100"), 0);
    rig_feed(&rig, sketch_profiles("", "service.name=bank", 60, "cpu a;b 1000"), 0);
    flush(&rig);
    const struct message *shop = rig_output(&rig, 0, 3);
    assert_resource(shop->resource, "service.name=shop");
    assert_batch(shop->batch, "cpu a;b 11\ncpu a;b 2 k=v\nwall a 4");
    const struct profile *cpu = shop->batch->profiles.items[0];
    assert_true(profile_count(cpu) == 3 && cpu->start_ns == 60 * NS_PER_S && cpu->end_ns == 129 * NS_PER_S);
    assert_string_equal(rig_output(&rig, 1, 3)->tenant.name, "blue");
    assert_batch(rig_output(&rig, 1, 3)->batch, "cpu a;b 100");
    rig_close(&rig);
}

static void a_sum_with_a_lower_bound_in_it_is_one(void **state) {
    (void)state;
    const struct component_type *types[] = {&batch_processor, &aggregate_processor};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct rig rig = rig_open(types[i], "");
        struct message marked = sketch_profiles("", ONE, 61, "lock a 2");
        marked.batch->lower_bounds = PROFILE_KIND_BIT(PROFILE_LOCK);
        rig_feed(&rig, sketch_profiles("", ONE, 60, "lock a 1"), 0);
        rig_feed(&rig, marked, 0);
        flush(&rig);
        assert_int_equal(rig_output(&rig, 0, 1)->batch->lower_bounds, PROFILE_KIND_BIT(PROFILE_LOCK));
        rig_close(&rig);
    }
}

static void aggregate_keeps_what_its_settings_name(void **state) {
    (void)state;
    struct rig rig = rig_open(&aggregate_processor, "{group_by: [zone], keep: [threads]}");
    rig_feed(&rig, sketch_profiles("", ONE " zone=eu", 1, "cpu a 1 thread=t k=v\ncpu a 2 thread=u"), 0);
    rig_feed(&rig, sketch_profiles("", "zone=eu", 1, "cpu a 4 thread=t"), 0);
    flush(&rig);
    assert_resource(rig_output(&rig, 0, 1)->resource, "zone=eu");
    assert_batch(rig_output(&rig, 0, 1)->batch, "cpu a 5 thread=t\ncpu a 2 thread=u");
    rig_close(&rig);
}

static void windows_follow_the_datas_time_and_late_data_still_leaves(void **state) {
    (void)state;
    struct rig rig = rig_open(&aggregate_processor, "{interval: 60s, grace: 5s}");
    rig_feed(&rig, sketch_profiles("", ONE, 60, "cpu a 1"), 0);
    rig_feed(&rig, sketch_profiles("", TWO, 4000000000, "cpu a 2"), NS_PER_S);
    rig_feed(&rig, sketch_profiles("", ONE, 110, "cpu a 4"), 64 * NS_PER_S);
    tick(&rig, 65 * NS_PER_S - 1);
    assert_int_equal(rig.output.messages.count, 0);
    tick(&rig, 65 * NS_PER_S);
    assert_batch(rig_output(&rig, 0, 1)->batch, "cpu a 5");
    rig_feed(&rig, sketch_profiles("", TWO, 70, "cpu a 8"), 100 * NS_PER_S);
    tick(&rig, 165 * NS_PER_S);
    assert_batch(rig_output(&rig, 1, 3)->batch, "cpu a 2");
    assert_batch(rig_output(&rig, 2, 3)->batch, "cpu a 8");
    rig_close(&rig);
}

static void a_live_heap_counts_once_for_each_process(void **state) {
    (void)state;
    struct rig rig = rig_open(&aggregate_processor, "");
    for (int64_t start_s = 60; start_s < 100; start_s += 10) {
        rig_feed(&rig, sketch_profiles("", ONE, start_s, "live_bytes a 1\ncpu a 1"), 0);
        /* Two processes that give no instance ID. */
        rig_feed(&rig, sketch_profiles("", "service.name=shop", start_s + 1, "live_bytes a 10"), 0);
        rig_feed(&rig, sketch_profiles("", "service.name=shop", start_s + 7, "live_bytes a 100"), 0);
    }
    flush(&rig);
    assert_batch(rig_output(&rig, 0, 1)->batch, "live_bytes a 111\ncpu a 4");
    rig_close(&rig);
}

static void linked_samples_can_pass_and_count_once(void **state) {
    (void)state;
    struct rig rig = rig_open(&aggregate_processor, "pass_linked: true");
    rig_feed(&rig, sketch_profiles("", ONE, 1, "cpu a 1 thread=t span=1\ncpu a 2 thread=t"), 0);
    rig_feed(&rig, sketch_profiles("", TWO, 1, "cpu a 4"), 0);
    assert_resource(rig_output(&rig, 0, 1)->resource, ONE);
    assert_batch(rig_output(&rig, 0, 1)->batch, "cpu a 1 thread=t span=1");
    flush(&rig);
    assert_batch(rig_output(&rig, 1, 2)->batch, "cpu a 6");
    rig_close(&rig);
}

static void a_window_with_nothing_to_merge_sends_nothing(void **state) {
    (void)state;
    struct rig rig = rig_open(&aggregate_processor, "pass_linked: true");
    rig_feed(&rig, sketch_profiles("", ONE, 1, "cpu a 1 span=1"), 0);
    rig_feed(&rig, sketch_profiles("", ONE, 100, ""), 0);
    flush(&rig);
    assert_int_equal(rig.output.messages.count, 1);
    rig_close(&rig);
}

static void rare_stacks_fold_into_their_callers(void **state) {
    (void)state;
    struct rig rig = rig_open(&aggregate_processor, "max_nodes: 3");
    rig_feed(
        &rig,
        sketch_profiles("", ONE, 1,
                        "cpu m;a;hot 50\ncpu m;a;rare;deep 2\ncpu m;a 4\ncpu m;b 3\ncpu gc 1\nwall x;y 1"),
        0);
    flush(&rig);
    assert_batch(rig_output(&rig, 0, 1)->batch,
                 "cpu m;a;hot 50\ncpu m;a 6\ncpu m 3\ncpu [other] 1\nwall x;y 1");
    rig_close(&rig);
}

static void at_its_cap_a_window_leaves_early_with_exact_totals(void **state) {
    (void)state;
    struct rig rig = rig_open(&aggregate_processor, "max_size: 32KiB");
    for (int i = 1; i <= 1000; i++) {
        struct buffer row = {0};
        buffer_printf(&row, "cpu main;method%d %d", i, i);
        rig_feed(&rig, sketch_profiles("", ONE, 1, buffer_terminate(&row)), 0);
        assert_true(rig.ops->holdings(rig.shard).bytes < 32 * KIB);
        buffer_free(&row);
    }
    flush(&rig);
    int64_t total = 0;
    VECTOR_EACH(message, &rig.output.messages) total += profile_total(message->batch->profiles.items[0]);
    assert_int_equal(total, 500500);
    assert_in_range(rig.output.messages.count, 2, 30);
    rig_close(&rig);
}

static void past_the_budget_the_oldest_window_leaves_first(void **state) {
    (void)state;
    struct rig rig = rig_open(&aggregate_processor, "");
    rig_feed(&rig, sketch_profiles("", ONE, 200, "cpu first 1"), 0);
    rig_feed(&rig, sketch_profiles("", ONE, 100, "cpu second 1"), 1);
    rig.ops->shed(rig.shard, 1, 2, &rig.output);
    assert_batch(rig_output(&rig, 0, 1)->batch, "cpu first 1");
    rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batch_joins_only_one_tenants_and_resources_spans_until_the_timeout),
        cmocka_unit_test(a_full_batch_leaves_at_once_in_pieces),
        cmocka_unit_test(batch_joins_neither_two_live_heaps_nor_times_far_apart),
        cmocka_unit_test(a_ticket_is_held_until_the_merged_data_has_left),
        cmocka_unit_test(aggregate_merges_instances_but_not_services_or_tenants),
        cmocka_unit_test(a_sum_with_a_lower_bound_in_it_is_one),
        cmocka_unit_test(aggregate_keeps_what_its_settings_name),
        cmocka_unit_test(windows_follow_the_datas_time_and_late_data_still_leaves),
        cmocka_unit_test(a_live_heap_counts_once_for_each_process),
        cmocka_unit_test(linked_samples_can_pass_and_count_once),
        cmocka_unit_test(a_window_with_nothing_to_merge_sends_nothing),
        cmocka_unit_test(rare_stacks_fold_into_their_callers),
        cmocka_unit_test(at_its_cap_a_window_leaves_early_with_exact_totals),
        cmocka_unit_test(past_the_budget_the_oldest_window_leaves_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
