#include "answers/explain/trend.h"

#include "base/clock.h"

#include <math.h>

/* A JVM fills its caches in the first fifth of its time. The rest is cut into three parts, and the lowest
 * point of each must lie above that of the one before, by a fifth of the whole rise at least. */
#define SETTLING_DIVISOR 5
#define PARTS 3
#define LEAST_STEP_SHARE 0.2

/* The floor varies by less than this share with what the survivor spaces hold. */
#define LEAST_OLD_FALL_SHARE 0.05

/* Every collector has turned to its old generation by the time that it fills so much of the heap. */
#define CROWDED_SHARE 0.7

#define LONGEST_WAIT_FOR_LISTING_NS (5 * NS_PER_S)

/* -1 if that reading says nothing of the floor. */
static int64_t floor_at(const struct store_jvm *jvm, size_t at, enum memory_area area,
                        int64_t resident_heap) {
    const struct jvm_memory *point = &jvm->memory.items[at];
    if (area == AREA_METASPACE) return point->metaspace_used;
    if (area == AREA_HEAP || area == AREA_LIVE_HEAP)
        return at && point->heap_used < point[-1].heap_used ? point->heap_used : -1;
    if (resident_heap < 0) return -1;
    return clamped_subtract(point->resident, clamped_add(resident_heap, MAX(point->metaspace_committed, 0)));
}

/* Follows a JVM's readings in the order of time, and tells when its old generation was collected. */
struct old_collections {
    size_t next_pause;
    int64_t pause_ns;     /* The start of the latest. */
    bool knows_rate;      /* No pause lay between the last two readings. */
    double bytes_a_ns;    /* The rate of allocation between those. */
    double largest_step;  /* Between any two readings. */
    double highest_floor; /* Since the old generation was collected, the floor has been at least so high. */
    int64_t last_ns;      /* When that was. It is 0 before the first time. */
};

/* Says whether one of the pauses up to that time covered the old generation. */
static bool pass_pauses(struct old_collections *old, const struct store_jvm *jvm, int64_t time_ns) {
    bool covers_old = false;
    for (; old->next_pause < jvm->pauses.count; old->next_pause++) {
        const struct store_pause *pause = &jvm->pauses.items[old->next_pause];
        if (pause->start_ns > time_ns) break;
        old->pause_ns = pause->start_ns;
        covers_old |= pause->covers_old;
    }
    return covers_old;
}

/* Before JDK 20, G1's cycles show only in a fall of the floor. `at` is not 0. */
static void follow_old_collections(struct old_collections *old, const struct store_jvm *jvm, size_t at) {
    const struct jvm_memory *point = &jvm->memory.items[at], *last = point - 1;
    double used = (double)point->heap_used, step = used - (double)last->heap_used;
    bool is_collected = pass_pauses(old, jvm, point->time_ns);
    bool follows_pause = old->pause_ns > last->time_ns;
    old->largest_step = fmax(old->largest_step, step);
    if (step < 0) {
        /* A reading also has what was allocated since the collection. */
        double allocated = old->largest_step;
        if (old->knows_rate && follows_pause)
            allocated = old->bytes_a_ns * (double)clamped_subtract(point->time_ns, old->pause_ns);
        is_collected |= used < (1 - LEAST_OLD_FALL_SHARE) * old->highest_floor;
        is_collected |= point->heap_max > 0 && used - allocated > CROWDED_SHARE * (double)point->heap_max;
        old->highest_floor = fmax(is_collected ? 0 : old->highest_floor, used - allocated);
    }
    if (is_collected) old->last_ns = point->time_ns;
    old->knows_rate = !follows_pause && step >= 0;
    old->bytes_a_ns = step / (double)MAX(clamped_subtract(point->time_ns, last->time_ns), 1);
}

static size_t part_at(int64_t time_ns, int64_t start_ns, int64_t length_ns) {
    size_t part = (size_t)share_of(PARTS, clamped_subtract(time_ns, start_ns), length_ns);
    return MIN(part, PARTS - 1);
}

/* With `is_heap_whole`, all of the committed heap is taken to be resident, and else what has been used of it.
 */
static struct memory_trend trend_of(const struct store_jvm *jvm, enum memory_area area, bool is_heap_whole) {
    struct memory_trend trend = {0};
    if (jvm->memory.count < 2) return trend;
    int64_t end_ns = jvm->memory.items[jvm->memory.count - 1].time_ns;
    int64_t settled_ns =
        clamped_add(jvm->first_ns, clamped_subtract(end_ns, jvm->first_ns) / SETTLING_DIVISOR);
    int64_t start_ns = MAX(jvm->memory.items->time_ns, settled_ns), lowest[PARTS] = {-1, -1, -1},
            times_ns[PARTS] = {0};
    trend.length_ns = clamped_subtract(end_ns, start_ns);
    int64_t resident_heap = 0;
    struct old_collections old = {0};
    for (size_t at = 0; trend.length_ns > 0 && at < jvm->memory.count; at++) {
        const struct jvm_memory *point = &jvm->memory.items[at];
        resident_heap =
            MIN(is_heap_whole ? INT64_MAX : MAX(resident_heap, point->heap_used), point->heap_committed);
        int64_t time_ns = point->time_ns, bytes = floor_at(jvm, at, area, resident_heap);
        if (area == AREA_LIVE_HEAP && at) follow_old_collections(&old, jvm, at);
        if (time_ns < start_ns || bytes < 0) continue;
        size_t part = part_at(time_ns, start_ns, trend.length_ns);
        bool follows_old_collection =
            old.last_ns >= start_ns && part_at(old.last_ns, start_ns, trend.length_ns) == part;
        if (area == AREA_LIVE_HEAP && !follows_old_collection) continue;
        if (lowest[part] >= 0 && bytes >= lowest[part]) continue;
        lowest[part] = bytes;
        times_ns[part] = time_ns;
    }
    trend.is_known = lowest[0] >= 0 && lowest[1] >= 0 && lowest[2] >= 0;
    if (!trend.is_known) return trend;
    trend.first_bytes = (double)lowest[0];
    trend.last_bytes = (double)lowest[2];
    double rise = trend.last_bytes - trend.first_bytes;
    trend.bytes_a_second = rise * NS_PER_S / (double)MAX(clamped_subtract(times_ns[2], times_ns[0]), 1);
    trend.is_rising =
        rise > 0 && (double)MIN(lowest[1] - lowest[0], lowest[2] - lowest[1]) >= LEAST_STEP_SHARE * rise;
    return trend;
}

/* The process also grows when the heap touches pages that it had committed. So native memory must rise by
 * both estimates of the resident heap, and the slower rise counts. */
struct memory_trend trend_find(const struct store_jvm *jvm, enum memory_area area) {
    struct memory_trend by_use = trend_of(jvm, area, false);
    if (area != AREA_NATIVE || !by_use.is_rising) return by_use;
    struct memory_trend by_size = trend_of(jvm, area, true);
    return by_size.is_known && by_size.bytes_a_second < by_use.bytes_a_second ? by_size : by_use;
}

int64_t heap_after_full_collection(const struct store_jvm *jvm, int64_t time_ns) {
    int64_t collected_ns = 0;
    VECTOR_EACH(pause, &jvm->pauses)
        if (pause->is_full && pause->start_ns <= time_ns &&
            clamped_subtract(time_ns, pause->start_ns) <= LONGEST_WAIT_FOR_LISTING_NS)
            collected_ns = clamped_add(pause->start_ns, pause->length_ns / 2);
    VECTOR_EACH(point, &jvm->memory)
        if (collected_ns && point->time_ns >= collected_ns) return point->heap_used;
    return -1;
}
