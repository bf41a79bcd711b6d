/* CPU samples weigh the time that threads really used, where the chunk tells it. */
#include "base/clock.h"
#include "formats/jfr/weights/samples.h"
#include "formats/jfr/weights/weights.h"

#define FRAME_NAME_NOT_SAMPLED "[not sampled]"

/* The JDK's sampler stops a round at this many threads. */
#define JDK_THREADS_A_ROUND 5
#define FEWEST_SAMPLES_OF_A_RUNNING_THREAD 10

/* With more than a tenth of the time in no method, a method's own may be that much too low. */
#define TOLERATED_UNSAMPLED_DIVISOR 10

static void add_unsampled_time(struct event_reader *reader, struct profile *profile) {
    int64_t total_ns = reader->stated.unsampled_cpu_ns;
    VECTOR_EACH(sample, &profile->samples) total_ns = clamped_add(total_ns, sample->value);
    if (reader->stated.unsampled_cpu_ns > total_ns / TOLERATED_UNSAMPLED_DIVISOR)
        mark_lower_bound(reader, PROFILE_CPU);
    struct dictionary *dictionary = &reader->batch->dictionary;
    struct function function = {.name = dictionary_add_string(dictionary, SLICE(FRAME_NAME_NOT_SAMPLED))};
    struct location location = {.function = dictionary_add_function(dictionary, &function)};
    uint32_t frame = dictionary_add_location(dictionary, &location);
    batch_add_sample(reader->batch, profile,
                     (struct sample){.time_ns = reader->batch->start_ns,
                                     .value = reader->stated.unsampled_cpu_ns,
                                     .stack = dictionary_add_stack(dictionary, &frame, 1)});
}

static void apply_stated_weights(struct event_reader *reader, struct profile *profile) {
    struct jfr_chunk *chunk = reader->chunk;
    int64_t *weights = ARRAY_BY_THREAD(reader, int64_t);
    if (!weights) return;
    /* An event may name a thread that no sample has, and so add it to the dictionary. */
    size_t threads = reader->batch->dictionary.threads.count;
    struct jfr_events_of events = {.type = jfr_type_named(chunk->metadata, SLICE("profgate.ThreadSampling"))};
    while (jfr_events_next(chunk, &events)) {
        uint32_t thread = thread_of_event(reader, &events);
        if (thread < threads)
            weights[thread] = jfr_number(chunk, events.plan, events.slots, SAMPLING_CPU_WEIGHT);
    }
    VECTOR_EACH(sample, &profile->samples)
        sample->value = weights[sample->thread] > 0 ? weights[sample->thread] : reader->stated.cpu_weight_ns;
    if (reader->stated.unsampled_cpu_ns > 0) add_unsampled_time(reader, profile);
}

/* Whether most distances between a thread's samples are multiples of the tick. */
static bool fits_tick(struct sample *const *order, size_t count, int64_t tick_ns) {
    const size_t fewest_gaps = 20;
    const int64_t longest_gap_ns = 200 * NS_PER_MS, slack_ns = tick_ns / 10;
    size_t gaps = 0, fitting = 0;
    for (size_t i = 1; i < count; i++) {
        int64_t gap_ns = clamped_subtract(order[i]->time_ns, order[i - 1]->time_ns);
        if (order[i]->thread != order[i - 1]->thread || gap_ns > longest_gap_ns) continue;
        gaps++;
        fitting += gap_ns > slack_ns && (gap_ns + slack_ns) % tick_ns <= 2 * slack_ns;
    }
    /* By chance, a fifth would fit. */
    return gaps >= fewest_gaps && 5 * fitting >= 3 * gaps;
}

/* ctimer and itimer fire at the kernel's ticks only, however short their interval is. */
static void weigh_by_kernel_tick(struct event_reader *reader, struct profile *profile) {
    static const int64_t ticks_a_second[] = {100, 250, 300, 1000};
    if (profile->period >= NS_PER_S / ticks_a_second[0]) return;
    struct sample **order = samples_by_thread(reader, profile);
    for (size_t i = 0; order && i < COUNT_OF(ticks_a_second); i++) {
        int64_t tick_ns = NS_PER_S / ticks_a_second[i];
        if (tick_ns <= profile->period || !fits_tick(order, profile->samples.count, tick_ns)) continue;
        profile->period = tick_ns;
        VECTOR_EACH(sample, &profile->samples) sample->value = tick_ns;
    }
}

static void check_running_threads(struct event_reader *reader, const struct profile *profile) {
    size_t *samples = ARRAY_BY_THREAD(reader, size_t);
    if (!samples) return;
    size_t running = 0;
    VECTOR_EACH(sample, &profile->samples)
        running += ++samples[sample->thread] == FEWEST_SAMPLES_OF_A_RUNNING_THREAD;
    if (running > JDK_THREADS_A_ROUND) mark_lower_bound(reader, PROFILE_CPU);
}

static uint64_t moment_key(const struct sample *sample, int64_t earlier_ms) {
    return (uint64_t)sample->thread << 32 | (uint32_t)(sample->time_ns / NS_PER_MS - earlier_ms);
}

/* A thread that gets its core back often has both samplers' signals waiting. The CPU sampler's handler then
 * runs on top of the wall sampler's, and sees nothing else. The wall sample that follows has the stack of
 * both. */
static void restore_hidden_stacks(struct event_reader *reader, const struct profile *cpu) {
    struct dictionary *dictionary = &reader->batch->dictionary;
    uint32_t handler = dictionary_find_string(dictionary, SLICE("WallClock::signalHandler"));
    const struct profile *wall = handler ? sampled_profile(reader, PROFILE_WALL) : NULL;
    bool *hides = wall ? ARRAY_BY_THREAD(reader, bool) : NULL;
    if (!hides) return;
    struct map hidden = {0}; /* By thread and millisecond. */
    VECTOR_EACH(sample, &cpu->samples) {
        if (leaf_name_of(dictionary, sample->stack) != handler) continue;
        hides[sample->thread] = true;
        dictionary->failed |= !map_put_pointer(&hidden, moment_key(sample, 0), sample);
    }
    for (size_t i = 0; hidden.count && i < wall->samples.count; i++) {
        const struct sample *next = &wall->samples.items[i];
        for (int64_t earlier_ms = 0; hides[next->thread] && earlier_ms <= 1; earlier_ms++) {
            struct sample *sample = map_get_pointer(&hidden, moment_key(next, earlier_ms));
            if (sample && sample->time_ns <= next->time_ns) sample->stack = next->stack;
        }
    }
    map_free(&hidden);
}

void weigh_cpu_time(struct event_reader *reader) {
    struct profile *profile = sampled_profile(reader, PROFILE_CPU);
    /* Those of the JDK's CPU-time sampler carry their own weights. */
    if (!profile || jfr_count_events(reader->chunk, "jdk.CPUTimeSample")) return;
    if (reader->stated.cpu_weight_ns > 0) {
        apply_stated_weights(reader, profile);
    } else if (reader->chunk->metadata->producer == PRODUCER_JDK) {
        check_running_threads(reader, profile);
    } else {
        restore_hidden_stacks(reader, profile);
        if (reader->intervals.fires_at_ticks) weigh_by_kernel_tick(reader, profile);
    }
}
