/* pipeline/ingest/duplicates.h: the digests of the chunks that were taken lately. Any thread may call.
 * It keeps two generations, and starts a new one after the window, or when the newer is full. */
#pragma once

#include "base/map.h"

#include <pthread.h>

struct duplicates {
    pthread_mutex_t lock;
    struct map newer, older;
    int64_t started_ns; /* Of the newer. */
    size_t charged;
};

#define DUPLICATES_EMPTY ((struct duplicates){.lock = PTHREAD_MUTEX_INITIALIZER})

bool duplicates_contain(struct duplicates *duplicates, uint64_t digest);
void duplicates_add(struct duplicates *duplicates, uint64_t digest); /* Without memory, it forgets. */
void duplicates_expire(struct duplicates *duplicates, int64_t now_ns, int64_t window_ns);
void duplicates_free(struct duplicates *duplicates);
