/* Why a request was slow, and who caused it, in made-up JVMs whose truth is exact. */
#include "correlate/stage.h"

#include "formats/otlp/span.h"
#include "model/cause.h"

#define JUC "java.util.concurrent."
#define AT_LOCK JUC "locks.ReentrantLock.lock park"
#define AT_POOL "com.zaxxer.hikari.pool.HikariPool.getConnection " JUC "SynchronousQueue.poll park"
#define AT_FUTURE JUC "FutureTask.get park"
#define EVENT_LOOP "io.netty.channel.nio.NioEventLoop.run "
#define IDLE JUC "LinkedBlockingQueue.take park"

static struct stage *showing_waits(void **state) {
    struct stage *stage = *state;
    stage->shows_waits = true;
    return stage;
}

static const char *told(struct stage *stage, uint64_t id, const char *key) {
    return stage_attribute(stage, stage_span(stage, id), key);
}

/* Each cause that has time, as `cpu 20, lock 80`. */
static const char *path_of(struct stage *stage, uint64_t id) {
    struct value part;
    stage->text.size = 0;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (otlp_span_attribute(stage_span(stage, id)->bytes, slice_of(cause_time_attribute(cause)), &part))
            buffer_printf(&stage->text, "%s%s %.0f", stage->text.size ? ", " : "", cause_name(cause),
                          part.real);
    return buffer_terminate(&stage->text);
}

#define assert_summary(stage, id, expected)                                                                  \
    assert_string_equal(told(stage, id, ATTRIBUTE_CAUSE_SUMMARY), expected)
#define assert_path(stage, id, expected) assert_string_equal(path_of(stage, id), expected)

static void a_pool_wait_names_those_that_held_it_and_not_the_one_that_passed_it_on(void **state) {
    struct stage *stage = showing_waits(state);
    struct scene *scene = &stage->scene;
    uint64_t victim = SPAN(scene, "GET /count", .start = 100, .end = 460, .thread = 1);
    scene_run(scene, 1, 100, 440, "Orders.count " AT_POOL);
    scene_run(scene, 1, 440, 460, "Orders.count");
    SPAN(scene, "GET /count", .start = 80, .end = 441, .thread = 2);
    scene_run(scene, 2, 80, 440, "Orders.count " AT_POOL);
    uint64_t holder = SPAN(scene, "GET /export", .end = 440, .thread = 3);
    scene_run(scene, 3, 0, 430, "Orders.slowExport sleep");
    scene_run(scene, 3, 430, 440, "Orders.slowExport Audit.note");
    for (uint32_t thread = 4; thread <= 6; thread++) {
        SPAN(scene, "GET /export", .end = 800, .thread = thread);
        scene_run(scene, thread, 0, 800, "Orders.slowExport sleep");
    }
    scene_hold_up(scene, (struct holdup){80, 439, 2, 3, 0, HOLDUP_WAKER, 0});
    scene_hold_up(scene, (struct holdup){100, 440, 1, 2, 0, HOLDUP_WAKER, 0});
    stage_play(stage, 1000, 1000);
    assert_summary(
        stage, victim,
        "340 ms waiting for a database connection, in Orders#count. The pool was held by 4 requests "
        "to GET /export, in Orders#slowExport.");
    assert_path(stage, victim, "cpu 20, pool 340");
    assert_tree(stage, victim, "Waiting for a database connection 100-440");
    assert_int_equal(holder, 3);
    assert_string_equal(told(stage, victim, ATTRIBUTE_BY_SPAN_ID), "0300000000000000");
}

static void a_lock_names_its_owner_and_with_none_recorded_names_nobody(void **state) {
    struct stage *stage = *state;
    struct scene *scene = &stage->scene;
    for (uint32_t thread = 1; thread <= 2; thread++) {
        SPAN(scene, "GET /reserve", .start = 100, .end = 300, .thread = thread);
        scene_run(scene, thread, 100, 300, "Shelf.reserve " AT_LOCK);
    }
    SPAN(scene, "GET /restock", .end = 300, .thread = 3);
    scene_run(scene, 3, 0, 300, "Shelf.restock sleep");
    scene_hold_up(scene, (struct holdup){100, 295, 1, 3, 0, HOLDUP_OWNER, 0});
    stage_play(stage, 1000, 1000);
    assert_summary(
        stage, 1,
        "200 ms waiting for a lock, in Shelf#reserve. It was held by a request to GET /restock, in "
        "Shelf#restock.");
    assert_summary(stage, 2, "200 ms waiting for a lock, in Shelf#reserve.");
}

static void a_future_leads_to_the_task_that_ended_last_and_parallel_work_counts_once(void **state) {
    struct stage *stage = *state;
    struct scene *scene = &stage->scene;
    uint64_t root = SPAN(scene, "root", .end = 420, .thread = 1);
    scene_run(scene, 1, 0, 400, "Shop.gather " AT_FUTURE);
    scene_run(scene, 1, 400, 420, "Shop.render");
    scene_activate(scene, root, 2, 0, 300);
    scene_run(scene, 2, 0, 300, "Shop.quick");
    scene_activate(scene, root, 3, 0, 400);
    scene_run(scene, 3, 0, 400, "Shop.slow sleep");
    stage_play(stage, 1000, 1000);
    assert_summary(stage, root, "400 ms sleeping, in Shop#slow.");
    assert_path(stage, root, "cpu 20, sleep 400");
    assert_string_equal(told(stage, root, "profgate.other_wait_ms"), "400");
}

static void a_task_that_is_left_running_is_blamed_only_by_a_wait_that_can_time_out(void **state) {
    struct stage *stage = *state;
    struct scene *scene = &stage->scene;
    const char *waits[] = {"Shop.await " AT_FUTURE,
                           "Shop.await " JUC "FutureTask.get " JUC "locks.LockSupport.parkNanos park"};
    for (uint32_t i = 0; i < 2; i++) {
        uint64_t root = SPAN(scene, "root", .start = 200, .end = 500, .thread = i + 1);
        scene_run(scene, i + 1, 200, 500, waits[i]);
        scene_activate(scene, root, i + 3, 210, 800);
        scene_run(scene, i + 3, 210, 800, "Mail.send sleep");
    }
    stage_play(stage, 1000, 1000);
    assert_summary(stage, 1, "300 ms waiting for a future, in Shop#await.");
    assert_summary(stage, 2, "290 ms sleeping, in Mail#send.");
}

static void a_holder_that_waits_for_another_lock_is_still_the_holder(void **state) {
    struct stage *stage = *state;
    struct scene *scene = &stage->scene;
    SPAN(scene, "GET /victim", .start = 100, .end = 400, .thread = 1);
    scene_run(scene, 1, 100, 400, "Shelf.reserve " AT_LOCK);
    SPAN(scene, "GET /holder", .end = 400, .thread = 2);
    scene_run(scene, 2, 0, 400, "Shelf.restock " AT_LOCK);
    SPAN(scene, "GET /third", .end = 400, .thread = 3);
    scene_run(scene, 3, 0, 400, "Prices.reload sleep");
    scene_hold_up(scene, (struct holdup){100, 400, 1, 2, 0, HOLDUP_WAKER, 7});
    scene_hold_up(scene, (struct holdup){0, 399, 2, 3, 0, HOLDUP_WAKER, 8});
    stage_play(stage, 1000, 1000);
    assert_string_equal(told(stage, 1, ATTRIBUTE_BY_METHOD), "Shelf#restock");
    assert_string_equal(told(stage, 2, ATTRIBUTE_BY_METHOD), "Prices#reload");
}

static void calls_that_differ_in_an_id_or_a_literal_are_alike(void **state) {
    struct stage *stage = *state;
    static const char *const names[] = {"GET /users/3f2a-beef/orders WHERE name = 'ann'",
                                        "GET /users/face-77c1/orders WHERE name = 'bo b'"};
    uint64_t root = SPAN(&stage->scene, "root", .end = 100, .thread = 1);
    scene_run(&stage->scene, 1, 0, 100, "Orders.list sun.nio.ch.NioSocketImpl.read park");
    for (int64_t i = 0; i < 10; i++)
        SPAN(&stage->scene, names[i % 2], root, 10 * i, 10 * i + 10, .thread = 1, .kind = SPAN_KIND_CLIENT);
    stage_play(stage, 1000, 1000);
    assert_path(stage, root, "repeated_calls 100");
}

static void a_task_in_a_queue_names_what_took_the_thread(void **state) {
    struct stage *stage = *state;
    struct scene *scene = &stage->scene;
    uint64_t victim = SPAN(scene, "GET /thumb", .start = 100, .end = 420, .thread = 1);
    scene_run(scene, 1, 100, 420, "Images.await " AT_FUTURE);
    SPAN(scene, "GET /report", .end = 400, .thread = 2);
    scene_run(scene, 2, 0, 400, "Reports.build");
    scene_activate(scene, victim, 2, 400, 420);
    scene_run(scene, 2, 400, 420, "Images.shrink");
    stage_play(stage, 1000, 1000);
    assert_summary(
        stage, victim,
        "300 ms waiting in an executor's queue, in Images#await. Its threads were taken by a request to "
        "GET /report, in Reports#build.");
    assert_path(stage, victim, "cpu 20, queue 300");
}

static void a_task_that_starts_late_on_an_idle_thread_was_in_no_queue(void **state) {
    struct stage *stage = *state;
    struct scene *scene = &stage->scene;
    uint64_t root = SPAN(scene, "root", .start = 100, .end = 420, .thread = 1);
    scene_run(scene, 1, 100, 420, "Images.await " AT_FUTURE);
    scene_run(scene, 2, 0, 400, IDLE);
    scene_activate(scene, root, 2, 400, 420);
    scene_run(scene, 2, 400, 420, "Images.shrink");
    stage_play(stage, 1000, 1000);
    assert_path(stage, root, "cpu 20, wait 300");
}

static void a_blocked_event_loop_takes_the_blame_from_a_healthy_backend(void **state) {
    struct stage *stage = *state;
    struct scene *scene = &stage->scene;
    uint64_t victim = SPAN(scene, "GET /quote", .start = 200, .end = 560);
    SPAN(scene, "GET", victim, 220, 550, .kind = SPAN_KIND_CLIENT);
    scene_activate(scene, victim, 1, 200, 220);
    scene_run(scene, 1, 200, 220, EVENT_LOOP "Quotes.ask");
    scene_run(scene, 1, 220, 250, EVENT_LOOP "io.netty.channel.epoll.Native.epollWait park");
    uint64_t blocker = SPAN(scene, "GET /block", .start = 250, .end = 550, .thread = 1);
    scene_run(scene, 1, 250, 550, EVENT_LOOP "Files.load sleep");
    scene_activate(scene, victim, 1, 550, 560);
    scene_run(scene, 1, 550, 560, EVENT_LOOP "Quotes.answer");
    stage_play(stage, 1000, 1000);
    assert_path(stage, victim, "cpu 30, queue 300, remote 30");
    assert_summary(stage, victim,
                   "300 ms waiting for a blocked event loop. It was blocked by a request to GET /block, in "
                   "Files#load.");
    assert_summary(stage, blocker, "300 ms sleeping, in Files#load, which blocks its event loop.");
}

static void many_like_calls_are_counted_and_a_few_are_remote(void **state) {
    struct stage *stage = *state;
    struct scene *scene = &stage->scene;
    uint64_t roots[2];
    for (uint32_t i = 0; i < 2; i++) {
        int64_t each = i ? 100 : 10;
        roots[i] = SPAN(scene, "root", .end = 300, .thread = i + 1);
        scene_run(scene, i + 1, 0, 300, "Orders.listLines sun.nio.ch.NioSocketImpl.read park");
        for (int64_t at = 0; at < 300; at += each)
            SPAN(scene, "SELECT line", roots[i], at, at + each, .thread = i + 1, .kind = SPAN_KIND_CLIENT);
    }
    stage_play(stage, 1000, 1000);
    assert_summary(stage, roots[0], "300 ms making 30 like calls, SELECT line, in Orders#listLines.");
    assert_string_equal(told(stage, roots[0], ATTRIBUTE_CAUSE_CALLS), "30");
    assert_path(stage, roots[1], "remote 300");
}

static void a_call_that_is_never_current_gets_the_samples_of_the_thread_that_waited(void **state) {
    struct stage *stage = *state;
    struct scene *scene = &stage->scene;
    uint64_t root = SPAN(scene, "root", .end = 300, .thread = 1);
    uint64_t call = SPAN(scene, "GET", root, 50, 250, .kind = SPAN_KIND_CLIENT);
    scene_run(scene, 1, 0, 50, "Shop.prepare");
    scene_run(scene, 1, 50, 250, "Shop.ask " JUC "CompletableFuture.get park");
    scene_run(scene, 1, 250, 300, "Shop.finish");
    stage_play(stage, 1000, 1000);
    stage_flush(stage);
    assert_path(stage, root, "cpu 100, remote 200");
    assert_int_equal(stage_linked_total(stage, call, root, root), 200);
    assert_int_equal(stage_profile_total(stage), 300);
}

static void pauses_a_busy_host_and_throttling_are_not_computing(void **state) {
    struct stage *stage = *state;
    struct scene *scene = &stage->scene;
    for (int64_t i = 0; i < 3; i++) {
        SPAN(scene, "root", .start = 1000 * i, .end = 1000 * i + 400, .thread = 1);
        scene_run(scene, 1, 1000 * i, 1000 * i + 400, "Shop.price");
    }
    scene_add_event(scene, (struct scene_event){PROFILE_OTHER, 0, 50, 300, "G1Full"});
    scene_hold_up(scene, (struct holdup){1000, 1400, 1, 0, 100, HOLDUP_CORES, 0});
    scene_hold_up(scene, (struct holdup){2050, 2350, 0, 0, 0, HOLDUP_THROTTLING, 0});
    stage_play(stage, 1000, 3000);
    assert_path(stage, 1, "cpu 100, gc 300");
    assert_path(stage, 2, "cpu 100, cpu_wait 300");
    assert_summary(stage, 3, "300 ms stopped by the container's CPU limit, in Shop#price.");
}

static void time_with_no_sample_is_unknown_unless_the_request_was_surely_on_no_thread(void **state) {
    struct stage *stage = *state;
    struct scene *scene = &stage->scene;
    uint64_t reactive = SPAN(scene, "root", .end = 400);
    scene_activate(scene, reactive, 1, 0, 100);
    scene_run(scene, 1, 0, 100, "Shop.accept");
    uint64_t unwalked = SPAN(scene, "root", .end = 400, .thread = 2);
    scene_run(scene, 2, 0, 400, "!unknown_Java");
    stage_play(stage, 1000, 1000);
    assert_summary(stage, reactive, "300 ms waiting on no thread.");
    assert_path(stage, unwalked, "unknown 400");
}

static void a_wait_that_ends_while_the_recorder_writes_its_chunk_is_whole(void **state) {
    struct stage *stage = *state;
    uint64_t root = SPAN(&stage->scene, "root", .start = 700, .end = 1040, .thread = 1);
    scene_run(&stage->scene, 1, 700, 1000, "Shop.retry sleep");
    stage_send_chunk(stage, 0, 1000);
    stage->scene.activations.count = 0;
    stage_send_chunk(stage, 1000, 2000);
    stage_send_spans(stage);
    stage_flush(stage);
    assert_path(stage, root, "sleep 340");
}

static void users_add_their_own_waits_and_work(void **state) {
    struct stage *stage = *state;
    stage_restart(stage, "activities: [{frames: ['*.Licences#borrow*'], cause: pool, name: a licence},"
                         " {frames: ['org.imaging.*#scale'], cause: cpu, name: resizing an image}]");
    stage->shows_waits = true;
    uint64_t root = SPAN(&stage->scene, "root", .end = 300, .thread = 1);
    scene_run(&stage->scene, 1, 0, 300, "Shop.sign Licences.borrowOne Licences.poll sleep");
    uint64_t other = SPAN(&stage->scene, "root", .end = 300, .thread = 2);
    scene_run(&stage->scene, 2, 0, 300, "Shop.draw org.imaging.fast.Lanczos.scale");
    stage_play(stage, 1000, 1000);
    assert_summary(stage, root, "300 ms waiting for a licence, in Shop#sign.");
    assert_tree(stage, root, "Waiting for a licence 0-300");
    assert_summary(stage, other, "300 ms resizing an image, in Shop#draw.");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STAGE_TEST(a_pool_wait_names_those_that_held_it_and_not_the_one_that_passed_it_on),
        STAGE_TEST(a_lock_names_its_owner_and_with_none_recorded_names_nobody),
        STAGE_TEST(a_future_leads_to_the_task_that_ended_last_and_parallel_work_counts_once),
        STAGE_TEST(a_task_that_is_left_running_is_blamed_only_by_a_wait_that_can_time_out),
        STAGE_TEST(a_holder_that_waits_for_another_lock_is_still_the_holder),
        STAGE_TEST(calls_that_differ_in_an_id_or_a_literal_are_alike),
        STAGE_TEST(a_task_in_a_queue_names_what_took_the_thread),
        STAGE_TEST(a_task_that_starts_late_on_an_idle_thread_was_in_no_queue),
        STAGE_TEST(a_blocked_event_loop_takes_the_blame_from_a_healthy_backend),
        STAGE_TEST(many_like_calls_are_counted_and_a_few_are_remote),
        STAGE_TEST(a_call_that_is_never_current_gets_the_samples_of_the_thread_that_waited),
        STAGE_TEST(pauses_a_busy_host_and_throttling_are_not_computing),
        STAGE_TEST(time_with_no_sample_is_unknown_unless_the_request_was_surely_on_no_thread),
        STAGE_TEST(a_wait_that_ends_while_the_recorder_writes_its_chunk_is_whole),
        STAGE_TEST(users_add_their_own_waits_and_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
