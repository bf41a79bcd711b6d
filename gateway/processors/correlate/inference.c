#include "processors/correlate/inference.h"

#include "processors/correlate/chance.h"
#include "processors/correlate/naming.h"
#include "processors/correlate/sorting.h"

/* These and the constants of chance.c decide which spans exist. `make compare-inferred-spans` scores them. */

/* One sample shows that a method ran, and says nothing of how long. */
#define LEAST_SAMPLES 2
/* A call that takes this much of its span would only repeat the span. The rest is the sampler's error at both
 * edges. */
#define FILL_PERCENT 85
/* A caller's own code between its calls gets about this few of the samples. */
#define SAMPLES_FOR_EACH_STRAY 50
/* In a segment with fewer samples, one outside the call is a real part of the time, and no stray. */
#define LEAST_SAMPLES_FOR_STRAYS 16
/* CPU samples that account for this share of a call's length show a stretch of computing. The rest allows for
 * waits for a core. */
#define BUSY_SHARE 0.75

struct execution_role {
    uint32_t inferred; /* The span that its time goes to, or NO_POSITION. */
    enum { ROLE_FILLS, ROLE_SHOWN, ROLE_HIDDEN } kind;
};

struct ranked {
    uint64_t key, weight;
    const struct call *call;
};

static int64_t length_of(struct time_window range) {
    return range.end_ns - range.start_ns;
}

static bool fills(int64_t length_ns, struct time_window span) {
    return length_ns >= share_of(length_of(span), FILL_PERCENT, 100);
}

/* A child's samples show its callers, and also whatever ran for all of its time. Only methods that were seen
 * outside it too are sure to be callers. */
static struct call *callers_of_child(const struct call_run *runs, size_t count, size_t at) {
    size_t before = at, after = at;
    while (before > 0 && runs[before].child_id) before--;
    while (after + 1 < count && runs[after].child_id) after++;
    struct call *left = runs[before].child_id ? NULL : call_common(runs[at].call, runs[before].call);
    struct call *right = runs[after].child_id ? NULL : call_common(runs[at].call, runs[after].call);
    return call_depth(left) > call_depth(right) ? left : right;
}

static void settle_child(struct call_run *run, const struct call_run *recorded, size_t count, size_t at,
                         const struct inference_input *input) {
    struct child_facts child = {0};
    bool is_here = input->find_child(input->argument, run->child_id, &child);
    if (!child.is_library_call) run->call = callers_of_child(recorded, count, at);
    if (!is_here) return;
    if (llabs(child.time.start_ns - run->start_ns) < run->interval_ns) run->start_ns = child.time.start_ns;
    if (llabs(child.time.end_ns - run->end_ns) < run->interval_ns) run->end_ns = child.time.end_ns;
}

/* A busy sampler skips its turn, so the interval between two wall samples may be several of its usual ones.
 */
static void close_gap(struct call_run *before, struct call_run *after) {
    int64_t gap_ns = after->start_ns - before->end_ns, interval_ns = after->interval_ns;
    if (after->from_cpu || after->follows_break || gap_ns > MOST_SKIPPED_SAMPLES * interval_ns) return;
    if (before->child_id || after->child_id) gap_ns = MAX(gap_ns - interval_ns / 2, 0);
    if (!before->child_id) before->end_ns += gap_ns / 2;
    if (!after->child_id) after->start_ns -= gap_ns / 2;
}

/* Samples closer than an interval share the time between them. A real child's edge is known, so it does not
 * yield. */
static void part_neighbours(struct call_run *before, struct call_run *after) {
    if (before->end_ns <= after->start_ns) {
        close_gap(before, after);
        return;
    }
    int64_t border_ns = after->start_ns + (MIN(before->end_ns, after->end_ns) - after->start_ns) / 2;
    if (before->child_id) border_ns = before->end_ns;
    if (after->child_id) border_ns = after->start_ns;
    before->end_ns = after->start_ns = MAX(border_ns, before->start_ns);
    after->end_ns = MAX(after->end_ns, after->start_ns);
}

/* Copies one segment's runs, on the spans' clock, inside the span, and apart. */
static bool prepare_runs(struct inference *inference, const struct inference_input *input,
                         const struct call_run *recorded, size_t count) {
    inference->runs.count = 0;
    if (!VECTOR_RESERVE(&inference->runs, count)) return false;
    for (size_t i = 0; i < count; i++) {
        struct call_run run = recorded[i];
        run.segment_start_ns = run.start_ns; /* Free from here on: it keeps the recorded start. */
        run.start_ns += input->offset_ns;
        run.end_ns += input->offset_ns;
        if (run.child_id) settle_child(&run, recorded, count, i, input);
        run.start_ns = MAX(run.start_ns, input->span.start_ns);
        run.end_ns = MIN(run.end_ns, input->span.end_ns);
        if (run.start_ns >= run.end_ns) continue;
        if (inference->runs.count) part_neighbours(&inference->runs.items[inference->runs.count - 1], &run);
        inference->runs.items[inference->runs.count++] = run;
    }
    return true;
}

/* A stray sample in the caller does not make a call any less the whole of it. */
static bool has_same_samples(uint64_t inner, uint64_t outer, uint64_t least_for_strays) {
    return inner + (outer < least_for_strays ? 0 : 1 + outer / SAMPLES_FOR_EACH_STRAY) >= outer;
}

struct segment_facts {
    uint64_t samples;
    size_t shared_depth; /* Of the path that all its samples start with. */
    size_t outer_depth;  /* Of the part of that path which lies above the activation. */
    bool is_main;        /* The span's own time on its own thread. */
};

/* A call with all of the main segment's samples fills the span. Where they are CPU samples, it may instead be
 * the one busy stretch of a span that mostly waits. In any other segment, only its callers add nothing. */
static bool fills_segment(const struct execution *execution, const struct call_run *run,
                          struct segment_facts segment, struct time_window span) {
    if (!segment.is_main) return execution->call->depth <= segment.outer_depth;
    if (!has_same_samples(execution->samples, segment.samples, LEAST_SAMPLES_FOR_STRAYS))
        return !run->from_cpu && execution->call->depth <= segment.shared_depth;
    int64_t length_ns = execution->end_ns - execution->start_ns;
    bool is_busy = (double)execution->samples * run->interval_ns >= BUSY_SHARE * (double)length_ns;
    return !run->from_cpu || !is_busy || fills(length_ns + 2 * (int64_t)run->interval_ns, span);
}

static bool cast_role(struct inference *inference, const struct inference_input *input,
                      struct segment_facts segment, const struct execution *execution,
                      struct execution_role *role) {
    const struct call_run *run = &inference->runs.items[execution->first_run];
    struct execution_role outer = execution->parent == NO_POSITION
                                      ? (struct execution_role){NO_POSITION, ROLE_FILLS}
                                      : inference->roles.items[execution->parent];
    *role = outer;
    if (outer.kind == ROLE_FILLS && fills_segment(execution, run, segment, input->span)) return true;
    if (outer.kind == ROLE_SHOWN) {
        struct inferred *chain = &inference->list.items[outer.inferred];
        if (chain->innermost == execution->call->caller &&
            has_same_samples(execution->samples, chain->samples, 3)) {
            chain->innermost = execution->call;
            return true;
        }
    }
    role->kind = ROLE_HIDDEN;
    if (outer.kind == ROLE_HIDDEN || execution->is_chance || execution->samples < LEAST_SAMPLES ||
        execution->end_ns - execution->start_ns < MAX(input->min_duration_ns, 1))
        return true;
    *role = (struct execution_role){(uint32_t)inference->list.count, ROLE_SHOWN};
    return VECTOR_PUSH(&inference->list, (struct inferred){.outermost = execution->call,
                                                           .innermost = execution->call,
                                                           .start_ns = execution->start_ns,
                                                           .end_ns = execution->end_ns,
                                                           .recorded_start_ns = run->segment_start_ns,
                                                           .samples = execution->samples,
                                                           .parent = outer.inferred,
                                                           .thread = run->thread,
                                                           .interval_ns = run->interval_ns,
                                                           .from_cpu = run->from_cpu});
}

static bool note_children(struct inference *inference) {
    for (size_t i = 0; i < inference->runs.count; i++) {
        const struct call_run *run = &inference->runs.items[i];
        uint32_t around = inference->executions.innermost.items[i];
        struct nested_child child = {run->child_id, run->start_ns,
                                     around == NO_POSITION ? NO_POSITION
                                                           : inference->roles.items[around].inferred};
        if (run->child_id && !VECTOR_PUSH(&inference->children, child)) return false;
    }
    return true;
}

static bool infer_in_segment(struct inference *inference, const struct inference_input *input, bool is_main) {
    struct executions *executions = &inference->executions;
    struct segment_facts segment = {.is_main = is_main};
    size_t first = inference->list.count;
    struct call *shared = NULL;
    VECTOR_EACH(run, &inference->runs) {
        shared = segment.samples ? call_common(shared, run->call) : run->call;
        segment.samples += run->samples;
        segment.outer_depth = MAX(segment.outer_depth, run->outer_depth);
    }
    segment.shared_depth = call_depth(shared);
    segment.outer_depth = MIN(segment.outer_depth, segment.shared_depth);
    inference->roles.count = 0;
    if (!executions_find(executions, inference->runs.items, inference->runs.count) ||
        !VECTOR_RESERVE(&inference->roles, executions->list.count) ||
        !chance_mark(executions, segment.samples))
        return false;
    VECTOR_EACH(execution, &executions->list) {
        if (!cast_role(inference, input, segment, execution,
                       &inference->roles.items[inference->roles.count++]))
            return false;
    }
    for (size_t i = first; i < inference->list.count; i++) {
        struct inferred *chain = &inference->list.items[i];
        chain->named_after = naming_choose(chain->outermost, chain->innermost,
                                           chain->samples < segment.samples ? CHAIN_IS_A_STEP
                                           : is_main                        ? CHAIN_IS_A_BURST
                                                                            : CHAIN_IS_A_TASK);
    }
    return note_children(inference);
}

/* Gives the position of the main segment: the earliest that lasts about as long as the span. */
static bool list_segments(struct inference *inference, const struct inference_input *input,
                          size_t *main_segment) {
    const struct span_samples *samples = input->samples;
    const struct call_run *runs = samples->runs.list.items;
    *main_segment = SIZE_MAX;
    for (size_t first = 0, length; first < samples->runs.list.count; first += length) {
        length = runs_in_segment(runs + first, samples->runs.list.count - first);
        struct thread_segment segment = {{runs[first].segment_start_ns + input->offset_ns,
                                          runs[first + length - 1].segment_end_ns + input->offset_ns},
                                         runs[first].thread};
        int64_t inside_ns =
            MIN(segment.time.end_ns, input->span.end_ns) - MAX(segment.time.start_ns, input->span.start_ns);
        bool is_whole = samples->is_exact
                            ? fills(inside_ns, input->span)
                            : length == samples->runs.list.count ||
                                  fills(inside_ns + 2 * (int64_t)runs[first].interval_ns, input->span);
        if (is_whole && (*main_segment == SIZE_MAX ||
                         segment.time.start_ns < inference->segments.items[*main_segment].time.start_ns))
            *main_segment = inference->segments.count;
        if (!VECTOR_PUSH(&inference->segments, segment)) return false;
    }
    return true;
}

static int compare_heaviest_first(const void *left, const void *right) {
    const struct ranked *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->key, b->key);
}

/* Keeps the longest. No call is longer than its parent or comes before it, so what is left is still a tree.
 */
static bool apply_cap(struct inference *inference, size_t most) {
    size_t count = inference->list.count, kept = 0;
    struct inferred *list = inference->list.items;
    if (count <= most) return true;
    inference->ranks.count = inference->roles.count = 0;
    if (!VECTOR_RESERVE(&inference->ranks, count) || !VECTOR_RESERVE(&inference->roles, count)) return false;
    struct execution_role *fates = inference->roles.items;
    for (size_t i = 0; i < count; i++)
        inference->ranks.items[inference->ranks.count++] =
            (struct ranked){.key = i, .weight = (uint64_t)(list[i].end_ns - list[i].start_ns)};
    VECTOR_SORT_NEARLY(&inference->ranks, compare_heaviest_first);
    for (size_t i = 0; i < count; i++)
        fates[inference->ranks.items[i].key].kind = i < most ? ROLE_SHOWN : ROLE_HIDDEN;
    for (size_t i = 0; i < count; i++) {
        fates[i].inferred = list[i].parent =
            list[i].parent == NO_POSITION ? NO_POSITION : fates[list[i].parent].inferred;
        if (fates[i].kind == ROLE_HIDDEN) continue;
        fates[i].inferred = (uint32_t)kept;
        list[kept++] = list[i];
    }
    VECTOR_EACH(child, &inference->children)
        if (child->inferred != NO_POSITION) child->inferred = fates[child->inferred].inferred;
    inference->over_cap = count - kept;
    inference->list.count = kept;
    return true;
}

static int compare_children(const void *left, const void *right) {
    const struct nested_child *a = left, *b = right;
    return a->span_id != b->span_id ? COMPARE(a->span_id, b->span_id) : COMPARE(a->start_ns, b->start_ns);
}

void inference_clear(struct inference *inference) {
    inference->list.count = inference->segments.count = inference->children.count = 0;
    inference->over_cap = inference->samples = inference->shown_samples = 0;
}

void inference_run(struct inference *inference, const struct inference_input *input) {
    struct call_runs *runs = &input->samples->runs;
    inference_clear(inference);
    inference->span = input->span;
    VECTOR_EACH(run, &runs->list) {
        inference->samples += run->samples;
        inference->shown_samples += run->call ? run->samples : 0;
    }
    if (inference->shown_samples < LEAST_SAMPLES || length_of(input->span) <= 0) return;
    runs_sort(runs);
    size_t main_segment;
    bool ok = list_segments(inference, input, &main_segment);
    for (size_t segment = 0, first = 0, length; ok && first < runs->list.count; segment++, first += length) {
        length = runs_in_segment(runs->list.items + first, runs->list.count - first);
        ok = prepare_runs(inference, input, runs->list.items + first, length) &&
             infer_in_segment(inference, input, segment == main_segment);
    }
    if (!ok || !apply_cap(inference, input->most)) inference->list.count = inference->children.count = 0;
    VECTOR_SORT_NEARLY(&inference->children, compare_children);
}

void inference_free(struct inference *inference) {
    VECTOR_FREE(&inference->list);
    VECTOR_FREE(&inference->segments);
    VECTOR_FREE(&inference->children);
    VECTOR_FREE(&inference->runs);
    VECTOR_FREE(&inference->roles);
    VECTOR_FREE(&inference->ranks);
    executions_free(&inference->executions);
}

static int compare_keys(const void *left, const void *right) {
    const struct ranked *a = left, *b = right;
    return COMPARE(a->key, b->key);
}

const struct call *inference_hottest(struct inference *inference, const struct span_samples *samples,
                                     bool of_pinned) {
    inference->ranks.count = 0;
    VECTOR_EACH(run, &samples->runs.list) {
        if (run->call && !run->child_id && (run->is_pinned || !of_pinned) &&
            !VECTOR_PUSH(&inference->ranks, (struct ranked){run->call->name_hash, run->samples, run->call}))
            return NULL;
    }
    VECTOR_SORT_NEARLY(&inference->ranks, compare_keys);
    struct ranked best = {0}, current = {0};
    VECTOR_EACH(rank, &inference->ranks) {
        current = (struct ranked){rank->key, rank->weight + (rank->key == current.key ? current.weight : 0),
                                  rank->call};
        if (current.weight > best.weight) best = current;
    }
    return best.call;
}
