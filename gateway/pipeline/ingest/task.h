/* pipeline/ingest/task.h: the gateway's own work, such as a replay or a flush, which a worker does between
 * requests. The graph stays the same while a task runs. Threads: the loop's, but for `run`. */
#pragma once

#include "net/loop.h"
#include "pipeline/dispatch/workers.h"

struct gateway;

/* The first member of the caller's own struct. */
struct task {
    struct work work;
    struct loop_task finish;
    struct gateway *gateway;
    void (*run)(struct task *task, struct jfr_reader *reader);
    /* Runs once, on the loop. `has_run` is false if a shutdown came first. */
    void (*done)(struct task *task, bool has_run);
};

void task_submit(struct gateway *gateway, struct task *task); /* Set `run` and `done` first. */
