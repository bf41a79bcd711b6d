/* A jdk.ObjectAllocationSample weighs all that its thread has allocated since its last one. So a thread's
 * first also carries what it allocated before the recording. */
#include "formats/jfr/weights/samples.h"
#include "formats/jfr/weights/weights.h"

/* Weights are spread about exponentially, so a true one is hardly ever this many times the largest of the
 * others. */
#define OUTLIER_FACTOR 4
#define FEWEST_SAMPLES_TO_COMPARE 20

struct thread_allocations {
    struct sample *first;
    int64_t later_bytes; /* Of its other samples. */
    /* What the JVM had counted for the thread before its first sample and after it; 0 if unknown. */
    int64_t counted_before, counted_after;
};

static void read_counters(struct event_reader *reader, struct thread_allocations *threads, size_t count) {
    struct jfr_chunk *chunk = reader->chunk;
    struct jfr_events_of events = {
        .type = jfr_type_named(chunk->metadata, SLICE("jdk.ThreadAllocationStatistics"))};
    while (jfr_events_next(chunk, &events)) {
        uint32_t index = thread_of_event(reader, &events);
        if (index >= count || !threads[index].first) continue;
        struct thread_allocations *thread = &threads[index];
        int64_t bytes = MAX(jfr_number(chunk, events.plan, events.slots, COUNTER_TOTAL), 0);
        /* The count at a chunk's start is taken a moment after it, when a sample may have come already. */
        int64_t time_ns = jfr_event_time_ns(chunk, events.plan, events.slots);
        bool is_at_start = clamped_subtract(time_ns, reader->batch->start_ns) <
                           clamped_subtract(reader->batch->end_ns, time_ns);
        if (!is_at_start) {
            thread->counted_after = MAX(thread->counted_after, bytes);
        } else if (!thread->counted_before || bytes < thread->counted_before) {
            thread->counted_before = bytes;
        }
    }
}

/* `largest` is that of the samples which are not their thread's first, or 0 if there are too few. */
static int64_t own_bytes(const struct thread_allocations *thread, int64_t largest) {
    int64_t weight = thread->first->value;
    if (thread->counted_before && weight >= thread->counted_before) return weight - thread->counted_before;
    if (!largest || weight / OUTLIER_FACTOR <= largest) return weight;
    if (!thread->counted_after) return largest;
    int64_t unexplained =
        clamped_subtract(thread->counted_after - thread->counted_before, thread->later_bytes);
    return MAX(0, MIN(weight, unexplained));
}

void weigh_first_allocations(struct event_reader *reader) {
    struct profile *profile = sampled_profile(reader, PROFILE_ALLOC_SAMPLE);
    /* An agent that states its sampling has corrected them itself. */
    if (!profile || reader->stated.is_present || reader->chunk->metadata->producer != PRODUCER_JDK) return;
    size_t count = reader->batch->dictionary.threads.count;
    struct thread_allocations *threads = ARRAY_BY_THREAD(reader, struct thread_allocations);
    struct sample **order = samples_by_thread(reader, profile);
    if (!threads || !order) return;
    int64_t largest = 0;
    size_t later_samples = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct thread_allocations *thread = &threads[order[i]->thread];
        if (thread->first) {
            thread->later_bytes = clamped_add(thread->later_bytes, order[i]->value);
            largest = MAX(largest, order[i]->value);
            later_samples++;
        } else {
            thread->first = order[i];
        }
    }
    if (later_samples < FEWEST_SAMPLES_TO_COMPARE) largest = 0;
    read_counters(reader, threads, count);
    for (size_t i = 0; i < count; i++) {
        /* A virtual thread's samples go on from its carrier's, so its first is like any other. */
        if (threads[i].first && !reader->batch->dictionary.threads.items[i].is_virtual)
            threads[i].first->value = own_bytes(&threads[i], largest);
    }
}
