#include "query/subtrees.h"

#include "formats/otlp/span.h"

static bool is_under(const struct map *spans, const struct span *span) {
    return !span_is_local_root(span) && map_get(spans, id_number(span->parent_id));
}

/* The real ancestor need not be in the trace: `mode: inferred_only` sends none. */
static bool add_window(struct subtrees *subtrees, const struct trace *trace,
                       const struct trace_span *inferred) {
    const struct trace_span *top = inferred;
    while (top->parent != TRACE_NO_SPAN && trace->spans.items[top->parent].is_inferred)
        top = &trace->spans.items[top->parent];
    struct value thread = {0};
    otlp_span_attribute(inferred->span.bytes, SLICE(ATTRIBUTE_THREAD_ID), &thread);
    return VECTOR_PUSH(&subtrees->windows,
                       (struct span_window){id_number(top->span.parent_id),
                                            thread.kind == VALUE_INT ? thread.integer : 0,
                                            inferred->span.start_ns, inferred->span.end_ns});
}

static bool find_in_tree(struct subtrees *subtrees, const struct trace *trace) {
    struct map inside = {0};
    bool ok = true;
    /* Parents come before their children. The second pass goes round a loop of parents that was cut. */
    for (size_t pass = 0; pass < 2; pass++) {
        VECTOR_EACH(next, &trace->spans) {
            uint64_t id = id_number(next->span.span_id);
            if (map_get(&subtrees->whole, id) || is_under(&inside, &next->span))
                ok = ok && map_put(&inside, id, 1);
        }
    }
    VECTOR_EACH(next, &trace->spans) {
        if (!ok || !map_get(&inside, id_number(next->span.span_id))) continue;
        if (!next->is_inferred)
            ok = map_put(&subtrees->whole, id_number(next->span.span_id), 1);
        else if (!is_under(&inside, &next->span))
            ok = add_window(subtrees, trace, next);
    }
    map_free(&inside);
    return ok;
}

static bool find_in_trace(struct subtrees *subtrees, struct dataset *dataset, struct slice tenant,
                          const uint8_t *trace_id, struct map *done, struct error *err) {
    uint64_t key = hash_bytes(slice_from(trace_id, TRACE_ID_SIZE));
    if (map_get(done, key) || id_is_zero(trace_id, TRACE_ID_SIZE)) return true;
    struct trace trace = {.id = trace_id};
    bool ok = dataset_trace(dataset, tenant, &trace, err);
    if (ok && !(find_in_tree(subtrees, &trace) && map_put(done, key, 1))) ok = error_no_memory(err);
    trace_free(&trace);
    return ok;
}

bool subtrees_find(struct subtrees *subtrees, struct dataset *dataset, const struct selection *selection,
                   struct error *err) {
    VECTOR_EACH(link, &selection->spans) {
        uint64_t id = id_number(link->span_id);
        if (id && !map_put(&subtrees->whole, id, 1)) return error_no_memory(err);
    }
    struct map done = {0};
    bool ok = true;
    VECTOR_EACH(link, &selection->traces)
        ok = ok && find_in_trace(subtrees, dataset, selection->tenant, link->trace_id, &done, err);
    for (size_t i = 0; ok && !selection->traces.count && i < selection->spans.count; i++) {
        struct link link = selection->spans.items[i];
        ok = dataset->ops->find_trace(dataset, selection->tenant, 0, &link, err) &&
             find_in_trace(subtrees, dataset, selection->tenant, link.trace_id, &done, err);
    }
    map_free(&done);
    return ok;
}

void subtrees_free(struct subtrees *subtrees) {
    map_free(&subtrees->whole);
    VECTOR_FREE(&subtrees->windows);
}
