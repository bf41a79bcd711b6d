#include "processors/correlate/causes/wait_spans.h"

/* One sample shows that a thread waited, and says nothing of how long. */
#define LEAST_SAMPLES 2
/* A wait matters if it takes this part of its request. So a request has at most so many. */
#define MATTERING_DIVISOR 50
/* A library's work that takes this much of an inferred call would only repeat it. */
#define FILL_PERCENT 85

/* A pause or a lack of cores only interrupts what the thread was at. */
static bool is_interruption(const struct step *step) {
    return step->cause == CAUSE_GC ||
           (step->cause == CAUSE_CPU_WAIT && step->activity != &activity_awaiting_carrier);
}

static bool is_same_wait(const struct step *first, const struct step *next) {
    if (next->span != first->span || next->thread != first->thread || next->activity != first->activity)
        return false;
    return next->method == first->method && (is_interruption(next) || next->cause == first->cause);
}

/* A call's own span says what it waited for. */
static bool is_nameable(const struct step *step) {
    if (!step->activity || step->activity == &activity_running) return false;
    bool is_told_by_span = step->cause == CAUSE_REMOTE && step->activity->cause != CAUSE_REMOTE;
    return !is_told_by_span && step->cause != CAUSE_REPEATED_CALLS && !is_interruption(step);
}

void wait_spans_find(struct wait_spans *waits, const struct critical_path *path, int64_t min_duration_ns) {
    struct time_window root = path->spans.items[0].time;
    int64_t least_ns =
        MAX(MAX(min_duration_ns, path->interval_ns), (root.end_ns - root.start_ns) / MATTERING_DIVISOR);
    const struct step *end = path->steps.list.items + path->steps.list.count;
    waits->list.count = 0;
    for (const struct step *step = path->steps.list.items; step && step < end;) {
        struct step wait = *step++;
        if (!is_nameable(&wait)) continue;
        for (; step < end && is_same_wait(&wait, step); step++) {
            wait.end_ns = step->end_ns;
            wait.samples = MAX(wait.samples, step->samples);
            if (!wait.blocking) wait.blocking = step->blocking;
        }
        bool is_sampled = wait.activity != &activity_on_no_thread && wait.cause != CAUSE_QUEUE;
        bool is_sure = is_sampled ? wait.samples >= LEAST_SAMPLES
                                  : step_length_ns(&wait) >= LEAST_SAMPLES * path->interval_ns;
        if (is_sure && step_length_ns(&wait) >= least_ns && !VECTOR_PUSH(&waits->list, wait)) return;
    }
}

static bool is_beneath(const struct call *method, const struct call *caller) {
    while (method && method->depth > caller->depth) method = method->caller;
    return method == caller;
}

/* The innermost inferred call that holds most of the wait, or NO_POSITION. */
static uint32_t find_parent(const struct inference *inference, size_t calls, const struct step *wait) {
    uint32_t parent = NO_POSITION;
    for (uint32_t i = 0; i < calls; i++) {
        const struct inferred *call = &inference->list.items[i];
        int64_t inside_ns = MIN(call->end_ns, wait->end_ns) - MAX(call->start_ns, wait->start_ns);
        if (call->parent == parent && call->thread == wait->thread && 2 * inside_ns > step_length_ns(wait) &&
            is_beneath(wait->method, call->outermost))
            parent = i;
    }
    return parent;
}

/* Gives false if it would add nothing. */
static bool fit_into(struct inferred *inferred, const struct inferred *parent) {
    inferred->start_ns = MAX(inferred->start_ns, parent->start_ns);
    inferred->end_ns = MIN(inferred->end_ns, parent->end_ns);
    bool fills = inferred->end_ns - inferred->start_ns >=
                 share_of(parent->end_ns - parent->start_ns, FILL_PERCENT, 100);
    return inferred->wait || !fills;
}

void wait_spans_add(const struct wait_spans *waits, uint32_t span, struct inference *inference, size_t most,
                    int64_t offset_ns) {
    size_t calls = inference->list.count;
    VECTOR_EACH(wait, &waits->list) {
        bool is_work = wait->cause == CAUSE_CPU;
        if (wait->span != span || (is_work && !wait->entry)) continue;
        const struct call *innermost = wait->entry ? wait->entry : wait->method;
        struct inferred inferred = {.outermost = wait->method ? wait->method : innermost,
                                    .innermost = innermost,
                                    .named_after = innermost,
                                    .start_ns = wait->start_ns,
                                    .end_ns = wait->end_ns,
                                    .recorded_start_ns = wait->start_ns - offset_ns,
                                    .samples = wait->samples,
                                    .parent = find_parent(inference, calls, wait),
                                    .thread = wait->thread,
                                    .wait = is_work ? NULL : wait,
                                    .is_library_work = is_work};
        if (inferred.parent != NO_POSITION && !fit_into(&inferred, &inference->list.items[inferred.parent]))
            continue;
        if (inference->list.count >= most) {
            inference->over_cap++;
        } else if (!VECTOR_PUSH(&inference->list, inferred)) {
            return;
        }
    }
}
