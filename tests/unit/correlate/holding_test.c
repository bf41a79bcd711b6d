/* When spans and profiles leave, what they then carry, and what is said when correlation fails. */
#include "correlate/stage.h"

#include <stdio.h>
#include <unistd.h>

#define TREE "Shop#load 0-100, Shop#store 100-300 (child)"
#define ROOT 1
#define CHILD 2

static uint64_t add_request(struct scene *scene, int64_t start, uint32_t thread) {
    uint64_t root =
        SPAN(scene, "GET /cart", .start = start, .end = start + 300, .thread = thread, .route = "/cart");
    SPAN(scene, "child", root, start + 150, start + 250, .thread = thread);
    scene_run(scene, thread, start, start + 100, "Shop.handle Shop.load");
    scene_run(scene, thread, start + 100, start + 300, "Shop.handle Shop.store sleep");
    return root;
}

static struct stage *with_request(void **state) {
    struct stage *stage = *state;
    add_request(&stage->scene, 0, 1);
    return stage;
}

static void a_local_trace_leaves_together_as_soon_as_its_chunks_are_in(void **state) {
    struct stage *stage = with_request(state);
    stage_send_span(stage, CHILD);
    stage_send_chunk(stage, 0, 280);
    stage_wait(stage, 1000);
    stage_send_span(stage, ROOT);
    assert_int_equal(stage->spans->spans.count, 0);
    stage_send_chunk(stage, 280, 1000);
    assert_tree(stage, ROOT, TREE);
}

static void many_spans_leave_in_several_messages_that_cut_no_local_trace(void **state) {
    struct stage *stage = *state;
    for (uint32_t thread = 1; thread <= 1500; thread++) add_request(&stage->scene, 0, thread);
    for (uint64_t id = 1; id <= stage->scene.spans.count; id++) stage_send_span(stage, id);
    stage_send_chunk(stage, 0, 1000);
    assert_int_equal(stage->spans->spans.count, 1500 * 7);
    assert_true(stage->cuts.count > 1);
    VECTOR_EACH(cut, &stage->cuts) assert_int_equal(*cut % 7, 0);
    assert_tree(stage, 2 * 1500 - 1, TREE);
}

static void a_local_trace_waits_for_a_chunk_that_was_overtaken(void **state) {
    struct stage *stage = *state;
    uint64_t root = add_request(&stage->scene, 1500, 1);
    stage_send_spans(stage);
    stage_send_chunk(stage, 0, 1000);
    stage_send_chunk(stage, 2000, 3000);
    assert_null(stage_span(stage, root));
    stage_send_chunk(stage, 1000, 2000);
    assert_int_equal(stage_outcomes(stage, OUTCOME_INFERRED), 2);
}

static void a_chunk_dated_in_the_future_closes_nothing(void **state) {
    struct stage *stage = with_request(state);
    stage_send_chunk(stage, 86400000, 86401000);
    stage_send_spans(stage);
    assert_null(stage_span(stage, ROOT));
    stage_send_chunk(stage, 0, 1000);
    assert_tree(stage, ROOT, TREE);
}

static void a_child_that_cannot_wait_for_its_parent_leaves_unmoved_and_counted(void **state) {
    struct stage *stage = with_request(state);
    stage_send_chunk(stage, 0, 1000);
    stage_send_span(stage, CHILD);
    stage_wait(stage, 19950);
    assert_null(stage_span(stage, CHILD));
    stage_wait(stage, 50);
    assert_tree(stage, ROOT, "child");
    stage_send_span(stage, ROOT);
    assert_tree(stage, ROOT, "Shop#load 0-100, Shop#store 100-300, child");
    assert_int_equal(stage_counter(stage, COUNTER_CHILDREN_APART), 1);
}

static void a_child_that_comes_after_its_parent_left_does_not_wait_for_it(void **state) {
    struct stage *stage = with_request(state);
    stage_send_chunk(stage, 0, 1000);
    stage_send_span(stage, ROOT);
    stage_send_span(stage, CHILD);
    assert_tree(stage, ROOT, "Shop#load 0-100, Shop#store 100-300, child");
}

static void spans_of_an_unknown_jvm_wait_once_then_pass_until_a_chunk_comes(void **state) {
    struct stage *stage = with_request(state);
    uint64_t second = add_request(&stage->scene, 400, 1), third = add_request(&stage->scene, 1100, 1);
    stage_send_span(stage, ROOT);
    stage_wait(stage, 19950);
    assert_null(stage_span(stage, ROOT));
    stage_wait(stage, 50);
    stage_send_span(stage, second);
    assert_int_equal(stage_outcomes(stage, OUTCOME_NO_CHUNKS), 2);
    stage_send_chunk(stage, 0, 1000);
    stage_send_span(stage, third);
    assert_null(stage_span(stage, third));
    stage_wait(stage, 20000);
    stage_send_span(stage, third + 1);
    assert_int_equal(stage_outcomes(stage, OUTCOME_CHUNK_TOO_LATE), 2);
}

static void spans_of_another_language_never_wait(void **state) {
    struct stage *stage = with_request(state);
    stage->language = "go";
    stage_send_spans(stage);
    assert_int_equal(stage_outcomes(stage, OUTCOME_NOT_A_JVM), 2);
}

static void tenants_and_instances_keep_apart(void **state) {
    struct stage *stage = with_request(state);
    stage_send_chunk(stage, 0, 1000);
    stage->tenant = "other";
    stage_send_spans(stage);
    stage->tenant = "";
    stage->instance = "two";
    stage_send_spans(stage);
    stage_wait(stage, 20000);
    assert_int_equal(stage_outcomes(stage, OUTCOME_NO_CHUNKS), 2);
    assert_int_equal(stage_outcomes(stage, OUTCOME_INSTANCE_IDS_DIFFER), 2);
}

static void match_by_can_leave_the_instance_out(void **state) {
    struct stage *stage = with_request(state);
    stage_restart(stage, "match_by: [service.name]");
    stage_send_chunk(stage, 0, 1000);
    stage->instance = "two";
    stage_send_spans(stage);
    assert_tree(stage, ROOT, TREE);
}

/* The same thread numbers, windows that interleave, and clocks that differ. */
static void chunks_with_no_instance_id_meet_the_spans_of_many_instances(void **state) {
    struct stage *stage = *state;
    static const char *const names[] = {"a", "b", "c"};
    struct scene scenes[COUNT_OF(names)] = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        scenes[i] = (struct scene){.style = STYLE_PYROSCOPE, .first_id = 100 * i};
        add_request(&scenes[i], 100, 1);
        add_request(&scenes[i], 1900, 1);
        stage->scene = scenes[i];
        stage->instance = names[i];
        stage_send_spans(stage);
    }
    stage->scene = (struct scene){0};
    stage->instance = NULL;
    for (int64_t round = 0; round < 3; round++) {
        for (int64_t i = 2; i >= 0; i--)
            stage_send_batch(stage, scene_chunk(&scenes[i], round ? round * 1000 + i * 300 : 0,
                                                round * 1000 + 1000 + i * 300));
        stage_wait(stage, 50);
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_tree(stage, 100 * i + 3, "Shop#load 1900-2000, Shop#store 2000-2200 (child)");
        assert_int_equal(stage_linked_total(stage, 100 * i + 3, 100 * i + 3, 100 * i + 3), 300);
        scene_free(&scenes[i]);
    }
}

static void add_pause(struct scene *scene, int64_t start, int64_t length) {
    scene_add_event(scene, (struct scene_event){PROFILE_OTHER, 0, start, length, "G1 Young"});
}

static void an_unprofiled_instance_gets_no_pause_of_another_jvm(void **state) {
    struct stage *stage = with_request(state);
    struct scene *profiled = &stage->scene, unprofiled = {.first_id = 100};
    add_pause(profiled, 150, 100);
    uint64_t other = add_request(&unprofiled, 100, 1);
    stage->instance = NULL;
    stage_send_chunk(stage, 0, 1000);
    stage->instance = "profiled";
    stage_send_spans(stage);
    stage->instance = "unprofiled";
    struct span_list *list = span_list_new();
    scene_encode_span(&unprofiled, other, list);
    stage_send_list(stage, list);
    stage_wait(stage, 20000);

    assert_string_equal(stage_attribute(stage, stage_span(stage, ROOT), "profgate.gc_pause_ms"), "100");
    assert_string_equal(stage_attribute(stage, stage_span(stage, other), "profgate.gc_pause_ms"), "");
    assert_string_equal(stage_events(stage, stage_span(stage, other)), "");
    scene_free(&unprofiled);
}

/* One JVM's chunk starts just where another's ended, and so passes for its successor. */
static void a_span_gets_no_pause_from_a_chunk_that_does_not_label_it(void **state) {
    struct stage *stage = *state;
    struct scene paused = {.first_id = 100};
    add_request(&paused, 100, 1);
    add_pause(&paused, 920, 60);
    uint64_t root = add_request(&stage->scene, 900, 1);
    stage->instance = NULL;
    stage_send_batch(stage, scene_chunk(&paused, 0, 1000));
    stage_send_chunk(stage, 1000, 2000);
    stage_send_spans(stage);

    assert_string_equal(stage_events(stage, stage_span(stage, root)), "");
    scene_free(&paused);
}

static void a_crowd_of_anonymous_jvms_is_correlated_well_within_the_wait(void **state) {
    struct stage *stage = *state;
    struct scene scenes[40] = {0};
    stage->instance = NULL;
    for (size_t i = 0; i < COUNT_OF(scenes); i++) {
        scenes[i].first_id = 100 * i;
        add_request(&scenes[i], 0, 1);
        stage->scene = scenes[i];
        stage_send_spans(stage);
    }
    stage->scene = (struct scene){0};
    for (size_t i = 0; i < COUNT_OF(scenes); i++) {
        stage_send_batch(stage, scene_chunk(&scenes[i], 0, 10000));
        stage_wait(stage, 200);
    }
    stage_wait(stage, 2500);

    for (size_t i = 0; i < COUNT_OF(scenes); i++) {
        assert_tree(stage, 100 * i + ROOT, TREE);
        scene_free(&scenes[i]);
    }
    assert_int_equal(stage_holdings(stage).items[ITEM_SAMPLES], 0);
}

static void spans_from_behind_a_tail_sampler_are_correlated_and_profiles_do_not_wait_for_them(void **state) {
    struct stage *stage = with_request(state);
    uint64_t later = add_request(&stage->scene, 1100, 1);
    stage_send_chunk(stage, 0, 1000);
    stage_wait(stage, 40000);
    stage_send_span(stage, CHILD);
    stage_send_span(stage, ROOT);
    assert_tree(stage, ROOT, TREE);
    stage_send_chunk(stage, 1000, 2000);
    assert_int_equal(stage_profile_total(stage), 600);
    stage_wait(stage, 90000);
    stage_send_span(stage, later);
    assert_int_equal(stage_outcomes(stage, OUTCOME_SPAN_TOO_LATE), 1);
    assert_int_equal(stage_counter(stage, COUNTER_LABELS_EXPIRED), 2);
}

static void a_span_past_the_longest_duration_is_counted(void **state) {
    struct stage *stage = with_request(state);
    stage_restart(stage, "max_span_duration: 1s");
    stage_send_chunk(stage, 0, 120);
    stage_wait(stage, 2000);
    stage_send_chunk(stage, 120, 1000);
    stage_send_span(stage, ROOT);
    assert_int_equal(stage_outcomes(stage, OUTCOME_SPAN_TOO_LONG), 1);
}

static void at_the_memory_limit_the_oldest_leave_first(void **state) {
    struct stage *stage = with_request(state);
    uint64_t second = add_request(&stage->scene, 400, 1);
    stage->scene.spans.items[0].padding = 50000;
    stage_send_span(stage, ROOT);
    stage_wait(stage, 5000);
    stage_send_span(stage, second);
    stage_shed(stage, 100);
    assert_non_null(stage_span(stage, ROOT));
    assert_null(stage_span(stage, second));
    assert_int_equal(stage_outcomes(stage, OUTCOME_MEMORY_LIMIT), 1);
    stage_send_chunk(stage, 0, 1000);
    stage_shed(stage, SIZE_MAX);
    assert_int_equal(stage_holdings(stage).bytes, 0);
}

static void an_idle_jvm_is_forgotten(void **state) {
    struct stage *stage = with_request(state);
    stage_play(stage, 1000, 1000);
    stage_wait(stage, 400000);
    assert_int_equal(stage_holdings(stage).bytes, 0);
}

static void a_held_span_costs_at_most_half_again_its_size(void **state) {
    struct stage *stage = *state;
    struct span_list *list = span_list_new();
    size_t encoded = 0;
    for (int i = 0; i < 512; i++) scene_encode_span(&stage->scene, SPAN(&stage->scene, "x", .end = 1), list);
    VECTOR_EACH(span, &list->spans) encoded += span->bytes.size;
    for (int i = 0; i < 10; i++) stage_send_list(stage, span_list_retain(list));
    span_list_release(list);
    assert_in_range(stage_holdings(stage).bytes, 10 * encoded, 15 * encoded);
}

static void count_settled(void *count) {
    ++*(int *)count;
}

static void a_request_s_ticket_is_held_with_its_spans(void **state) {
    struct stage *stage = with_request(state);
    int settled = 0;
    for (uint64_t id = ROOT; id <= CHILD; id++) {
        stage->ticket = ticket_new(count_settled, &settled);
        stage_send_span(stage, id);
        ticket_release(stage->ticket);
    }
    stage->ticket = NULL;
    assert_int_equal(settled, 0);
    stage_send_chunk(stage, 0, 1000);
    assert_int_equal(settled, 2);
}

static void parents_that_form_a_cycle_and_spans_that_come_twice_all_leave(void **state) {
    struct stage *stage = with_request(state);
    SPAN(&stage->scene, "hen", .parent = 4, .trace = 9, .end = 100, .thread = 2);
    SPAN(&stage->scene, "egg", .parent = 3, .trace = 9, .end = 100);
    SPAN(&stage->scene, "own parent", .parent = 5, .trace = 9, .start = 100, .end = 50);
    stage_send_spans(stage);
    stage_play(stage, 1000, 1000);
    stage_wait(stage, 20000);
    assert_int_equal(stage_span_count(stage), 10 + 2);
}

/* What `act` wrote to stderr. */
static const char *log_of(struct stage *stage, void (*act)(struct stage *)) {
    static char text[4096];
    FILE *file = tmpfile();
    int saved = dup(STDERR_FILENO);
    dup2(fileno(file), STDERR_FILENO);
    act(stage);
    dup2(saved, STDERR_FILENO);
    close(saved);
    rewind(file);
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    return text;
}

static void play_twice(struct stage *stage) {
    stage_play(stage, 1000, 1000);
    stage_play(stage, 1000, 1000);
}

static void assert_one_line(struct stage *stage, enum correlate_outcome outcome, const char *cause,
                            const char *cure) {
    const char *log = log_of(stage, play_twice);
    assert_true(stage_outcomes(stage, outcome) > 0);
    assert_contains(log, cause);
    assert_contains(log, cure);
    assert_ptr_equal(strchr(log, '\n'), log + strlen(log) - 1);
}

static void one_line_names_the_cause_and_the_setting(void **state) {
    struct stage *stage = with_request(state);
    assert_string_equal(log_of(stage, play_twice), "");

    stage_restart(stage, "include: [org.nobody.*]");
    assert_one_line(stage, OUTCOME_ALL_FRAMES_EXCLUDED, "all frames excluded", "include");

    stage_restart(stage, "");
    stage->scene.style = STYLE_NONE;
    assert_one_line(stage, OUTCOME_NO_LABELS, "no labels", "otel.javaagent.extensions");

    stage_restart(stage, "");
    stage->scene.style = STYLE_AGENT;
    stage->scene.cpu_only = true;
    stage->scene.steps.items[0].end = 10;
    assert_one_line(stage, OUTCOME_NO_WALL_SAMPLES, "no wall samples", "PROFGATE_EVENTS");

    stage_restart(stage, "");
    stage->scene.cpu_only = false;
    stage->scene.steps.items[1].stack = "![truncated] Shop.store";
    assert_one_line(stage, OUTCOME_STACKS_CUT, "cut short", "stack depth");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STAGE_TEST(a_local_trace_leaves_together_as_soon_as_its_chunks_are_in),
        STAGE_TEST(many_spans_leave_in_several_messages_that_cut_no_local_trace),
        STAGE_TEST(a_local_trace_waits_for_a_chunk_that_was_overtaken),
        STAGE_TEST(a_chunk_dated_in_the_future_closes_nothing),
        STAGE_TEST(a_child_that_cannot_wait_for_its_parent_leaves_unmoved_and_counted),
        STAGE_TEST(a_child_that_comes_after_its_parent_left_does_not_wait_for_it),
        STAGE_TEST(spans_of_an_unknown_jvm_wait_once_then_pass_until_a_chunk_comes),
        STAGE_TEST(spans_of_another_language_never_wait),
        STAGE_TEST(tenants_and_instances_keep_apart),
        STAGE_TEST(match_by_can_leave_the_instance_out),
        STAGE_TEST(an_unprofiled_instance_gets_no_pause_of_another_jvm),
        STAGE_TEST(a_span_gets_no_pause_from_a_chunk_that_does_not_label_it),
        STAGE_TEST(a_crowd_of_anonymous_jvms_is_correlated_well_within_the_wait),
        STAGE_TEST(chunks_with_no_instance_id_meet_the_spans_of_many_instances),
        STAGE_TEST(spans_from_behind_a_tail_sampler_are_correlated_and_profiles_do_not_wait_for_them),
        STAGE_TEST(a_span_past_the_longest_duration_is_counted),
        STAGE_TEST(at_the_memory_limit_the_oldest_leave_first),
        STAGE_TEST(an_idle_jvm_is_forgotten),
        STAGE_TEST(a_held_span_costs_at_most_half_again_its_size),
        STAGE_TEST(a_request_s_ticket_is_held_with_its_spans),
        STAGE_TEST(parents_that_form_a_cycle_and_spans_that_come_twice_all_leave),
        STAGE_TEST(one_line_names_the_cause_and_the_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
