#include "pipeline/ingest/duplicates.h"

#include "base/clock.h"
#include "pipeline/api/memory.h"
#include "pipeline/storage/storage.h"

/* A digest takes up to 64 bytes in a map, so both generations take at most a sixteenth of the budget. */
#define BUDGET_BYTES_A_DIGEST 2048

static void recharge(struct duplicates *duplicates) {
    size_t bytes = (duplicates->newer.capacity + duplicates->older.capacity) * sizeof(struct map_entry);
    memory_charge(MEMORY_HELD, bytes);
    memory_refund(MEMORY_HELD, duplicates->charged);
    duplicates->charged = bytes;
}

static void start_generation(struct duplicates *duplicates, int64_t now_ns) {
    map_free(&duplicates->older);
    duplicates->older = duplicates->newer;
    duplicates->newer = (struct map){0};
    duplicates->started_ns = now_ns;
    recharge(duplicates);
}

bool duplicates_contain(struct duplicates *duplicates, uint64_t digest) {
    pthread_mutex_lock(&duplicates->lock);
    bool found = map_get(&duplicates->newer, digest) || map_get(&duplicates->older, digest);
    pthread_mutex_unlock(&duplicates->lock);
    return found;
}

void duplicates_add(struct duplicates *duplicates, uint64_t digest) {
    pthread_mutex_lock(&duplicates->lock);
    if (!duplicates->started_ns ||
        duplicates->newer.count >= MIN(memory_budget() / BUDGET_BYTES_A_DIGEST, STORAGE_MOST_DIGESTS))
        start_generation(duplicates, clock_monotonic_ns());
    if (map_put(&duplicates->newer, digest, 1)) recharge(duplicates);
    pthread_mutex_unlock(&duplicates->lock);
}

void duplicates_expire(struct duplicates *duplicates, int64_t now_ns, int64_t window_ns) {
    pthread_mutex_lock(&duplicates->lock);
    if (now_ns - duplicates->started_ns >= window_ns) start_generation(duplicates, now_ns);
    pthread_mutex_unlock(&duplicates->lock);
}

void duplicates_free(struct duplicates *duplicates) {
    map_free(&duplicates->newer);
    map_free(&duplicates->older);
    recharge(duplicates);
}
