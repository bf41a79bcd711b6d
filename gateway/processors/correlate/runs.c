#include "processors/correlate/runs.h"

#include "processors/correlate/sorting.h"

/* CPU samples say nothing of the time between them, so a longer silence may hide a return. */
#define CPU_SILENCE_INTERVALS 5

static bool is_cpu_silence(const struct call_run *before, const struct call_run *after) {
    return after->from_cpu &&
           after->start_ns - before->end_ns > CPU_SILENCE_INTERVALS * (int64_t)after->interval_ns;
}

static bool same_segment(const struct call_run *before, const struct call_run *after) {
    return before->thread == after->thread && after->segment_start_ns <= before->end_ns;
}

static void release_calls(struct call_tree *tree, const struct call_run *run) {
    call_release(tree, run->entry);
    call_release(tree, run->call);
}

static bool are_alike(const struct call_run *a, const struct call_run *b) {
    return a->call == b->call && a->child_id == b->child_id && a->from_cpu == b->from_cpu &&
           (a->child_id || (a->activity == b->activity && a->is_pinned == b->is_pinned));
}

/* By their samples. */
static uint16_t mean_starvation(const struct call_run *a, const struct call_run *b) {
    if (a->starved_permille == b->starved_permille) return a->starved_permille;
    uint64_t sum = (uint64_t)a->starved_permille * a->samples + (uint64_t)b->starved_permille * b->samples;
    return (uint16_t)(sum / MAX((uint64_t)a->samples + b->samples, 1));
}

static bool extend(struct call_run *last, const struct call_run *run) {
    if (!are_alike(last, run) || run->follows_break || !same_segment(last, run) ||
        run->start_ns < last->start_ns || is_cpu_silence(last, run))
        return false;
    last->starved_permille = mean_starvation(last, run);
    last->is_unbroken |= run->is_unbroken;
    last->outer_depth = MAX(last->outer_depth, run->outer_depth);
    last->end_ns = MAX(last->end_ns, run->end_ns);
    last->segment_end_ns = MAX(last->segment_end_ns, run->segment_end_ns);
    last->samples = (uint32_t)MIN((uint64_t)last->samples + run->samples, UINT32_MAX);
    return true;
}

static int compare_runs(const void *left, const void *right) {
    const struct call_run *a = left, *b = right;
    if (a->thread != b->thread) return COMPARE(a->thread, b->thread);
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns) : COMPARE(a->end_ns, b->end_ns);
}

void runs_sort(struct call_runs *runs) {
    VECTOR_SORT_NEARLY(&runs->list, compare_runs);
}

size_t runs_in_segment(const struct call_run *runs, size_t count) {
    size_t length = 1;
    while (length < count && same_segment(&runs[length - 1], &runs[length])) length++;
    return length;
}

static size_t calls_going_on(const struct call_run *before, const struct call_run *after) {
    size_t shared = after->follows_break ? 0 : call_depth(call_common(before->call, after->call));
    return shared - (shared && before->call == after->call && is_cpu_silence(before, after));
}

bool executions_find(struct executions *executions, const struct call_run *runs, size_t count) {
    executions->list.count = executions->innermost.count = 0;
    if (!VECTOR_RESERVE(&executions->innermost, count)) return false;
    uint32_t open[CALL_MOST_DEPTH + 1];
    size_t open_depth = 0;
    open[0] = NO_POSITION;
    for (uint32_t i = 0; i < count; i++) {
        const struct call_run *run = &runs[i];
        size_t depth = call_depth(run->call), shared = i ? MIN(calls_going_on(run - 1, run), open_depth) : 0;
        open_depth = depth;
        if (!VECTOR_RESERVE(&executions->list, depth - shared)) return false;
        for (size_t level = shared + 1; level <= depth; level++)
            open[level] = (uint32_t)executions->list.count++;
        struct call *call = run->call;
        for (size_t level = depth; level && call; level--, call = call->caller) {
            struct execution *execution = &executions->list.items[open[level]];
            if (level > shared)
                *execution = (struct execution){
                    .call = call, .start_ns = run->start_ns, .parent = open[level - 1], .first_run = i};
            execution->end_ns = MAX(execution->end_ns, run->end_ns);
            execution->samples += run->samples;
            execution->is_certain |= run->child_id || run->is_unbroken;
        }
        executions->innermost.items[executions->innermost.count++] = open[depth];
    }
    return true;
}

void executions_free(struct executions *executions) {
    VECTOR_FREE(&executions->list);
    VECTOR_FREE(&executions->innermost);
}

/* As if it had been sampled once in each grain, which keeps the activities' shares. */
static void blur_activity(struct call_run *run, const struct call_run *before, int64_t grain_ns) {
    if (before->end_ns / grain_ns != run->end_ns / grain_ns) return;
    run->activity = before->activity;
    run->is_pinned = before->is_pinned;
}

/* Gives each run's time to its innermost call that lasted `grain_ns`. */
static void blur_segment(struct call_run *runs, size_t count, const struct executions *executions,
                         int64_t grain_ns, struct call_tree *tree) {
    for (size_t i = 0; i < count; i++) {
        const struct execution *list = executions->list.items;
        uint32_t at = executions->innermost.items[i];
        while (at != NO_POSITION && list[at].end_ns - list[at].start_ns < grain_ns) at = list[at].parent;
        struct call *kept = call_retain(at == NO_POSITION ? NULL : list[at].call);
        call_release(tree, runs[i].call);
        runs[i].call = kept;
        if (runs[i].end_ns - runs[i].start_ns >= grain_ns) continue;
        call_release(tree, runs[i].entry);
        runs[i].entry = NULL;
        runs[i].child_id = 0;
        if (i) blur_activity(&runs[i], &runs[i - 1], grain_ns);
    }
}

static bool fold_to_grain(struct call_runs *runs, struct call_tree *tree, struct executions *executions,
                          int64_t grain_ns) {
    struct call_run *list = runs->list.items;
    size_t kept = 0;
    bool ok = true;
    for (size_t first = 0, length; first < runs->list.count; first += length) {
        length = runs_in_segment(list + first, runs->list.count - first);
        bool is_brief = list[first + length - 1].end_ns - list[first].start_ns < grain_ns;
        ok = ok && (is_brief || executions_find(executions, list + first, length));
        if (ok && !is_brief) blur_segment(list + first, length, executions, grain_ns, tree);
        for (size_t i = first; i < first + length; i++) {
            if (is_brief || (kept && extend(&list[kept - 1], &list[i]))) {
                release_calls(tree, &list[i]);
            } else {
                list[kept++] = list[i];
            }
        }
    }
    runs->list.count = kept;
    return ok;
}

/* Halves the runs, at the cost of the shortest calls. */
static bool fold(struct call_runs *runs, struct call_tree *tree) {
    struct executions executions = {0};
    bool ok = true;
    runs_sort(runs);
    for (int64_t grain_ns = runs->list.items[0].interval_ns; ok && runs->list.count > RUNS_MOST / 2;) {
        grain_ns = clamped_multiply(grain_ns + (grain_ns == 0), 2);
        ok = fold_to_grain(runs, tree, &executions, grain_ns);
    }
    executions_free(&executions);
    return ok;
}

bool runs_add(struct call_runs *runs, struct call_tree *tree, const struct call_run *run) {
    if (runs->list.count && extend(&runs->list.items[runs->list.count - 1], run)) return true;
    if ((runs->list.count == RUNS_MOST && !fold(runs, tree)) || !VECTOR_PUSH(&runs->list, *run)) return false;
    call_retain(run->call);
    call_retain(run->entry);
    return true;
}

void runs_set_outer_depth(struct call_runs *runs, uint32_t thread, int64_t segment_end_ns, size_t depth) {
    if (!runs->list.count) return;
    struct call_run *last = &runs->list.items[runs->list.count - 1];
    if (last->thread == thread && last->segment_end_ns == segment_end_ns)
        last->outer_depth = (uint16_t)MAX(last->outer_depth, depth);
}

void runs_free(struct call_runs *runs, struct call_tree *tree) {
    VECTOR_EACH(run, &runs->list) release_calls(tree, run);
    VECTOR_FREE(&runs->list);
}
