#include "extensions/viewer/query_pool.h"

#include "base/clock.h"
#include "base/log.h"
#include "pipeline/thread.h"

#include <sys/resource.h>
#include <unistd.h>

/* Where cores are short, ingest gets three times a query's share. */
#define NICENESS 5

struct query_pool {
    const char *name;
    const struct query_settings *settings;
    pthread_mutex_t lock;
    pthread_cond_t work;
    struct query *first, *last;
    size_t waiting, thread_count;
    atomic_bool stopping;
    pthread_t threads[QUERY_POOL_MOST_THREADS];
};

static void query_free(struct query *query) {
    store_reader_close(query->reader);
    parameters_free(&query->own);
    parameters_free(&query->base);
    buffer_free(&query->out);
    arena_free(&query->arena);
    free(query);
}

void query_fail(struct query *query, const struct error *why) {
    static const int statuses[] = {[ERROR_INPUT] = 400,
                                   [ERROR_DAMAGED] = 500,
                                   [ERROR_TOO_LARGE] = 422,
                                   [ERROR_RETRYABLE] = 503,
                                   [ERROR_SYSTEM] = 500};
    answer_refuse(
        query->request,
        (struct reply){.status = query->failure_status ? query->failure_status : statuses[why->kind]},
        why->text);
    query_free(query);
}

static bool read_store(struct query_pool *pool, struct query *query, struct error *err) {
    if (pool->stopping || clock_monotonic_ns() >= query->deadline_ns)
        return error_set(err, ERROR_RETRYABLE, "it never began");
    if (!(query->reader = store_reader_open(query->store_path, err)))
        return query->failure_status = 500, false;
    store_reader_limit(query->reader,
                       (struct store_limits){.deadline_ns = query->deadline_ns,
                                             .cancelled = &pool->stopping,
                                             .most_rows = (size_t)pool->settings->max_samples});
    return query->run(query, err);
}

static void explain(const struct query_pool *pool, const struct query *query, struct error *err) {
    if (err->kind == ERROR_RETRYABLE && pool->stopping)
        error_set(err, ERROR_RETRYABLE, "the viewer is stopping; ask again");
    else if (err->kind == ERROR_RETRYABLE && clock_monotonic_ns() >= query->deadline_ns)
        error_set(err, ERROR_RETRYABLE,
                  "there was no answer within queries.timeout (%s); select less, or raise that",
                  duration_text(pool->settings->timeout_ns).text);
    else if (err->kind == ERROR_TOO_LARGE)
        error_wrap(err, "too much for one query, whose queries.max_samples is %lld",
                   (long long)pool->settings->max_samples);
    else if (err->kind == ERROR_SYSTEM || err->kind == ERROR_DAMAGED || query->failure_status == 500)
        log_warn(pool->name, "a query failed: %s", err->text);
}

static void serve(struct query_pool *pool, struct query *query) {
    struct error err;
    if (!read_store(pool, query, &err)) {
        explain(pool, query, &err);
        return query_fail(query, &err);
    }
    size_t damage = store_reader_damage(query->reader);
    if (damage)
        log_warn(pool->name, "an answer leaves out %zu damaged parts of %s", damage, query->store_path);
    if (query->file_name) {
        answer_send_file(query->request, query->file_name, query->file_type, &query->out);
    } else {
        if (damage) answer_number(&query->out, "damaged_parts", (int64_t)damage);
        buffer_byte(&query->out, '}');
        answer_send(query->request, &query->out);
    }
    query_free(query);
}

/* NULL once the pool is stopping and none waits. */
static struct query *take(struct query_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    while (!pool->first && !pool->stopping) pthread_cond_wait(&pool->work, &pool->lock);
    struct query *query = pool->first;
    if (query) pool->first = query->next, pool->waiting--;
    pthread_mutex_unlock(&pool->lock);
    return query;
}

static void *run(void *context) {
    id_t self = (id_t)gettid();
    setpriority(PRIO_PROCESS, self, getpriority(PRIO_PROCESS, self) + NICENESS);
    for (struct query *query; (query = take(context));) serve(context, query);
    return NULL;
}

struct query_pool *query_pool_new(const char *name, const struct query_settings *settings,
                                  struct error *err) {
    struct query_pool *pool = malloc(sizeof *pool);
    if (!pool) return error_no_memory(err), NULL;
    *pool = (struct query_pool){.name = name,
                                .settings = settings,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .work = PTHREAD_COND_INITIALIZER};
    for (; pool->thread_count < (size_t)settings->concurrency; pool->thread_count++)
        if (!thread_start(&pool->threads[pool->thread_count], "query", run, pool, err))
            return query_pool_free(pool), NULL;
    return pool;
}

void query_pool_submit(struct query_pool *pool, struct query *query) {
    query->deadline_ns = clamped_add(clock_monotonic_ns(), pool->settings->timeout_ns);
    pthread_mutex_lock(&pool->lock);
    bool has_room = pool->waiting < QUERY_POOL_MOST_WAITING;
    if (has_room) {
        *(pool->first ? &pool->last->next : &pool->first) = query;
        pool->last = query;
        pool->waiting++;
        pthread_cond_signal(&pool->work);
    }
    pthread_mutex_unlock(&pool->lock);
    if (has_room) return;
    struct error why;
    error_set(&why, ERROR_RETRYABLE,
              "%d queries are waiting already; ask again later, or raise queries.concurrency",
              QUERY_POOL_MOST_WAITING);
    log_warn(pool->name, "refused a query from %s: %s", query->request->peer, why.text);
    query_fail(query, &why);
}

void query_pool_free(struct query_pool *pool) {
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++) pthread_join(pool->threads[i], NULL);
    free(pool);
}
