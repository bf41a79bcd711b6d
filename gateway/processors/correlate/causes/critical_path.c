/* The walk. Where a span's thread was busy, the time is its own. Where it was waiting, or was on no thread,
 * the time goes to the worker that ended last, then to the one that ended before that began, and so on. On
 * spans with no samples, that is the rule of Uber's CRISP. */
#include "processors/correlate/causes/critical_path.h"

/* Deeper spans count as their ancestor's own time. */
#define MOST_DEPTH 200
/* Each lane may be entered many times, so crafted spans could make a walk long. The rest is then unknown. */
#define VISITS_FOR_EACH_PART 32
/* Two workers that overlap by less than this part of their parent ran one after the other, on skewed clocks.
 */
#define SKEW_DIVISOR 100
#define MOST_RUNNING_WORKERS_READ 16

/* Which workers a thread can have been waiting for. */
enum awaits {
    AWAITS_SHORT_SPANS, /* It was busy. Only a child too short to be sampled can lie in that time. */
    AWAITS_CALLS,       /* It was waiting for a socket. */
    AWAITS_FINISHERS,   /* It was waiting with no timeout, and so not for what its span left running. */
    AWAITS_ANY,
};

/* Where the walk is. */
struct walk_place {
    uint32_t span;
    uint32_t lane;       /* Or NO_POSITION. */
    uint32_t outer_lane; /* Of the nearest span above that has one, or NO_POSITION. */
    unsigned depth;
};

static void follow(struct critical_path *path, struct walk_place place, int64_t from_ns, int64_t until_ns);

static bool may_visit(struct critical_path *path) {
    if (!path->visits_left) return false;
    path->visits_left--;
    return true;
}

static bool is_same_step(const struct step *a, const struct step *b) {
    return a->span == b->span && a->thread == b->thread && a->cause == b->cause &&
           a->activity == b->activity && a->method == b->method && a->entry == b->entry &&
           a->starved_permille == b->starved_permille && a->is_pinned == b->is_pinned;
}

/* Steps come last first. */
static void add_step(struct critical_path *path, const struct step *step) {
    if (step->start_ns >= step->end_ns) return;
    size_t count = path->steps.list.count;
    if (count && is_same_step(&path->steps.list.items[count - 1], step)) {
        struct step *later = &path->steps.list.items[count - 1];
        later->start_ns = step->start_ns;
        later->samples = MAX(later->samples, step->samples);
    } else {
        path->failed |= !VECTOR_PUSH(&path->steps.list, *step);
    }
}

/* Inside a call, only a wait to make it, or to get back from it, is this JVM's own. */
static enum cause cause_inside_call(enum cause cause) {
    return cause == CAUSE_POOL || cause == CAUSE_LOCK || cause == CAUSE_CPU_WAIT ? cause : CAUSE_REMOTE;
}

static bool is_in_call(const struct critical_path *path, struct walk_place place) {
    return place.span && path_span_is_call(&path->spans.items[place.span]);
}

/* Whether a span that has no lane for so long would have one, had it been on a thread. */
static bool was_on_no_thread(const struct critical_path *path, const struct path_span *span,
                             int64_t length_ns) {
    if (!path->has_labels || !path->has_all_samples || length_ns <= path->interval_ns) return false;
    const struct span_samples *samples = span->samples;
    if (!samples) return true;
    bool was_missed = !samples->runs.list.count && samples->active_ns > length_ns / 2;
    return !was_missed && !samples->is_overlong && !samples->unwalked_samples;
}

static void add_unsampled(struct critical_path *path, struct walk_place place, int64_t from_ns,
                          int64_t until_ns) {
    if (from_ns >= until_ns) return;
    struct step step = {.start_ns = from_ns, .end_ns = until_ns, .span = place.span};
    if (is_in_call(path, place)) {
        step.cause = CAUSE_REMOTE;
    } else if (place.lane == NO_POSITION &&
               was_on_no_thread(path, &path->spans.items[place.span], until_ns - from_ns)) {
        step.cause = CAUSE_WAIT;
        step.activity = &activity_on_no_thread;
        path->spans.items[place.span].gained_ns += until_ns - from_ns;
    }
    add_step(path, &step);
}

static void adopt(struct critical_path *path, struct walk_place place, const struct lane *lane,
                  const struct step *step) {
    struct path_span *call = &path->spans.items[place.span];
    call->gained_ns += step_length_ns(step);
    call->waiter = step->method;
    path->spans.items[lane->span].lent_ns += step_length_ns(step);
    struct adoption_of_span adoption = {place.span, lane->span, lane->thread, {step->start_ns, step->end_ns}};
    path->failed |= !VECTOR_PUSH(&path->adoptions, adoption);
}

static void add_sampled(struct critical_path *path, struct walk_place place, const struct lane *lane,
                        struct stretch stretch) {
    const struct call_run *run = stretch.run;
    struct step step = {.start_ns = stretch.start_ns,
                        .end_ns = stretch.end_ns,
                        .activity = run->activity,
                        .method = run->call,
                        .entry = run->entry,
                        .cause = run->activity ? run->activity->cause : CAUSE_UNKNOWN,
                        .span = place.span,
                        .thread = lane->thread,
                        .samples = run->samples,
                        .starved_permille = run->starved_permille,
                        .is_pinned = run->is_pinned,
                        .on_event_loop = run->on_event_loop};
    if (is_in_call(path, place)) {
        bool is_waiting = step.cause == CAUSE_WAIT || step.cause == CAUSE_IO;
        if (lane->span != place.span && !run->child_id && is_waiting) adopt(path, place, lane, &step);
        step.cause = cause_inside_call(step.cause);
    }
    add_step(path, &step);
}

/* How many of the lane's stretches begin before this time. */
static size_t stretches_before(const struct critical_path *path, const struct lane *lane, int64_t time_ns) {
    const struct stretch *stretches = path->stretches.items + lane->first_stretch;
    size_t low = 0, high = lane->stretch_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (stretches[middle].start_ns < time_ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Time that no worker accounts for. A span with no lane of its own has the samples of the lane around it. */
static void add_own_time(struct critical_path *path, struct walk_place place, int64_t from_ns,
                         int64_t until_ns) {
    if (from_ns >= until_ns) return;
    uint32_t position = place.lane != NO_POSITION ? place.lane : place.outer_lane;
    const struct lane *lane = position != NO_POSITION ? &path->lanes.items[position] : NULL;
    for (size_t i = lane ? stretches_before(path, lane, until_ns) : 0; i-- > 0 && until_ns > from_ns;) {
        struct stretch stretch = path->stretches.items[lane->first_stretch + i];
        if (stretch.end_ns <= from_ns || !may_visit(path)) break;
        if (!stretch.run) continue;
        stretch.start_ns = MAX(stretch.start_ns, from_ns);
        stretch.end_ns = MIN(stretch.end_ns, until_ns);
        add_unsampled(path, place, stretch.end_ns, until_ns);
        add_sampled(path, place, lane, stretch);
        until_ns = stretch.start_ns;
    }
    add_unsampled(path, place, from_ns, until_ns);
}

static bool *entered_flag(struct critical_path *path, const struct path_worker *worker) {
    return worker->lane != NO_POSITION ? &path->lanes.items[worker->lane].is_entered
                                       : &path->spans.items[worker->span].is_entered;
}

static void enter(struct critical_path *path, struct walk_place place, const struct path_worker *worker,
                  int64_t from_ns, int64_t until_ns) {
    bool is_task = worker->lane != NO_POSITION;
    struct walk_place inner = {.span = worker->span,
                               .lane = is_task ? worker->lane : path->spans.items[worker->span].main_lane,
                               .outer_lane = place.lane != NO_POSITION ? place.lane : place.outer_lane,
                               .depth = place.depth + 1};
    if (is_task && place.lane != NO_POSITION) path->spans.items[place.span].lent_ns += until_ns - from_ns;
    *entered_flag(path, worker) = true;
    follow(path, inner, from_ns, until_ns);
    *entered_flag(path, worker) = false;
}

static bool can_be_awaited(struct critical_path *path, const struct path_worker *worker, enum awaits awaits) {
    if (*entered_flag(path, worker)) return false;
    if (awaits == AWAITS_ANY) return true;
    if (awaits == AWAITS_FINISHERS) {
        const struct path_span *own = &path->spans.items[worker->span];
        const struct path_span *owner = worker->lane != NO_POSITION ? own : &path->spans.items[own->parent];
        return worker->time.end_ns <= owner->time.end_ns + path->interval_ns;
    }
    if (worker->lane != NO_POSITION) return false;
    bool is_short = worker->time.end_ns - worker->time.start_ns < path->interval_ns + path->interval_ns / 2;
    return is_short || (awaits == AWAITS_CALLS && path_span_is_call(&path->spans.items[worker->span]));
}

static bool ends_in_a_queue(const struct critical_path *path, int64_t time_ns) {
    VECTOR_EACH(blocking, &path->blockings) {
        if ((*blocking)->kind != BLOCKED_BY_HOLDER &&
            llabs((*blocking)->end_ns + path->offset_ns - time_ns) <= path->interval_ns / 2)
            return true;
    }
    return false;
}

/* A time in which no worker ended. Where samples show a wait, it was for one that was still running. */
static void fill_gap(struct critical_path *path, struct walk_place place, struct time_window gap,
                     enum awaits awaits, const struct path_worker *later, const struct path_worker *end) {
    bool may_fill =
        path->has_labels && gap.start_ns < gap.end_ns && later < end && !ends_in_a_queue(path, gap.end_ns);
    for (size_t read = 0; may_fill && read < MOST_RUNNING_WORKERS_READ && later < end; read++, later++) {
        if (later->time.start_ns >= gap.end_ns || later->time.end_ns < gap.end_ns ||
            !can_be_awaited(path, later, awaits))
            continue;
        int64_t from_ns = MAX(later->time.start_ns, gap.start_ns);
        enter(path, place, later, from_ns, gap.end_ns);
        gap.end_ns = from_ns;
        may_fill = gap.start_ns < gap.end_ns;
    }
    add_own_time(path, place, gap.start_ns, gap.end_ns);
}

/* How many of the span's workers end by this time. */
static size_t workers_by(const struct critical_path *path, const struct path_span *span, int64_t time_ns) {
    const struct path_worker *workers = path->workers.items + span->first_worker;
    size_t low = 0, high = span->worker_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (workers[middle].time.end_ns <= time_ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void await_workers(struct critical_path *path, struct walk_place place, struct time_window window,
                          enum awaits awaits) {
    const struct path_span *span = &path->spans.items[place.span];
    const struct path_worker *workers = path->workers.items + span->first_worker,
                             *end = workers + span->worker_count;
    int64_t skew_ns = (span->time.end_ns - span->time.start_ns) / SKEW_DIVISOR, now_ns = window.end_ns;
    size_t left = workers_by(path, span, now_ns + skew_ns);
    const struct path_worker *running = workers + workers_by(path, span, now_ns);
    for (; left > 0 && now_ns > window.start_ns && may_visit(path); left--) {
        const struct path_worker *worker = &workers[left - 1];
        if (worker->time.end_ns <= window.start_ns) break;
        if (worker->time.end_ns > now_ns + skew_ns || worker->time.start_ns >= now_ns ||
            !can_be_awaited(path, worker, awaits))
            continue;
        int64_t end_ns = MIN(worker->time.end_ns, now_ns),
                start_ns = MAX(worker->time.start_ns, window.start_ns);
        fill_gap(path, place, (struct time_window){end_ns, now_ns}, awaits, running, end);
        if (start_ns < end_ns) enter(path, place, worker, start_ns, end_ns);
        now_ns = MIN(start_ns, end_ns);
        running = workers + workers_by(path, span, now_ns);
    }
    fill_gap(path, place, (struct time_window){window.start_ns, now_ns}, awaits, running, end);
}

static enum awaits awaits_of(const struct stretch *stretch) {
    const struct activity *activity = stretch->run ? stretch->run->activity : NULL;
    if (!activity) return AWAITS_ANY;
    if (activity->cause == CAUSE_WAIT) return stretch->run->is_timed ? AWAITS_ANY : AWAITS_FINISHERS;
    return activity->cause == CAUSE_IO || activity->cause == CAUSE_REMOTE ? AWAITS_CALLS : AWAITS_SHORT_SPANS;
}

/* The child that was current on this very thread, if it is here and is not a span above. */
static uint32_t nested_child(struct critical_path *path, const struct stretch *stretch) {
    if (!stretch->run || !stretch->run->child_id) return NO_POSITION;
    uint32_t position = (uint32_t)map_get(&path->by_key, stretch->run->child_id);
    return position && !path->spans.items[position].is_entered ? position : NO_POSITION;
}

static void follow_nested(struct critical_path *path, struct walk_place place, uint32_t child,
                          struct time_window window) {
    struct path_worker worker = {path->spans.items[child].time, child, NO_POSITION};
    int64_t end_ns = MAX(MIN(worker.time.end_ns, window.end_ns), window.start_ns);
    int64_t start_ns = MIN(MAX(worker.time.start_ns, window.start_ns), end_ns);
    add_own_time(path, place, end_ns, window.end_ns);
    if (start_ns < end_ns) enter(path, place, &worker, start_ns, end_ns);
    add_own_time(path, place, window.start_ns, start_ns);
}

/* Where stretch `at` and the one before it are parted. A wait is known only to lie between the samples on
 * either side of it, and a worker's exact edges say more. So the wait is given all that time to look in. */
static int64_t border_before(struct critical_path *path, const struct stretch *at) {
    const struct stretch *before = at - 1;
    if (nested_child(path, at) != NO_POSITION || nested_child(path, before) != NO_POSITION)
        return at->start_ns;
    int64_t half_ns = path->interval_ns / 2;
    return awaits_of(at) > awaits_of(before) ? MAX(at->start_ns - half_ns, before->start_ns)
                                             : MIN(at->start_ns + half_ns, at->end_ns);
}

static void follow_lane(struct critical_path *path, struct walk_place place, int64_t from_ns,
                        int64_t until_ns) {
    const struct lane *lane = &path->lanes.items[place.lane];
    const struct stretch *stretches = path->stretches.items + lane->first_stretch;
    for (size_t i = stretches_before(path, lane, until_ns);
         i-- > 0 && until_ns > from_ns && may_visit(path);) {
        uint32_t child = nested_child(path, &stretches[i]);
        enum awaits awaits = awaits_of(&stretches[i]);
        bool goes_on = i && child == NO_POSITION && nested_child(path, &stretches[i - 1]) == NO_POSITION &&
                       awaits_of(&stretches[i - 1]) == awaits;
        if (goes_on && stretches[i].start_ns > from_ns) continue;
        int64_t start_ns = i && !goes_on ? border_before(path, &stretches[i]) : from_ns;
        struct time_window window = {MIN(MAX(start_ns, from_ns), until_ns), until_ns};
        if (child != NO_POSITION) {
            follow_nested(path, place, child, window);
        } else {
            await_workers(path, place, window, awaits);
        }
        until_ns = window.start_ns;
    }
    add_own_time(path, place, from_ns, until_ns);
}

static void follow(struct critical_path *path, struct walk_place place, int64_t from_ns, int64_t until_ns) {
    if (place.depth >= MOST_DEPTH ||
        path->spans.count + path->lanes.count <= 2 - (place.lane == NO_POSITION)) {
        add_own_time(path, place, from_ns, until_ns);
    } else if (place.lane == NO_POSITION) {
        await_workers(path, place, (struct time_window){from_ns, until_ns}, AWAITS_ANY);
    } else {
        follow_lane(path, place, from_ns, until_ns);
    }
}

static void reverse(struct steps *steps) {
    for (size_t i = 0; i < steps->list.count / 2; i++) {
        struct step step = steps->list.items[i];
        steps->list.items[i] = steps->list.items[steps->list.count - 1 - i];
        steps->list.items[steps->list.count - 1 - i] = step;
    }
}

/* A map keeps its size, and clearing a large one for each small trace would be most of the work. */
static void index_spans(struct critical_path *path) {
    const size_t small = 64;
    if (path->by_key.capacity > small) map_free(&path->by_key);
    if (path->by_key.count) map_clear(&path->by_key);
    for (uint32_t i = 1; path->lanes.count && i < path->spans.count; i++)
        path->failed |= !map_put(&path->by_key, id_number(path->spans.items[i].span->span_id), i);
}

bool critical_path_find(struct critical_path *path) {
    path->failed = false;
    path->steps.list.count = path->adoptions.count = 0;
    lanes_lay_out(path);
    index_spans(path);
    if (path->failed) return false;
    struct path_span *root = path->spans.items;
    path->visits_left = VISITS_FOR_EACH_PART * (path->spans.count + path->stretches.count);
    root->is_entered = true;
    follow(path, (struct walk_place){0, root->main_lane, NO_POSITION, 0}, root->time.start_ns,
           root->time.end_ns);
    reverse(&path->steps);
    if (!path->failed) overlays_apply(path);
    return !path->failed;
}

void critical_path_free(struct critical_path *path) {
    VECTOR_FREE(&path->spans);
    VECTOR_FREE(&path->steps.list);
    VECTOR_FREE(&path->adoptions);
    VECTOR_FREE(&path->lanes);
    VECTOR_FREE(&path->stretches);
    VECTOR_FREE(&path->workers);
    VECTOR_FREE(&path->blockings);
    VECTOR_FREE(&path->covers);
    VECTOR_FREE(&path->spare_steps.list);
    map_free(&path->by_key);
}
