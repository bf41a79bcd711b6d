/* Finds who asked for a GC pause, or who allocated most before it. */
#include "processors/correlate/causes/party_finder.h"

/* A shorter pause is seldom why a request was slow. */
#define LEAST_PAUSE_NS (10 * NS_PER_MS)
#define MOST_PAUSES_IN_A_CHUNK 32
#define ALLOCATIONS_FOR_A_PAUSE 64

static const struct sample *caller_of_gc(struct party_finder *finder, const struct gc_pause *pause) {
    const struct dictionary *dictionary = dictionary_of(finder);
    for (uint32_t thread = 1; thread < dictionary->threads.count; thread++) {
        const struct wall_row *row = row_at(finder, thread, sane_time(pause->end_ns),
                                            sane_time(pause->end_ns) - sane_time(pause->start_ns));
        const struct function *leaf = row ? java_leaf(dictionary, row->sample->stack) : NULL;
        if (leaf && slice_is(dictionary_string(dictionary, leaf->name), "java.lang.Runtime.gc"))
            return row->sample;
    }
    return NULL;
}

static bool counts_allocations(const struct profile *profile) {
    return !profile->redundant && PROFILE_KIND_BIT(profile->type.kind) & profile_kinds_named(SLICE("alloc"));
}

/* It reads only some of the samples, since each new stack costs a path. */
static const struct sample *top_allocator(struct party_finder *finder, int64_t from_ns, int64_t until_ns) {
    struct map bytes = {0};
    const struct sample *top = NULL;
    uint64_t top_bytes = 0;
    VECTOR_EACH(profile, &finder->states->chunk->batch->profiles) {
        if (!counts_allocations(*profile)) continue;
        size_t count = 0, seen = 0;
        VECTOR_EACH(sample, &(*profile)->samples)
            count += sample->time_ns >= from_ns && sample->time_ns <= until_ns;
        size_t stride = count / ALLOCATIONS_FOR_A_PAUSE + 1;
        VECTOR_EACH(sample, &(*profile)->samples) {
            if (sample->time_ns < from_ns || sample->time_ns > until_ns || seen++ % stride) continue;
            uint64_t method = method_key(finder, sample);
            uint64_t total = map_get(&bytes, method) + (uint64_t)sane_time(sample->value) / KIB * stride + 1;
            if (!method || !map_put(&bytes, method, total) || total <= top_bytes) continue;
            top = sample;
            top_bytes = total;
        }
    }
    map_free(&bytes);
    return top;
}

/* The end of the pause before, or 0. */
static int64_t last_pause_before(const struct recording *recording, int64_t time_ns) {
    size_t after = recording_pause_after(recording, time_ns - LEAST_PAUSE_NS);
    return after ? recording->pauses.items[after - 1].end_ns : 0;
}

void parties_find_pausers(struct party_finder *finder) {
    const struct chunk_input *chunk = finder->states->chunk;
    size_t found = 0;
    VECTOR_EACH(pause, &chunk->batch->pauses) {
        struct blocking blocking = {.start_ns = sane_time(pause->start_ns),
                                    .end_ns = sane_time(pause->end_ns),
                                    .kind = BLOCKED_BY_PAUSE};
        if (blocking.end_ns - blocking.start_ns < LEAST_PAUSE_NS || found++ >= MOST_PAUSES_IN_A_CHUNK)
            continue;
        const struct sample *sample =
            slice_is(dictionary_string(dictionary_of(finder), pause->cause), PAUSE_CAUSE_EXPLICIT)
                ? caller_of_gc(finder, pause)
                : top_allocator(finder, last_pause_before(chunk->known, blocking.start_ns),
                                blocking.start_ns);
        if (!sample) continue;
        blocking.party = party_in(finder, sample);
        recordings_add_pauser(chunk->recordings, chunk->recording, &blocking);
    }
}
