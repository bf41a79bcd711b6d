#include "processors/correlate/causes/thread_states.h"

#include "processors/correlate/sorting.h"

/* The windows of one thread seldom overlap, so the one that holds a time is among the last few before it. */
#define WINDOW_LOOK_BACK 3
/* The agent reads clocks every second turn, so a stretch of computing has that much unread at each end. */
#define UNREAD_INTERVALS 3
/* Below this share of running samples, the sampler's error is too large to tell waits for a core. */
#define LEAST_RUNNING_SHARE 0.75
/* Less than this is within the error of the clocks' readings. */
#define LEAST_STARVED_SHARE 0.15
#define PAUSE_ROUNDING_NS (2 * NS_PER_MS)

enum thread_state {
    STATE_UNREAD,
    STATE_UNSTATED,
    STATE_RUNNING,
    STATE_ASLEEP,
    STATE_BLOCKED,
    STATE_PINNED,
    STATE_READY
};

uint32_t thread_number(const struct dictionary *dictionary, uint32_t thread) {
    const struct thread *entry = &dictionary->threads.items[thread];
    return (uint32_t)entry->java_id ? (uint32_t)entry->java_id : (uint32_t)entry->os_id | UINT32_C(1) << 31;
}

static int compare_windows(const void *left, const void *right) {
    const struct thread_window *a = left, *b = right;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->start_ns, b->start_ns);
}

static bool read_holdups(struct thread_states *states) {
    const struct batch *batch = states->chunk->batch;
    struct thread_windows *by_kind[HOLDUP_KIND_COUNT] = {
        [HOLDUP_OWNER] = &states->owners, [HOLDUP_WAKER] = &states->wakers, [HOLDUP_CORES] = &states->cores};
    struct map threads = {0};
    bool ok = true;
    for (uint32_t i = 1; batch->holdups.count && i < batch->dictionary.threads.count; i++) {
        int64_t id = batch->dictionary.threads.items[i].java_id;
        ok = ok && (!id || map_put(&threads, (uint64_t)id, i));
    }
    VECTOR_EACH(holdup, &batch->holdups) {
        struct thread_window window = {.thread = (uint32_t)map_get(&threads, (uint64_t)holdup->thread_id),
                                       .other =
                                           (uint32_t)map_get(&threads, (uint64_t)holdup->other_thread_id),
                                       .start_ns = sane_time(holdup->start_ns),
                                       .end_ns = sane_time(holdup->end_ns),
                                       .cpu_ns = sane_time(holdup->cpu_ns),
                                       .blocker = holdup->blocker};
        if (window.thread && by_kind[holdup->kind])
            ok = ok && VECTOR_PUSH(&by_kind[holdup->kind]->list, window);
    }
    map_free(&threads);
    return ok;
}

/* Parks on locks are in that profile too, but their stacks say what they are. */
static bool read_monitor_waits(struct thread_states *states) {
    const struct profile *locks = batch_find_profile(states->chunk->batch, PROFILE_LOCK);
    for (size_t i = 0; locks && i < locks->samples.count; i++) {
        const struct sample *wait = &locks->samples.items[i];
        int64_t length_ns = sane_time(wait_length_ns(wait));
        if (!wait->link || length_ns < states->interval_ns / 2 ||
            path_read(states->paths, wait->stack)->leaf_waits)
            continue;
        struct thread_window window = {.thread = wait->thread,
                                       .start_ns = sane_time(wait->time_ns),
                                       .end_ns = sane_time(sane_time(wait->time_ns) + length_ns),
                                       .event = wait};
        if (!VECTOR_PUSH(&states->monitors.list, window)) return false;
    }
    return true;
}

bool thread_states_init(struct thread_states *states, const struct chunk_input *chunk,
                        struct path_reader *paths, const struct profile *wall, int64_t interval_ns) {
    *states =
        (struct thread_states){.chunk = chunk,
                               .paths = paths,
                               .wall = wall,
                               .interval_ns = interval_ns,
                               .states = calloc(chunk->batch->dictionary.attribute_lists.runs.count, 1)};
    if (!states->states || !read_holdups(states) || !read_monitor_waits(states)) return false;
    VECTOR_SORT(&states->owners.list, compare_windows);
    VECTOR_SORT(&states->wakers.list, compare_windows);
    VECTOR_SORT(&states->cores.list, compare_windows);
    VECTOR_SORT(&states->monitors.list, compare_windows);
    return true;
}

void thread_states_free(struct thread_states *states) {
    VECTOR_FREE(&states->owners.list);
    VECTOR_FREE(&states->wakers.list);
    VECTOR_FREE(&states->cores.list);
    VECTOR_FREE(&states->monitors.list);
    free(states->states);
    free(states->rows);
    free(states->row_starts);
}

const struct thread_window *thread_window_at(const struct thread_windows *windows, uint32_t thread,
                                             int64_t time_ns, int64_t slack_ns) {
    const struct thread_window *list = windows->list.items, wanted = {.thread = thread, .start_ns = time_ns};
    size_t low = 0, high = windows->list.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare_windows(&list[middle], &wanted) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    for (size_t back = 1; back <= MIN(low, WINDOW_LOOK_BACK); back++) {
        const struct thread_window *window = &list[low - back];
        if (window->thread == thread && window->end_ns >= time_ns - slack_ns) return window;
    }
    return NULL;
}

static enum thread_state state_named(struct slice name) {
    if (thread_state_is_running(name)) return STATE_RUNNING;
    if (slice_is(name, THREAD_STATE_BLOCKED)) return STATE_BLOCKED;
    if (slice_is(name, THREAD_STATE_PINNED)) return STATE_PINNED;
    return slice_is(name, THREAD_STATE_WAITING_FOR_CARRIER) ? STATE_READY : STATE_ASLEEP;
}

static enum thread_state state_of(struct thread_states *states, const struct sample *sample) {
    uint8_t *state = &states->states[sample->attributes];
    if (*state != STATE_UNREAD) return *state;
    const struct value *name = dictionary_list_get(&states->chunk->batch->dictionary, sample->attributes,
                                                   SLICE(ATTRIBUTE_THREAD_STATE));
    *state = name && name->kind == VALUE_STRING ? state_named(name->text) : STATE_UNSTATED;
    return *state;
}

static int64_t paused_ns(const struct recording *recording, int64_t from_ns, int64_t until_ns) {
    int64_t total_ns = 0;
    for (size_t i = recording_pause_after(recording, from_ns);
         i < recording->pauses.count && recording->pauses.items[i].start_ns < until_ns; i++) {
        const struct pause *pause = &recording->pauses.items[i];
        total_ns = clamped_add(total_ns, MIN(pause->end_ns, until_ns) - MAX(pause->start_ns, from_ns));
    }
    return total_ns;
}

static bool is_at_monitor(const struct thread_states *states, uint32_t thread, int64_t time_ns) {
    return thread_window_at(&states->monitors, thread, time_ns, 0) ||
           thread_window_at(&states->owners, thread, time_ns, states->interval_ns / 2);
}

static int64_t midpoint_ns(const struct sample *sample) {
    return sane_time(sample->time_ns) + sane_time(sample->span_ns) / 2;
}

const struct path *thread_path(struct thread_states *states, const struct sample *sample) {
    const struct path *path = path_read(states->paths, sample->stack);
    if (!path->leaf_waits || !states->monitors.list.count) return path;
    const struct thread_window *wait =
        thread_window_at(&states->monitors, sample->thread, midpoint_ns(sample), 0);
    return wait ? path_read(states->paths, wait->event->stack) : path;
}

/* For a runnable thread: whether it is moving a socket's bytes, which is work. */
static bool is_copying(const struct path *path) {
    return path->wait && path->wait->cause == CAUSE_IO && !(path->wait->flags & ACTIVITY_LOOKS_RUNNABLE);
}

struct doing thread_doing(struct thread_states *states, const struct sample *sample,
                          const struct path *path) {
    enum thread_state state = state_of(states, sample);
    struct doing work = {path->work ? path->work : &activity_running, path->work_entry, false};
    if (state == STATE_READY) return (struct doing){.activity = &activity_awaiting_carrier};
    /* A thread that has been woken, and has no core yet, is runnable in the method that it waited in. */
    if (state <= STATE_RUNNING && !path->leaf_waits && !path->enters_monitor) return work;
    if (state == STATE_RUNNING && is_copying(path)) return work;
    struct doing wait = {path->wait, path->wait_entry, state == STATE_PINNED};
    if (path->leaf_waits && path->wait) return wait;
    int64_t time_ns = midpoint_ns(sample);
    bool is_blocked =
        state == STATE_BLOCKED || path->enters_monitor || is_at_monitor(states, sample->thread, time_ns);
    if (is_blocked && !(path->wait && path->wait->cause == CAUSE_POOL))
        return (struct doing){&activity_at_monitor, path->work_entry, wait.is_pinned};
    if (path->wait) return wait;
    /* A pause puts running threads to sleep, and is accounted for by itself. */
    if (paused_ns(states->chunk->known, time_ns - PAUSE_ROUNDING_NS, time_ns + PAUSE_ROUNDING_NS))
        return work;
    return (struct doing){&activity_asleep, NULL, wait.is_pinned};
}

static int compare_rows(const void *left, const void *right) {
    const struct wall_row *a = left, *b = right;
    return COMPARE(a->first_ns, b->first_ns);
}

static void index_rows(struct thread_states *states) {
    size_t threads = states->chunk->batch->dictionary.threads.count, count = states->wall->samples.count;
    struct wall_row *unsorted = reallocarray(NULL, count + 1, sizeof *unsorted);
    states->row_starts = calloc(threads + 1, sizeof *states->row_starts);
    if (unsorted && states->row_starts) {
        for (size_t i = 0; i < count; i++) {
            const struct sample *sample = &states->wall->samples.items[i];
            int64_t first_ns = sane_time(sample->time_ns);
            unsorted[i] = (struct wall_row){sample->thread, first_ns,
                                            sane_time(first_ns + sane_time(sample->span_ns)), sample};
            states->row_starts[sample->thread + 1]++;
        }
        for (size_t i = 0; i < threads; i++) states->row_starts[i + 1] += states->row_starts[i];
        states->rows = sort_in_groups(unsorted, count, sizeof *unsorted, threads, compare_rows);
    }
    free(unsorted);
}

struct wall_rows thread_rows(struct thread_states *states, uint32_t thread) {
    if (states->wall && !states->row_starts) index_rows(states);
    if (!states->rows || !thread) return (struct wall_rows){0};
    size_t first = states->row_starts[thread];
    return (struct wall_rows){states->rows + first, states->row_starts[thread + 1] - first};
}

const struct wall_row *wall_row_by(struct wall_rows rows, int64_t time_ns) {
    size_t low = 0, high = rows.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (rows.items[middle].first_ns <= time_ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low ? &rows.items[low - 1] : NULL;
}

/* Of the window's wall samples. A late one stands for the time before it, so the next one counts too. */
static double running_share(struct thread_states *states, const struct thread_window *window) {
    struct wall_rows rows = thread_rows(states, window->thread);
    const struct wall_row *row = wall_row_by(rows, window->end_ns + states->interval_ns / 2);
    double running = 0, all = 0;
    for (size_t left = row ? (size_t)(row - rows.items) + 1 : 0; left > 0; left--) {
        row = &rows.items[left - 1];
        if (row->last_ns < window->start_ns) break;
        double weight = (double)MIN(MAX(row->sample->value, 1), window->end_ns - window->start_ns + 1);
        all += weight;
        running += state_of(states, row->sample) == STATE_RUNNING ? weight : 0;
    }
    return all > 0 ? running / all : 0;
}

uint16_t thread_starved_permille(struct thread_states *states, uint32_t thread, int64_t time_ns) {
    if (!states->cores.list.count) return 0;
    int64_t unread_ns = UNREAD_INTERVALS * states->interval_ns;
    const struct thread_window *window = thread_window_at(&states->cores, thread, time_ns, 0);
    if (!window) window = thread_window_at(&states->cores, thread, time_ns + unread_ns, 2 * unread_ns);
    double running = window ? running_share(states, window) : 0;
    if (running < LEAST_RUNNING_SHARE) return 0;
    int64_t unpaused_ns =
        window->end_ns - window->start_ns - paused_ns(states->chunk->known, window->start_ns, window->end_ns);
    double runnable_ns = running * (double)unpaused_ns;
    double starved = runnable_ns > 0 ? 1 - (double)window->cpu_ns / runnable_ns : 0;
    return starved < LEAST_STARVED_SHARE ? 0 : (uint16_t)(1000 * starved);
}
