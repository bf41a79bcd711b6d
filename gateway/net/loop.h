/* net/loop.h: the event loop, which only moves bytes.
 * Threads: all calls belong to the thread that runs the loop, except loop_post() and loop_stop(). */
#pragma once

#include "base/error.h"

struct loop;
struct event_base;

struct loop *loop_new(struct error *err); /* Also makes the process ignore SIGPIPE. */
void loop_free(struct loop *loop);        /* Accepts NULL. Runs the tasks that are still posted. */
struct event_base *loop_base(struct loop *loop);

void loop_run(struct loop *loop);  /* Until loop_stop(). May be called again after that. */
void loop_stop(struct loop *loop); /* Any thread. */

/* Part of the poster's own struct, so posting cannot fail. It may be freed or posted again inside `run`. */
struct loop_task {
    void (*run)(void *context);
    void *context;
    struct loop_task *next;
};

void loop_post(struct loop *loop, struct loop_task *task); /* Any thread. Tasks run in the order posted. */

/* `run` is called on the loop, and not from a signal handler. */
bool loop_on_signal(struct loop *loop, int number, void (*run)(void *context), void *context,
                    struct error *err);

struct timer;

struct timer *timer_new(struct loop *loop, void (*run)(void *context),
                        void *context);                 /* NULL without memory. */
void timer_once(struct timer *timer, int64_t delay_ns); /* Both replace an earlier start. */
void timer_every(struct timer *timer, int64_t interval_ns);
void timer_cancel(struct timer *timer);
void timer_free(struct timer *timer); /* Accepts NULL. May be called from its own `run`. */
