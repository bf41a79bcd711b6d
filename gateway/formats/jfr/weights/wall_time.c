/* Wall samples weigh the time that has really passed. The sampler skips turns when it lacks a core, and a
 * thread that lacks one takes all the signals that came meanwhile as one, when it runs again.
 *
 * So a sample stands for the whole turns since its thread's last one. What is left over is how late it was,
 * which belongs to whatever the thread did next, and goes to the next sample. */
#include "base/clock.h"
#include "formats/jfr/weights/samples.h"
#include "formats/jfr/weights/weights.h"

/* A sample within this part of an interval of its turn is on time. Less than that is carried on, so that most
 * samples weigh the same, which encodes and stores much smaller. */
#define ON_TIME_DIVISOR 8

/* A thread whose samples end nearer than this to both ends of the chunk is taken to have lived through it. */
#define LONGEST_EDGE_NS (500 * NS_PER_MS)

#define MOST_PAUSES_COMPARED ((size_t)1024)

static int64_t end_of(const struct sample *sample) {
    return clamped_add(sample->time_ns, sample->span_ns);
}

/* What a thread's first sample stands for. The time after its last in the chunk before is not known here, but
 * is on average the same as that in this one. */
static int64_t time_before_first(const struct batch *batch, const struct sample *first,
                                 const struct sample *last, int64_t interval_ns) {
    const int64_t edge_divisor = 10;
    int64_t head_ns = MAX(clamped_subtract(first->time_ns, batch->start_ns), 0);
    int64_t tail_ns = MAX(clamped_subtract(batch->end_ns, end_of(last)), 0);
    int64_t longest_ns = MIN(LONGEST_EDGE_NS, clamped_subtract(end_of(last), first->time_ns) / edge_divisor);
    return head_ns <= longest_ns && tail_ns <= longest_ns ? head_ns + tail_ns : interval_ns;
}

static void weigh_thread(const struct batch *batch, struct sample **samples, size_t count,
                         int64_t interval_ns) {
    const int64_t slack_ns = interval_ns / ON_TIME_DIVISOR;
    int64_t last_ns = clamped_subtract(samples[0]->time_ns, interval_ns);
    int64_t covered_ns = clamped_subtract(
        samples[0]->time_ns, time_before_first(batch, samples[0], samples[count - 1], interval_ns));
    for (size_t i = 0; i < count; i++) {
        struct sample *sample = samples[i];
        int64_t uncovered_ns = clamped_subtract(end_of(sample), covered_ns);
        int64_t excess_ns = clamped_subtract(uncovered_ns, sample->value);
        if (excess_ns < -slack_ns) {
            sample->value = MAX(uncovered_ns, sample->count);
        } else if (excess_ns > slack_ns) {
            int64_t lateness_ns = clamped_subtract(clamped_subtract(sample->time_ns, last_ns), interval_ns);
            bool is_on_time = sample->count > 1 || (lateness_ns >= -slack_ns && lateness_ns <= slack_ns);
            int64_t turns = clamped_add(uncovered_ns, slack_ns) / interval_ns;
            sample->value = is_on_time || i + 1 == count ? uncovered_ns : turns * interval_ns;
        }
        covered_ns = clamped_add(covered_ns, sample->value);
        last_ns = end_of(sample);
    }
}

static bool is_paused(const struct batch *batch, const struct sample *sample) {
    const int64_t rounding_ns = 2 * NS_PER_MS;
    for (size_t i = 0; i < MIN(batch->pauses.count, MOST_PAUSES_COMPARED); i++) {
        const struct gc_pause *pause = &batch->pauses.items[i];
        if (clamped_add(sample->time_ns, rounding_ns) >= pause->start_ns &&
            end_of(sample) <= clamped_add(pause->end_ns, rounding_ns))
            return true;
    }
    return false;
}

/* The agent calls each mounted thread that sleeps pinned, but in a pause they all do. */
static void unpin_paused(struct batch *batch, struct sample **samples, size_t count) {
    struct dictionary *dictionary = &batch->dictionary;
    for (size_t i = 0; batch->pauses.count && i < count; i++) {
        const struct value *state =
            dictionary_list_get(dictionary, samples[i]->attributes, SLICE(ATTRIBUTE_THREAD_STATE));
        bool is_pinned = state && state->kind == VALUE_STRING && slice_is(state->text, THREAD_STATE_PINNED);
        if (!is_pinned || !is_paused(batch, samples[i])) continue;
        uint32_t sleeping = dictionary_add_attribute(dictionary, SLICE(ATTRIBUTE_THREAD_STATE),
                                                     value_string(SLICE("sleeping")), SLICE(""));
        samples[i]->attributes = dictionary_list_with(dictionary, samples[i]->attributes, sleeping);
    }
}

void weigh_wall_time(struct event_reader *reader) {
    struct profile *profile = sampled_profile(reader, PROFILE_WALL);
    /* Other recorders may sample only some threads, or only at some times, and do not say so. */
    if (!profile || !reader->saw_agent || profile->period <= 0) return;
    struct sample **order = samples_by_thread(reader, profile);
    for (size_t first = 0, end = 0; order && first < profile->samples.count; first = end) {
        while (end < profile->samples.count && order[end]->thread == order[first]->thread) end++;
        /* A virtual thread is not sampled all its life, so the agent has counted its turns already. */
        if (reader->batch->dictionary.threads.items[order[first]->thread].is_virtual) {
            unpin_paused(reader->batch, order + first, end - first);
        } else {
            weigh_thread(reader->batch, order + first, end - first, profile->period);
        }
    }
}
