#include "pipeline/dispatch/workers.h"

#include "base/thread.h"
#include "formats/jfr/jfr.h"
#include "pipeline/dispatch/dispatch.h"
#include "pipeline/graph/shards.h"

#include <stdatomic.h>

#define MOST_WORKERS 256
#define BACKLOG_FOR_A_WORKER 2

struct worker {
    struct workers *pool;
    pthread_t thread;
    struct jfr_reader *reader;
};

struct workers {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    const struct graph *graph;
    struct client_queue *first, *last; /* Those with work. */
    atomic_size_t waiting, backlog;    /* Pieces of work; and how many count as a backlog. */
    size_t shards_to_tick;
    bool stopping;
    size_t count;
    struct worker all[MOST_WORKERS];
};

struct workers *workers_new(void) {
    struct workers *workers = calloc(1, sizeof *workers);
    if (!workers) return NULL;
    pthread_mutex_init(&workers->lock, NULL);
    condition_init(&workers->wake);
    return workers;
}

void workers_free(struct workers *workers) {
    if (!workers) return;
    workers_stop(workers);
    for (size_t i = 0; i < MOST_WORKERS; i++) jfr_reader_free(workers->all[i].reader);
    free(workers);
}

static void line_up(struct workers *workers, struct client_queue *client_queue) {
    client_queue->next = NULL;
    *(workers->last ? &workers->last->next : &workers->first) = client_queue;
    workers->last = client_queue;
}

static struct work *take(struct workers *workers) {
    struct client_queue *client_queue = workers->first;
    if (!client_queue) return NULL;
    if (!(workers->first = client_queue->next)) workers->last = NULL;
    workers->waiting--;
    struct work *work = client_queue->first;
    if ((client_queue->first = work->next)) line_up(workers, client_queue);
    return work;
}

static void *run_worker(void *context) {
    struct worker *worker = context;
    struct workers *workers = worker->pool;
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping) {
        bool ticks = workers->shards_to_tick;
        size_t shard = ticks ? --workers->shards_to_tick : 0;
        struct work *work = ticks ? NULL : take(workers);
        if (!ticks && !work) {
            pthread_cond_wait(&workers->wake, &workers->lock);
            continue;
        }
        pthread_mutex_unlock(&workers->lock);
        if (ticks)
            dispatch_tick(workers->graph, shard);
        else
            work->run(work, worker->reader);
        pthread_mutex_lock(&workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

bool workers_start(struct workers *workers, const struct graph *graph, size_t count, struct error *err) {
    if (workers->count) return true;
    workers->graph = graph;
    workers->stopping = false;
    workers->backlog = BACKLOG_FOR_A_WORKER * count;
    for (; workers->count < MIN(count, MOST_WORKERS); workers->count++) {
        struct worker *worker = &workers->all[workers->count];
        worker->pool = workers;
        if (!worker->reader) worker->reader = jfr_reader_new();
        if (worker->reader ? thread_start(&worker->thread, "worker", run_worker, worker, err)
                           : error_no_memory(err))
            continue;
        if (workers->count)
            log_warn(NULL, "only %zu of %zu workers run: %s", workers->count, count, err->text);
        break;
    }
    return workers->count;
}

void workers_stop(struct workers *workers) {
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->wake);
    pthread_mutex_unlock(&workers->lock);
    while (workers->count) pthread_join(workers->all[--workers->count].thread, NULL);
}

void workers_submit(struct workers *workers, struct client_queue *client_queue, struct work *work) {
    work->next = NULL;
    pthread_mutex_lock(&workers->lock);
    if (!client_queue->first) line_up(workers, client_queue);
    *(client_queue->first ? &client_queue->last->next : &client_queue->first) = work;
    client_queue->last = work;
    workers->waiting++;
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->wake);
}

void workers_cancel(struct workers *workers) {
    for (struct work *work; (work = take(workers));) work->cancel(work);
}

bool workers_have_backlog(const struct workers *workers) {
    return workers->waiting >= workers->backlog;
}

void workers_tick(struct workers *workers) {
    pthread_mutex_lock(&workers->lock);
    if (!workers->shards_to_tick) workers->shards_to_tick = SHARD_COUNT;
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->wake);
}
