/* processors/correlate/causes/party_finder.h: what holders.c, occupants.c and pausers.c ask of a chunk. */
#pragma once

#include "processors/correlate/causes/parties.h"

/* Searches that read every thread of the chunk. Past this, requests are not counted and releasers not found.
 */
#define MOST_SEARCHES 4096
#define MOST_OCCUPANT_ROWS 512
/* Between a release and the next thread's start, where both times are exact. */
#define HAND_OVER_NS (10 * NS_PER_MS)

/* Finds the method that has most of the weight, if one has, in one pass. */
struct method_vote {
    const struct sample *leader;
    uint64_t method;
    int64_t lead;
};

static inline const struct dictionary *dictionary_of(const struct party_finder *finder) {
    return &finder->states->chunk->batch->dictionary;
}

static inline const struct path *path_of(const struct party_finder *finder, const struct sample *sample) {
    return thread_path(finder->states, sample);
}

static inline const struct activity *activity_of(const struct party_finder *finder,
                                                 const struct sample *sample) {
    return thread_doing(finder->states, sample, path_of(finder, sample)).activity;
}

static inline uint64_t method_key(const struct party_finder *finder, const struct sample *sample) {
    const struct call *call = path_of(finder, sample)->call;
    return call ? call->name_hash : 0;
}

static inline bool is_idle(const struct party_finder *finder, const struct sample *sample) {
    return !sample->link && (activity_of(finder, sample)->flags & ACTIVITY_MAY_BE_IDLE);
}

bool are_same_trace(const struct party_finder *finder, uint32_t link, uint32_t other);

static inline bool is_same_call(const struct party_finder *finder, const struct sample *a,
                                const struct sample *b) {
    return a->link || b->link ? are_same_trace(finder, a->link, b->link)
                              : path_of(finder, a)->call == path_of(finder, b)->call;
}

struct party party_in(const struct party_finder *finder, const struct sample *sample);

/* The thread's row that holds this time, or ends at most `slack_ns` before it. */
const struct wall_row *row_at(struct party_finder *finder, uint32_t thread, int64_t time_ns,
                              int64_t slack_ns);

static inline int64_t turn_ns(const struct party_finder *finder) {
    return finder->states->interval_ns + finder->states->interval_ns / 2;
}

static inline int64_t row_time_from(const struct party_finder *finder, const struct wall_row *row,
                                    int64_t from_ns) {
    return row->last_ns - MIN(MAX(row->first_ns, from_ns), row->last_ns) + finder->states->interval_ns;
}

/* Those that were in the same call as this sample, and not themselves waiting to get in. */
uint32_t count_requests(struct party_finder *finder, const struct sample *sample, int64_t time_ns);

void vote_for(const struct party_finder *finder, struct method_vote *vote, const struct sample *sample,
              int64_t weight);

/* The function that a stack ends in, among Java's. */
const struct function *java_leaf(const struct dictionary *dictionary, uint32_t stack);
