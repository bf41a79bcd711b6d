#include "net/background.h"

#include "base/clock.h"
#include "base/thread.h"

/* Most starts and reloads are over by then, and no client sees one half done. Probes wait a second or more.
 */
#define LONGEST_PAUSE_NS (100 * NS_PER_MS)

struct background {
    struct loop *loop;
    void (*run)(void *context);
    void *context;
    struct loop_task wake;
    bool is_awake;        /* The loop's own. */
    pthread_mutex_t lock; /* For the rest. */
    pthread_cond_t ended;
    bool is_done, loop_runs;
};

/* On the loop, so that the stop cannot outlast this wait and end the caller's next loop_run(). */
static void wake(void *context) {
    struct background *work = context;
    work->is_awake = true;
    loop_stop(work->loop);
}

static void *run_in_background(void *context) {
    struct background *work = context;
    work->run(work->context);
    pthread_mutex_lock(&work->lock);
    work->is_done = true;
    if (work->loop_runs) loop_post(work->loop, &work->wake);
    pthread_cond_signal(&work->ended);
    pthread_mutex_unlock(&work->lock);
    return NULL;
}

void background_run(struct loop *loop, void (*run)(void *context), void *context) {
    struct background work = {
        .loop = loop, .run = run, .context = context, .lock = PTHREAD_MUTEX_INITIALIZER};
    work.wake = (struct loop_task){.run = wake, .context = &work};
    condition_init(&work.ended);
    pthread_t thread;
    struct error err;
    if (!thread_start(&thread, "background", run_in_background, &work, &err)) {
        run(context);
        return;
    }
    int64_t until_ns = clock_monotonic_ns() + LONGEST_PAUSE_NS;
    pthread_mutex_lock(&work.lock);
    while (!work.is_done && condition_wait_until(&work.ended, &work.lock, until_ns)) continue;
    work.loop_runs = !work.is_done;
    pthread_mutex_unlock(&work.lock);
    while (work.loop_runs && !work.is_awake) loop_run(loop);
    pthread_join(thread, NULL);
}
