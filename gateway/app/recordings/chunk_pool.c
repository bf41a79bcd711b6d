#include "app/recordings/chunk_pool.h"

#include "base/machine.h"

#include <pthread.h>

#define MOST_WORKERS 16
#define MOST_JOBS 32
#define MOST_BYTES (24 * MIB) /* The chunks in flight take at most this, unless one alone is larger. */
#define LARGEST_KEPT_BUFFER MIB

struct chunk_pool {
    const struct jfr_options *options;
    struct jfr_reader *reader; /* The calling thread's. */
    pthread_mutex_t lock;
    pthread_cond_t submitted, finished;
    struct chunk_job jobs[MOST_JOBS];
    size_t oldest, started, end; /* They count up for ever. */
    size_t bytes;
    pthread_t workers[MOST_WORKERS];
    size_t worker_count, most_workers;
    bool stopping;
};

/* Called with the lock held. */
static void run_next(struct chunk_pool *pool, struct jfr_reader *reader, struct jfr_history *history) {
    struct chunk_job *job = &pool->jobs[pool->started++ % MOST_JOBS];
    pthread_mutex_unlock(&pool->lock);
    job->ok = jfr_read(reader, pool->options, history ? history : &job->history, buffer_slice(&job->bytes),
                       &job->batch, &job->err);
    pthread_mutex_lock(&pool->lock);
    job->done = true;
    pthread_cond_signal(&pool->finished);
}

static void *work(void *context) {
    struct chunk_pool *pool = context;
    struct jfr_reader *reader = jfr_reader_new();
    pthread_mutex_lock(&pool->lock);
    while (reader && !pool->stopping) {
        if (pool->started < pool->end) {
            run_next(pool, reader, NULL);
        } else {
            pthread_cond_wait(&pool->submitted, &pool->lock);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    jfr_reader_free(reader);
    return NULL;
}

struct chunk_pool *chunk_pool_new(const struct jfr_options *options) {
    struct chunk_pool *pool = calloc(1, sizeof *pool);
    if (!pool) return NULL;
    pool->options = options;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->submitted, NULL);
    pthread_cond_init(&pool->finished, NULL);
    /* The calling thread reads chunks too, whenever it would wait. */
    pool->most_workers = MIN(machine_cpus() - 1, MOST_WORKERS);
    pool->reader = jfr_reader_new();
    if (pool->reader) return pool;
    chunk_pool_free(pool);
    return NULL;
}

void chunk_pool_free(struct chunk_pool *pool) {
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->submitted);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->worker_count; i++) pthread_join(pool->workers[i], NULL);
    for (struct chunk_job *job = pool->jobs; job < pool->jobs + MOST_JOBS; job++) {
        buffer_free(&job->bytes);
        jfr_history_free(&job->history);
        batch_release(job->batch);
    }
    jfr_reader_free(pool->reader);
    pthread_cond_destroy(&pool->submitted);
    pthread_cond_destroy(&pool->finished);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

struct chunk_job *chunk_pool_make_room(struct chunk_pool *pool, size_t size) {
    struct buffer *spent = &pool->jobs[(pool->oldest + MOST_JOBS - 1) % MOST_JOBS].bytes;
    size_t jobs = pool->end - pool->oldest,
           most_jobs = MIN(4 * pool->most_workers + 1, (size_t)MOST_JOBS - 1);
    if (spent->capacity > LARGEST_KEPT_BUFFER) buffer_free(spent);
    if (!jobs || (jobs < most_jobs && size <= MOST_BYTES && pool->bytes + size <= MOST_BYTES)) return NULL;
    struct chunk_job *job = &pool->jobs[pool->oldest++ % MOST_JOBS];
    pthread_mutex_lock(&pool->lock);
    while (!job->done) {
        if (pool->started < pool->end) {
            run_next(pool, pool->reader, NULL);
        } else {
            pthread_cond_wait(&pool->finished, &pool->lock);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    pool->bytes -= job->bytes.size;
    return job;
}

bool chunk_pool_submit(struct chunk_pool *pool, struct stream *stream, size_t size, uint64_t offset,
                       struct jfr_history *history) {
    struct chunk_job *job = &pool->jobs[pool->end % MOST_JOBS];
    /* Each chunk's frees meet the allocations of all before it. */
    bool in_turn = pool->options->kinds & PROFILE_KIND_BIT(PROFILE_NATIVE_LIVE);
    job->offset = offset;
    job->done = false;
    /* The memory of the job that ended last is the likeliest to be in the processor's cache. */
    struct buffer *spent = &pool->jobs[(pool->oldest + MOST_JOBS - 1) % MOST_JOBS].bytes;
    if (!job->bytes.data) {
        job->bytes = *spent;
        *spent = (struct buffer){0};
    }
    stream_take_into(stream, size, &job->bytes);
    const struct slice chunk = buffer_slice(&job->bytes);
    if (job->bytes.failed || (!in_turn && !jfr_history_advance(pool->reader, history, chunk, &job->history)))
        return false;
    pool->bytes += chunk.size;
    pthread_mutex_lock(&pool->lock);
    pool->end++;
    if (in_turn) {
        run_next(pool, pool->reader, history);
    } else if (pool->end - pool->started > 1 && pool->worker_count < pool->most_workers) {
        pool->worker_count += pthread_create(&pool->workers[pool->worker_count], NULL, work, pool) == 0;
    }
    pthread_cond_signal(&pool->submitted);
    pthread_mutex_unlock(&pool->lock);
    return true;
}
