#include "processors/correlate/causes/parties.h"

#include "base/text.h"

/* A quick holder that had itself been waiting only passes a permit on. So many may do that in a row. */
#define MOST_HAND_OVERS 256
#define HAND_OVER_TURNS 3
/* Searches that read every thread of the chunk. Past this, requests are not counted and hand-overs not read.
 */
#define MOST_SEARCHES 4096
#define COUNTING_GRAIN_NS (100 * NS_PER_MS)
#define MOST_OCCUPANT_ROWS 512
/* A thread with no sample for so many intervals was not seen to be busy. */
#define MOST_SILENT_INTERVALS 6
/* Between a release and the next thread's start, where both times are exact. */
#define HAND_OVER_NS (10 * NS_PER_MS)
/* A shorter pause is seldom why a request was slow. */
#define LEAST_PAUSE_NS (10 * NS_PER_MS)
#define MOST_PAUSES_IN_A_CHUNK 32
#define ALLOCATIONS_FOR_A_PAUSE 64

static const struct dictionary *dictionary_of(const struct party_finder *finder) {
    return &finder->states->chunk->batch->dictionary;
}

static const struct path *path_of(const struct party_finder *finder, const struct sample *sample) {
    return path_read(finder->states->paths, sample->stack);
}

static const struct activity *activity_of(const struct party_finder *finder, const struct sample *sample) {
    return thread_doing(finder->states, sample, path_of(finder, sample)).activity;
}

static uint64_t method_key(const struct party_finder *finder, const struct sample *sample) {
    const struct call *call = path_of(finder, sample)->call;
    return call ? call->name_hash : 0;
}

static bool is_idle(const struct party_finder *finder, const struct sample *sample) {
    return !sample->link && (activity_of(finder, sample)->flags & ACTIVITY_MAY_BE_IDLE);
}

static bool are_same_trace(const struct party_finder *finder, uint32_t link, uint32_t other) {
    const struct link *links = dictionary_of(finder)->links.items;
    if (!link || !other) return false;
    if (id_is_zero(links[link].trace_id, TRACE_ID_SIZE))
        return link_root_or_span_id(&links[link]) == link_root_or_span_id(&links[other]);
    return memcmp(links[link].trace_id, links[other].trace_id, TRACE_ID_SIZE) == 0;
}

static bool is_same_call(const struct party_finder *finder, const struct sample *a, const struct sample *b) {
    return a->link || b->link ? are_same_trace(finder, a->link, b->link)
                              : path_of(finder, a)->call == path_of(finder, b)->call;
}

static void copy_text(char text[PARTY_TEXT_SIZE], struct slice from) {
    from = utf8_head(from, PARTY_TEXT_SIZE - 1);
    if (from.size) memcpy(text, from.data, from.size);
    text[from.size] = '\0';
}

static struct party party_in(const struct party_finder *finder, const struct sample *sample) {
    const struct dictionary *dictionary = dictionary_of(finder);
    struct party party = {.link = dictionary->links.items[sample->link]};
    const struct call *call = path_of(finder, sample)->call;
    struct buffer method = {0};
    if (call) call_append_label(&method, call);
    copy_text(party.method, buffer_slice(&method));
    buffer_free(&method);
    copy_text(party.thread, dictionary_string(dictionary, dictionary->threads.items[sample->thread].name));
    struct link root = party.link;
    uint64_t root_id = link_root_or_span_id(&root);
    memcpy(root.span_id, &root_id, SPAN_ID_SIZE);
    struct span_samples *request = chunk_samples_of(finder->states->chunk, &root);
    if (request) request->is_party = true;
    return party;
}

/* The thread's row that holds this time, or ends at most `slack_ns` before it. */
static const struct wall_row *row_at(struct party_finder *finder, uint32_t thread, int64_t time_ns,
                                     int64_t slack_ns) {
    struct wall_rows rows = thread_rows(finder->states, thread);
    if (!rows.count || rows.items[0].first_ns > time_ns) return NULL;
    const struct wall_row *row = wall_row_by(rows, time_ns);
    return row && row->last_ns >= time_ns - slack_ns ? row : NULL;
}

static int64_t turn_ns(const struct party_finder *finder) {
    return finder->states->interval_ns + finder->states->interval_ns / 2;
}

static int64_t row_time_from(const struct party_finder *finder, const struct wall_row *row, int64_t from_ns) {
    return row->last_ns - MIN(MAX(row->first_ns, from_ns), row->last_ns) + finder->states->interval_ns;
}

/* Those that were in the same method as this sample, and not themselves waiting to get in. */
static uint32_t count_requests(struct party_finder *finder, const struct sample *sample, int64_t time_ns) {
    uint64_t method = method_key(finder, sample),
             key = hash_pair(method, (uint64_t)(time_ns / COUNTING_GRAIN_NS));
    uint64_t known = map_get(&finder->requests, key);
    if (known || !method || !sample->link || finder->searches++ >= MOST_SEARCHES)
        return known ? (uint32_t)known - 1 : 0;
    const struct dictionary *dictionary = dictionary_of(finder);
    struct map roots = {0};
    for (uint32_t thread = 1; thread < dictionary->threads.count; thread++) {
        const struct wall_row *row = row_at(finder, thread, time_ns, turn_ns(finder));
        if (!row || !row->sample->link || method_key(finder, row->sample) != method) continue;
        if (activity_of(finder, row->sample)->cause != CAUSE_POOL)
            map_put(&roots, link_root_or_span_id(&dictionary->links.items[row->sample->link]), 1);
    }
    uint32_t count = (uint32_t)roots.count;
    map_free(&roots);
    map_put(&finder->requests, key, (uint64_t)count + 1);
    return count;
}

/* Finds the method that has most of the weight, if one has, in one pass. */
struct method_vote {
    const struct sample *leader;
    uint64_t method;
    int64_t lead;
};

static void vote_for(const struct party_finder *finder, struct method_vote *vote, const struct sample *sample,
                     int64_t weight) {
    uint64_t method = method_key(finder, sample);
    if (vote->leader && method == vote->method) {
        vote->lead = clamped_add(vote->lead, weight);
    } else if (weight <= vote->lead) {
        vote->lead -= weight;
    } else {
        *vote = (struct method_vote){sample, method, weight - vote->lead};
    }
}

/* A holder's last sample may have fallen into its way out. So its method is the one that it spent most of the
 * wait in, since it got the thing itself. */
static const struct sample *typical_sample(struct party_finder *finder, const struct wall_row *last,
                                           const struct thread_window *wait, const struct sample *waiter) {
    struct wall_rows rows = thread_rows(finder->states, last->thread);
    const struct activity *waiting = activity_of(finder, waiter);
    struct method_vote vote = {0};
    for (size_t back = 0; back < MIN((size_t)(last - rows.items) + 1, MOST_OCCUPANT_ROWS); back++) {
        const struct wall_row *row = last - back;
        if (back && (row->last_ns < wait->start_ns || !is_same_call(finder, row->sample, last->sample)))
            break;
        if (back && activity_of(finder, row->sample) == waiting) break;
        vote_for(finder, &vote, row->sample, row_time_from(finder, row, wait->start_ns));
    }
    return vote.leader;
}

static void add_holder(struct party_finder *finder, const struct thread_window *wait,
                       const struct sample *waiter, const struct wall_row *holder) {
    const struct dictionary *dictionary = dictionary_of(finder);
    if (!holder || holder->thread == wait->thread) return;
    const struct sample *holding = typical_sample(finder, holder, wait, waiter);
    if (is_idle(finder, holding) || (!holding->link && !method_key(finder, holding))) return;
    struct span_samples *samples =
        chunk_samples_of(finder->states->chunk, &dictionary->links.items[waiter->link]);
    if (!samples) return;
    struct blocking blocking = {.start_ns = wait->start_ns,
                                .end_ns = wait->end_ns,
                                .kind = BLOCKED_BY_HOLDER,
                                .thread = thread_number(dictionary, wait->thread),
                                .party = party_in(finder, holding)};
    int64_t from_ns = MAX(sane_time(holding->time_ns), wait->start_ns);
    int64_t midway_ns = from_ns + (MIN(holder->last_ns, wait->end_ns) - from_ns) / 2;
    if (activity_of(finder, waiter)->cause != CAUSE_LOCK)
        blocking.party.requests = count_requests(finder, holding, midway_ns);
    span_samples_add_blocking(finder->states->chunk->span_table, samples, &blocking);
}

/* A sample of the waiting thread, if it has one with a span in that time. */
static const struct sample *waiter_in(struct party_finder *finder, const struct thread_window *wait) {
    const struct wall_row *row = wall_row_by(thread_rows(finder->states, wait->thread), wait->end_ns);
    bool is_inside = row && row->last_ns >= wait->start_ns - finder->states->interval_ns / 2;
    return is_inside && row->sample->link ? row->sample : NULL;
}

/* The owner was seen half a turn after the window's start, at its end, and at each turn between. */
static const struct wall_row *row_of_owner(struct party_finder *finder, const struct thread_window *wait) {
    int64_t interval_ns = finder->states->interval_ns;
    int64_t first_seen_ns = MIN(wait->start_ns + interval_ns / 2, wait->end_ns);
    if (wait->end_ns - first_seen_ns >= interval_ns / 2) {
        const struct wall_row *row = row_at(finder, wait->other, wait->end_ns, wait->end_ns - first_seen_ns);
        if (row) return row;
    }
    return row_at(finder, wait->other, wait->end_ns + interval_ns / 4, interval_ns / 2);
}

/* What the waker was doing just before. One that had itself waited for most of the time only passed it on. */
static const struct wall_row *row_of_waker(struct party_finder *finder, const struct thread_window *wait) {
    int64_t from_ns = wait->start_ns, slack_ns = HAND_OVER_TURNS * turn_ns(finder);
    for (size_t i = 0; i < MOST_HAND_OVERS && wait->other && wait->end_ns > from_ns; i++) {
        const struct wall_row *row = row_at(finder, wait->other, wait->end_ns, turn_ns(finder));
        enum cause cause = row ? activity_of(finder, row->sample)->cause : CAUSE_UNKNOWN;
        const struct thread_window *earlier =
            thread_window_at(&finder->states->wakers, wait->other, wait->end_ns, slack_ns);
        if (!earlier || earlier->end_ns >= wait->end_ns) return cause == CAUSE_POOL ? NULL : row;
        bool has_worked = row && row->last_ns > earlier->end_ns && cause != CAUSE_CPU_WAIT;
        bool has_held_longer = wait->end_ns - earlier->end_ns >= earlier->end_ns - from_ns;
        if (has_worked && has_held_longer) return cause == CAUSE_POOL ? NULL : row;
        wait = earlier;
    }
    return NULL;
}

/* The function that a stack ends in, among Java's. */
static const struct function *java_leaf(const struct dictionary *dictionary, uint32_t stack) {
    struct indices frames = dictionary_stack(dictionary, stack);
    for (size_t i = 0; i < frames.count; i++)
        if (frame_kind_is_java(dictionary->locations.items[frames.items[i]].kind))
            return dictionary_function_at(dictionary, frames.items[i]);
    return NULL;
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
        const struct sample *waiter = wait->other ? waiter_in(finder, wait) : NULL;
        if (waiter) add_holder(finder, wait, waiter, row_of_owner(finder, wait));
    }
    VECTOR_EACH(wait, &states->wakers.list) {
        const struct sample *waiter = waiter_in(finder, wait);
        if (waiter) add_holder(finder, wait, waiter, row_of_waker(finder, wait));
    }
    VECTOR_EACH(wait, &states->monitors.list) {
        const struct thread_window *owned =
            thread_window_at(&states->owners, wait->thread, wait->end_ns, wait->end_ns - wait->start_ns);
        if ((!owned || !owned->other) && wait->end_ns - wait->start_ns >= states->interval_ns)
            add_holder(finder, wait, wait->event, row_of_releaser(finder, wait));
    }
}

/* The first of the rows up to `last` in which the thread worked for others without a break, or NULL. */
static const struct wall_row *first_busy_row(struct party_finder *finder, struct wall_rows rows,
                                             const struct wall_row *last, uint32_t own_link) {
    const struct wall_row *first = NULL;
    for (size_t back = 0; back < MIN((size_t)(last - rows.items) + 1, MOST_OCCUPANT_ROWS); back++) {
        const struct wall_row *row = last - back;
        if (is_idle(finder, row->sample) || are_same_trace(finder, row->sample->link, own_link)) break;
        if (first && first->first_ns - row->last_ns > MOST_SILENT_INTERVALS * finder->states->interval_ns)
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
    const struct span_samples *root = span_table_find(finder->states->chunk->span_table, samples->root_id);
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
        if (is_virtual || start_ns - chunk_start_ns < MOST_SILENT_INTERVALS * interval_ns)
            span_samples_add_blocking(chunk->span_table, samples, &blocking);
        return;
    }
    if (start_ns - last->last_ns > MOST_SILENT_INTERVALS * interval_ns) return;
    const struct wall_row *first = first_busy_row(finder, rows, last, activation->link);
    if (first && path_of(finder, last->sample)->on_event_loop) {
        bool had_ended = last->sample->link && earlier_end_ns + HAND_OVER_NS < start_ns;
        first = had_ended ? NULL : first_blocking_row(finder, first, last);
        blocking.kind = BLOCKED_IN_EVENT_LOOP;
    }
    if (!first) return;
    bool reaches_back =
        first == rows.items && first->first_ns - chunk_start_ns < MOST_SILENT_INTERVALS * interval_ns;
    blocking.start_ns = reaches_back ? 0 : first->first_ns - interval_ns / 2;
    const struct sample *occupant = occupant_of(finder, first, last, request_ns);
    if (occupant->link || method_key(finder, occupant)) {
        blocking.party = party_in(finder, occupant);
        if (blocking.kind == BLOCKED_IN_EXECUTOR)
            blocking.party.requests = count_requests(finder, occupant, MIN(last->last_ns, start_ns));
    }
    span_samples_add_blocking(chunk->span_table, samples, &blocking);
}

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

void party_finder_free(struct party_finder *finder) {
    map_free(&finder->requests);
}
