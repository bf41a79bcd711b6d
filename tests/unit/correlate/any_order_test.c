/* Seeded: random requests, whose chunks and spans are delayed, reordered and lost. */
#include "correlate/stage.h"

#include "base/log.h"
#include "formats/otlp/span.h"
#include "model/cause.h"
#include "processors/correlate/span_samples.h"

#include <math.h>

#define SEEDS 400
#define SCENE_MS 4000
#define WAIT_MS 3000

struct dice {
    uint64_t state;
};

static int64_t roll(struct dice *dice, int64_t low, int64_t high) {
    return low + (int64_t)random_below(&dice->state, (uint64_t)(high - low + 1));
}

static bool one_in(struct dice *dice, int64_t count) {
    return roll(dice, 1, count) == 1;
}

static void add_children(struct scene *scene, struct dice *dice, uint64_t parent, int depth) {
    struct scene_span outer = *scene_span(scene, parent);
    for (int64_t at = outer.start + roll(dice, 0, 150); depth && at < outer.end; at += roll(dice, 1, 150)) {
        bool is_async = one_in(dice, 5), is_client = one_in(dice, 3);
        int64_t end = at + roll(dice, 0, 200);
        struct scene_span child = {"child",
                                   parent,
                                   at,
                                   is_async || one_in(dice, 20) ? end : MIN(end, outer.end),
                                   .thread = is_async ? (uint32_t)roll(dice, 4, 5) : outer.thread,
                                   .failed = one_in(dice, 9),
                                   .kind = is_client ? SPAN_KIND_CLIENT : SPAN_KIND_INTERNAL,
                                   .scope = is_client ? "io.opentelemetry.jdbc" : NULL};
        add_children(scene, dice, scene_add_span(scene, child), depth - 1);
        if (one_in(dice, 6))
            scene_activate(scene, one_in(dice, 3) ? 0 : parent, (uint32_t)roll(dice, 1, 5), at, end);
        at = end;
    }
}

/* A child whose clock is off, a cycle, and holdups that fit nothing. */
static void add_oddities(struct scene *scene, struct dice *dice) {
    size_t count = scene->spans.count;
    for (size_t i = 0; i < count; i++) {
        struct scene_span *span = &scene->spans.items[i];
        int64_t skew = span->parent && one_in(dice, 10) ? roll(dice, -100, 100) : 0;
        span->start += skew;
        span->end += skew;
    }
    SPAN(scene, "hen", .parent = count + 2, .trace = 1, .end = 300, .thread = 4);
    SPAN(scene, "egg", .parent = count + 1, .trace = 1, .end = 200, .thread = 5);
    for (int i = 0; i < 40; i++) {
        int64_t start = roll(dice, 0, SCENE_MS);
        scene_hold_up(scene, (struct holdup){start, start + roll(dice, 0, 300), roll(dice, 0, 6),
                                             roll(dice, 0, 6), roll(dice, 0, 300),
                                             (enum holdup_kind)roll(dice, 0, HOLDUP_THROTTLING), 0});
        if (one_in(dice, 4))
            scene_add_event(scene, (struct scene_event){PROFILE_OTHER, 0, start, roll(dice, 1, 60), "G1"});
    }
}

static void make_scene(struct scene *scene, struct dice *dice) {
    static const char *const stacks[] = {"A.a B.b",
                                         "A.a B.b C.c sleep",
                                         "A.a B.b D.d",
                                         "A.a C.c sleep",
                                         "A.a A.a A.a",
                                         "E.e",
                                         "sleep",
                                         "!unknown_Java",
                                         "A.a java.util.concurrent.FutureTask.get park",
                                         "B.b java.util.concurrent.Semaphore.acquire park",
                                         "io.netty.channel.nio.NioEventLoop.run C.c"};
    scene_free(scene);
    *scene = (struct scene){.style = (enum label_style)roll(dice, STYLE_AGENT, STYLE_PYROSCOPE),
                            .interval = roll(dice, 5, 20),
                            .cpu_only = one_in(dice, 6),
                            .batches_sleep = one_in(dice, 2),
                            .lost_percent = (unsigned)roll(dice, 0, 15),
                            .clock_ahead_ns = one_in(dice, 3) ? roll(dice, -2000, 2000) * NS_PER_MS : 0};
    for (uint32_t thread = 1; thread <= 5; thread++) {
        for (int64_t at = 0, end; at < SCENE_MS; at = end)
            scene_run(scene, thread, at, end = at + roll(dice, 1, 150),
                      stacks[roll(dice, 0, COUNT_OF(stacks) - 1)]);
        for (int64_t at = roll(dice, 0, 300), end; thread <= 3 && at < SCENE_MS;
             at = end + roll(dice, 0, 300))
            add_children(
                scene, dice,
                SPAN(scene, "root", .start = at, .end = end = at + roll(dice, 1, 900), .thread = thread), 2);
    }
    add_oddities(scene, dice);
}

/* A chunk if `span` is 0. */
struct delivery {
    int64_t at, start, end;
    uint64_t span;
};

static int compare_deliveries(const void *left, const void *right) {
    const struct delivery *a = left, *b = right;
    return a->at != b->at ? COMPARE(a->at, b->at) : COMPARE(a->span, b->span);
}

struct run_of_scene {
    VECTOR(struct delivery) deliveries;
    struct map sent_at; /* By span: 1 + the time. */
    int64_t profile_ms;
};

static void plan(struct run_of_scene *run, const struct scene *scene, struct dice *dice) {
    int64_t chunk_delay = one_in(dice, 2) ? 100 : 5000, span_delay = one_in(dice, 2) ? 500 : 8000,
            losses = one_in(dice, 2) ? 8 : 100000;
    for (int64_t start = 0, end; start < SCENE_MS + 1000; start = end) {
        end = start + roll(dice, 300, 1500);
        if (!one_in(dice, losses))
            assert_true(VECTOR_PUSH(&run->deliveries,
                                    (struct delivery){end + roll(dice, 0, chunk_delay), start, end, 0}));
    }
    for (uint64_t id = 1; id <= scene->spans.count; id++) {
        struct delivery delivery = {.at = scene_span(scene, id)->end + roll(dice, 0, span_delay), .span = id};
        if (!one_in(dice, losses)) assert_true(VECTOR_PUSH(&run->deliveries, delivery));
    }
    VECTOR_SORT(&run->deliveries, compare_deliveries);
}

static void check_none_is_overdue(const struct stage *stage, const struct run_of_scene *run, int64_t now) {
    uint64_t may_be_held = 0;
    MAP_EACH(entry, &run->sent_at) may_be_held += now - (int64_t)(entry->value - 1) < WAIT_MS;
    assert_in_range(stage_holdings(stage).items[ITEM_SPANS], 0, may_be_held);
}

static void deliver(struct stage *stage, struct run_of_scene *run, struct dice *dice) {
    bool names_instance = one_in(dice, 2), is_short_of_memory = one_in(dice, 5);
    int64_t now = 0;
    VECTOR_EACH(delivery, &run->deliveries) {
        stage_wait(stage, delivery->at - now);
        now = delivery->at;
        check_none_is_overdue(stage, run, now);
        stage->instance = delivery->span || names_instance ? "one" : NULL;
        if (delivery->span) {
            stage_send_span(stage, delivery->span);
            map_put(&run->sent_at, delivery->span, (uint64_t)now + 1);
        } else {
            struct batch *batch = scene_chunk(&stage->scene, delivery->start, delivery->end);
            run->profile_ms += profile_total(batch->profiles.items[0]) / NS_PER_MS;
            stage_send_batch(stage, batch);
        }
        if (is_short_of_memory && one_in(dice, 20)) stage_shed(stage, (size_t)roll(dice, 1, 50000));
    }
    if (one_in(dice, 2)) {
        stage_flush(stage);
    } else {
        stage_wait(stage, WAIT_MS);
    }
}

static void check_fields_survive(const struct stage *stage, const struct span *span) {
    struct span_list *original = span_list_new();
    scene_encode_span(&stage->scene, id_number(span->span_id), original);
    assert_true(slice_equal(original->scopes.items[0], span_list_scope_of(stage->spans, span)));
    struct cursor in = cursor_over(original->spans.items[0].bytes);
    for (struct wire_field field; wire_next(&in, &field);)
        if (field.tag != WIRE_TAG(OTLP_SPAN_PARENT_ID, WIRE_BYTES))
            assert_int_not_equal(slice_find(span->bytes, field.whole), SLICE_NOT_FOUND);
    span_list_release(original);
}

static void check_real_ancestor(const struct stage *stage, const struct map *by_id, const struct span *span) {
    uint64_t parent = id_number(span->parent_id);
    for (int steps = 0; parent > stage->scene.spans.count; steps++) {
        const struct span *inferred = map_get_pointer(by_id, parent);
        assert_true(inferred && steps < 10);
        parent = inferred ? id_number(inferred->parent_id) : 0;
    }
    assert_int_equal(parent, scene_span(&stage->scene, id_number(span->span_id))->parent);
}

static void check_causes_fill(const struct span *span, uint64_t *explained) {
    struct value part, top;
    if (!otlp_span_attribute(span->bytes, SLICE(ATTRIBUTE_CAUSE_MS), &top)) return;
    double total_ms = 0;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        if (!otlp_span_attribute(span->bytes, slice_of(cause_time_attribute(cause)), &part)) continue;
        assert_true(part.real > 0 && part.real <= top.real);
        total_ms += part.real;
    }
    assert_int_equal(llround(total_ms * NS_PER_MS), span->end_ns - span->start_ns);
    ++*explained;
}

static void check_spans(const struct stage *stage, const struct run_of_scene *run, uint64_t *explained) {
    struct map by_id = {0};
    size_t real = 0;
    VECTOR_EACH(span, &stage->spans->spans) map_put_pointer(&by_id, id_number(span->span_id), span);
    assert_int_equal(by_id.count, stage->spans->spans.count);
    VECTOR_EACH(span, &stage->spans->spans) {
        struct span checked;
        struct error err;
        assert_ok(otlp_span_check(span->bytes, &checked, &err), &err);
        assert_memory_equal(checked.parent_id, span->parent_id, SPAN_ID_SIZE);
        if (stage_is_inferred(stage, span)) {
            const struct span *parent = map_get_pointer(&by_id, id_number(span->parent_id));
            assert_true(parent && parent->start_ns <= span->start_ns && span->start_ns < span->end_ns &&
                        span->end_ns <= parent->end_ns);
            assert_memory_equal(parent->trace_id, span->trace_id, TRACE_ID_SIZE);
        } else {
            real += map_get(&run->sent_at, id_number(span->span_id)) != 0;
            check_fields_survive(stage, span);
            check_causes_fill(span, explained);
            check_real_ancestor(stage, &by_id, span);
        }
    }
    assert_int_equal(real, run->sent_at.count);
    map_free(&by_id);
}

static void every_span_leaves_once_every_tree_is_valid_and_totals_stay(void **state) {
    static const char *const settings[] = {
        "wait: 3s",
        "{wait: 3s, retention: 2s}",
        "{wait: 3s, max_inferred_per_span: 2, max_inferred_per_trace: 3}",
        "{wait: 3s, keep: {slower_than: 400ms, failed: true}, profile_id: innermost}",
    };
    struct stage *stage = *state;
    uint64_t inferred = 0, moved = 0, explained = 0;
    log_configure(LOG_LEVEL_ERROR, false);
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct dice dice = {seed};
        struct run_of_scene run = {0};
        stage_restart(stage, settings[seed % COUNT_OF(settings)]);
        make_scene(&stage->scene, &dice);
        plan(&run, &stage->scene, &dice);
        deliver(stage, &run, &dice);
        check_spans(stage, &run, &explained);
        assert_int_equal(stage_profile_total(stage), run.profile_ms);
        inferred += stage_counter(stage, COUNTER_INFERRED_SPANS);
        moved += stage_counter(stage, COUNTER_CHILDREN_MOVED);
        stage_shed(stage, SIZE_MAX);
        assert_int_equal(stage_holdings(stage).bytes, 0);
        VECTOR_FREE(&run.deliveries);
        map_free(&run.sent_at);
    }
    /* Or the checks above would have had nothing to check. */
    assert_true(inferred > 20 * SEEDS && moved > 2 * SEEDS && explained > 5 * SEEDS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STAGE_TEST(every_span_leaves_once_every_tree_is_valid_and_totals_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
