#include "processors/correlate/no_samples.h"

/* The sampler is not punctual, so a span of up to so many intervals can fall between two samples. */
#define MISSABLE_INTERVALS 3

static int compare_starts(const void *left, const void *right) {
    const struct time_window *a = left, *b = right;
    return COMPARE(a->start_ns, b->start_ns);
}

/* The part of the span that none of its children covers. When memory runs out, it comes out too long. */
static int64_t own_time_ns(const struct sweep *sweep, const struct trace_node *node) {
    const struct trace_node *nodes = sweep->nodes.items;
    VECTOR(struct time_window) children = {0};
    for (uint32_t at = node->first_child; at != NO_POSITION; at = nodes[at].next_sibling)
        if (!VECTOR_PUSH(&children, span_time(&nodes[at].span))) break;
    VECTOR_SORT(&children, compare_starts);
    struct time_window rest = span_time(&node->span);
    int64_t own_ns = 0;
    VECTOR_EACH(child, &children) {
        own_ns += MAX(MIN(child->start_ns, rest.end_ns) - rest.start_ns, 0);
        rest.start_ns = MAX(rest.start_ns, child->end_ns);
    }
    VECTOR_FREE(&children);
    return own_ns + MAX(rest.end_ns - rest.start_ns, 0);
}

bool ended_before_recording(const struct jvm_state *jvm, const struct trace_node *node) {
    VECTOR_EACH(recording, &jvm->recordings.list) {
        int64_t end_ns = span_time(&node->span).end_ns - recording->offset_ns;
        if (recording->range_count && recording->ranges[0].start_ns < end_ns) return false;
    }
    return jvm_has_chunks(jvm);
}

static bool overlap(struct time_window a, struct time_window b) {
    return a.start_ns < b.end_ns && b.start_ns < a.end_ns;
}

static struct time_window recorded_time(const struct local_trace *trace, const struct trace_node *node) {
    struct time_window span = span_time(&node->span);
    return (struct time_window){span.start_ns - trace->offset_ns, span.end_ns - trace->offset_ns};
}

static bool has_obstacle(const struct jvm_evidence *evidence) {
    char *const *facts = evidence->agent.facts;
    return facts[OBSTACLE_TO_REACTIVE_CODE] || facts[OBSTACLE_TO_VIRTUAL_THREADS];
}

bool has_all_samples(const struct sweep *sweep, const struct local_trace *trace,
                     const struct trace_node *root) {
    const struct jvm_state *jvm = sweep->context->jvm;
    struct time_window recorded = recorded_time(trace, root);
    int64_t forgotten_until_ns = MAX(jvm->evidence.shed_until_ns, jvm->span_table.expired_until_ns);
    return root->is_covered && (trace->recording->kinds & PROFILE_KIND_BIT(PROFILE_WALL)) &&
           recorded.start_ns >= forgotten_until_ns && !overlap(recorded, jvm->evidence.labels_dropped) &&
           !has_obstacle(&jvm->evidence);
}

/* An obstacle cannot be the reason if the agent did follow the code that started this span. */
static bool is_out_of_reach(const struct sweep *sweep, const struct trace_node *node) {
    const struct span_samples *parent =
        node->parent == NO_POSITION ? NULL : sweep->nodes.items[node->parent].samples;
    return has_obstacle(&sweep->context->jvm->evidence) && !(parent && parent->has_samples);
}

enum correlate_outcome why_no_samples(const struct sweep *sweep, const struct local_trace *trace,
                                      const struct trace_node *node) {
    const struct jvm_state *jvm = sweep->context->jvm;
    struct time_window recorded = recorded_time(trace, node);
    int64_t missable_ns = MISSABLE_INTERVALS * evidence_interval_ns(&jvm->evidence);
    if (recorded.end_ns - recorded.start_ns <= missable_ns) return OUTCOME_NO_SAMPLES;
    if (overlap(recorded, jvm->evidence.labels_dropped)) return OUTCOME_LABELS_DROPPED;
    if (own_time_ns(sweep, node) <= missable_ns) return OUTCOME_TIME_IN_CHILDREN;
    return is_out_of_reach(sweep, node) ? OUTCOME_NOT_FOLLOWED : OUTCOME_ON_NO_THREAD;
}
