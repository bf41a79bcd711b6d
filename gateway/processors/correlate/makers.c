/* Which inferred call made a real child span. A wrong answer is worse than none, so a doubt gives none. */
#include "processors/correlate/inference.h"

/* The child's first stay inside its parent's, or NULL. */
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
    return low < inference->children.count && inference->children.items[low].span_id == span_id ? &inference->children.items[low] : NULL;
}

/* 0 unless the parent was active on just one. */
static uint32_t only_thread_at(const struct inference *inference, int64_t time_ns) {
    uint32_t thread = 0;
    VECTOR_EACH(visit, &inference->visits) {
        if (time_ns < visit->time.start_ns || time_ns > visit->time.end_ns) continue;
        if (thread && thread != visit->thread) return 0;
        thread = visit->thread;
    }
    return thread;
}

static bool has_made(const struct inferred *call, struct time_range child, bool is_same_thread) {
    int64_t interval_ns = call->interval_ns;
    bool starts_between_samples = call->start_ns + interval_ns / 2 <= child.start_ns && child.start_ns <= call->end_ns - interval_ns / 2;
    bool ends_inside = child.end_ns <= call->end_ns + interval_ns;
    if (starts_between_samples) return is_same_thread || ends_inside;
    /* A child with no label of its own gave its samples to the parent, so the call's edges are the child's, roughly. */
    return ends_inside && child.end_ns - child.start_ns >= 2 * interval_ns && call->start_ns - interval_ns <= child.start_ns;
}

uint32_t inference_find_maker(const struct inference *inference, uint64_t span_id, struct time_range child, uint32_t thread) {
    const struct nested_child *nested = find_nested(inference, span_id);
    if (nested) {
        /* A span may have been made long before it became active here. */
        uint32_t at = nested->inferred;
        while (at != NO_POSITION && inference->list.items[at].start_ns > child.start_ns) at = inference->list.items[at].parent;
        return at;
    }
    uint32_t maker = NO_POSITION, likely_thread = thread ? thread : only_thread_at(inference, child.start_ns);
    for (uint32_t i = 0; i < inference->list.count; i++) {
        const struct inferred *call = &inference->list.items[i];
        if (call->thread == likely_thread && call->parent == maker && has_made(call, child, thread != 0)) maker = i;
    }
    return maker;
}
