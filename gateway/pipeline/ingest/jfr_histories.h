/* pipeline/ingest/jfr_histories.h: what the JFR reader remembers of each JVM, until it expires or memory is
 * short. Any thread may call. */
#pragma once

#include "base/map.h"
#include "formats/jfr/jfr.h"

#include <pthread.h>

struct history_entry {
    struct jfr_history history;
    uint64_t key;
    int64_t used_ns;
    size_t bytes;
    struct history_entry *older, *newer;
};

struct jfr_histories {
    pthread_mutex_t lock;
    struct map by_key;
    struct history_entry *oldest, *newest;
    size_t bytes;
};

#define JFR_HISTORIES_EMPTY ((struct jfr_histories){.lock = PTHREAD_MUTEX_INITIALIZER})

/* It is the caller's alone until it is given back. NULL when memory runs out. */
struct history_entry *jfr_histories_borrow(struct jfr_histories *histories, uint64_t key);
void jfr_histories_give_back(struct jfr_histories *histories, struct history_entry *jvm,
                             int64_t now_ns); /* Accepts NULL. */

void jfr_histories_expire(struct jfr_histories *histories, int64_t unused_since_ns);
size_t jfr_histories_count(struct jfr_histories *histories);
void jfr_histories_free(struct jfr_histories *histories);
