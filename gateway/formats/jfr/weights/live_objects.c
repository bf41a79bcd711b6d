/* async-profiler lists the sampled objects that no collection has freed yet. Of those that are younger than
 * the last collection most are garbage, so they count only as far as older objects from the same stack have
 * survived. events.c leaves each object's age in `span_ns`. */
#include "formats/jfr/weights/samples.h"
#include "formats/jfr/weights/weights.h"

#define MOST_FOLLOWED_OBJECTS 1024

/* A sampled object may be missing from the list by a lost race. So many are missing only after a collection.
 */
#define MISSING_AFTER_A_COLLECTION 3

struct site {
    double old_bytes, young_bytes;
};

static int64_t allocation_time_of(const struct sample *object) {
    return clamped_subtract(object->time_ns, object->span_ns);
}

static int compare_latest_first(const void *left, const void *right) {
    return COMPARE(*(const int64_t *)right, *(const int64_t *)left);
}

/* The latest time by which sampled allocations are missing from the list, or the chunk's start. */
static int64_t latest_freed_ns(struct event_reader *reader, const struct profile *profile) {
    struct jfr_chunk *chunk = reader->chunk;
    const char *name = "jdk.ObjectAllocationInNewTLAB";
    int64_t *allocated = ARENA_NEW(&chunk->scratch, int64_t, jfr_count_events(chunk, name) + 1);
    int64_t *listed = ARENA_NEW(&chunk->scratch, int64_t, profile->samples.count);
    if (!allocated || !listed) return reader->batch->start_ns;
    size_t count = 0;
    struct jfr_events_of events = {.type = jfr_type_named(chunk->metadata, slice_of(name))};
    while (jfr_events_next(chunk, &events))
        allocated[count++] = jfr_event_time_ns(chunk, events.plan, events.slots);
    for (size_t i = 0; i < profile->samples.count; i++)
        listed[i] = allocation_time_of(&profile->samples.items[i]);
    qsort(allocated, count, sizeof *allocated, compare_latest_first);
    qsort(listed, profile->samples.count, sizeof *listed, compare_latest_first);
    /* Once the list is full, later objects are missing though nothing has freed them. */
    size_t first = 0;
    while (profile->samples.count >= MOST_FOLLOWED_OBJECTS && first < count && allocated[first] > listed[0])
        first++;
    for (size_t i = first, found = 0; i < count; i++) {
        while (found < profile->samples.count && listed[found] >= allocated[i]) found++;
        if (i + 1 - first >= found + MISSING_AFTER_A_COLLECTION) return allocated[i];
    }
    return reader->batch->start_ns;
}

/* Objects from before this time have been through a collection. */
static int64_t collected_until_ns(struct event_reader *reader, const struct profile *profile) {
    if (reader->stated.is_present) return reader->stated.collected_until_ns;
    int64_t until_ns = latest_freed_ns(reader, profile);
    VECTOR_EACH(pause, &reader->batch->pauses) until_ns = MAX(until_ns, pause->start_ns);
    /* async-profiler writes a summary of the heap only after a collection. */
    for (size_t i = 0; !reader->saw_agent && i < reader->batch->memory.count; i++)
        until_ns = MAX(until_ns, reader->batch->memory.items[i].time_ns);
    return until_ns;
}

/* The share of a site's young objects that will survive, if it goes on as it did. */
static double surviving_share(const struct site *site, double young_over_old_time) {
    double share = site->old_bytes * young_over_old_time / site->young_bytes;
    /* Both amounts are few samples. A site that keeps most of its objects is taken to keep all, or chance
     * would only ever lower it. */
    return share > 0.5 ? 1 : share;
}

static bool may_have_overflowed(const struct event_reader *reader, const struct profile *profile) {
    bool overflowed = profile->samples.count >= MOST_FOLLOWED_OBJECTS;
    VECTOR_EACH(memory, &reader->batch->memory)
        overflowed |= memory->heap_used / MOST_FOLLOWED_OBJECTS > reader->intervals.picking_bytes;
    return overflowed;
}

void weigh_live_objects(struct event_reader *reader) {
    struct profile *profile = sampled_profile(reader, PROFILE_LIVE);
    if (!profile) return;
    /* The JDK keeps a few hundred objects, and does not say what they stand for. */
    if (jfr_count_events(reader->chunk, "jdk.OldObjectSample")) mark_lower_bound(reader, PROFILE_LIVE);
    if (!jfr_count_events(reader->chunk, "profiler.LiveObject")) {
        VECTOR_EACH(object, &profile->samples) object->span_ns = 0;
        return;
    }
    struct site *sites = ARRAY_BY_STACK(reader, struct site);
    if (!sites) return;
    int64_t collected_ns = collected_until_ns(reader, profile), first_ns = INT64_MAX, last_ns = INT64_MIN;
    VECTOR_EACH(object, &profile->samples) {
        int64_t time_ns = allocation_time_of(object);
        first_ns = MIN(first_ns, time_ns);
        last_ns = MAX(last_ns, time_ns);
        if (time_ns < collected_ns || !object->span_ns) {
            sites[object->stack].old_bytes += (double)object->value;
        } else {
            sites[object->stack].young_bytes += (double)object->value;
        }
    }
    if (collected_ns <= first_ns || may_have_overflowed(reader, profile))
        mark_lower_bound(reader, PROFILE_LIVE);
    double young_over_old_time = (double)clamped_subtract(last_ns, collected_ns) /
                                 (double)MAX(clamped_subtract(collected_ns, first_ns), 1);
    VECTOR_EACH(object, &profile->samples) {
        if (allocation_time_of(object) >= collected_ns && object->span_ns) {
            double share = surviving_share(&sites[object->stack], young_over_old_time);
            object->value = clamp_to_integer((double)object->value * share);
            if (object->value <= 0) object->count = SAMPLE_REMOVED;
        }
        object->span_ns = 0;
    }
    remove_marked_samples(profile);
}
