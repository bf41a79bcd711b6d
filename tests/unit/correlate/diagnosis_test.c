/* Each span that gets no inferred spans is counted under the reason that is true of it. */
#include "correlate/stage.h"

#define OBSTACLE "the tracer is hidden; show it"

/* Sends the scene's spans, and one chunk of our agent with this obstacle, if any. */
static void play(struct stage *stage, enum agent_fact obstacle, int64_t dropped) {
    struct batch *batch = scene_chunk(&stage->scene, 1000, 3000);
    batch->agent_facts[AGENT_WAY_IN] = dictionary_add_string(&batch->dictionary, SLICE("javaagent"));
    if (obstacle) batch->agent_facts[obstacle] = dictionary_add_string(&batch->dictionary, SLICE(OBSTACLE));
    batch->lost_activations = dropped;
    if (stage->scene.spans.count) stage_send_spans(stage);
    stage_send_batch(stage, batch);
    stage_wait(stage, 21000);
}

static void a_span_with_no_samples_gets_its_own_reason(void **state) {
    static const struct {
        const char *name;
        int64_t start, end, interval, dropped;
        enum agent_fact obstacle;
        enum correlate_outcome outcome;
    } cases[] = {
        {"short", 1100, 1125, .outcome = OUTCOME_NO_SAMPLES},
        {"long", 1100, 1506, .outcome = OUTCOME_ON_NO_THREAD},
        {"long, for a slow sampler", 1100, 1506, .interval = 500, .outcome = OUTCOME_NO_SAMPLES},
        {"early", 100, 506, .outcome = OUTCOME_BEFORE_RECORDING},
        {"dropped", 1100, 1506, .dropped = 1, .outcome = OUTCOME_LABELS_DROPPED},
        {"virtual", 1100, 1506, .obstacle = OBSTACLE_TO_VIRTUAL_THREADS, .outcome = OUTCOME_NOT_FOLLOWED},
        {"virtual and short", 1100, 1105, .obstacle = OBSTACLE_TO_VIRTUAL_THREADS,
         .outcome = OUTCOME_NO_SAMPLES},
        {"reactive", 1100, 1506, .obstacle = OBSTACLE_TO_REACTIVE_CODE, .outcome = OUTCOME_NOT_FOLLOWED},
        {"no tracer", 1100, 1506, .obstacle = OBSTACLE_TO_SPANS, .outcome = OUTCOME_NO_LABELS},
        {"no wall", 1100, 1506, .obstacle = OBSTACLE_TO_WALL_SAMPLES, .outcome = OUTCOME_NO_WALL_SAMPLES},
    };
    struct stage *stage = *state;
    SPAN(&stage->scene, "GET /cart", .start = 0, .end = 1);
    scene_run(&stage->scene, 1, 1000, 3000, "Pool.idle sleep");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage_restart(stage, "");
        stage->scene.spans.items[0].start = cases[i].start;
        stage->scene.spans.items[0].end = cases[i].end;
        stage->scene.interval = cases[i].interval;
        play(stage, cases[i].obstacle, cases[i].dropped);
        if (stage_outcomes(stage, cases[i].outcome) != 1) fail_msg("%s", cases[i].name);
    }
}

static void overlapping_children_cover_their_parent_once(void **state) {
    struct stage *stage = *state;
    uint64_t covered = SPAN(&stage->scene, "covered", .start = 1100, .end = 1500);
    SPAN(&stage->scene, "first", covered, 1105, 1300);
    SPAN(&stage->scene, "second", covered, 1250, 1495);
    uint64_t half = SPAN(&stage->scene, "half covered", .start = 2100, .end = 2500);
    SPAN(&stage->scene, "first", half, 2100, 2300);
    SPAN(&stage->scene, "second", half, 2100, 2300);
    scene_run(&stage->scene, 1, 1000, 3000, "Pool.idle sleep");
    play(stage, 0, 0);
    assert_int_equal(stage_outcomes(stage, OUTCOME_TIME_IN_CHILDREN), 1);
    assert_int_equal(stage_outcomes(stage, OUTCOME_ON_NO_THREAD), 5);
}

static void an_agent_with_no_tracer_explains_why_instance_ids_differ(void **state) {
    struct stage *stage = *state;
    scene_run(&stage->scene, 1, 1000, 3000, "Pool.idle sleep");
    play(stage, OBSTACLE_TO_SPANS, 0);
    stage->instance = "the tracer's";
    stage_send_span(stage, SPAN(&stage->scene, "GET /cart", .start = 1100, .end = 1506));
    stage_wait(stage, 21000);
    assert_int_equal(stage_outcomes(stage, OUTCOME_NO_LABELS), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STAGE_TEST(a_span_with_no_samples_gets_its_own_reason),
        STAGE_TEST(overlapping_children_cover_their_parent_once),
        STAGE_TEST(an_agent_with_no_tracer_explains_why_instance_ids_differ),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
