/* Which calls become spans, with what edges, and where real children go. */
#include "correlate/stage.h"

#include "formats/otlp/span.h"

#include <stdio.h>

#define JDBC "io.opentelemetry.jdbc"
#define CHECKOUT_TREE                                                                                        \
    "Shop#loadCart 100-200, Shop#charge 200-500 (Shop#sign 200-250, bank), Shop#render 500-600"

static uint64_t add_checkout(struct scene *scene) {
    uint64_t root = SPAN(scene, "checkout", .start = 100, .end = 600, .thread = 1);
    SPAN(scene, "bank", root, 250, 400, .thread = 1, .thread_attribute = 1);
    scene_run(scene, 1, 0, 100, "Server.accept sleep");
    scene_run(scene, 1, 100, 200, "Shop.checkout:1 Shop.loadCart:20 Util.pause sleep");
    scene_run(scene, 1, 200, 250, "Shop.checkout:2 Shop.charge:30 Shop.sign");
    scene_run(scene, 1, 250, 400, "Shop.checkout:2 Shop.charge:31 Shop.awaitBank sleep");
    scene_run(scene, 1, 400, 500, "Shop.checkout:2 Shop.charge:32 sleep");
    scene_run(scene, 1, 500, 600, "Shop.checkout:3 Shop.render");
    scene_run(scene, 1, 600, 1000, "Server.accept sleep");
    return root;
}

static void the_tree_is_the_same_for_every_label_source_chunk_length_and_clock(void **state) {
    struct stage *stage = *state;
    uint64_t root = add_checkout(&stage->scene);
    static const enum label_style styles[] = {STYLE_AGENT, STYLE_SPAN_API, STYLE_DATADOG};
    static const int64_t lengths[] = {1000, 330, 40},
                         clocks[] = {0, 3 * NS_PER_MS, -7 * NS_PER_S, 3600 * NS_PER_S};
    for (size_t i = 0; i < COUNT_OF(styles) * COUNT_OF(lengths) * COUNT_OF(clocks) * 2; i++) {
        stage->scene.style = styles[i % 3];
        stage->scene.clock_ahead_ns = stage->scene.style == STYLE_DATADOG ? 0 : clocks[i / 9 % 4];
        stage->scene.batches_sleep = i >= 36;
        stage_restart(stage, "");
        stage_play(stage, lengths[i / 3 % 3], 1000);
        if (strcmp(stage_tree(stage, root), CHECKOUT_TREE) != 0)
            fail_msg("case %zu: %s", i, stage_tree(stage, root));
    }
}

static void labels_on_samples_find_a_clock_that_is_far_off(void **state) {
    struct stage *stage = *state;
    uint64_t root = add_checkout(&stage->scene);
    stage->scene.style = STYLE_PYROSCOPE;
    stage->scene.clock_ahead_ns = 90 * NS_PER_S;
    stage_play(stage, 1000, 1000);
    assert_non_null(stage_span(stage, root));
    assert_in_range(stage_named(stage, "Shop#charge")->start_ns - SCENE_START_NS, 190 * NS_PER_MS,
                    210 * NS_PER_MS);
}

static void tasks_that_run_after_their_spans_do_not_mislead_the_clock(void **state) {
    struct stage *stage = *state;
    add_checkout(&stage->scene);
    for (int64_t i = 0; i < 20; i++)
        scene_activate(&stage->scene, SPAN(&stage->scene, "fire and forget", .start = i, .end = i + 30), 2,
                       700 + 10 * i, 709 + 10 * i);
    uint64_t reactive = SPAN(&stage->scene, "reactive", .start = 300, .end = 600);
    scene_activate(&stage->scene, reactive, 2, 400, 500);
    scene_run(&stage->scene, 2, 0, 1000, "Shop.respond");
    stage_play(stage, 1000, 1000);
    assert_tree(stage, reactive, "Shop#respond 400-500");
}

static void a_child_without_a_label_moves_under_the_call_that_waited_for_it(void **state) {
    struct stage *stage = *state;
    uint64_t root = add_checkout(&stage->scene);
    stage->scene.style = STYLE_PYROSCOPE;
    stage_play(stage, 330, 1000);
    assert_tree(stage, root,
                "Shop#loadCart 100-200, Shop#charge 200-500 (Shop#sign 200-250, Shop#awaitBank 250-400 "
                "(bank)), Shop#render 500-600");
}

static void a_call_that_was_seen_only_inside_an_unlabelled_child_grows_to_hold_it(void **state) {
    struct stage *stage = *state;
    uint64_t root = SPAN(&stage->scene, "root", .end = 400, .thread = 1);
    SPAN(&stage->scene, "GET", root, 175, 400, .thread_attribute = 1);
    SPAN(&stage->scene, "beside two calls", root, 1, 160, .thread_attribute = 1);
    scene_run(&stage->scene, 1, 0, 100, "Shop.handle Shop.load");
    scene_run(&stage->scene, 1, 100, 170, "Shop.handle Shop.price");
    scene_run(&stage->scene, 1, 250, 370, "Shop.handle Shop.quote sleep");
    stage->scene.style = STYLE_PYROSCOPE;
    stage_play(stage, 1000, 1000);
    assert_tree(stage, root,
                "Shop#load 0-100, beside two calls, Shop#price 100-170, Shop#quote 175-400 (GET)");
}

static void an_inferred_span_says_what_it_is_and_inherits_from_its_parent(void **state) {
    struct stage *stage = *state;
    add_checkout(&stage->scene);
    stage->scene.spans.items[0].parent = 77;
    stage->scene.spans.items[0].remote_parent = true;
    stage_play(stage, 1000, 1000);
    const struct span *span = stage_named(stage, "Shop#loadCart");
    assert_int_equal(span->kind, SPAN_KIND_INTERNAL);
    assert_int_equal(span->flags, SPAN_FLAG_SAMPLED | SPAN_FLAG_KNOWS_REMOTE);
    assert_text(otlp_span_trace_state(span->bytes), SCENE_TRACE_STATE);
    assert_string_equal(stage_attribute(stage, span, "is_inferred"), "true");
    assert_string_equal(stage_attribute(stage, span, "profgate.inferred_from"), "wall");
    assert_string_equal(stage_attribute(stage, span, "code.stacktrace"),
                        "at com.example.Util.pause(Util.java)\nat com.example.Shop.loadCart(Shop.java:20)");
    assert_string_equal(stage_attribute(stage, stage_named(stage, "bank"), "profgate.original_parent_id"),
                        "0100000000000000");
}

static const char *stacktrace_of_chain(struct stage *stage, int length, int name_size) {
    struct buffer stack = {0};
    buffer_text(&stack, "Shop.handle");
    for (int i = 0; i < length; i++) buffer_printf(&stack, " Step.m%0*d:7", name_size - 1, i);
    stage->scene.steps.items[0].stack = buffer_terminate(&stack);
    stage_restart(stage, "");
    stage_play(stage, 1000, 1000);
    buffer_free(&stack);
    VECTOR_EACH(span, &stage->spans->spans)
        if (stage_is_inferred(stage, span)) return stage_attribute(stage, span, "code.stacktrace");
    return "";
}

static void a_long_stacktrace_fits_tempo_and_keeps_both_ends(void **state) {
    struct stage *stage = *state;
    SPAN(&stage->scene, "root", .end = 200, .thread = 1);
    scene_run(&stage->scene, 1, 0, 100, "");
    scene_run(&stage->scene, 1, 100, 200, "Shop.handle sleep");
    static const int name_sizes[] = {4, 5, 6, 31, 230};
    for (size_t i = 0; i < COUNT_OF(name_sizes); i++) {
        for (int length = 1; length < 250; length += length < 60 ? 1 : 47) {
            const char *text = stacktrace_of_chain(stage, length, name_sizes[i]);
            char first[300], last[300];
            snprintf(first, sizeof first, "at com.example.Step.m%0*d(", name_sizes[i] - 1, length - 1);
            snprintf(last, sizeof last, "at com.example.Step.m%0*d(Step.java%s)", name_sizes[i] - 1, 0,
                     length > 1 ? ":7" : "");
            int64_t frames = 0;
            for (struct slice rest = slice_of(text); rest.size;) {
                struct slice line = slice_split(&rest, '\n');
                frames += slice_starts_with(line, SLICE("... "))
                              ? strtol((const char *)line.data + 4, NULL, 10)
                              : slice_ends_with(line, SLICE(")"));
            }
            assert_in_range(strlen(text), 1, 2048);
            assert_true(slice_starts_with(slice_of(text), slice_of(first)));
            assert_true(slice_ends_with(slice_of(text), slice_of(last)));
            assert_int_equal(frames, length);
        }
    }
}

static void ids_do_not_depend_on_the_order_of_arrival(void **state) {
    struct stage *stage = *state;
    add_checkout(&stage->scene);
    stage_play(stage, 330, 1000);
    struct span first = *stage_named(stage, "Shop#charge");
    stage_restart(stage, "");
    stage_send_chunk(stage, 330, 660);
    stage_send_chunk(stage, 0, 330);
    stage_send_spans(stage);
    assert_memory_equal(stage_named(stage, "Shop#charge")->span_id, first.span_id, SPAN_ID_SIZE);
    assert_tree(stage, 1, CHECKOUT_TREE);
}

static void a_stack_that_could_not_be_walked_does_not_split_a_call(void **state) {
    struct stage *stage = *state;
    static const char *const broken[] = {
        "!unknown_Java", "!break_interpreted Shop.other", "![truncated] Shop.other", "!", "!Shop.other",
        "!memcpy"};
    uint64_t root = SPAN(&stage->scene, "root", .end = 400, .thread = 1);
    scene_run(&stage->scene, 1, 100, 120, "");
    scene_run(&stage->scene, 1, 0, 100, "Shop.handle Shop.slow");
    scene_run(&stage->scene, 1, 120, 300, "Shop.handle Shop.slow");
    scene_run(&stage->scene, 1, 300, 400, "Shop.handle sleep");
    for (size_t i = 0; i < COUNT_OF(broken); i++) {
        stage->scene.steps.items[0].stack = broken[i];
        stage_restart(stage, "");
        stage_play(stage, 1000, 1000);
        assert_tree(stage, root, "Shop#slow 0-300");
    }
}

static void a_long_call_stays_one_span_with_a_tenth_of_its_samples_lost(void **state) {
    struct stage *stage = *state;
    SPAN(&stage->scene, "root", .end = 4000, .thread = 1);
    scene_run(&stage->scene, 1, 0, 1000, "Shop.handle sleep");
    scene_run(&stage->scene, 1, 1000, 3000, "Shop.handle Shop.slow");
    scene_run(&stage->scene, 1, 3000, 4000, "Shop.handle sleep");
    stage->scene.lost_percent = 10;
    stage_play(stage, 1000, 4000);
    const struct span *slow = stage_named(stage, "Shop#slow");
    assert_int_equal(stage_span_count(stage), 2);
    assert_in_range(slow->end_ns - slow->start_ns, 1970 * NS_PER_MS, 2030 * NS_PER_MS);
}

static void a_profiler_restart_does_not_split_a_call(void **state) {
    struct stage *stage = *state;
    uint64_t root = add_checkout(&stage->scene);
    for (enum label_style style = STYLE_AGENT; style <= STYLE_DATADOG; style++) {
        stage->scene.style = style;
        stage_restart(stage, "");
        stage_send_spans(stage);
        stage_send_chunk(stage, 0, 420);
        stage_send_chunk(stage, 460, 1000);
        assert_tree(stage, root, CHECKOUT_TREE);
    }
}

static void a_call_that_fills_its_span_or_has_one_sample_adds_nothing(void **state) {
    struct stage *stage = *state;
    uint64_t root = SPAN(&stage->scene, "root", .end = 300, .thread = 1);
    scene_run(&stage->scene, 1, 0, 10, "Shop.handle Shop.blink");
    scene_run(&stage->scene, 1, 10, 300, "Shop.handle Shop.work");
    stage_play(stage, 1000, 1000);
    assert_tree(stage, root, "");
    assert_int_equal(stage_outcomes(stage, OUTCOME_NOTHING_TO_ADD), 1);
    assert_string_equal(stage_attribute(stage, stage_span(stage, root), "profgate.hottest_method"),
                        "com.example.Shop.work");
}

static void two_calls_of_one_method_from_different_lines_are_two_spans(void **state) {
    struct stage *stage = *state;
    uint64_t root = SPAN(&stage->scene, "root", .end = 200, .thread = 1);
    scene_run(&stage->scene, 1, 0, 50, "Shop.handle:1 Shop.fetch:8");
    scene_run(&stage->scene, 1, 50, 100, "Shop.handle:1 Shop.fetch:9");
    scene_run(&stage->scene, 1, 100, 200, "Shop.handle:2 Shop.fetch:8");
    stage_play(stage, 1000, 1000);
    assert_tree(stage, root, "Shop#fetch 0-100, Shop#fetch 100-200");
}

static void a_loop_of_short_calls_gives_no_spans_but_a_loop_of_long_ones_does(void **state) {
    struct stage *stage = *state;
    uint64_t root = SPAN(&stage->scene, "root", .end = 1400, .thread = 1), seed = 5;
    for (int64_t at = 0; at < 1000; at += 10)
        scene_run(&stage->scene, 1, at, at + 10,
                  random_below(&seed, 3) ? "Shop.handle Shop.price Math.mix"
                                         : "Shop.handle Shop.price Math.round");
    for (int64_t at = 1000; at < 1300; at += 100) {
        scene_run(&stage->scene, 1, at, at + 90, "Shop.handle Shop.attempt sleep");
        scene_run(&stage->scene, 1, at + 90, at + 100, "Shop.handle Shop.note");
    }
    stage_play(stage, 2000, 2000);
    assert_tree(stage, root,
                "Shop#price 0-1000, Shop#attempt 1000-1090, Shop#attempt 1100-1190, Shop#attempt 1200-1290");
}

static void uneven_calls_in_a_loop_are_believed_if_the_thread_slept_through_them(void **state) {
    struct stage *stage = *state;
    uint64_t root = SPAN(&stage->scene, "root", .end = 150, .thread = 1);
    static const int64_t edges[] = {0, 20, 30, 100, 110, 140, 150};
    for (size_t i = 0; i + 1 < COUNT_OF(edges); i++)
        scene_run(&stage->scene, 1, edges[i], edges[i + 1],
                  i % 2 ? "Shop.handle Shop.parse" : "Shop.handle Shop.fetch sleep");
    stage_play(stage, 1000, 1000);
    assert_tree(stage, root, "");
    stage->scene.batches_sleep = true;
    stage_restart(stage, "");
    stage_play(stage, 1000, 1000);
    assert_tree(stage, root, "Shop#fetch 0-20, Shop#fetch 30-100, Shop#fetch 110-140");
}

static void a_pool_thread_s_work_appears_under_its_span_and_its_wait_in_the_queue_does_not(void **state) {
    struct stage *stage = *state;
    uint64_t root = SPAN(&stage->scene, "root", .end = 500);
    scene_activate(&stage->scene, root, 1, 0, 50);
    scene_activate(&stage->scene, root, 2, 200, 300);
    scene_activate(&stage->scene, root, 2, 400, 500);
    scene_run(&stage->scene, 1, 0, 50, "Filter.doFilter Shop.accept");
    scene_run(&stage->scene, 2, 0, 500,
              "Pool.loop Shop.lambda$accept$0 Shop$$Lambda.run Shop.compute Util.spin");
    stage_play(stage, 250, 1000);
    assert_tree(stage, root, "Shop#accept 0-50, Shop#compute 200-300, Shop#compute 400-500");
}

static void a_task_as_long_as_its_span_is_shown_beside_the_thread_that_waits(void **state) {
    struct stage *stage = *state;
    uint64_t root = SPAN(&stage->scene, "root", .end = 500, .thread = 2);
    scene_activate(&stage->scene, root, 1, 10, 500);
    scene_run(&stage->scene, 2, 0, 500, "Shop.handle sleep");
    scene_run(&stage->scene, 1, 10, 500, "Shop.handle Task.call Shop.compute");
    stage_play(stage, 1000, 1000);
    assert_tree(stage, root, "Shop#compute 10-500");
}

static void no_span_covers_time_in_which_the_thread_served_no_span_or_another_trace(void **state) {
    struct stage *stage = *state;
    uint64_t root = SPAN(&stage->scene, "root", .end = 900, .thread = 1);
    SPAN(&stage->scene, "stranger", .start = 400, .end = 500, .thread = 1);
    scene_activate(&stage->scene, 0, 1, 100, 200);
    scene_run(&stage->scene, 1, 0, 600, "Shop.handle Shop.drain");
    scene_run(&stage->scene, 1, 600, 900, "Shop.handle sleep");
    stage_play(stage, 1000, 1000);
    assert_tree(stage, root, "Shop#drain 0-100, Shop#drain 200-400, Shop#drain 500-600");
}

static void a_span_that_is_activated_again_inside_itself_makes_no_cycle(void **state) {
    struct stage *stage = *state;
    uint64_t root = add_checkout(&stage->scene);
    scene_activate(&stage->scene, root, 1, 120, 180);
    scene_activate(&stage->scene, root, 1, 300, 350);
    stage_play(stage, 330, 1000);
    assert_tree(stage, root, CHECKOUT_TREE);
}

/* The span is active from 250 to 550, in Shop.transport. */
static uint64_t add_callback(struct scene *scene) {
    uint64_t span = SPAN(scene, "A", .end = 700);
    scene_activate(scene, span, 1, 250, 550);
    scene_run(scene, 1, 0, 100, "App.main:1 App.request:10 sleep");
    scene_run(scene, 1, 100, 250, "App.main:1 App.request:11 App.transport:20 sleep");
    scene_run(scene, 1, 250, 450, "App.main:1 App.request:11 App.transport:22 App.callback sleep");
    scene_run(scene, 1, 450, 550, "App.main:1 App.request:11 App.transport:23 sleep");
    scene_run(scene, 1, 550, 700, "App.main:1 App.request:11 App.transport:25 sleep");
    return span;
}

static void frames_above_an_activation_are_no_calls_within_it(void **state) {
    struct stage *stage = *state;
    uint64_t span = add_callback(&stage->scene);
    static const int64_t lengths[] = {1000, 330, 250, 40};
    for (size_t i = 0; i < 2 * COUNT_OF(lengths); i++) {
        stage->scene.batches_sleep = i % 2;
        stage_restart(stage, "");
        stage_play(stage, lengths[i / 2], 1000);
        assert_tree(stage, span, "App#callback 250-450");
    }
}

static void a_parent_made_current_inside_its_child_shows_only_what_it_called_there(void **state) {
    struct stage *stage = *state;
    uint64_t parent = add_callback(&stage->scene);
    SPAN(&stage->scene, "B", parent, .end = 700, .thread = 1);
    stage_play(stage, 1000, 1000);
    assert_tree(stage, parent, "B (App#transport 100-700), App#callback 250-450");
}

static void a_busy_worker_s_own_loop_is_no_call_of_its_tasks(void **state) {
    struct stage *stage = *state;
    scene_run(&stage->scene, 1, 0, 100, "Worker.loop:1 sleep");
    scene_run(&stage->scene, 1, 100, 400, "Worker.loop:2 Shop.resize");
    uint64_t spans[3];
    for (int64_t i = 0; i < 3; i++) {
        spans[i] = SPAN(&stage->scene, "job", .end = 500);
        scene_activate(&stage->scene, spans[i], 1, 100 + 100 * i, 200 + 100 * i);
    }
    stage_play(stage, 1000, 1000);
    assert_tree(stage, spans[0], "Shop#resize 100-200");
    assert_tree(stage, spans[1], "Shop#resize 200-300");
    assert_tree(stage, spans[2], "Shop#resize 300-400");
}

static void labels_that_overlap_without_nesting_cost_other_traces_nothing(void **state) {
    struct stage *stage = *state;
    uint64_t root = add_checkout(&stage->scene),
             tangled = SPAN(&stage->scene, "tangled", .start = 700, .end = 850, .thread = 1);
    SPAN(&stage->scene, "leaked", tangled, 800, 950, .thread = 1);
    stage_play(stage, 1000, 1000);
    assert_tree(stage, root, CHECKOUT_TREE);
    assert_tree(stage, tangled, "leaked");
}

static void a_query_moves_under_a_method_that_has_no_samples_outside_it(void **state) {
    struct stage *stage = *state;
    uint64_t root = SPAN(&stage->scene, "root", .end = 300, .thread = 1);
    SPAN(&stage->scene, "SELECT", root, 100, 200, .thread = 1, .kind = SPAN_KIND_CLIENT, .scope = JDBC);
    SPAN(&stage->scene, "by hand", root, 200, 300, .thread = 1);
    scene_run(&stage->scene, 1, 0, 100, "Shop.handle sleep");
    scene_run(&stage->scene, 1, 100, 200,
              "Shop.handle Orders.find org.postgresql.jdbc.PgStatement.execute sleep");
    scene_run(&stage->scene, 1, 200, 300, "Shop.handle Shop.inside sleep");
    stage_play(stage, 150, 1000);
    assert_tree(stage, root, "Orders#find 100-200 (SELECT), by hand");
}

static void a_child_too_short_to_be_sampled_moves_only_when_its_inferred_parent_is_sure(void **state) {
    struct stage *stage = *state;
    uint64_t root = SPAN(&stage->scene, "root", .end = 400, .thread = 1);
    SPAN(&stage->scene, "inside", root, 51, 53);
    SPAN(&stage->scene, "at the edge", root, 98, 99);
    SPAN(&stage->scene, "other thread", root, 141, 143, .thread_attribute = 9);
    SPAN(&stage->scene, "outlives", root, 151, 900, .thread_attribute = 1);
    scene_run(&stage->scene, 1, 0, 100, "Shop.handle Shop.load");
    scene_run(&stage->scene, 1, 100, 400, "Shop.handle Shop.store");
    stage_play(stage, 1000, 1000);
    assert_tree(stage, root,
                "Shop#load 0-100 (inside), at the edge, Shop#store 100-400 (outlives), other thread");
}

static void cpu_samples_stand_in_for_wall_samples_and_say_so(void **state) {
    struct stage *stage = *state;
    uint64_t root = add_checkout(&stage->scene);
    stage->scene.cpu_only = true;
    stage_play(stage, 1000, 1000);
    assert_tree(stage, root, "Shop#charge 200-250, bank, Shop#render 500-600");
    assert_string_equal(stage_attribute(stage, stage_named(stage, "Shop#render"), "profgate.inferred_from"),
                        "cpu");
}

static void settings_choose_what_is_shown(void **state) {
    struct stage *stage = *state;
    static const struct {
        const char *yaml, *tree;
    } cases[] = {
        {"reparent: false",
         "Shop#loadCart 100-200, Shop#charge 200-500 (Shop#sign 200-250), bank, Shop#render 500-600"},
        {"min_duration: 101ms", "Shop#charge 200-500 (bank)"},
        {"max_inferred_per_span: 2", "Shop#loadCart 100-200, Shop#charge 200-500 (bank)"},
        {"max_inferred_per_trace: 1", "Shop#charge 200-500 (bank)"},
        {"max_inferred_per_span: 0", "bank"},
        {"exclude: ['*.Shop']", "Util#pause 100-200, bank"},
        {"include: [com.example.Util]", "Util#pause 100-200, bank"},
        {"{include: ['com.*'], exclude: ['*Shop']}", "Util#pause 100-200, bank"},
        {"mode: inferred_only",
         "Shop#loadCart 100-200, Shop#charge 200-500 (Shop#sign 200-250), Shop#render 500-600"},
    };
    uint64_t root = add_checkout(&stage->scene);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stage_restart(stage, cases[i].yaml);
        stage_play(stage, 1000, 1000);
        if (strcmp(stage_tree(stage, root), cases[i].tree) != 0)
            fail_msg("%s: %s", cases[i].yaml, stage_tree(stage, root));
    }
    assert_null(stage_span(stage, root));
}

#define SPRING                                                                                               \
    "org.apache.tomcat.util.threads.TaskThread$WrappingRunnable.run "                                        \
    "org.apache.coyote.http11.Http11Processor.service "                                                      \
    "org.apache.catalina.core.ApplicationFilterChain.doFilter AuthFilter.doFilterInternal "                  \
    "jakarta.servlet.http.HttpServlet.service "                                                              \
    "org.springframework.web.servlet.DispatcherServlet.doDispatch "                                          \
    "jdk.internal.reflect.DirectMethodHandleAccessor.invoke Orders.post "

static void a_spring_service_shows_its_own_methods(void **state) {
    struct stage *stage = *state;
    uint64_t root = SPAN(&stage->scene, "root", .end = 400, .thread = 1);
    scene_run(
        &stage->scene, 1, 0, 100,
        SPRING
        "Stock$$SpringCGLIB$$0.reserve org.springframework.aop.framework.ReflectiveMethodInvocation.proceed "
        "Stock.reserve jdk.proxy2.$Proxy120.save org.hibernate.internal.SessionImpl.flush "
        "com.zaxxer.hikari.pool.HikariPool.getConnection sleep");
    scene_run(&stage->scene, 1, 100, 200,
              SPRING "Mail.send org.apache.kafka.clients.producer.KafkaProducer.send sleep");
    scene_run(&stage->scene, 1, 200, 300,
              SPRING "reactor.core.publisher.Mono.block io.netty.channel.AbstractChannel.write sleep");
    scene_run(&stage->scene, 1, 300, 400, SPRING "com.fasterxml.jackson.databind.ObjectMapper.writeValue");
    stage_play(stage, 1000, 1000);
    assert_tree(stage, root, "Stock#reserve 0-100, Mail#send 100-200, ObjectMapper#writeValue 300-400");
}

#define PETCLINIC "org.springframework.samples.petclinic."
#define TO_A_HANDLER                                                                                         \
    "org.springframework.web.servlet.DispatcherServlet.doDispatch "                                          \
    "org.springframework.web.method.support.InvocableHandlerMethod.doInvoke "
#define REFLECTION "java.lang.reflect.Method.invoke jdk.internal.reflect.DirectMethodHandleAccessor.invoke "

static void a_service_in_a_frameworks_packages_is_known_by_its_handler(void **state) {
    struct stage *stage = *state;
    uint64_t root = SPAN(&stage->scene, "root", .end = 400, .thread = 1);
    scene_run(&stage->scene, 1, 0, 100,
              TO_A_HANDLER REFLECTION PETCLINIC
              "owner.Owners$$SpringCGLIB$$0.find "
              "org.springframework.aop.framework.ReflectiveMethodInvocation.proceed " PETCLINIC
              "owner.Owners.find sleep");
    scene_run(&stage->scene, 1, 100, 200,
              TO_A_HANDLER REFLECTION PETCLINIC "vet.Vets.list org.hibernate.Session.flush");
    scene_run(&stage->scene, 1, 200, 300,
              TO_A_HANDLER "org.springframework.util.ReflectionUtils.prepare sleep");
    scene_run(&stage->scene, 1, 300, 400,
              "org.springframework.aop.Proxy.call " REFLECTION "org.apache.tool.Tool.work");
    stage_play(stage, 1000, 1000);
    assert_tree(stage, root, "Owners#find 0-100, Vets#list 100-200");
}

static void an_unsampled_trace_gets_nothing(void **state) {
    struct stage *stage = *state;
    uint64_t root = add_checkout(&stage->scene);
    VECTOR_EACH(span, &stage->scene.spans) span->unsampled = true;
    stage_play(stage, 1000, 1000);
    assert_tree(stage, root, "bank");
    assert_int_equal(stage_outcomes(stage, OUTCOME_UNSAMPLED_TRACE), 2);
    assert_int_equal(stage_profile_total(stage), 1000);
}

static void a_ten_minute_request_fits_in_bounded_memory_and_keeps_its_long_calls(void **state) {
    struct stage *stage = *state;
    static const char *const stacks[] = {"Job.run Job.read A.a", "Job.run Job.read B.b",
                                         "Job.run Job.write A.a", "Job.run Job.write B.b"};
    uint64_t root = SPAN(&stage->scene, "root", .end = 600000, .thread = 1), seed = 1;
    size_t most_bytes = 0;
    for (int64_t start = 0; start < 600000; start += 10000) {
        stage->scene.steps.count = 0;
        for (int64_t at = start; at < start + 10000; at += 10)
            scene_run(&stage->scene, 1, at, at + 10, stacks[random_below(&seed, 2) + 2 * (at >= 200000)]);
        stage_send_chunk(stage, start, start + 10000);
        stage_wait(stage, 10000);
        most_bytes = MAX(most_bytes, stage_holdings(stage).bytes);
    }
    stage_send_span(stage, root);
    assert_in_range(most_bytes, 1, 512 * KIB);
    assert_int_equal(stage_named(stage, "Job#read")->end_ns, SCENE_START_NS + 200 * NS_PER_S);
    assert_int_equal(stage_named(stage, "Job#write")->end_ns - stage_named(stage, "Job#write")->start_ns,
                     400 * NS_PER_S);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STAGE_TEST(the_tree_is_the_same_for_every_label_source_chunk_length_and_clock),
        STAGE_TEST(labels_on_samples_find_a_clock_that_is_far_off),
        STAGE_TEST(tasks_that_run_after_their_spans_do_not_mislead_the_clock),
        STAGE_TEST(a_child_without_a_label_moves_under_the_call_that_waited_for_it),
        STAGE_TEST(a_call_that_was_seen_only_inside_an_unlabelled_child_grows_to_hold_it),
        STAGE_TEST(an_inferred_span_says_what_it_is_and_inherits_from_its_parent),
        STAGE_TEST(a_long_stacktrace_fits_tempo_and_keeps_both_ends),
        STAGE_TEST(ids_do_not_depend_on_the_order_of_arrival),
        STAGE_TEST(a_stack_that_could_not_be_walked_does_not_split_a_call),
        STAGE_TEST(a_long_call_stays_one_span_with_a_tenth_of_its_samples_lost),
        STAGE_TEST(a_profiler_restart_does_not_split_a_call),
        STAGE_TEST(a_call_that_fills_its_span_or_has_one_sample_adds_nothing),
        STAGE_TEST(two_calls_of_one_method_from_different_lines_are_two_spans),
        STAGE_TEST(a_loop_of_short_calls_gives_no_spans_but_a_loop_of_long_ones_does),
        STAGE_TEST(uneven_calls_in_a_loop_are_believed_if_the_thread_slept_through_them),
        STAGE_TEST(a_pool_thread_s_work_appears_under_its_span_and_its_wait_in_the_queue_does_not),
        STAGE_TEST(a_task_as_long_as_its_span_is_shown_beside_the_thread_that_waits),
        STAGE_TEST(no_span_covers_time_in_which_the_thread_served_no_span_or_another_trace),
        STAGE_TEST(a_span_that_is_activated_again_inside_itself_makes_no_cycle),
        STAGE_TEST(frames_above_an_activation_are_no_calls_within_it),
        STAGE_TEST(a_parent_made_current_inside_its_child_shows_only_what_it_called_there),
        STAGE_TEST(a_busy_worker_s_own_loop_is_no_call_of_its_tasks),
        STAGE_TEST(labels_that_overlap_without_nesting_cost_other_traces_nothing),
        STAGE_TEST(a_query_moves_under_a_method_that_has_no_samples_outside_it),
        STAGE_TEST(a_child_too_short_to_be_sampled_moves_only_when_its_inferred_parent_is_sure),
        STAGE_TEST(cpu_samples_stand_in_for_wall_samples_and_say_so),
        STAGE_TEST(settings_choose_what_is_shown),
        STAGE_TEST(a_spring_service_shows_its_own_methods),
        STAGE_TEST(a_service_in_a_frameworks_packages_is_known_by_its_handler),
        STAGE_TEST(an_unsampled_trace_gets_nothing),
        STAGE_TEST(a_ten_minute_request_fits_in_bounded_memory_and_keeps_its_long_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
