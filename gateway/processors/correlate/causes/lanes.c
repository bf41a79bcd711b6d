/* Lays the spans of a local trace out for the walk: each one's lanes, and its workers. */
#include "processors/correlate/causes/critical_path.h"
#include "processors/correlate/sorting.h"

/* A thread with no core takes its signals only when it runs again, so its samples can be this far apart. */
#define LONGEST_STARVATION_NS NS_PER_S
/* A lane that takes this much of its span is the span's own thread. */
#define MAIN_LANE_PERCENT 85

/* How far a run may be drawn out over time that has no sample. A real child's edges are known. */
static int64_t reach_ns(const struct call_run *run) {
    if (!run || run->child_id) return 0;
    if (run->from_cpu) return run->interval_ns / 2;
    bool is_running = run->activity && run->activity->cause == CAUSE_CPU;
    return is_running ? LONGEST_STARVATION_NS : MOST_SKIPPED_SAMPLES * (int64_t)run->interval_ns;
}

static void add_stretch(struct critical_path *path, struct lane *lane, struct stretch stretch) {
    if (stretch.start_ns >= stretch.end_ns) return;
    path->failed |= !VECTOR_PUSH(&path->stretches, stretch);
    lane->stretch_count = (uint32_t)path->stretches.count - lane->first_stretch;
}

/* Moves the end of the lane's last stretch and the start of the next towards each other. Either may be
 * absent. What is left between them becomes a stretch of its own. */
static void meet(struct critical_path *path, struct lane *lane, struct stretch *next) {
    struct stretch edge = {lane->time.start_ns, lane->time.start_ns, NULL};
    struct stretch *last = lane->stretch_count ? &path->stretches.items[path->stretches.count - 1] : &edge;
    int64_t gap_ns = next->start_ns - last->end_ns;
    int64_t forward_ns = reach_ns(last->run), back_ns = reach_ns(next->run);
    if (gap_ns < 0) {
        int64_t border_ns = !forward_ns ? last->end_ns
                            : !back_ns  ? next->start_ns
                                        : last->end_ns + gap_ns / 2;
        last->end_ns = next->start_ns = MAX(border_ns, last->start_ns);
        return;
    }
    bool is_break = next->run && next->run->follows_break;
    if (is_break || gap_ns > forward_ns + back_ns) {
        add_stretch(path, lane, (struct stretch){last->end_ns, next->start_ns, NULL});
        return;
    }
    int64_t share_ns = MIN(forward_ns, MAX(gap_ns / 2, gap_ns - back_ns));
    last->end_ns += share_ns;
    next->start_ns = last->end_ns;
}

/* The recorder takes no samples while it writes a chunk. So an activation that was open at the cut, and ended
 * soon after it, is missing from the next chunk. */
static int64_t lane_end_ns(const struct critical_path *path, const struct path_span *span,
                           const struct call_run *last) {
    int64_t end_ns = last->segment_end_ns + path->offset_ns;
    bool was_open = span->samples->is_open && last->segment_end_ns == span->samples->active_until_ns;
    return was_open && span->time.end_ns - end_ns <= reach_ns(last) ? span->time.end_ns
                                                                    : MIN(end_ns, span->time.end_ns);
}

static void add_lane(struct critical_path *path, uint32_t span, const struct call_run *runs, size_t count) {
    struct time_window whole = path->spans.items[span].time;
    struct lane lane = {.time = {MAX(runs[0].segment_start_ns + path->offset_ns, whole.start_ns),
                                 lane_end_ns(path, &path->spans.items[span], &runs[count - 1])},
                        .span = span,
                        .thread = runs[0].thread,
                        .first_stretch = (uint32_t)path->stretches.count};
    if (lane.time.start_ns >= lane.time.end_ns) return;
    lane.outlasting_ns = MAX(runs[count - 1].segment_end_ns + path->offset_ns - whole.end_ns, 0);
    for (const struct call_run *run = runs; run < runs + count; run++) {
        struct stretch stretch = {MAX(run->start_ns + path->offset_ns, lane.time.start_ns),
                                  MIN(run->end_ns + path->offset_ns, lane.time.end_ns), run};
        if (stretch.start_ns >= stretch.end_ns) continue;
        meet(path, &lane, &stretch);
        add_stretch(path, &lane, stretch);
    }
    meet(path, &lane, &(struct stretch){lane.time.end_ns, lane.time.end_ns, NULL});
    path->failed |= !VECTOR_PUSH(&path->lanes, lane);
}

static bool fills(const struct critical_path *path, const struct lane *lane) {
    const struct path_span *span = &path->spans.items[lane->span];
    /* A task that was left running. */
    if (lane->outlasting_ns > MOST_SKIPPED_SAMPLES * path->interval_ns) return false;
    /* Guessed activations end at their samples. */
    int64_t slack_ns = span->samples->is_exact ? 0 : 2 * path->interval_ns;
    return lane->time.end_ns - lane->time.start_ns + slack_ns >=
           share_of(span->time.end_ns - span->time.start_ns, MAIN_LANE_PERCENT, 100);
}

static void add_lanes(struct critical_path *path, uint32_t position) {
    struct path_span *span = &path->spans.items[position];
    struct call_runs *runs = &span->samples->runs;
    size_t first_lane = path->lanes.count;
    runs_sort(runs);
    for (size_t first = 0, length; first < runs->list.count; first += length) {
        length = runs_in_segment(runs->list.items + first, runs->list.count - first);
        add_lane(path, position, runs->list.items + first, length);
    }
    for (size_t i = first_lane; i < path->lanes.count; i++) {
        const struct lane *lane = &path->lanes.items[i];
        if (fills(path, lane) && (span->main_lane == NO_POSITION ||
                                  lane->time.start_ns < path->lanes.items[span->main_lane].time.start_ns))
            span->main_lane = (uint32_t)i;
    }
}

static int compare_ends(const void *left, const void *right) {
    const struct path_worker *a = left, *b = right;
    if (a->time.end_ns != b->time.end_ns) return COMPARE(a->time.end_ns, b->time.end_ns);
    /* Of two that end together, the one around the other is taken first. */
    return a->time.start_ns != b->time.start_ns ? COMPARE(b->time.start_ns, a->time.start_ns)
                                                : COMPARE(a->span, b->span);
}

/* The threads that handle a call's reply add nothing to what its span says. */
static bool is_task(const struct critical_path *path, uint32_t lane) {
    const struct path_span *span = &path->spans.items[path->lanes.items[lane].span];
    return span->main_lane != lane && !(path_span_is_call(span) && span->parent != NO_POSITION);
}

static void add_worker(struct critical_path *path, struct path_span *owner, struct path_worker worker) {
    path->workers.items[owner->first_worker + owner->worker_count++] = worker;
}

static void list_workers(struct critical_path *path) {
    struct path_span *spans = path->spans.items;
    if (!VECTOR_RESERVE(&path->workers, path->spans.count + path->lanes.count)) {
        path->failed = true;
        return;
    }
    for (uint32_t i = 1; i < path->spans.count; i++) spans[spans[i].parent].worker_count++;
    for (uint32_t i = 0; i < path->lanes.count; i++)
        spans[path->lanes.items[i].span].worker_count += is_task(path, i);
    VECTOR_EACH(span, &path->spans) {
        span->first_worker = (uint32_t)path->workers.count;
        path->workers.count += span->worker_count;
        span->worker_count = 0;
    }
    for (uint32_t i = 1; i < path->spans.count; i++) {
        struct path_span *parent = &spans[spans[i].parent];
        /* With no sample to say otherwise, a parent is taken to have waited until its own end. */
        if (!path->has_labels) spans[i].time.end_ns = MIN(spans[i].time.end_ns, parent->time.end_ns);
        add_worker(path, parent, (struct path_worker){spans[i].time, i, NO_POSITION});
    }
    for (uint32_t i = 0; i < path->lanes.count; i++) {
        const struct lane *lane = &path->lanes.items[i];
        struct time_window time = {lane->time.start_ns, lane->time.end_ns + lane->outlasting_ns};
        if (is_task(path, i)) add_worker(path, &spans[lane->span], (struct path_worker){time, lane->span, i});
    }
    VECTOR_EACH(span, &path->spans)
        sort_nearly_sorted(path->workers.items + span->first_worker, span->worker_count,
                           sizeof(struct path_worker), compare_ends);
}

void lanes_lay_out(struct critical_path *path) {
    path->lanes.count = path->stretches.count = path->workers.count = path->blockings.count = 0;
    path->has_labels = false;
    for (uint32_t i = 0; i < path->spans.count; i++) {
        struct path_span *span = &path->spans.items[i];
        int64_t start_ns = sane_time(span->span->start_ns);
        span->time = (struct time_window){start_ns, MAX(start_ns, sane_time(span->span->end_ns))};
        span->main_lane = NO_POSITION;
        if (!span->samples) continue;
        path->has_labels |= span->samples->active_until_ns != 0;
        add_lanes(path, i);
        VECTOR_EACH(blocking, &span->samples->blockings)
            if (path->blockings.count < PATH_MOST_BLOCKINGS)
                path->failed |= !VECTOR_PUSH(&path->blockings, blocking);
    }
    list_workers(path);
}
