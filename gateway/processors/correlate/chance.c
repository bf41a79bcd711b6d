#include "processors/correlate/chance.h"

#include "processors/correlate/sorting.h"

#include <math.h>

/* Fewer streaks than this say nothing of how their lengths are spread. */
#define LEAST_RANDOM_STREAKS 3
/* Of the number of streaks that chance would make. Real calls make far fewer, and a small count is noisy. */
#define LEAST_SHARE_OF_EXPECTED_STREAKS 0.6
/* Chance makes many short streaks, so the shortest has at most so many samples. */
#define MOST_SAMPLES_OF_SHORTEST 3
/* Repeated real calls are about equally long. Streaks differ by at least these factors. */
#define RANDOM_SPREAD 2
#define LOOP_SPREAD 3
/* A loop's own code takes so little that its body has at least this many samples for each stray one. */
#define LEAST_SAMPLES_BETWEEN_STRAYS 4
/* A streak that chance would make in less than one parent of a hundred is taken for a real call. */
#define LEAST_EXPECTED_LIKE_STREAKS 0.01

/* One execution, sorted beside the others of its method and call site within the same parent. */
struct repeated_call {
    uint32_t parent, position;
    const struct call *call;
    uint64_t samples;
};

static int compare_repeats(const void *left, const void *right) {
    const struct repeated_call *a = left, *b = right;
    return a->parent != b->parent ? COMPARE(a->parent, b->parent)
                                  : COMPARE((uintptr_t)a->call, (uintptr_t)b->call);
}

/* Samples that fall into a method independently, with probability `share`, make streaks of uneven length, and
 * about samples * (1 - share) of them. Calls longer than the interval make fewer, or even ones. */
static void mark_repeats(struct execution *list, const struct repeated_call *repeats, size_t count,
                         uint64_t parent_samples, bool is_only_callee) {
    uint64_t samples = 0, shortest = UINT64_MAX, longest = 0;
    for (size_t i = 0; i < count; i++) {
        samples += repeats[i].samples;
        shortest = MIN(shortest, repeats[i].samples);
        longest = MAX(longest, repeats[i].samples);
    }
    double share = (double)samples / (double)parent_samples;
    double expected_streaks = (double)samples * (1 - share);
    bool looks_random = count >= LEAST_RANDOM_STREAKS &&
                        (double)count >= LEAST_SHARE_OF_EXPECTED_STREAKS * expected_streaks &&
                        shortest <= MOST_SAMPLES_OF_SHORTEST && longest >= RANDOM_SPREAD * shortest;
    /* Single samples in the caller itself, and nothing else between: the loop's own code. */
    bool is_loop_body = is_only_callee && parent_samples - samples < count + 1 &&
                        samples >= LEAST_SAMPLES_BETWEEN_STRAYS * count &&
                        (count == 2 || longest >= LOOP_SPREAD * shortest);
    for (size_t i = 0; i < count; i++) {
        struct execution *execution = &list[repeats[i].position];
        bool is_likely_streak =
            (double)parent_samples * pow(share, (double)execution->samples) > LEAST_EXPECTED_LIKE_STREAKS;
        execution->is_chance = !execution->is_certain && (is_loop_body || (looks_random && is_likely_streak));
    }
}

/* A path is repeated only after the stack has left it and come back, which takes siblings. */
static bool has_siblings(const struct executions *executions) {
    for (uint32_t i = 1; i < executions->list.count; i++)
        if (executions->list.items[i].parent != i - 1) return true;
    return false;
}

bool chance_mark(struct executions *executions, uint64_t segment_samples) {
    struct execution *list = executions->list.items;
    size_t count = executions->list.count;
    if (count < 2 || !has_siblings(executions)) return true;
    struct repeated_call *repeats = malloc(count * sizeof *repeats);
    if (!repeats) return false;
    for (uint32_t i = 0; i < count; i++)
        repeats[i] = (struct repeated_call){list[i].parent, i, list[i].call, list[i].samples};
    sort_nearly_sorted(repeats, count, sizeof *repeats, compare_repeats);
    for (size_t first = 0, end; first < count; first = end) {
        uint32_t parent = repeats[first].parent;
        for (end = first + 1; end < count && compare_repeats(&repeats[first], &repeats[end]) == 0;) end++;
        bool is_only_callee = (!first || repeats[first - 1].parent != parent) &&
                              (end == count || repeats[end].parent != parent);
        if (end - first > 1)
            mark_repeats(list, repeats + first, end - first,
                         parent == NO_POSITION ? segment_samples : list[parent].samples, is_only_callee);
    }
    free(repeats);
    return true;
}
