#include "pipeline/ingest/jvms.h"

#include "base/log.h"
#include "pipeline/api/memory.h"

static void take_out(struct jvms *jvms, struct jvm *jvm) {
    map_remove(&jvms->by_key, jvm->key);
    *(jvm->older ? &jvm->older->newer : &jvms->oldest) = jvm->newer;
    *(jvm->newer ? &jvm->newer->older : &jvms->newest) = jvm->older;
    jvms->bytes -= jvm->bytes;
    memory_refund(MEMORY_HELD, jvm->bytes);
}

static void jvm_free(struct jvm *jvm) {
    jfr_history_free(&jvm->history);
    free(jvm);
}

static void forget(struct jvms *jvms, struct jvm *jvm) {
    take_out(jvms, jvm);
    jvm_free(jvm);
}

struct jvm *jvms_borrow(struct jvms *jvms, uint64_t key) {
    pthread_mutex_lock(&jvms->lock);
    struct jvm *jvm = map_get_pointer(&jvms->by_key, key);
    if (jvm) take_out(jvms, jvm);
    pthread_mutex_unlock(&jvms->lock);
    if (!jvm && (jvm = calloc(1, sizeof *jvm))) jvm->key = key;
    return jvm;
}

static void put_in(struct jvms *jvms, struct jvm *jvm) {
    jvm->older = jvms->newest;
    jvm->newer = NULL;
    *(jvms->newest ? &jvms->newest->newer : &jvms->oldest) = jvm;
    jvms->newest = jvm;
    jvms->bytes += jvm->bytes;
    memory_charge(MEMORY_HELD, jvm->bytes);
}

void jvms_give_back(struct jvms *jvms, struct jvm *jvm, int64_t now_ns) {
    if (!jvm) return;
    jvm->used_ns = now_ns;
    jvm->bytes = sizeof *jvm + 4 * sizeof(struct map_entry) + jfr_history_bytes(&jvm->history);
    size_t room = memory_limit(MEMORY_HELD) / 4;
    pthread_mutex_lock(&jvms->lock);
    struct jvm *twin = map_get_pointer(&jvms->by_key, jvm->key);
    if (twin) forget(jvms, twin);
    bool crowded = jvms->bytes + jvm->bytes > room;
    while (jvm->bytes <= room && jvms->oldest && jvms->bytes + jvm->bytes > room) forget(jvms, jvms->oldest);
    if (jvm->bytes <= room && map_put_pointer(&jvms->by_key, jvm->key, jvm))
        put_in(jvms, jvm);
    else
        jvm_free(jvm);
    pthread_mutex_unlock(&jvms->lock);
    if (crowded)
        log_warn(NULL,
                 "forgot a JVM's sampling intervals early, for want of memory; raise service.memory_budget");
}

void jvms_expire(struct jvms *jvms, int64_t unused_since_ns) {
    pthread_mutex_lock(&jvms->lock);
    while (jvms->oldest && jvms->oldest->used_ns < unused_since_ns) forget(jvms, jvms->oldest);
    if (!jvms->oldest) map_free(&jvms->by_key);
    pthread_mutex_unlock(&jvms->lock);
}

size_t jvms_count(struct jvms *jvms) {
    pthread_mutex_lock(&jvms->lock);
    size_t count = jvms->by_key.count;
    pthread_mutex_unlock(&jvms->lock);
    return count;
}

void jvms_free(struct jvms *jvms) {
    jvms_expire(jvms, INT64_MAX);
}
