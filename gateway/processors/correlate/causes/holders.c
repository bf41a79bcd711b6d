/* Finds who held a lock or a pooled thing while a request waited for it. */
#include "processors/correlate/causes/party_finder.h"

/* Of the threads that handed the thing on during one wait, so many are looked at, and so many named. */
#define MOST_HAND_OVERS 256
#define MOST_NAMED_HOLDERS 8

struct waiter {
    const struct sample *sample;
    const struct activity *activity;
};

static bool waits_like(const struct party_finder *finder, const struct sample *sample, struct waiter waiter) {
    if (activity_of(finder, sample) != waiter.activity) return false;
    return waiter.activity == &activity_at_monitor ||
           path_of(finder, sample)->call == path_of(finder, waiter.sample)->call;
}

/* A holder's last sample may have fallen into its way out. So its method is the one that it spent most of the
 * time in, since it got the thing itself. NULL if it was not sampled in that time. */
static const struct sample *typical_sample(struct party_finder *finder, const struct wall_row *last,
                                           int64_t from_ns, struct waiter waiter) {
    struct wall_rows rows = thread_rows(finder->states, last->thread);
    struct method_vote vote = {0};
    for (size_t back = 0; back < MIN((size_t)(last - rows.items) + 1, MOST_OCCUPANT_ROWS); back++) {
        const struct wall_row *row = last - back;
        if (back && (row->last_ns < from_ns || !is_same_call(finder, row->sample, last->sample))) break;
        if (waits_like(finder, row->sample, waiter)) break;
        vote_for(finder, &vote, row->sample, row_time_from(finder, row, from_ns));
    }
    return vote.leader;
}

/* For the part of a wait in which this row's thread held the thing. Gives whether that was named. */
static bool add_holder(struct party_finder *finder, const struct thread_window *wait, struct waiter waiter,
                       const struct wall_row *holder) {
    const struct dictionary *dictionary = dictionary_of(finder);
    if (!holder || holder->thread == wait->thread) return false;
    const struct sample *holding = typical_sample(finder, holder, wait->start_ns, waiter);
    if (!holding || is_idle(finder, holding) || (!holding->link && !method_key(finder, holding)))
        return false;
    struct span_samples *samples =
        chunk_samples_of(finder->states->chunk, &dictionary->links.items[waiter.sample->link]);
    if (!samples) return false;
    struct blocking blocking = {.start_ns = wait->start_ns,
                                .end_ns = wait->end_ns,
                                .kind = BLOCKED_BY_HOLDER,
                                .thread = thread_number(dictionary, wait->thread),
                                .party = party_in(finder, holding)};
    int64_t from_ns = MAX(sane_time(holding->time_ns), wait->start_ns);
    int64_t midway_ns = from_ns + (MIN(holder->last_ns, wait->end_ns) - from_ns) / 2;
    if (waiter.activity->cause != CAUSE_LOCK)
        blocking.party.requests = count_requests(finder, holding, midway_ns);
    span_samples_add_blocking(finder->states->chunk->span_table, samples, &blocking);
    return true;
}

/* It has no sample unless the thread has one with a span in that time. */
static struct waiter waiter_in(struct party_finder *finder, const struct thread_window *wait) {
    const struct wall_row *row = wall_row_by(thread_rows(finder->states, wait->thread), wait->end_ns);
    bool is_inside = row && row->last_ns >= wait->start_ns - finder->states->interval_ns / 2;
    if (!is_inside || !row->sample->link) return (struct waiter){0};
    return (struct waiter){row->sample, activity_of(finder, row->sample)};
}

/* The owner was seen half a turn after the window's start, at its end, and at each turn between. */
static const struct wall_row *row_of_owner(struct party_finder *finder, const struct thread_window *wait) {
    int64_t interval_ns = finder->states->interval_ns;
    int64_t first_seen_ns = MIN(wait->start_ns + interval_ns / 2, wait->end_ns);
    /* A later sample may be of its thread's next request. */
    return row_at(finder, wait->other, wait->end_ns, MAX(wait->end_ns - first_seen_ns, interval_ns / 2));
}

/* The wait for the same thing by which a waker had got it since that time, or NULL. */
static const struct thread_window *wait_of_waker(const struct party_finder *finder,
                                                 const struct thread_window *wait, int64_t from_ns) {
    const struct thread_window *earlier =
        thread_window_at(&finder->states->wakers, wait->other, wait->end_ns, wait->end_ns - from_ns);
    return earlier && earlier->end_ns < wait->end_ns && earlier->blocker == wait->blocker ? earlier : NULL;
}

/* Whoever woke the waiter held the thing since it was itself woken, and so on back through the wait. */
static void add_wakers(struct party_finder *finder, const struct thread_window *wait, struct waiter waiter) {
    const struct thread_window *woken = wait;
    size_t named = 0;
    for (size_t i = 0; woken && woken->other && i < MOST_HAND_OVERS && named < MOST_NAMED_HOLDERS; i++) {
        const struct thread_window *earlier = wait_of_waker(finder, woken, wait->start_ns);
        struct thread_window part = {.thread = wait->thread,
                                     .start_ns = earlier ? earlier->end_ns : wait->start_ns,
                                     .end_ns = woken->end_ns};
        const struct wall_row *row = row_at(finder, woken->other, part.end_ns, turn_ns(finder));
        bool has_worked = row && (!earlier || row->last_ns > part.start_ns) &&
                          activity_of(finder, row->sample) != &activity_awaiting_carrier;
        if (has_worked) named += add_holder(finder, &part, waiter, row);
        woken = earlier;
    }
}

static struct slice class_of(const struct dictionary *dictionary, const struct function *function) {
    return slice_head(dictionary_string(dictionary, function->name), function->class_size);
}

enum nearness { IN_OTHER_CLASS, IN_SAME_CLASS, IN_SAME_METHOD, NEARNESS_COUNT };

static enum nearness nearness_to(const struct dictionary *dictionary, uint32_t stack,
                                 const struct function *blocked_in) {
    struct indices frames = dictionary_stack(dictionary, stack);
    enum nearness nearness = IN_OTHER_CLASS;
    for (size_t i = 0; i < frames.count; i++) {
        const struct function *function = dictionary_function_at(dictionary, frames.items[i]);
        if (function == blocked_in) return IN_SAME_METHOD;
        if (function->class_size == blocked_in->class_size &&
            slice_equal(class_of(dictionary, function), class_of(dictionary, blocked_in)))
            nearness = IN_SAME_CLASS;
    }
    return nearness;
}

/* The row in which a thread's call ended at this time, or NULL if none did. */
static const struct wall_row *row_ending_at(struct party_finder *finder, uint32_t thread, int64_t time_ns) {
    int64_t interval_ns = finder->states->interval_ns;
    const struct wall_row *row = row_at(finder, thread, time_ns, turn_ns(finder));
    if (!row || row->last_ns > time_ns) return NULL;
    struct wall_rows rows = thread_rows(finder->states, thread);
    const struct activity *activity = activity_of(finder, row->sample);
    if (activity == &activity_awaiting_carrier && row > rows.items)
        activity = activity_of(finder, (--row)->sample);
    bool is_parked = dictionary_of(finder)->threads.items[thread].is_virtual &&
                     row->last_ns > row->first_ns &&
                     !thread_doing(finder->states, row->sample, path_of(finder, row->sample)).is_pinned;
    /* A park's samples end half an interval before it does. */
    if (activity == &activity_at_monitor ||
        (is_parked && row->last_ns + interval_ns / 2 + HAND_OVER_NS < time_ns))
        return NULL;
    const struct wall_row *next = row + 1 < rows.items + rows.count ? row + 1 : NULL;
    bool goes_on = next && next->first_ns - row->last_ns <= turn_ns(finder) &&
                   next->sample->link == row->sample->link &&
                   path_of(finder, next->sample)->call == path_of(finder, row->sample)->call &&
                   activity_of(finder, next->sample) == activity;
    return goes_on ? NULL : row;
}

/* The JVM does not tell who owns the monitor that a virtual thread waits for. But the holder was in the class
 * that the monitor guards, and left just as the wait ended. If more than one thread did, none is named. */
static const struct wall_row *row_of_releaser(struct party_finder *finder, const struct thread_window *wait) {
    const struct dictionary *dictionary = dictionary_of(finder);
    const struct function *blocked_in = java_leaf(dictionary, wait->event->stack);
    if (!blocked_in || finder->searches++ >= MOST_SEARCHES) return NULL;
    const struct wall_row *suspects[NEARNESS_COUNT] = {0};
    size_t counts[NEARNESS_COUNT] = {0};
    for (uint32_t thread = 1; thread < dictionary->threads.count; thread++) {
        const struct wall_row *row =
            thread == wait->thread ? NULL : row_ending_at(finder, thread, wait->end_ns);
        enum nearness nearness =
            row ? nearness_to(dictionary, row->sample->stack, blocked_in) : IN_OTHER_CLASS;
        suspects[nearness] = row;
        counts[nearness]++;
    }
    enum nearness nearest = counts[IN_SAME_METHOD] ? IN_SAME_METHOD : IN_SAME_CLASS;
    return counts[nearest] == 1 ? suspects[nearest] : NULL;
}

void parties_find_holders(struct party_finder *finder) {
    struct thread_states *states = finder->states;
    VECTOR_EACH(wait, &states->owners.list) {
        struct waiter waiter = waiter_in(finder, wait);
        if (waiter.sample && wait->other) add_holder(finder, wait, waiter, row_of_owner(finder, wait));
    }
    VECTOR_EACH(wait, &states->wakers.list) {
        struct waiter waiter = waiter_in(finder, wait);
        if (waiter.sample) add_wakers(finder, wait, waiter);
    }
    VECTOR_EACH(wait, &states->monitors.list) {
        const struct thread_window *owned =
            thread_window_at(&states->owners, wait->thread, wait->end_ns, wait->end_ns - wait->start_ns);
        if ((!owned || !owned->other) && wait->end_ns - wait->start_ns >= states->interval_ns)
            add_holder(finder, wait, (struct waiter){wait->event, &activity_at_monitor},
                       row_of_releaser(finder, wait));
    }
}
