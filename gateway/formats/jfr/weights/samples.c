#include "formats/jfr/weights/samples.h"

struct profile *sampled_profile(const struct event_reader *reader, enum profile_kind kind) {
    VECTOR_EACH(profile, &reader->batch->profiles)
        if ((*profile)->type.kind == kind && (*profile)->samples.count) return *profile;
    return NULL;
}

void mark_lower_bound(const struct event_reader *reader, enum profile_kind kind) {
    reader->batch->lower_bounds |= reader->options->kinds & PROFILE_KIND_BIT(kind);
}

void remove_marked_samples(struct profile *profile) {
    size_t kept = 0;
    VECTOR_EACH(sample, &profile->samples)
        if (sample->count != SAMPLE_REMOVED) profile->samples.items[kept++] = *sample;
    profile->samples.count = kept;
}

uint32_t leaf_name_of(const struct dictionary *dictionary, uint32_t stack) {
    struct indices frames = dictionary_stack(dictionary, stack);
    return frames.count ? dictionary_function_at(dictionary, frames.items[0])->name : 0;
}

bool stack_has_name(const struct dictionary *dictionary, uint32_t stack, uint32_t name) {
    struct indices frames = dictionary_stack(dictionary, stack);
    for (size_t i = 0; name && i < frames.count; i++)
        if (dictionary_function_at(dictionary, frames.items[i])->name == name) return true;
    return false;
}

static int compare_times(const void *left, const void *right) {
    const struct sample *a = *(const struct sample *const *)left;
    const struct sample *b = *(const struct sample *const *)right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a, b);
}

/* A recorder writes a thread's samples nearly in order, which an insertion sort is quickest at. */
static void sort_by_time(struct sample **samples, size_t count) {
    size_t moves_left = 8 * count;
    for (size_t i = 1; i < count; i++) {
        struct sample *sample = samples[i];
        size_t at = i;
        for (; at && samples[at - 1]->time_ns > sample->time_ns && moves_left; at--, moves_left--)
            samples[at] = samples[at - 1];
        samples[at] = sample;
    }
    if (count && !moves_left) qsort(samples, count, sizeof *samples, compare_times);
}

struct sample **samples_by_thread(const struct event_reader *reader, const struct profile *profile) {
    size_t threads = reader->batch->dictionary.threads.count;
    size_t *next = ARENA_NEW(&reader->chunk->scratch, size_t, threads + 1);
    struct sample **order = arena_alloc(&reader->chunk->scratch, profile->samples.count * sizeof *order);
    if (!next || !order) return NULL;
    VECTOR_EACH(sample, &profile->samples) next[sample->thread + 1]++;
    for (size_t i = 1; i < threads; i++) next[i] += next[i - 1];
    VECTOR_EACH(sample, &profile->samples) order[next[sample->thread]++] = sample;
    for (size_t i = 0, first = 0; i < threads; first = next[i++])
        sort_by_time(order + first, next[i] - first);
    return order;
}

uint32_t thread_of_event(struct event_reader *reader, const struct jfr_events_of *events) {
    struct bound_field thread =
        resolver_bind(&reader->resolver, events->plan->fields[SLOT_THREAD], POOL_OF_THREADS);
    return resolve_thread(&reader->resolver, &thread, events->slots[SLOT_THREAD]);
}
