#include "pipeline/api/memory.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>

/* The last fifth is for code, connections, and batches on their way through a worker. */
static const size_t percent_of_budget[MEMORY_SHARE_COUNT] = {25, 30, 25};
static atomic_size_t budget = SIZE_MAX, used[MEMORY_SHARE_COUNT];

void memory_set_budget(size_t bytes) {
    budget = bytes;
}

size_t memory_budget(void) {
    return budget;
}

size_t memory_limit(enum memory_share share) {
    return budget / 100 * percent_of_budget[share];
}

size_t memory_used(enum memory_share share) {
    return used[share];
}

bool memory_try_charge(enum memory_share share, size_t bytes) {
    size_t limit = memory_limit(share), before = used[share];
    do {
        if (bytes > limit || before > limit - bytes) return false;
    } while (!atomic_compare_exchange_weak(&used[share], &before, before + bytes));
    return true;
}

void memory_charge(enum memory_share share, size_t bytes) {
    used[share] += bytes;
}

void memory_refund(enum memory_share share, size_t bytes) {
    used[share] -= bytes;
}

static struct {
    pthread_mutex_t turn; /* Kept while waiting, so that small chunks cannot starve a large one. */
    pthread_mutex_t lock;
    pthread_cond_t returned;
    size_t lent;
} decoding = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};

void memory_borrow_to_decode(size_t bytes) {
    pthread_mutex_lock(&decoding.turn);
    pthread_mutex_lock(&decoding.lock);
    while (decoding.lent && decoding.lent + bytes > memory_limit(MEMORY_REQUESTS))
        pthread_cond_wait(&decoding.returned, &decoding.lock);
    decoding.lent += bytes;
    pthread_mutex_unlock(&decoding.lock);
    pthread_mutex_unlock(&decoding.turn);
    memory_charge(MEMORY_REQUESTS, bytes);
}

void memory_return_from_decoding(size_t bytes) {
    /* It would stay in this worker's heap, while the next worker took as much again. */
    if (bytes > memory_limit(MEMORY_REQUESTS) / 4) malloc_trim(0);
    memory_refund(MEMORY_REQUESTS, bytes);
    pthread_mutex_lock(&decoding.lock);
    decoding.lent -= bytes;
    pthread_cond_signal(&decoding.returned);
    pthread_mutex_unlock(&decoding.lock);
}
