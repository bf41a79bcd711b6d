#include "processors/correlate/timeline.h"

#include "base/clock.h"
#include "processors/correlate/causes/parties.h"
#include "processors/correlate/sorting.h"

#define MOST_NESTING 64
#define RESTART_ALLOWANCE_NS (250 * NS_PER_MS)

/* A row of the time profile. */
struct time_row {
    uint32_t thread, link, stack, samples;
    int64_t first_ns, last_ns;
    const struct sample *sample;
    const struct path *path;
};

/* A time in which a span was active on a thread. */
struct span_activation {
    uint32_t thread, position;
    int64_t start_ns, end_ns;
    uint64_t span_id, trace;      /* `trace` is half of its ID, or its local root's, or 0. */
    struct span_samples *samples; /* NULL if there is nothing to record. */
};

/* An activation that the sweep is inside. */
struct open_activation {
    struct span_activation activation;
    int64_t segment_start_ns;
    int64_t resumed_ns;  /* The end of a break that no run has followed yet, or 0. */
    struct call *shared; /* By all its samples so far, with those of activations inside it. */
    uint64_t samples;
    const struct time_row *first, *last; /* Of those samples. */
};

struct timeline {
    const struct chunk_input *chunk;
    struct path_reader paths;
    struct thread_states states;
    VECTOR(struct time_row) rows; /* Both by thread, then by time. */
    VECTOR(struct span_activation) activations;
    int64_t interval_ns;
    bool from_cpu;
    uint32_t thread_number;         /* Of the thread being swept. */
    bool has_unlabelled;            /* That thread has had a row with no span. */
    struct call *unlabelled_shared; /* The path that all such rows so far start with. */
    struct open_activation open[MOST_NESTING];
    size_t depth;
};

static struct span_activation activation_of(const struct link *link, uint32_t thread, int64_t start_ns,
                                            int64_t end_ns) {
    uint64_t trace = id_number(link->trace_id + SPAN_ID_SIZE);
    return (struct span_activation){.start_ns = start_ns,
                                    .end_ns = end_ns,
                                    .thread = thread,
                                    .span_id = id_number(link->span_id),
                                    .trace = trace ? trace : id_number(link->root_id)};
}

static void note_activity(const struct timeline *timeline, const struct span_activation *activation,
                          int64_t from_ns, int64_t until_ns, bool is_open) {
    struct span_samples *samples = activation->samples;
    if (!samples->active_until_ns || from_ns < samples->active_from_ns) {
        samples->active_from_ns = from_ns;
        samples->thread = thread_number(&timeline->chunk->batch->dictionary, activation->thread);
    }
    samples->active_ns = clamped_add(samples->active_ns, until_ns - from_ns);
    if (until_ns < samples->active_until_ns) return;
    samples->active_until_ns = until_ns;
    samples->is_open = is_open;
}

static bool read_activations(struct timeline *timeline) {
    const struct chunk_input *chunk = timeline->chunk;
    const struct batch *batch = chunk->batch;
    if (!VECTOR_RESERVE(&timeline->activations, batch->activations.count) ||
        !map_reserve(&chunk->span_table->by_span, batch->dictionary.links.count))
        return false;
    for (uint32_t i = 0; i < batch->activations.count; i++) {
        const struct activation *recorded = &batch->activations.items[i];
        const struct link *link = &batch->dictionary.links.items[recorded->link];
        if (i + SPAN_TABLE_LOOK_AHEAD < batch->activations.count)
            chunk_prefetch_samples(chunk, recorded[SPAN_TABLE_LOOK_AHEAD].link);
        struct span_activation activation =
            activation_of(link, recorded->thread, sane_time(recorded->start_ns), sane_time(recorded->end_ns));
        if (!activation.thread || activation.start_ns > activation.end_ns) continue;
        activation.position = i;
        activation.samples = i >= chunk->first_activation ? chunk_samples_of(chunk, link) : NULL;
        if (activation.samples) {
            activation.samples->is_exact = true;
            note_activity(timeline, &activation, activation.start_ns, activation.end_ns, recorded->open);
        }
        timeline->activations.items[timeline->activations.count++] = activation;
    }
    return true;
}

static bool has_labels(const struct profile *profile) {
    VECTOR_EACH(sample, &profile->samples)
        if (sample->link) return true;
    return false;
}

/* Wall samples, unless the recorder labels only its CPU samples, as pyroscope-java may. */
static const struct profile *choose_profile(const struct batch *batch) {
    const struct profile *cpu = NULL;
    VECTOR_EACH(entry, &batch->profiles) {
        const struct profile *profile = *entry;
        if (!profile->samples.count || profile->redundant) continue;
        if (profile->type.kind == PROFILE_WALL && (batch->activations.count || has_labels(profile)))
            return profile;
        if (profile->type.kind == PROFILE_CPU && !cpu) cpu = profile;
    }
    return cpu;
}

static int compare_rows(const void *left, const void *right) {
    const struct time_row *a = left, *b = right;

    return a->first_ns != b->first_ns ? COMPARE(a->first_ns, b->first_ns) : COMPARE(a->stack, b->stack);
}

static int compare_outer_first(const void *left, const void *right) {
    const struct span_activation *a = left, *b = right;

    if (a->start_ns != b->start_ns) return COMPARE(a->start_ns, b->start_ns);
    return a->end_ns != b->end_ns ? COMPARE(b->end_ns, a->end_ns) : COMPARE(a->position, b->position);
}

/* Unlabelled rows show where a label ends, and which calls lie above it. So they matter only on a thread that
 * has labelled rows too. */
static bool read_rows(struct timeline *timeline, const struct profile *profile) {
    bool *is_labelled = calloc(timeline->chunk->batch->dictionary.threads.count + 1, sizeof *is_labelled);
    if (!is_labelled) return false;
    VECTOR_EACH(sample, &profile->samples) is_labelled[sample->thread] |= sample->link != 0;
    bool ok = true;
    const struct thread *threads = timeline->chunk->batch->dictionary.threads.items;
    const struct sample *any = profile->samples.items;
    int64_t interval_ns = profile->period > 0 ? profile->period : any->value / MAX(any->count, 1);
    timeline->interval_ns = MAX(2, MIN(interval_ns, LONGEST_INTERVAL_NS));
    timeline->from_cpu = profile->type.kind == PROFILE_CPU;
    VECTOR_EACH(sample, &profile->samples) {
        if (!sample->thread || sample->time_ns <= 0 || !is_labelled[sample->thread]) continue;
        int64_t first_ns = sane_time(sample->time_ns);
        struct time_row row = {.first_ns = first_ns,
                               .last_ns = sane_time(first_ns + sane_time(sample->span_ns)),
                               .thread = sample->thread,
                               .link = sample->link,
                               .stack = sample->stack,
                               .samples = (uint32_t)MAX(1, MIN(sample->count, INT32_MAX)),
                               .sample = sample,
                               .path = path_read(&timeline->paths, sample->stack)};
        /* Our agent gives one late look at a virtual thread the count of the turns that it stands for. */
        if (!sample->span_ns && threads[sample->thread].is_virtual) row.samples = 1;
        ok = ok && VECTOR_PUSH(&timeline->rows, row);
    }
    free(is_labelled);
    if (!ok) return false;
    struct time_row *sorted = sort_in_groups(timeline->rows.items, timeline->rows.count, sizeof *sorted,
                                             timeline->chunk->batch->dictionary.threads.count, compare_rows);
    free(timeline->rows.items);
    timeline->rows.items = sorted;
    timeline->rows.capacity = timeline->rows.count;
    return sorted;
}

/* A walk can also stop short with no mark. Such a stack has another root than those on both sides of it. */
static void discard_rootless(struct timeline *timeline) {
    static const struct path unwalked;
    struct time_row *rows = timeline->rows.items;
    for (size_t i = 1; i + 1 < timeline->rows.count; i++) {
        uint32_t base = rows[i - 1].path->base;
        if (!base || rows[i].path->base == base) continue;
        const struct time_row *after =
            &rows[i + 1 + (rows[i + 1].path->base != base && i + 2 < timeline->rows.count)];
        if (after->path->base != base || after->thread != rows[i - 1].thread) continue;
        for (struct time_row *odd = &rows[i]; odd < after; odd++)
            if (odd->samples <= 2 && (odd->link == rows[i - 1].link || odd->link == after->link))
                odd->path = &unwalked;
    }
}

/* Makes or lengthens the activation of one span among the labelled rows that began with activation
 * `first_activation`. */
static bool guess_activation(struct timeline *timeline, struct map *positions, size_t first_activation,
                             const struct link *link, const struct time_row *row) {
    int64_t half_ns = timeline->interval_ns / 2;
    size_t position = map_get(positions, id_number(link->span_id));
    if (position <= first_activation) {
        struct span_activation activation = activation_of(link, row->thread, row->first_ns - half_ns, 0);
        activation.position = (uint32_t)timeline->activations.count;
        activation.samples = chunk_samples_of(timeline->chunk, link);
        position = timeline->activations.count + 1;
        if (!VECTOR_PUSH(&timeline->activations, activation) ||
            !map_put(positions, activation.span_id, position))
            return false;
    }
    struct span_activation *activation = &timeline->activations.items[position - 1];
    activation->end_ns = row->last_ns + half_ns;
    if (activation->samples) note_activity(timeline, activation, row->first_ns, row->last_ns, false);
    return true;
}

/* With labels on the samples alone, a span is active from its first sample to its last, unless one with no
 * span lies between. Its local root is active around it. */
static bool guess_activations(struct timeline *timeline) {
    const struct link *links = timeline->chunk->batch->dictionary.links.items;
    struct map positions = {0};
    size_t first_activation = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < timeline->rows.count; i++) {
        const struct time_row *row = &timeline->rows.items[i];
        if (!row->link || !i || row[-1].thread != row->thread) first_activation = timeline->activations.count;
        if (!row->link) continue;
        struct link root = links[row->link];
        memcpy(root.span_id, root.root_id, SPAN_ID_SIZE);
        ok = (!id_number(root.span_id) ||
              guess_activation(timeline, &positions, first_activation, &root, row)) &&
             guess_activation(timeline, &positions, first_activation, &links[row->link], row);
    }
    map_free(&positions);
    return ok;
}

static void set_activity(struct timeline *timeline, struct call_run *run, const struct time_row *row) {
    const struct path *path = row->path;
    struct doing doing = {path->work ? path->work : &activity_running, path->work_entry, false};
    if (!timeline->from_cpu) doing = thread_doing(&timeline->states, row->sample, path);
    run->activity = doing.activity;
    run->entry = doing.entry;
    run->is_pinned = doing.is_pinned;
    run->on_event_loop = path->on_event_loop;
    run->is_timed = path->is_timed;
    if (doing.activity->cause == CAUSE_CPU && !timeline->from_cpu)
        run->starved_permille = thread_starved_permille(&timeline->states, row->thread, row->first_ns);
}

/* The row says what the thread was doing. */
static void add_run(struct timeline *timeline, struct open_activation *open, struct call_run run,
                    const struct time_row *row) {
    open->shared = open->samples ? call_common(open->shared, run.call) : run.call;
    open->samples += run.samples;
    if (!open->activation.samples) return;
    run.start_ns = MAX(run.start_ns, MAX(open->activation.start_ns, open->resumed_ns));
    run.follows_break = open->resumed_ns != 0;
    open->resumed_ns = 0;
    run.end_ns = MAX(run.start_ns, MIN(run.end_ns, open->activation.end_ns));
    run.segment_start_ns = open->segment_start_ns;
    run.segment_end_ns = open->activation.end_ns;
    run.thread = timeline->thread_number;
    run.interval_ns = (uint32_t)timeline->interval_ns;
    run.from_cpu = timeline->from_cpu;
    set_activity(timeline, &run, row);
    span_samples_add_run(timeline->chunk->span_table, open->activation.samples, &run);
}

/* Whether a row beside an activation that has just closed belongs to what lies around it, and not to the
 * thread's task before or after. */
static bool is_around(const struct timeline *timeline, const struct time_row *row, uint32_t thread) {
    if (row->thread != thread || !row->path->base) return false;
    uint64_t span_id = id_number(timeline->chunk->batch->dictionary.links.items[row->link].span_id);
    for (size_t i = 0; i < timeline->depth; i++)
        if (timeline->open[i].activation.span_id == span_id) return true;
    return !span_id;
}

/* The method that activates a span is at another line outside the activation. So the very same stack there is
 * another run of the same code, and shows nothing. */
static size_t shared_across_edge(const struct time_row *inside, const struct time_row *outside) {
    return inside->stack == outside->stack ? 0
                                           : call_depth(call_common(inside->path->call, outside->path->call));
}

/* How many of a closed activation's calls began before it, or ended after it. */
static size_t outer_depth_of(const struct timeline *timeline, const struct open_activation *closed) {
    const struct time_row *first = closed->first, *last = closed->last, *rows = timeline->rows.items;
    bool has_before = first > rows && is_around(timeline, first - 1, first->thread);
    bool has_after = last + 1 < rows + timeline->rows.count && is_around(timeline, last + 1, last->thread);
    /* Between the tasks of a busy thread, its loop is known from the times when it was idle. */
    if (!has_before && !has_after)
        return call_depth(call_common(closed->shared, timeline->unlabelled_shared));
    size_t before = has_before ? shared_across_edge(first, first - 1) : 0;
    size_t after = has_after ? shared_across_edge(last, last + 1) : 0;
    return MAX(before, after);
}

static void close_activation(struct timeline *timeline) {
    const struct open_activation *inner = &timeline->open[--timeline->depth];
    if (inner->activation.samples && inner->samples)
        runs_set_outer_depth(&inner->activation.samples->runs, timeline->thread_number,
                             inner->activation.end_ns, outer_depth_of(timeline, inner));
    if (!timeline->depth) return;
    struct open_activation *outer = &timeline->open[timeline->depth - 1];
    if (!inner->activation.span_id || (inner->activation.trace && outer->activation.trace &&
                                       inner->activation.trace != outer->activation.trace)) {
        /* The thread worked for someone else. */
        outer->resumed_ns = inner->activation.end_ns;
    } else if (inner->samples) {
        int64_t chunk_start_ns = sane_time(timeline->chunk->batch->start_ns);
        if (!outer->first) outer->first = inner->first;
        outer->last = inner->last;
        add_run(
            timeline, outer,
            (struct call_run){
                .start_ns = MIN(MAX(inner->activation.start_ns, chunk_start_ns), inner->activation.end_ns),
                .end_ns = MIN(inner->activation.end_ns,
                              MAX(sane_time(timeline->chunk->batch->end_ns), inner->activation.start_ns)),
                .call = inner->shared,
                .child_id = inner->activation.span_id,
                .samples = (uint32_t)MIN(inner->samples, UINT32_MAX)},
            inner->last);
    }
}

static void close_activations_before(struct timeline *timeline, int64_t time_ns) {
    while (timeline->depth && timeline->open[timeline->depth - 1].activation.end_ns < time_ns)
        close_activation(timeline);
}

static void open_activation(struct timeline *timeline, struct span_activation activation, bool may_continue) {
    close_activations_before(timeline, activation.start_ns + 1);
    if (timeline->depth == MOST_NESTING) return;
    for (size_t i = timeline->depth; i-- > 0 && timeline->open[i].activation.span_id;) {
        const struct span_activation *outer = &timeline->open[i].activation;
        /* Activated again inside itself: the outer activation already accounts for this time. */
        if (outer->span_id != activation.span_id || outer->end_ns < activation.end_ns) continue;
        if (i + 1 == timeline->depth) return;
        activation.samples = NULL;
    }
    int64_t chunk_start_ns = sane_time(timeline->chunk->batch->start_ns);
    int64_t earlier_ns =
        MIN(activation.start_ns, chunk_start_ns) - 2 * timeline->interval_ns - RESTART_ALLOWANCE_NS;
    timeline->open[timeline->depth++] = (struct open_activation){
        .activation = activation, .segment_start_ns = may_continue ? earlier_ns : activation.start_ns};
}

static void add_row(struct timeline *timeline, const struct time_row *row) {
    close_activations_before(timeline, row->first_ns);
    if (!row->link && row->path->base) {
        struct call *call = row->path->call;
        timeline->unlabelled_shared =
            timeline->has_unlabelled ? call_common(timeline->unlabelled_shared, call) : call;
        timeline->has_unlabelled = true;
    }
    if (!timeline->depth || !row->link) return;
    struct open_activation *open = &timeline->open[timeline->depth - 1];
    int64_t half_ns = timeline->interval_ns / 2;
    if (row->path->base) {
        if (!open->first) open->first = row;
        open->last = row;
        add_run(timeline, open,
                (struct call_run){.start_ns = row->first_ns - half_ns,
                                  .end_ns = row->last_ns + half_ns,
                                  .call = row->path->call,
                                  .samples = row->samples,
                                  .is_unbroken = row->last_ns > row->first_ns},
                row);
    } else if (open->activation.samples) {
        open->activation.samples->unwalked_samples += row->samples;
    }
}

static void walk_threads(struct timeline *timeline, bool is_guessed) {
    const struct span_activation *activation = timeline->activations.items,
                                 *activations_end = activation + timeline->activations.count;
    for (size_t i = 0; i < timeline->rows.count; i++) {
        const struct time_row *row = &timeline->rows.items[i];
        bool is_first = !i || row[-1].thread != row->thread;
        if (is_first) {
            close_activations_before(timeline, INT64_MAX);
            timeline->has_unlabelled = false;
            timeline->unlabelled_shared = NULL;
            timeline->thread_number = thread_number(&timeline->chunk->batch->dictionary, row->thread);
            while (activation < activations_end && activation->thread < row->thread) activation++;
        }
        if (activations_end - activation > SPAN_TABLE_LOOK_AHEAD && activation[SPAN_TABLE_LOOK_AHEAD].samples)
            __builtin_prefetch(&activation[SPAN_TABLE_LOOK_AHEAD].samples->runs);
        /* A guessed activation that holds the thread's first sample may have begun in the chunk before. */
        for (; activation < activations_end && activation->thread == row->thread &&
               activation->start_ns <= row->first_ns;
             activation++)
            open_activation(timeline, *activation, is_guessed && is_first);
        add_row(timeline, row);
    }
    close_activations_before(timeline, INT64_MAX);
}

static bool sort_activations(struct timeline *timeline) {
    struct span_activation *sorted =
        sort_in_groups(timeline->activations.items, timeline->activations.count, sizeof *sorted,
                       timeline->chunk->batch->dictionary.threads.count, compare_outer_first);
    free(timeline->activations.items);
    timeline->activations.items = sorted;
    timeline->activations.capacity = timeline->activations.count;
    return sorted;
}

/* A span that goes on outside any other on its thread may have been waiting for that thread. */
static void find_parties(struct timeline *timeline) {
    const struct chunk_input *chunk = timeline->chunk;
    struct party_finder finder = {.states = &timeline->states};
    parties_find_holders(&finder);
    parties_find_pausers(&finder);
    uint32_t thread = 0;
    int64_t busy_until_ns = 0;
    VECTOR_EACH(activation, &timeline->activations) {
        if (activation->thread != thread) busy_until_ns = 0;
        thread = activation->thread;
        if (!activation->span_id) continue;
        if (activation->samples && activation->start_ns >= busy_until_ns)
            parties_find_occupant(&finder, &chunk->batch->activations.items[activation->position],
                                  activation->samples, busy_until_ns);
        busy_until_ns = MAX(busy_until_ns, activation->end_ns);
    }
    party_finder_free(&finder);
}

bool timeline_add_runs(const struct chunk_input *chunk) {
    const struct batch *batch = chunk->batch;
    const struct profile *profile = choose_profile(batch);
    bool is_guessed = !batch->activations.count;
    struct timeline timeline = {.chunk = chunk};
    bool ok = read_activations(&timeline);
    if (ok && profile) {
        ok = path_reader_init(&timeline.paths, chunk->span_table->tree, &batch->dictionary) &&
             read_rows(&timeline, profile) && (!is_guessed || guess_activations(&timeline)) &&
             sort_activations(&timeline) &&
             thread_states_init(&timeline.states, chunk, &timeline.paths, timeline.from_cpu ? NULL : profile,
                                timeline.interval_ns);
        if (ok && timeline.activations.count) {
            if (timeline.states.monitors.list.count && !timeline.from_cpu)
                VECTOR_EACH(row, &timeline.rows) row->path = thread_path(&timeline.states, row->sample);
            discard_rootless(&timeline);
            walk_threads(&timeline, is_guessed);
            if (!is_guessed && !chunk->is_relabelled) find_parties(&timeline);
        }
        thread_states_free(&timeline.states);
        path_reader_free(&timeline.paths);
    }
    VECTOR_FREE(&timeline.rows);
    VECTOR_FREE(&timeline.activations);
    return ok;
}
