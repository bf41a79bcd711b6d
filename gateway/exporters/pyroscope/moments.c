#include "exporters/pyroscope/moments.h"

#include "base/clock.h"

void moments_init(struct moments *moments) {
    *moments = (struct moments){0};
    pthread_mutex_init(&moments->lock, NULL);
}

void moments_free(struct moments *moments) {
    pthread_mutex_destroy(&moments->lock);
    map_free(&moments->newer);
    map_free(&moments->older);
}

static uint64_t distance_to_next(const struct moments *moments, uint64_t key) {
    uint64_t distance = map_get(&moments->newer, key);
    return distance ? distance : map_get(&moments->older, key);
}

int64_t moments_take(struct moments *moments, uint64_t series, int64_t time_ns) {
    uint64_t wanted_ms = (uint64_t)(time_ns / NS_PER_MS), shift_ms = 0;
    pthread_mutex_lock(&moments->lock);
    if (moments->newer.count >= MOMENTS_REMEMBERED) {
        map_free(&moments->older);
        moments->older = moments->newer;
        moments->newer = (struct map){0};
    }
    for (uint64_t step; (step = distance_to_next(moments, hash_pair(series, wanted_ms + shift_ms)));)
        shift_ms += step;
    /* Out of memory, a moment goes unremembered, which is better than losing this profile for certain. */
    map_put(&moments->newer, hash_pair(series, wanted_ms + shift_ms), 1);
    map_put(&moments->newer, hash_pair(series, wanted_ms), shift_ms + 1);
    pthread_mutex_unlock(&moments->lock);
    return (int64_t)shift_ms * NS_PER_MS;
}
