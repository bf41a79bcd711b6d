#include "store/read/span_choice.h"

#include "formats/common/indexed.h"
#include "formats/otlp/span.h"
#include "store/read/trace.h"

enum membership { UNDECIDED, DECIDING, INSIDE, OUTSIDE };

struct tree {
    const struct store_span *spans;
    size_t count;
    struct map positions; /* By span ID, from 1. */
    uint8_t *memberships;
};

static const struct store_span *local_parent(const struct tree *tree, const struct store_span *span) {
    uint64_t position =
        span_is_local_root(&span->span) ? 0 : map_get(&tree->positions, id_number(span->span.parent_id));
    return position ? &tree->spans[position - 1] : NULL;
}

/* Up to the first span that is decided, and then the same way again to note the answer. A
 * cycle is outside. */
static bool lies_inside(struct tree *tree, const struct store_span *span) {
    const struct store_span *at = span;
    for (; at && tree->memberships[at - tree->spans] == UNDECIDED; at = local_parent(tree, at))
        tree->memberships[at - tree->spans] = DECIDING;
    bool is_inside = at && tree->memberships[at - tree->spans] == INSIDE;
    for (at = span; at && tree->memberships[at - tree->spans] == DECIDING; at = local_parent(tree, at))
        tree->memberships[at - tree->spans] = is_inside ? INSIDE : OUTSIDE;
    return is_inside;
}

/* The real ancestor need not be stored: `mode: inferred_only` sends none. */
static bool add_window(struct span_choice *choice, const struct tree *tree,
                       const struct store_span *inferred) {
    const struct store_span *top = inferred, *parent;
    for (size_t steps = 0; steps < tree->count && (parent = local_parent(tree, top)) && parent->is_inferred;
         steps++)
        top = parent;
    struct value thread = {0};
    otlp_span_attribute(inferred->span.bytes, SLICE(ATTRIBUTE_THREAD_ID), &thread);
    keys_add(&choice->keys, top->span.parent_id, SPAN_ID_SIZE);
    return VECTOR_PUSH(&choice->windows,
                       (struct span_window){id_number(top->span.parent_id),
                                            thread.kind == VALUE_INT ? thread.integer : 0,
                                            inferred->span.start_ns, inferred->span.end_ns});
}

static bool choose_in_tree(struct span_choice *choice, struct tree *tree) {
    bool ok = true;
    for (size_t i = 0; i < tree->count; i++) {
        uint64_t id = id_number(tree->spans[i].span.span_id);
        tree->memberships[i] = map_get(&choice->whole, id) ? INSIDE : UNDECIDED;
        ok = ok && map_put(&tree->positions, id, i + 1);
    }
    for (const struct store_span *span = tree->spans; ok && span < tree->spans + tree->count; span++) {
        if (!lies_inside(tree, span)) continue;
        const struct store_span *parent = local_parent(tree, span);
        if (span->is_inferred && !(parent && lies_inside(tree, parent))) ok = add_window(choice, tree, span);
        if (!span->is_inferred) keys_add(&choice->keys, span->span.span_id, SPAN_ID_SIZE);
        ok = ok && map_put(&choice->whole, id_number(span->span.span_id), 1);
    }
    return ok;
}

static bool choose_in_trace(struct span_choice *choice, struct store_reader *reader, struct slice tenant,
                            const uint8_t *trace_id, struct map *done, struct error *err) {
    uint64_t key = hash_bytes(slice_from(trace_id, TRACE_ID_SIZE));
    if (map_get(done, key) || id_is_zero(trace_id, TRACE_ID_SIZE)) return true;
    struct tree tree = {0};
    if (!store_trace(reader, tenant, trace_id, 0, &tree.spans, &tree.count, err)) return false;
    tree.memberships = ARENA_NEW(&reader->arena, uint8_t, tree.count + 1);
    bool ok = tree.memberships && choose_in_tree(choice, &tree) && map_put(done, key, 1);
    map_free(&tree.positions);
    return ok || error_no_memory(err);
}

bool span_choice_make(struct span_choice *choice, struct store_reader *reader,
                      const struct store_filter *filter, struct error *err) {
    const uint8_t *spans_end = filter->span_ids + filter->span_count * SPAN_ID_SIZE;
    for (const uint8_t *id = filter->span_ids; id < spans_end; id += SPAN_ID_SIZE) {
        keys_add(&choice->keys, id, SPAN_ID_SIZE);
        if (id_number(id) && !map_put(&choice->whole, id_number(id), 1)) return error_no_memory(err);
    }
    struct map done = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < filter->trace_count; i++)
        ok = choose_in_trace(choice, reader, filter->tenant, filter->trace_ids + i * TRACE_ID_SIZE, &done,
                             err);
    for (const uint8_t *id = filter->span_ids; ok && !filter->trace_count && id < spans_end;
         id += SPAN_ID_SIZE) {
        uint8_t trace_id[TRACE_ID_SIZE];
        ok = trace_of_span(reader, filter->tenant, id, trace_id, err) &&
             choose_in_trace(choice, reader, filter->tenant, trace_id, &done, err);
    }
    map_free(&done);
    return ok;
}

void span_choice_free(struct span_choice *choice) {
    map_free(&choice->whole);
    VECTOR_FREE(&choice->windows);
    VECTOR_FREE(&choice->keys.list);
}
