#include "pipeline/ingest/task.h"

#include "pipeline/runtime/runtime.h"

static void finish(void *context) {
    struct task *task = context;
    task->gateway->submitted--;
    task->done(task, true);
}

static void run(struct work *work, struct jfr_reader *reader) {
    struct task *task = (struct task *)work;
    task->run(task, reader);
    loop_post(task->gateway->loop, &task->finish);
}

static void cancel(struct work *work) {
    struct task *task = (struct task *)work;
    task->gateway->submitted--;
    task->done(task, false);
}

void task_submit(struct gateway *gateway, struct task *task) {
    task->gateway = gateway;
    task->work = (struct work){.run = run, .cancel = cancel};
    task->finish = (struct loop_task){.run = finish, .context = task};
    gateway->submitted++;
    workers_submit(gateway->workers, &gateway->tasks, &task->work);
}
