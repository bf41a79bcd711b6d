/* Which inferred call made a real child span. A wrong answer is worse than none, so a doubt gives none. */
#include "processors/correlate/inference.h"

/* The child's first activation inside its parent's, or NULL. */
static const struct nested_child *find_nested(const struct inference *inference, uint64_t span_id) {
    size_t low = 0, high = inference->children.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (inference->children.items[middle].span_id < span_id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < inference->children.count && inference->children.items[low].span_id == span_id
               ? &inference->children.items[low]
               : NULL;
}

/* 0 unless the parent was active on just one. */
static uint32_t only_thread_at(const struct inference *inference, int64_t time_ns) {
    uint32_t thread = 0;
    VECTOR_EACH(segment, &inference->segments) {
        if (time_ns < segment->time.start_ns || time_ns > segment->time.end_ns) continue;
        if (thread && thread != segment->thread) return 0;
        thread = segment->thread;
    }
    return thread;
}

static bool starts_between_samples(const struct inferred *call, struct time_window child) {
    return call->start_ns + call->interval_ns / 2 <= child.start_ns &&
           child.start_ns <= call->end_ns - call->interval_ns / 2;
}

static int64_t overlap(const struct inferred *call, struct time_window child) {
    return MIN(call->end_ns, child.end_ns) - MAX(call->start_ns, child.start_ns);
}

/* Among the calls beneath `outer`, the one that was running when the child started. */
static uint32_t find_starter(const struct inference *inference, uint32_t outer, struct time_window child,
                             uint32_t thread, bool may_outlive) {
    for (uint32_t i = outer + 1; i < inference->list.count; i++) {
        const struct inferred *call = &inference->list.items[i];
        if (call->parent == outer && call->thread == thread && starts_between_samples(call, child) &&
            (may_outlive || child.end_ns <= call->end_ns + call->interval_ns))
            return i;
    }
    return NO_POSITION;
}

/* A child with no label of its own gave its samples to its parent. If they all show one call, that call
 * waited for it. */
static uint32_t find_waiter(const struct inference *inference, uint32_t outer, struct time_window child,
                            uint32_t thread) {
    uint32_t waiter = NO_POSITION;
    int64_t length_ns = child.end_ns - child.start_ns;
    for (uint32_t i = outer + 1; i < inference->list.count; i++) {
        const struct inferred *call = &inference->list.items[i];
        if (call->parent != outer || call->thread != thread || overlap(call, child) <= call->interval_ns)
            continue;
        if (waiter != NO_POSITION || length_ns < 2 * (int64_t)call->interval_ns ||
            2 * overlap(call, child) < length_ns)
            return NO_POSITION;
        waiter = i;
    }
    return waiter;
}

/* A real child's edges are exact, so the calls around it reach at least that far. */
static void widen(struct inference *inference, uint32_t at, struct time_window child) {
    for (; at != NO_POSITION; at = inference->list.items[at].parent) {
        struct inferred *call = &inference->list.items[at];
        call->start_ns = MIN(call->start_ns, MAX(child.start_ns, inference->span.start_ns));
        call->end_ns = MAX(call->end_ns, MIN(child.end_ns, inference->span.end_ns));
    }
}

uint32_t inference_find_parent(struct inference *inference, uint64_t span_id, struct time_window child,
                               uint32_t thread) {
    const struct nested_child *nested = find_nested(inference, span_id);
    if (nested) {
        /* A span may have been made long before it became active here. */
        uint32_t at = nested->inferred;
        while (at != NO_POSITION && inference->list.items[at].start_ns > child.start_ns)
            at = inference->list.items[at].parent;
        return at;
    }
    uint32_t inferred_parent = NO_POSITION,
             likely_thread = thread ? thread : only_thread_at(inference, child.start_ns);
    for (;;) {
        uint32_t inner = find_starter(inference, inferred_parent, child, likely_thread, thread != 0);
        if (inner == NO_POSITION) {
            inner = find_waiter(inference, inferred_parent, child, likely_thread);
            widen(inference, inner, child);
        }
        if (inner == NO_POSITION) return inferred_parent;
        inferred_parent = inner;
    }
}
