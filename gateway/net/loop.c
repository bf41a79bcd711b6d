#include "net/loop.h"

#include "base/clock.h"
#include "base/vector.h"

#include <event2/event.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Signals use it too. */
struct timer {
    struct event *event;
    void (*run)(void *context);
    void *context;
    int64_t interval_ns; /* 0 if it runs once. */
};

struct loop {
    struct event_base *base;
    int wake_fd;
    struct event *wake;
    atomic_bool stopping;
    VECTOR(struct timer *) signals;
    pthread_mutex_t lock; /* Guards the rest. */
    struct loop_task *first, *last;
    bool looks_again; /* So a new task need not wake it. */
};

static bool run_tasks(struct loop *loop, bool looks_again) {
    pthread_mutex_lock(&loop->lock);
    struct loop_task *task = loop->first;
    loop->first = loop->last = NULL;
    loop->looks_again = looks_again;
    pthread_mutex_unlock(&loop->lock);
    bool any = task != NULL;
    while (task) {
        struct loop_task *next = task->next;
        task->run(task->context);
        task = next;
    }
    return any;
}

static void on_wake(evutil_socket_t fd, short what, void *context) {
    (void)what;
    struct loop *loop = context;
    eventfd_t count;
    eventfd_read(fd, &count);
    /* A verdict's task posts its reply's. Only two rounds, so that the sockets get their turn. */
    run_tasks(loop, true);
    run_tasks(loop, false);
    if (atomic_exchange(&loop->stopping, false)) event_base_loopbreak(loop->base);
}

struct loop *loop_new(struct error *err) {
    struct loop *loop = calloc(1, sizeof *loop);
    if (!loop) {
        error_no_memory(err);
        return NULL;
    }
    signal(SIGPIPE, SIG_IGN);
    pthread_mutex_init(&loop->lock, NULL);
    loop->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (loop->wake_fd >= 0) loop->base = event_base_new();
    if (loop->base) loop->wake = event_new(loop->base, loop->wake_fd, EV_READ | EV_PERSIST, on_wake, loop);
    if (loop->wake && event_add(loop->wake, NULL) == 0) return loop;
    error_errno(err, "cannot start the event loop");
    loop_free(loop);
    return NULL;
}

void loop_free(struct loop *loop) {
    if (!loop) return;
    while (run_tasks(loop, false)) {
    }
    VECTOR_EACH(handler, &loop->signals) timer_free(*handler);
    VECTOR_FREE(&loop->signals);
    if (loop->wake) event_free(loop->wake);
    if (loop->base) event_base_free(loop->base);
    if (loop->wake_fd >= 0) close(loop->wake_fd);
    pthread_mutex_destroy(&loop->lock);
    free(loop);
}

struct event_base *loop_base(struct loop *loop) {
    return loop->base;
}

void loop_run(struct loop *loop) {
    event_base_dispatch(loop->base);
}

void loop_stop(struct loop *loop) {
    atomic_store(&loop->stopping, true);
    eventfd_write(loop->wake_fd, 1);
}

void loop_post(struct loop *loop, struct loop_task *task) {
    task->next = NULL;
    pthread_mutex_lock(&loop->lock);
    bool was_empty = !loop->last;
    bool must_wake = was_empty && !loop->looks_again;
    *(was_empty ? &loop->first : &loop->last->next) = task;
    loop->last = task;
    int wake_fd = loop->wake_fd;
    pthread_mutex_unlock(&loop->lock);
    if (must_wake) eventfd_write(wake_fd, 1);
}

static void arm(struct timer *timer, int64_t delay_ns) {
    int64_t us = MAX(delay_ns, 0) / NS_PER_US;
    event_add(timer->event, &(struct timeval){.tv_sec = us / 1000000, .tv_usec = us % 1000000});
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct timer *timer = context;
    if (timer->interval_ns) arm(timer, timer->interval_ns);
    timer->run(timer->context);
}

static struct timer *watch(struct loop *loop, int number, short what, void (*run)(void *), void *context) {
    struct timer *timer = malloc(sizeof *timer);
    if (!timer) return NULL;
    *timer = (struct timer){event_new(loop->base, number, what, on_timer, timer), run, context, 0};
    if (timer->event) return timer;
    free(timer);
    return NULL;
}

bool loop_on_signal(struct loop *loop, int number, void (*run)(void *context), void *context,
                    struct error *err) {
    struct timer *handler = watch(loop, number, EV_SIGNAL | EV_PERSIST, run, context);
    if (handler && event_add(handler->event, NULL) == 0 && VECTOR_PUSH(&loop->signals, handler)) return true;
    error_errno(err, "cannot handle signal %d", number);
    timer_free(handler);
    return false;
}

struct timer *timer_new(struct loop *loop, void (*run)(void *context), void *context) {
    return watch(loop, -1, 0, run, context);
}

void timer_once(struct timer *timer, int64_t delay_ns) {
    timer->interval_ns = 0;
    arm(timer, delay_ns);
}

void timer_every(struct timer *timer, int64_t interval_ns) {
    timer->interval_ns = interval_ns;
    arm(timer, interval_ns);
}

void timer_cancel(struct timer *timer) {
    event_del(timer->event);
}

void timer_free(struct timer *timer) {
    if (!timer) return;
    event_free(timer->event);
    free(timer);
}
