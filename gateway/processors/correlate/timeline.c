#include "processors/correlate/timeline.h"

#include "base/clock.h"
#include "processors/correlate/sorting.h"

#define MOST_NESTING 64
#define LONGEST_INTERVAL_NS (4 * NS_PER_S)
#define RESTART_ALLOWANCE_NS (250 * NS_PER_MS)

/* A row of the time profile. */
struct tick {
    uint32_t thread, link, stack, samples;
    int64_t first_ns, last_ns;
    struct path path;
};

/* A time in which a span was active on a thread. */
struct stay {
    uint32_t thread, position;
    int64_t start_ns, end_ns;
    uint64_t span_id, trace; /* `trace` is half of its ID, or its local root's, or 0. */
    struct trail *trail;     /* NULL if there is nothing to record. */
};

/* A stay that the sweep is inside. */
struct open_stay {
    struct stay stay;
    int64_t visit_start_ns;
    int64_t resumed_ns;  /* The end of a break that no run has followed yet, or 0. */
    struct call *shared; /* By all its samples so far, with those of stays inside it. */
    uint64_t samples;
    const struct tick *first, *last; /* Of those samples. */
};

struct timeline {
    const struct evidence *evidence;
    struct path_reader paths;
    VECTOR(struct tick) ticks; /* Both by thread, then by time. */
    VECTOR(struct stay) stays;
    int64_t interval_ns;
    bool from_cpu;
    uint32_t thread_number;         /* Of the thread being swept. */
    bool has_unlabelled;            /* That thread has had a tick with no span. */
    struct call *unlabelled_shared; /* The path that all such ticks so far start with. */
    struct open_stay open[MOST_NESTING];
    size_t depth;
};

struct trail *evidence_trail(const struct evidence *evidence, const struct link *link) {
    uint64_t span_id = id_number(link->span_id);
    struct trail *trail =
        span_id && !link->unsampled ? trails_touch(evidence->trails, span_id, evidence->now_ns) : NULL;
    if (!trail) return NULL;
    trail->stream = evidence->stream;
    if (!trail->root_id) trail->root_id = id_number(link->root_id);
    if (id_is_zero(trail->origin.trace_id, TRACE_ID_SIZE))
        memcpy(trail->origin.trace_id, link->trace_id, TRACE_ID_SIZE);
    if (evidence->now_ns - trail->created_ns > evidence->settings->max_span_duration_ns) {
        trail->is_overlong = true;
        trails_drop_runs(evidence->trails, trail);
    }
    return trail;
}

void evidence_prefetch_trail(const struct evidence *evidence, uint32_t link) {
    map_prefetch(&evidence->trails->by_span,
                 id_number(evidence->batch->dictionary.links.items[link].span_id));
}

/* Java's own ID where there is one, since spans name their thread by it. Never 0. */
static uint32_t thread_number(const struct dictionary *dictionary, uint32_t index) {
    const struct thread *thread = &dictionary->threads.items[index];
    return (uint32_t)thread->java_id ? (uint32_t)thread->java_id
                                     : (uint32_t)thread->os_id | UINT32_C(1) << 31;
}

static struct stay stay_of(const struct link *link, uint32_t thread, int64_t start_ns, int64_t end_ns) {
    uint64_t trace = id_number(link->trace_id + SPAN_ID_SIZE);
    return (struct stay){.start_ns = start_ns,
                         .end_ns = end_ns,
                         .thread = thread,
                         .span_id = id_number(link->span_id),
                         .trace = trace ? trace : id_number(link->root_id)};
}

static void note_activity(const struct timeline *timeline, const struct stay *stay, int64_t from_ns,
                          int64_t until_ns, bool is_open) {
    struct trail *trail = stay->trail;
    if (!trail->active_until_ns || from_ns < trail->active_from_ns) {
        trail->active_from_ns = from_ns;
        trail->thread = thread_number(&timeline->evidence->batch->dictionary, stay->thread);
    }
    if (until_ns < trail->active_until_ns) return;
    trail->active_until_ns = until_ns;
    trail->is_open = is_open;
}

static bool read_activations(struct timeline *timeline) {
    const struct evidence *evidence = timeline->evidence;
    const struct batch *batch = evidence->batch;
    if (!VECTOR_RESERVE(&timeline->stays, batch->activations.count) ||
        !map_reserve(&evidence->trails->by_span, batch->dictionary.links.count))
        return false;
    for (uint32_t i = 0; i < batch->activations.count; i++) {
        const struct activation *activation = &batch->activations.items[i];
        const struct link *link = &batch->dictionary.links.items[activation->link];
        if (i + TRAILS_LOOK_AHEAD < batch->activations.count)
            evidence_prefetch_trail(evidence, activation[TRAILS_LOOK_AHEAD].link);
        struct stay stay =
            stay_of(link, activation->thread, sane_time(activation->start_ns), sane_time(activation->end_ns));
        if (!stay.thread || stay.start_ns > stay.end_ns) continue;
        stay.position = i;
        stay.trail = i >= evidence->first_activation ? evidence_trail(evidence, link) : NULL;
        if (stay.trail) {
            stay.trail->is_exact = true;
            note_activity(timeline, &stay, stay.start_ns, stay.end_ns, activation->open);
        }
        timeline->stays.items[timeline->stays.count++] = stay;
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

static int compare_ticks(const void *left, const void *right) {
    const struct tick *a = left, *b = right;

    return a->first_ns != b->first_ns ? COMPARE(a->first_ns, b->first_ns) : COMPARE(a->stack, b->stack);
}

static int compare_outer_first(const void *left, const void *right) {
    const struct stay *a = left, *b = right;

    if (a->start_ns != b->start_ns) return COMPARE(a->start_ns, b->start_ns);
    return a->end_ns != b->end_ns ? COMPARE(b->end_ns, a->end_ns) : COMPARE(a->position, b->position);
}

/* Unlabelled rows show where a label ends, and which calls lie above it. So they matter only on a thread that
 * has labelled rows too. */
static bool read_ticks(struct timeline *timeline, const struct profile *profile) {
    bool *is_labelled = calloc(timeline->evidence->batch->dictionary.threads.count + 1, sizeof *is_labelled);
    if (!is_labelled) return false;
    VECTOR_EACH(sample, &profile->samples) is_labelled[sample->thread] |= sample->link != 0;
    bool ok = true;
    const struct sample *any = profile->samples.items;
    int64_t interval_ns = profile->period > 0 ? profile->period : any->value / MAX(any->count, 1);
    timeline->interval_ns = MAX(2, MIN(interval_ns, LONGEST_INTERVAL_NS));
    timeline->from_cpu = profile->type.kind == PROFILE_CPU;
    VECTOR_EACH(sample, &profile->samples) {
        if (!sample->thread || sample->time_ns <= 0 || !is_labelled[sample->thread]) continue;
        int64_t first_ns = sane_time(sample->time_ns);
        struct tick tick = {.first_ns = first_ns,
                            .last_ns = sane_time(first_ns + sane_time(sample->span_ns)),
                            .thread = sample->thread,
                            .link = sample->link,
                            .stack = sample->stack,
                            .samples = (uint32_t)MAX(1, MIN(sample->count, INT32_MAX))};
        tick.path = path_read(&timeline->paths, sample->stack);
        ok = ok && VECTOR_PUSH(&timeline->ticks, tick);
    }
    free(is_labelled);
    if (!ok) return false;
    struct tick *sorted = sort_in_groups(timeline->ticks.items, timeline->ticks.count, sizeof *sorted,
                                         timeline->evidence->batch->dictionary.threads.count, compare_ticks);
    free(timeline->ticks.items);
    timeline->ticks.items = sorted;
    timeline->ticks.capacity = timeline->ticks.count;
    return sorted;
}

/* A walk can also stop short with no mark. Such a stack has another root than those on both sides of it. */
static void discard_rootless(struct timeline *timeline) {
    struct tick *ticks = timeline->ticks.items;
    for (size_t i = 1; i + 1 < timeline->ticks.count; i++) {
        uint32_t base = ticks[i - 1].path.base;
        if (!base || ticks[i].path.base == base) continue;
        const struct tick *after =
            &ticks[i + 1 + (ticks[i + 1].path.base != base && i + 2 < timeline->ticks.count)];
        if (after->path.base != base || after->thread != ticks[i - 1].thread) continue;
        for (struct tick *odd = &ticks[i]; odd < after; odd++)
            if (odd->samples <= 2 && (odd->link == ticks[i - 1].link || odd->link == after->link))
                odd->path = (struct path){0};
    }
}

/* Makes or lengthens the stay of one span among the labelled ticks that began with stay `first_stay`. */
static bool guess_stay(struct timeline *timeline, struct map *positions, size_t first_stay,
                       const struct link *link, const struct tick *tick) {
    int64_t half_ns = timeline->interval_ns / 2;
    size_t position = map_get(positions, id_number(link->span_id));
    if (position <= first_stay) {
        struct stay stay = stay_of(link, tick->thread, tick->first_ns - half_ns, 0);
        stay.position = (uint32_t)timeline->stays.count;
        stay.trail = evidence_trail(timeline->evidence, link);
        position = timeline->stays.count + 1;
        if (!VECTOR_PUSH(&timeline->stays, stay) || !map_put(positions, stay.span_id, position)) return false;
    }
    struct stay *stay = &timeline->stays.items[position - 1];
    stay->end_ns = tick->last_ns + half_ns;
    if (stay->trail) note_activity(timeline, stay, tick->first_ns, tick->last_ns, false);
    return true;
}

/* With labels on the samples alone, a span stays from its first sample to its last, unless one with no span
 * lies between. Its local root stays around it. */
static bool guess_stays(struct timeline *timeline) {
    const struct link *links = timeline->evidence->batch->dictionary.links.items;
    struct map positions = {0};
    size_t first_stay = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < timeline->ticks.count; i++) {
        const struct tick *tick = &timeline->ticks.items[i];
        if (!tick->link || !i || tick[-1].thread != tick->thread) first_stay = timeline->stays.count;
        if (!tick->link) continue;
        struct link root = links[tick->link];
        memcpy(root.span_id, root.root_id, SPAN_ID_SIZE);
        ok = (!id_number(root.span_id) || guess_stay(timeline, &positions, first_stay, &root, tick)) &&
             guess_stay(timeline, &positions, first_stay, &links[tick->link], tick);
    }
    map_free(&positions);
    return ok;
}

static void add_run(struct timeline *timeline, struct open_stay *open, struct call_run run) {
    open->shared = open->samples ? call_common(open->shared, run.call) : run.call;
    open->samples += run.samples;
    if (!open->stay.trail) return;
    run.start_ns = MAX(run.start_ns, MAX(open->stay.start_ns, open->resumed_ns));
    run.follows_break = open->resumed_ns != 0;
    open->resumed_ns = 0;
    run.end_ns = MAX(run.start_ns, MIN(run.end_ns, open->stay.end_ns));
    run.visit_start_ns = open->visit_start_ns;
    run.visit_end_ns = open->stay.end_ns;
    run.thread = timeline->thread_number;
    run.interval_ns = (uint32_t)timeline->interval_ns;
    run.from_cpu = timeline->from_cpu;
    trails_add_run(timeline->evidence->trails, open->stay.trail, &run);
}

/* Whether a tick beside a stay that has just closed belongs to what lies around it, and not to the thread's
 * task before or after. */
static bool is_around(const struct timeline *timeline, const struct tick *tick, uint32_t thread) {
    if (tick->thread != thread || !tick->path.base) return false;
    uint64_t span_id = id_number(timeline->evidence->batch->dictionary.links.items[tick->link].span_id);
    for (size_t i = 0; i < timeline->depth; i++)
        if (timeline->open[i].stay.span_id == span_id) return true;
    return !span_id;
}

/* The method that activates a span is at another line outside the activation. So the very same stack there is
 * another run of the same code, and shows nothing. */
static size_t shared_across_edge(const struct tick *inside, const struct tick *outside) {
    return inside->stack == outside->stack ? 0
                                           : call_depth(call_common(inside->path.call, outside->path.call));
}

/* How many of a closed stay's calls began before it, or ended after it. */
static size_t outer_depth_of(const struct timeline *timeline, const struct open_stay *closed) {
    const struct tick *first = closed->first, *last = closed->last, *ticks = timeline->ticks.items;
    bool has_before = first > ticks && is_around(timeline, first - 1, first->thread);
    bool has_after = last + 1 < ticks + timeline->ticks.count && is_around(timeline, last + 1, last->thread);
    /* Between the tasks of a busy thread, its loop is known from the times when it was idle. */
    if (!has_before && !has_after)
        return call_depth(call_common(closed->shared, timeline->unlabelled_shared));
    size_t before = has_before ? shared_across_edge(first, first - 1) : 0;
    size_t after = has_after ? shared_across_edge(last, last + 1) : 0;
    return MAX(before, after);
}

static void close_stay(struct timeline *timeline) {
    const struct open_stay *inner = &timeline->open[--timeline->depth];
    if (inner->stay.trail && inner->samples)
        runs_set_outer_depth(&inner->stay.trail->runs, timeline->thread_number, inner->stay.end_ns,
                             outer_depth_of(timeline, inner));
    if (!timeline->depth) return;
    struct open_stay *outer = &timeline->open[timeline->depth - 1];
    if (!inner->stay.span_id ||
        (inner->stay.trace && outer->stay.trace && inner->stay.trace != outer->stay.trace)) {
        /* The thread worked for someone else. */
        outer->resumed_ns = inner->stay.end_ns;
    } else if (inner->samples) {
        int64_t chunk_start_ns = sane_time(timeline->evidence->batch->start_ns);
        if (!outer->first) outer->first = inner->first;
        outer->last = inner->last;
        add_run(timeline, outer,
                (struct call_run){
                    .start_ns = MIN(MAX(inner->stay.start_ns, chunk_start_ns), inner->stay.end_ns),
                    .end_ns = MIN(inner->stay.end_ns,
                                  MAX(sane_time(timeline->evidence->batch->end_ns), inner->stay.start_ns)),
                    .call = inner->shared,
                    .child_id = inner->stay.span_id,
                    .samples = (uint32_t)MIN(inner->samples, UINT32_MAX)});
    }
}

static void close_stays_before(struct timeline *timeline, int64_t time_ns) {
    while (timeline->depth && timeline->open[timeline->depth - 1].stay.end_ns < time_ns) close_stay(timeline);
}

static void open_stay(struct timeline *timeline, struct stay stay, bool may_continue) {
    close_stays_before(timeline, stay.start_ns + 1);
    if (timeline->depth == MOST_NESTING) return;
    for (size_t i = timeline->depth; i-- > 0 && timeline->open[i].stay.span_id;) {
        const struct stay *outer = &timeline->open[i].stay;
        /* Activated again inside itself: the outer stay already accounts for this time. */
        if (outer->span_id != stay.span_id || outer->end_ns < stay.end_ns) continue;
        if (i + 1 == timeline->depth) return;
        stay.trail = NULL;
    }
    int64_t chunk_start_ns = sane_time(timeline->evidence->batch->start_ns);
    int64_t earlier_ns =
        MIN(stay.start_ns, chunk_start_ns) - 2 * timeline->interval_ns - RESTART_ALLOWANCE_NS;
    timeline->open[timeline->depth++] =
        (struct open_stay){.stay = stay, .visit_start_ns = may_continue ? earlier_ns : stay.start_ns};
}

static void add_tick(struct timeline *timeline, const struct tick *tick) {
    close_stays_before(timeline, tick->first_ns);
    if (!tick->link && tick->path.base) {
        struct call *call = tick->path.call;
        timeline->unlabelled_shared =
            timeline->has_unlabelled ? call_common(timeline->unlabelled_shared, call) : call;
        timeline->has_unlabelled = true;
    }
    if (!timeline->depth || !tick->link) return;
    struct open_stay *open = &timeline->open[timeline->depth - 1];
    int64_t half_ns = timeline->interval_ns / 2;
    if (tick->path.base) {
        if (!open->first) open->first = tick;
        open->last = tick;
        add_run(timeline, open,
                (struct call_run){.start_ns = tick->first_ns - half_ns,
                                  .end_ns = tick->last_ns + half_ns,
                                  .call = tick->path.call,
                                  .samples = tick->samples,
                                  .is_unbroken = tick->last_ns > tick->first_ns});
    } else if (open->stay.trail) {
        open->stay.trail->unwalked_samples += tick->samples;
    }
}

static void sweep(struct timeline *timeline, bool is_guessed) {
    const struct stay *stay = timeline->stays.items, *stays_end = stay + timeline->stays.count;
    for (size_t i = 0; i < timeline->ticks.count; i++) {
        const struct tick *tick = &timeline->ticks.items[i];
        bool is_first = !i || tick[-1].thread != tick->thread;
        if (is_first) {
            close_stays_before(timeline, INT64_MAX);
            timeline->has_unlabelled = false;
            timeline->unlabelled_shared = NULL;
            timeline->thread_number = thread_number(&timeline->evidence->batch->dictionary, tick->thread);
            while (stay < stays_end && stay->thread < tick->thread) stay++;
        }
        if (stays_end - stay > TRAILS_LOOK_AHEAD && stay[TRAILS_LOOK_AHEAD].trail)
            __builtin_prefetch(&stay[TRAILS_LOOK_AHEAD].trail->runs);
        /* A guessed stay that holds the thread's first sample may have begun in the chunk before. */
        for (; stay < stays_end && stay->thread == tick->thread && stay->start_ns <= tick->first_ns; stay++)
            open_stay(timeline, *stay, is_guessed && is_first);
        add_tick(timeline, tick);
    }
    close_stays_before(timeline, INT64_MAX);
}

static bool sort_stays(struct timeline *timeline) {
    struct stay *sorted =
        sort_in_groups(timeline->stays.items, timeline->stays.count, sizeof *sorted,
                       timeline->evidence->batch->dictionary.threads.count, compare_outer_first);
    free(timeline->stays.items);
    timeline->stays.items = sorted;
    timeline->stays.capacity = timeline->stays.count;
    return sorted;
}

bool timeline_add_runs(const struct evidence *evidence) {
    const struct batch *batch = evidence->batch;
    const struct profile *profile = choose_profile(batch);
    bool is_guessed = !batch->activations.count;
    struct timeline timeline = {.evidence = evidence};
    bool ok = read_activations(&timeline);
    if (ok && profile) {
        ok = path_reader_init(&timeline.paths, evidence->trails->tree, &batch->dictionary) &&
             read_ticks(&timeline, profile) && (!is_guessed || guess_stays(&timeline)) &&
             sort_stays(&timeline);
        if (ok && timeline.stays.count) {
            discard_rootless(&timeline);
            sweep(&timeline, is_guessed);
        }
        path_reader_free(&timeline.paths);
    }
    VECTOR_FREE(&timeline.ticks);
    VECTOR_FREE(&timeline.stays);
    return ok;
}
