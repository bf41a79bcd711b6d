/* Finds what kept the thread of an executor or an event loop from a request. */
#include "processors/correlate/causes/party_finder.h"

/* The first of the rows up to `last` in which the thread worked for others without a break, or NULL. */
static const struct wall_row *first_busy_row(struct party_finder *finder, struct wall_rows rows,
                                             const struct wall_row *last, uint32_t own_link) {
    const struct wall_row *first = NULL;
    for (size_t back = 0; back < MIN((size_t)(last - rows.items) + 1, MOST_OCCUPANT_ROWS); back++) {
        const struct wall_row *row = last - back;
        if (is_idle(finder, row->sample) || are_same_trace(finder, row->sample->link, own_link)) break;
        if (first && first->first_ns - row->last_ns > MOST_SKIPPED_SAMPLES * finder->states->interval_ns)
            break;
        first = row;
    }
    return first;
}

/* An event loop that runs short tasks looks at its sockets often. So only the long calls at the end of these
 * rows can have been in the way. One sample may fall between two of them. NULL if there are none. */
static const struct wall_row *first_blocking_row(const struct party_finder *finder,
                                                 const struct wall_row *first, const struct wall_row *last) {
    const struct wall_row *blocking = NULL;
    int64_t samples = 0, strays = 0;
    for (const struct wall_row *after = last + 1; after > first && strays <= 1; after--) {
        const struct wall_row *row = after - 1;
        samples = clamped_add(samples, row->sample->count);
        if (row > first && is_same_call(finder, row->sample, row[-1].sample)) continue;
        if (samples > 1) blocking = row;
        strays = samples > 1 ? 0 : strays + 1;
        samples = 0;
    }
    return blocking;
}

/* A sample of the method that had most of these rows since a time. */
static const struct sample *occupant_of(const struct party_finder *finder, const struct wall_row *first,
                                        const struct wall_row *last, int64_t from_ns) {
    struct method_vote vote = {0};
    for (const struct wall_row *row = first; row <= last; row++)
        if (row->last_ns >= from_ns || row == last)
            vote_for(finder, &vote, row->sample, row_time_from(finder, row, from_ns));
    return vote.leader;
}

/* When the request was first seen, if that was well before this activation; else 0. */
static int64_t request_start_ns(const struct party_finder *finder, const struct span_samples *samples,
                                int64_t start_ns) {
    const struct span_samples *root =
        samples->root_id == samples->span_id
            ? samples
            : span_table_find(finder->states->chunk->span_table, samples->root_id);
    int64_t first_ns = root && root->active_until_ns ? root->active_from_ns : samples->active_from_ns;
    return first_ns < start_ns - finder->states->interval_ns / 2 ? first_ns : 0;
}

void parties_find_occupant(struct party_finder *finder, const struct activation *activation,
                           struct span_samples *samples, int64_t earlier_end_ns) {
    const struct chunk_input *chunk = finder->states->chunk;
    int64_t start_ns = sane_time(activation->start_ns), interval_ns = finder->states->interval_ns;
    int64_t chunk_start_ns = sane_time(chunk->batch->start_ns);
    int64_t request_ns = request_start_ns(finder, samples, start_ns);
    if (!finder->states->wall || start_ns < chunk_start_ns || !(activation->resumes || request_ns)) return;
    struct wall_rows rows = thread_rows(finder->states, activation->thread);
    const struct wall_row *last = wall_row_by(rows, start_ns - 1);
    struct blocking blocking = {.end_ns = start_ns, .kind = BLOCKED_IN_EXECUTOR};
    if (!last) {
        bool is_virtual = dictionary_of(finder)->threads.items[activation->thread].is_virtual;
        blocking.kind = is_virtual ? BLOCKED_FOR_CARRIER : BLOCKED_IN_EXECUTOR;
        /* A platform thread with no sample yet is new, unless the chunk is. */
        if (is_virtual || start_ns - chunk_start_ns < MOST_SKIPPED_SAMPLES * interval_ns)
            span_samples_add_blocking(chunk->span_table, samples, &blocking);
        return;
    }
    if (start_ns - last->last_ns > MOST_SKIPPED_SAMPLES * interval_ns) return;
    const struct wall_row *first = first_busy_row(finder, rows, last, activation->link);
    if (first && path_of(finder, last->sample)->on_event_loop) {
        bool had_ended = last->sample->link && earlier_end_ns + HAND_OVER_NS < start_ns;
        first = had_ended ? NULL : first_blocking_row(finder, first, last);
        blocking.kind = BLOCKED_IN_EVENT_LOOP;
    }
    if (!first) return;
    bool reaches_back =
        first == rows.items && first->first_ns - chunk_start_ns < MOST_SKIPPED_SAMPLES * interval_ns;
    blocking.start_ns = reaches_back ? 0 : first->first_ns - interval_ns / 2;
    const struct sample *occupant = occupant_of(finder, first, last, request_ns);
    if (occupant->link || method_key(finder, occupant)) {
        blocking.party = party_in(finder, occupant);
        if (blocking.kind == BLOCKED_IN_EXECUTOR)
            blocking.party.requests = count_requests(finder, occupant, MIN(last->last_ns, start_ns));
    }
    span_samples_add_blocking(chunk->span_table, samples, &blocking);
}
