#include "formats/otlp/span.h"
#include "query/dataset.h"
#include "query/plausible_time.h"

#include <assert.h>

static bool is_inferred(const struct span *span) {
    struct value value;
    return otlp_span_attribute(span->bytes, SLICE("is_inferred"), &value) && value.kind == VALUE_BOOL &&
           value.integer;
}

static void drop_implausible_length(struct span *span, int64_t arrived_ns) {
    if (length_is_plausible(span->start_ns, span->end_ns, arrived_ns)) return;
    if (span->start_ns < EARLIEST_PLAUSIBLE_NS)
        span->start_ns = span->end_ns;
    else
        span->end_ns = span->start_ns;
}

bool trace_add(struct trace *trace, struct trace_span span, int64_t arrived_ns, struct error *err) {
    uint64_t id = id_number(span.span.span_id);
    if (map_get(&trace->seen, id)) return true;
    if (trace->spans.count == QUERY_MOST_TRACE_SPANS)
        return error_set(err, ERROR_TOO_LARGE, "the trace has more than %d spans", QUERY_MOST_TRACE_SPANS);
    drop_implausible_length(&span.span, arrived_ns);
    span.parent = TRACE_NO_SPAN;
    span.is_inferred = is_inferred(&span.span);
    return (VECTOR_PUSH(&trace->spans, span) && map_put(&trace->seen, id, 1)) || error_no_memory(err);
}

/* Of two that start together, the one that may hold the other comes first. */
static int compare_starts(const void *first, const void *second) {
    const struct span *a = &((const struct trace_span *)first)->span,
                      *b = &((const struct trace_span *)second)->span;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns) : COMPARE(b->end_ns, a->end_ns);
}

/* The first two are positions by start, plus 1. */
struct relatives {
    size_t first_child, next_sibling;
    bool has_parent, is_placed;
};

struct tree_order {
    struct trace_span *by_start;
    struct relatives *relatives;
    size_t *pending; /* A stack. */
};

static void place_subtree(struct trace *trace, const struct tree_order *order, size_t root) {
    size_t height = 0;
    order->relatives[root].is_placed = true;
    for (order->pending[height++] = root; height;) {
        size_t next = order->pending[--height], position = trace->spans.count++;
        trace->spans.items[position] = order->by_start[next];
        for (size_t child = order->relatives[next].first_child; child;
             child = order->relatives[child - 1].next_sibling) {
            if (order->relatives[child - 1].is_placed) continue;
            order->relatives[child - 1].is_placed = true;
            order->by_start[child - 1].parent = position;
            order->by_start[child - 1].depth = order->by_start[next].depth + 1;
            order->pending[height++] = child - 1;
        }
    }
}

static bool order_depth_first(struct trace *trace, struct arena *arena) {
    size_t count = trace->spans.count;
    struct tree_order order = {ARENA_NEW(arena, struct trace_span, count),
                               ARENA_NEW(arena, struct relatives, count), ARENA_NEW(arena, size_t, count)};
    if (!order.by_start || !order.relatives || !order.pending) return false;
    memcpy(order.by_start, trace->spans.items, count * sizeof *order.by_start);
    qsort(order.by_start, count, sizeof *order.by_start, compare_starts);
    for (size_t i = 0; i < count; i++)
        if (!map_put(&trace->seen, id_number(order.by_start[i].span.span_id), i + 1)) return false;
    /* The latest child comes first here, and so leaves the stack last. */
    for (size_t i = 0; i < count; i++) {
        uint64_t parent_id = id_number(order.by_start[i].span.parent_id);
        size_t parent = parent_id ? map_get(&trace->seen, parent_id) : 0;
        if (!parent) continue;
        order.relatives[i].has_parent = true;
        order.relatives[i].next_sibling = order.relatives[parent - 1].first_child;
        order.relatives[parent - 1].first_child = i + 1;
    }
    trace->spans.count = 0;
    for (size_t i = 0; i < count; i++)
        if (!order.relatives[i].has_parent) place_subtree(trace, &order, i);
    /* What is left lies in a loop of parents, or under one. */
    for (size_t i = 0; i < count; i++)
        if (!order.relatives[i].is_placed) place_subtree(trace, &order, i);
    assert(trace->spans.count == count);
    return true;
}

bool dataset_trace(struct dataset *dataset, struct slice tenant, struct trace *trace, struct error *err) {
    if (!dataset->ops->read_trace(dataset, tenant, trace, err)) return false;
    struct arena arena = {0};
    bool ok = !trace->spans.count || order_depth_first(trace, &arena) || error_no_memory(err);
    arena_free(&arena);
    return ok;
}

void trace_free(struct trace *trace) {
    VECTOR_FREE(&trace->spans);
    map_free(&trace->seen);
}
