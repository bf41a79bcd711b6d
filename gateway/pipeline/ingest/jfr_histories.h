/* pipeline/ingest/jvms.h: what the JFR reader remembers of each JVM, until it expires or memory is short.
 * Any thread may call. */
#pragma once

#include "base/map.h"
#include "formats/jfr/jfr.h"

#include <pthread.h>

struct jvm {
    struct jfr_history history;
    uint64_t key;
    int64_t used_ns;
    size_t bytes;
    struct jvm *older, *newer;
};

struct jvms {
    pthread_mutex_t lock;
    struct map by_key;
    struct jvm *oldest, *newest;
    size_t bytes;
};

#define JVMS_EMPTY ((struct jvms){.lock = PTHREAD_MUTEX_INITIALIZER})

/* It is the caller's alone until it is given back. NULL when memory runs out. */
struct jvm *jvms_borrow(struct jvms *jvms, uint64_t key);
void jvms_give_back(struct jvms *jvms, struct jvm *jvm, int64_t now_ns); /* Accepts NULL. */

void jvms_expire(struct jvms *jvms, int64_t unused_since_ns);
size_t jvms_count(struct jvms *jvms);
void jvms_free(struct jvms *jvms);
