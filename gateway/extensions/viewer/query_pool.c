#include "extensions/viewer/query_pool.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"

#include <sys/resource.h>
#include <unistd.h>

/* Where cores are short, ingest gets three times a query's share. */
#define NICENESS 5

struct query_pool {
    const char *name;
    const struct query_settings *settings;
    pthread_mutex_t lock;
    pthread_cond_t work;
    pthread_rwlock_t running; /* Shared by the queries that run, or held by one that needs their memory. */
    STAILQ_HEAD(, query) queue;
    size_t waiting, thread_count;
    atomic_bool stopping;
    pthread_t threads[QUERY_POOL_MOST_THREADS];
};

static bool parse(struct query *query, struct error *err) {
    if (!parameters_parse(query->request->query, &query->route->rules, &query->arena, &query->own,
                          &query->base, err))
        return false;
    query->own.selection.tenant = query->base.selection.tenant = slice_of(query->tenant.name);
    return true;
}

/* Frees what an attempt made. */
static void reset(struct query *query) {
    selection_free(&query->own.selection);
    selection_free(&query->base.selection);
    buffer_free(&query->out);
    arena_free(&query->arena);
    query_budget_refund(&query->budget);
    query->file_disposition = query->file_type = NULL;
}

static void query_free(struct query *query) {
    reset(query);
    free(query->store_path);
    free(query);
}

bool query_check(struct query *query, struct error *err) {
    bool ok = parse(query, err);
    reset(query);
    return ok;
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
    struct store_limits limits = {query->deadline_ns, &pool->stopping, (size_t)pool->settings->max_samples};
    query->reader = store_reader_open(query->store_path, limits, err);
    if (!query->reader) {
        query->failure_status = 500;
        return false;
    }
    query->dataset = store_dataset(query->reader);
    bool is_json = query->route->run != query_file;
    if (is_json) json_open(&query->out, NULL, '{');
    bool ok = store_resolve_start(query->reader, &query->own.selection, err) &&
              store_resolve_start(query->reader, &query->base.selection, err) &&
              query->route->run(query, err);
    size_t damage = query->dataset->damage;
    if (is_json && query->dataset->rolled_up_until_ns)
        answer_instant(&query->out, "rolled_up_until_us", query->dataset->rolled_up_until_ns);
    store_reader_close(query->reader);
    query->reader = NULL;
    if (!ok && err->kind == ERROR_TOO_LARGE)
        error_wrap(err, "too much for one query, whose queries.max_samples is %lld",
                   (long long)pool->settings->max_samples);
    if (ok && damage)
        log_warn(pool->name, "an answer leaves out %zu damaged parts of %s", damage, query->store_path);
    if (is_json && damage) json_number(&query->out, "damaged_parts", (int64_t)damage);
    if (is_json) json_close(&query->out, '}');
    return ok;
}

static bool make_answer(struct query_pool *pool, struct query *query, struct reply *reply,
                        struct error *err) {
    if (pool->stopping || clock_monotonic_ns() >= query->deadline_ns)
        return error_set(err, ERROR_RETRYABLE, "it never began");
    if (!parse(query, err) || !read_store(pool, query, err)) return false;
    if (query->out.size > ANSWER_MOST_BYTES)
        return error_set(err, ERROR_TOO_LARGE,
                         "the answer would be larger than %s; select less, or use `profgate query`",
                         size_text(ANSWER_MOST_BYTES).text);
    if (query->file_disposition) {
        *reply = (struct reply){.content_type = query->file_type,
                                .header_name = "content-disposition",
                                .header_value = query->file_disposition};
    } else {
        query->out.failed |= query->arena.failed;
        arena_free(&query->arena);
        *reply = answer_finish_json(query->request, &query->out);
    }
    buffer_shrink(&query->out);
    return !(query->out.failed || query->arena.failed) || error_no_memory(err);
}

/* Sends the answer, if it makes one. After any allocation that was refused, the answer may be incomplete,
 * whatever the route says. */
static bool attempt(struct query_pool *pool, struct query *query, bool runs_alone, struct error *err) {
    struct query_budget *budget = &query->budget;
    struct reply reply = {0};
    query->failure_status = 0;
    if (runs_alone)
        pthread_rwlock_wrlock(&pool->running);
    else
        pthread_rwlock_rdlock(&pool->running);
    query_budget_start(budget);
    bool ok = make_answer(pool, query, &reply, err);
    query_budget_stop();
    ok = ok && !budget->shortage && query_budget_charge_answer(budget, query->request, query->out.size, err);
    if (ok) answer_send(query->request, reply, &query->out);
    query->lacked_shared_memory = budget->shortage == SHORTAGE_SHARED;
    if (budget->shortage) {
        query->failure_status = 0;
        query_budget_explain(budget, err);
    }
    /* The next to run needs the memory. */
    reset(query);
    pthread_rwlock_unlock(&pool->running);
    return ok;
}

static void explain(const struct query_pool *pool, const struct query *query, struct error *err) {
    if (err->kind == ERROR_RETRYABLE && pool->stopping)
        error_set(err, ERROR_RETRYABLE, "the viewer is stopping; ask again");
    else if (err->kind == ERROR_RETRYABLE && clock_monotonic_ns() >= query->deadline_ns)
        error_set(err, ERROR_RETRYABLE,
                  "there was no answer within queries.timeout (%s); select less, or raise that",
                  duration_text(pool->settings->timeout_ns).text);
    else if (err->kind == ERROR_RETRYABLE)
        log_warn(pool->name, "refused a query from %s: %s", query->request->peer, err->text);
    else if (err->kind == ERROR_SYSTEM || err->kind == ERROR_DAMAGED || query->failure_status == 500)
        log_warn(pool->name, "a query failed: %s", err->text);
}

/* Two queries that fit the memory only one at a time run one at a time. */
static void serve(struct query_pool *pool, struct query *query) {
    struct error err;
    for (bool runs_alone = false; !attempt(pool, query, runs_alone, &err);) {
        if (query->lacked_shared_memory && !runs_alone) {
            runs_alone = true;
        } else if (err.kind == ERROR_TOO_LARGE && query->can_drop_labels && !query->drops_labels) {
            query->drops_labels = true;
        } else {
            explain(pool, query, &err);
            return query_fail(query, &err);
        }
    }
    query_free(query);
}

/* Gives NULL once the pool is stopping and no query waits. */
static struct query *take(struct query_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    while (STAILQ_EMPTY(&pool->queue) && !pool->stopping) pthread_cond_wait(&pool->work, &pool->lock);
    struct query *query = STAILQ_FIRST(&pool->queue);
    if (query) {
        STAILQ_REMOVE_HEAD(&pool->queue, in_pool);
        pool->waiting--;
    }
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
    if (!pool) {
        error_no_memory(err);
        return NULL;
    }
    *pool = (struct query_pool){.name = name,
                                .settings = settings,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .work = PTHREAD_COND_INITIALIZER,
                                .queue = STAILQ_HEAD_INITIALIZER(pool->queue),
                                .running = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    for (; pool->thread_count < (size_t)settings->concurrency; pool->thread_count++) {
        if (thread_start(&pool->threads[pool->thread_count], "query", run, pool, err)) continue;
        query_pool_free(pool);
        return NULL;
    }
    return pool;
}

void query_pool_submit(struct query_pool *pool, struct query *query) {
    query->deadline_ns = clamped_add(clock_monotonic_ns(), pool->settings->timeout_ns);
    pthread_mutex_lock(&pool->lock);
    bool has_room = pool->waiting < QUERY_POOL_MOST_WAITING;
    if (has_room) {
        STAILQ_INSERT_TAIL(&pool->queue, query, in_pool);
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
