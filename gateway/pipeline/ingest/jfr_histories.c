#include "pipeline/ingest/jfr_histories.h"

#include "base/log.h"
#include "pipeline/api/memory.h"

static void take_out(struct jfr_histories *histories, struct history_entry *jvm) {
    map_remove(&histories->by_key, jvm->key);
    *(jvm->older ? &jvm->older->newer : &histories->oldest) = jvm->newer;
    *(jvm->newer ? &jvm->newer->older : &histories->newest) = jvm->older;
    histories->bytes -= jvm->bytes;
    memory_refund(MEMORY_HELD, jvm->bytes);
}

static void jvm_free(struct history_entry *jvm) {
    jfr_history_free(&jvm->history);
    free(jvm);
}

static void forget(struct jfr_histories *histories, struct history_entry *jvm) {
    take_out(histories, jvm);
    jvm_free(jvm);
}

struct history_entry *jfr_histories_borrow(struct jfr_histories *histories, uint64_t key) {
    pthread_mutex_lock(&histories->lock);
    struct history_entry *jvm = map_get_pointer(&histories->by_key, key);
    if (jvm) take_out(histories, jvm);
    pthread_mutex_unlock(&histories->lock);
    if (!jvm && (jvm = calloc(1, sizeof *jvm))) jvm->key = key;
    return jvm;
}

static void put_in(struct jfr_histories *histories, struct history_entry *jvm) {
    jvm->older = histories->newest;
    jvm->newer = NULL;
    *(histories->newest ? &histories->newest->newer : &histories->oldest) = jvm;
    histories->newest = jvm;
    histories->bytes += jvm->bytes;
    memory_charge(MEMORY_HELD, jvm->bytes);
}

void jfr_histories_give_back(struct jfr_histories *histories, struct history_entry *jvm, int64_t now_ns) {
    if (!jvm) return;
    jvm->used_ns = now_ns;
    jvm->bytes = sizeof *jvm + 4 * sizeof(struct map_entry) + jfr_history_bytes(&jvm->history);
    size_t room = memory_limit(MEMORY_HELD) / 4;
    pthread_mutex_lock(&histories->lock);
    struct history_entry *twin = map_get_pointer(&histories->by_key, jvm->key);
    if (twin) forget(histories, twin);
    bool crowded = histories->bytes + jvm->bytes > room;
    while (jvm->bytes <= room && histories->oldest && histories->bytes + jvm->bytes > room)
        forget(histories, histories->oldest);
    if (jvm->bytes <= room && map_put_pointer(&histories->by_key, jvm->key, jvm))
        put_in(histories, jvm);
    else
        jvm_free(jvm);
    pthread_mutex_unlock(&histories->lock);
    if (crowded)
        log_warn(NULL,
                 "forgot a JVM's sampling intervals early, for want of memory; raise service.memory_budget");
}

void jfr_histories_expire(struct jfr_histories *histories, int64_t unused_since_ns) {
    pthread_mutex_lock(&histories->lock);
    while (histories->oldest && histories->oldest->used_ns < unused_since_ns)
        forget(histories, histories->oldest);
    if (!histories->oldest) map_free(&histories->by_key);
    pthread_mutex_unlock(&histories->lock);
}

size_t jfr_histories_count(struct jfr_histories *histories) {
    pthread_mutex_lock(&histories->lock);
    size_t count = histories->by_key.count;
    pthread_mutex_unlock(&histories->lock);
    return count;
}

void jfr_histories_free(struct jfr_histories *histories) {
    jfr_histories_expire(histories, INT64_MAX);
}
