/* The lock profile holds all contention, and no idleness: monitors, and parks on a lock. */
#include "formats/jfr/weights/samples.h"
#include "formats/jfr/weights/weights.h"

/* From this release on, a virtual thread leaves its carrier while it waits for a monitor. */
#define FIRST_JAVA_THAT_UNMOUNTS_AT_MONITORS 24

#define STAMPED_LOCK "java.util.concurrent.locks.StampedLock"
#define LOCK_KINDS (PROFILE_KIND_BIT(PROFILE_LOCK) | PROFILE_KIND_BIT(PROFILE_PARK))

static struct profile *lock_profile(struct event_reader *reader) {
    return batch_profile_for(reader->batch, batch_profile_type(reader->batch, PROFILE_LOCK));
}

static bool unmounts_at_monitors(const struct event_reader *reader) {
    int64_t version =
        reader->stated.java_version ? reader->stated.java_version : reader->intervals.java_version;
    if (version) return version >= FIRST_JAVA_THAT_UNMOUNTS_AT_MONITORS;
    /* The thread that mounts them again came with that release. */
    return dictionary_find_string(&reader->batch->dictionary, SLICE("VirtualThread-unblocker"));
}

/* async-profiler keeps a wait's start with the carrier. A virtual thread may end its wait on another, where
 * it finds the start of some other wait, so the duration says nothing. */
static void remove_waits_across_carriers(struct event_reader *reader, uint32_t virtual_root) {
    struct profile *profile = sampled_profile(reader, PROFILE_LOCK);
    if (!profile) return;
    const struct dictionary *dictionary = &reader->batch->dictionary;
    VECTOR_EACH(sample, &profile->samples) {
        bool is_from_agent = dictionary->threads.items[sample->thread].is_virtual;
        if (!is_from_agent && stack_has_name(dictionary, sample->stack, virtual_root))
            sample->count = SAMPLE_REMOVED;
    }
    remove_marked_samples(profile);
}

static void add_parks_on_locks(struct event_reader *reader) {
    const struct profile *parks = sampled_profile(reader, PROFILE_PARK);
    struct profile *locks = NULL;
    uint32_t last_list = 0;
    bool is_lock = false;
    for (size_t i = 0; parks && i < parks->samples.count; i++) {
        struct sample sample = parks->samples.items[i];
        if (sample.attributes != last_list) {
            last_list = sample.attributes;
            const struct value *blocker =
                dictionary_list_get(&reader->batch->dictionary, last_list, SLICE(ATTRIBUTE_OBJECT_CLASS));
            is_lock = blocker && blocker->kind == VALUE_STRING && class_is_a_lock(blocker->text);
        }
        if (is_lock && !locks) locks = lock_profile(reader);
        if (is_lock && locks) batch_add_sample(reader->batch, locks, sample);
    }
}

/* async-profiler has no event for a wait on a StampedLock, but wall samples show it. */
static void add_stamped_waits(struct event_reader *reader) {
    struct dictionary *dictionary = &reader->batch->dictionary;
    uint32_t write = dictionary_find_string(dictionary, SLICE(STAMPED_LOCK ".acquireWrite"));
    uint32_t read = dictionary_find_string(dictionary, SLICE(STAMPED_LOCK ".acquireRead"));
    const struct profile *wall = write || read ? sampled_profile(reader, PROFILE_WALL) : NULL;
    enum { UNKNOWN, ELSEWHERE, ACQUIRING };
    uint8_t *places = wall ? ARRAY_BY_STACK(reader, uint8_t) : NULL;
    struct profile *locks = places ? lock_profile(reader) : NULL;
    if (!locks) return;
    uint32_t blocker = dictionary_add_attribute(dictionary, SLICE(ATTRIBUTE_OBJECT_CLASS),
                                                value_string(SLICE(STAMPED_LOCK)), SLICE(""));
    uint32_t attributes = dictionary_list_with(dictionary, 0, blocker);
    VECTOR_EACH(sample, &wall->samples) {
        if (places[sample->stack] == UNKNOWN) {
            bool acquires = stack_has_name(dictionary, sample->stack, write) ||
                            stack_has_name(dictionary, sample->stack, read);
            places[sample->stack] = acquires ? ACQUIRING : ELSEWHERE;
        }
        if (places[sample->stack] != ACQUIRING) continue;
        /* All that is sure of the wait's real length is the time between its samples. */
        struct sample wait = *sample;
        wait.span_ns = MAX(sample->span_ns, 1);
        wait.count = 1;
        wait.attributes = attributes;
        batch_add_sample(reader->batch, locks, wait);
    }
}

void weigh_lock_waits(struct event_reader *reader) {
    bool is_profiler = reader->chunk->metadata->producer == PRODUCER_ASYNC_PROFILER;
    bool records_locks =
        is_profiler ? reader->intervals.records_locks : reader->intervals.recorded & LOCK_KINDS;
    uint32_t virtual_root =
        dictionary_find_string(&reader->batch->dictionary, SLICE("java.lang.VirtualThread.run"));
    /* Neither recorder sees a virtual thread wait off its carrier. Our agent says whether it has. */
    bool misses_waits =
        reader->stated.carrier_threads || (virtual_root && !(is_profiler && reader->stated.is_present));
    if (misses_waits && records_locks) {
        mark_lower_bound(reader, PROFILE_LOCK);
        mark_lower_bound(reader, PROFILE_PARK);
    }
    if (!(reader->options->kinds & PROFILE_KIND_BIT(PROFILE_LOCK))) return;
    if (virtual_root && is_profiler && unmounts_at_monitors(reader))
        remove_waits_across_carriers(reader, virtual_root);
    add_parks_on_locks(reader);
    if (is_profiler && records_locks) add_stamped_waits(reader);
}
