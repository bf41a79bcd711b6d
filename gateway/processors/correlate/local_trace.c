#include "processors/correlate/local_trace.h"

#include "formats/otlp/span.h"
#include "processors/correlate/sorting.h"
#include "processors/correlate/span_writer.h"

/* A message that is much larger is encoded into memory that must be faulted in, and outgrows the cache. */
#define USUAL_OUTPUT_BYTES (512 * KIB)

struct request_info request_of_root(const struct jvm_context *context, const struct span *root,
                                    bool has_failure) {
    const struct keep_settings *keep = &context->settings->keep;
    bool is_slow = keep->slower_than_ns && root->end_ns - root->start_ns >= keep->slower_than_ns;
    struct service *service = context->jvm->service;
    struct endpoint_keys keys = endpoint_keys_of(&context->settings->endpoints, root->bytes);
    pthread_mutex_lock(&service->lock);
    struct endpoint_id endpoint =
        endpoint_find(&service->endpoints, &context->settings->endpoints, &keys, context->now_ns);
    pthread_mutex_unlock(&service->lock);
    struct request_info request = {
        .root_id = id_number(root->span_id),
        .endpoint = endpoint,
        .is_known = true,
        .is_left_out = keep_is_selective(keep) && !is_slow && !(keep->failed && has_failure),
    };
    memcpy(request.trace_id, root->trace_id, TRACE_ID_SIZE);
    return request;
}

void sweep_begin_trace(struct sweep *sweep) {
    sweep->nodes.count = 0;
    if (sweep->open_bytes < USUAL_OUTPUT_BYTES) return;
    sweep->closed_outputs = sweep->outputs.count;
    sweep->open_bytes = 0;
}

bool sweep_add_span(struct sweep *sweep, struct held_place place) {
    if (!VECTOR_RESERVE(&sweep->nodes, 1)) return false;
    struct trace_node *node = &sweep->nodes.items[sweep->nodes.count++];
    *node = (struct trace_node){
        .place = place, .parent = NO_POSITION, .first_child = NO_POSITION, .next_sibling = NO_POSITION};
    otlp_span_parse(held_span_bytes(place.batch, place.held), &node->span);
    return true;
}

static int compare_ids(const struct trace_node *node, const uint8_t *trace_id, uint64_t span_id) {
    uint64_t own_id = node->place.held->span_id;
    return own_id != span_id ? COMPARE(own_id, span_id)
                             : memcmp(node->span.trace_id, trace_id, TRACE_ID_SIZE);
}

static int compare_nodes(const void *left, const void *right) {
    const struct trace_node *b = right;
    return compare_ids(left, b->span.trace_id, b->place.held->span_id);
}

const struct trace_node *sweep_find_node(const struct sweep *sweep, const uint8_t *trace_id,
                                         uint64_t span_id) {
    size_t low = 0, high = sweep->nodes.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare_ids(&sweep->nodes.items[middle], trace_id, span_id) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    bool is_found = low < sweep->nodes.count && compare_ids(&sweep->nodes.items[low], trace_id, span_id) == 0;
    return is_found ? &sweep->nodes.items[low] : NULL;
}

static void link_nodes(struct sweep *sweep) {
    struct trace_node *nodes = sweep->nodes.items;
    VECTOR_SORT_NEARLY(&sweep->nodes, compare_nodes);
    for (uint32_t i = (uint32_t)sweep->nodes.count; i-- > 0;) {
        struct trace_node *node = &nodes[i];
        /* A span that came twice gets its inferred spans once. */
        bool is_copy = i && compare_nodes(node - 1, node) == 0;
        node->samples = is_copy || !(node->place.held->flags & HELD_MATCHED)
                            ? NULL
                            : samples_of_span(sweep->context->jvm, &node->span);
        if (node->samples) node->samples->references++;
        if (node->place.held->flags & HELD_ROOT) continue;
        const struct trace_node *parent =
            sweep_find_node(sweep, node->span.trace_id, id_number(node->span.parent_id));
        if (!parent || parent == node) continue;
        node->parent = (uint32_t)(parent - nodes);
        node->next_sibling = parent->first_child;
        nodes[node->parent].first_child = i;
    }
}

static void list_subtree(struct sweep *sweep, uint32_t top) {
    struct trace_node *nodes = sweep->nodes.items;
    sweep->subtree.count = 0;
    sweep->subtree.items[sweep->subtree.count++] = top;
    nodes[top].is_placed = true;
    for (size_t i = 0; i < sweep->subtree.count; i++) {
        for (uint32_t child = nodes[sweep->subtree.items[i]].first_child; child != NO_POSITION;
             child = nodes[child].next_sibling) {
            if (nodes[child].is_placed) continue;
            nodes[child].is_placed = true;
            sweep->subtree.items[sweep->subtree.count++] = child;
        }
    }
}

static struct time_window find_own_time(const struct sweep *sweep, const struct recording *recording) {
    if (recording->is_one_jvm) return (struct time_window){INT64_MIN, INT64_MAX};
    struct time_window own = {INT64_MAX, INT64_MIN};
    VECTOR_EACH(at, &sweep->subtree) {
        const struct span_samples *samples = sweep->nodes.items[*at].samples;
        if (!samples || &sweep->context->jvm->recordings.list.items[samples->recording] != recording)
            continue;
        own.start_ns = MIN(own.start_ns, samples->recorded_from_ns);
        own.end_ns = MAX(own.end_ns, samples->active_until_ns);
    }
    return own;
}

/* An SDK sets its clock once for each local root, so one span that fits its labels gives the offset for all.
 */
static struct local_trace find_clock(const struct sweep *sweep) {
    const struct recordings *recordings = &sweep->context->jvm->recordings;
    struct local_trace trace = {0};
    VECTOR_EACH(at, &sweep->subtree) {
        const struct trace_node *node = &sweep->nodes.items[*at];
        if (!node->samples) continue;
        if (!trace.recording) {
            trace.recording = &recordings->list.items[node->samples->recording];
            trace.offset_ns = trace.recording->offset_ns;
        }
        if (recording_offset_of_span(trace.recording, node->samples, span_time(&node->span),
                                     &trace.offset_ns))
            break;
    }
    /* With no label, only an instance ID can tell whose recording it is. */
    if (!trace.recording && recordings->list.count && !jvm_is_anonymous(sweep->context->jvm)) {
        trace.recording = recordings->list.items;
        trace.offset_ns = trace.recording->offset_ns;
    }
    if (trace.recording) trace.own_time = find_own_time(sweep, trace.recording);
    return trace;
}

static bool is_due(const struct sweep *sweep, const struct trace_node *node) {
    return node->place.batch->arrived_ns <= sweep->order.due_until_ns ||
           (sweep->context->jvm->is_silent && !node->is_covered);
}

/* The local trace leaves when all of it is covered. One that is due cannot wait for that, and takes along
 * what is ready. */
static bool choose_ready(struct sweep *sweep, const struct local_trace *trace) {
    struct trace_node *nodes = sweep->nodes.items, *top = &nodes[sweep->subtree.items[0]];
    bool are_all_covered = true, is_any_due = false;
    VECTOR_EACH(at, &sweep->subtree) {
        struct trace_node *node = &nodes[*at];
        node->is_covered = coverage_includes(&sweep->coverage, sweep->context->jvm, trace->recording,
                                             span_time(&node->span));
        node->is_ready = is_due(sweep, node);
        are_all_covered &= node->is_covered;
        is_any_due |= node->is_ready;
    }
    if (top->place.held->flags & HELD_HEAD)
        top->is_ready |= are_all_covered || (is_any_due && top->is_covered);
    VECTOR_EACH(at, &sweep->subtree) {
        struct trace_node *node = &nodes[*at];
        if (node == top || !nodes[node->parent].is_ready) continue;
        node->is_ready |= node->is_covered;
        node->place.held->flags |= HELD_HEAD;
    }
    return top->is_ready || is_any_due;
}

static struct request_info find_request(const struct sweep *sweep) {
    const struct trace_node *top = &sweep->nodes.items[sweep->subtree.items[0]];
    if (top->place.held->flags & HELD_ROOT) {
        bool has_failure = false;
        VECTOR_EACH(at, &sweep->subtree) has_failure |= sweep->nodes.items[*at].span.failed;
        struct request_info request = request_of_root(sweep->context, &top->span, has_failure);
        sweep->context->correlator->counts.counters[COUNTER_ENDPOINTS_OVER_CAP] +=
            top->is_ready && endpoint_is_capped(request.endpoint);
        return request;
    }
    const struct emitted_span *parent =
        emitted_spans_find(&sweep->context->jvm->emitted_spans, id_number(top->span.parent_id));
    struct request_info request = parent ? parent->request : (struct request_info){.is_known = true};
    memcpy(request.trace_id, top->span.trace_id, TRACE_ID_SIZE);
    return request;
}

/* Tells the profiles that wait for this span what its samples belong to. */
static void settle_samples(struct span_table *span_table, const struct trace_node *node,
                           struct local_trace *trace) {
    struct span_samples *samples = node->samples;
    bool is_root = samples->span_id == trace->request.root_id;
    bool is_awaited = samples->waiting_profiles && !samples->root_id;
    struct value own_id;
    span_samples_learn_trace(span_table, samples, node->span.trace_id);
    samples->request = trace->request;
    /* An agent that has given a child a profile ID of its own expects its samples to carry that. */
    if (is_awaited && !is_root &&
        otlp_span_attribute(node->span.bytes, SLICE(PROFILE_ID_ATTRIBUTE), &own_id)) {
        samples->request.root_id = samples->span_id;
    } else if (is_root || is_awaited) {
        trace->has_linked_samples |= samples->has_samples || samples->roots_samples;
    }
}

static void settle_sent_node(struct jvm_state *jvm, const struct local_trace *trace,
                             const struct trace_node *node) {
    if (node->samples) {
        span_table_remove(&jvm->span_table, node->samples);
    } else if (node->place.held->flags & HELD_MATCHED) {
        /* Another trace has used the same span ID. */
        struct span_samples *other = span_table_find(&jvm->span_table, node->place.held->span_id);
        if (other) other->is_matched = false;
    }
    /* Nothing runs under a client span once it has ended. */
    if (node->span.kind != SPAN_KIND_CLIENT || (node->place.held->flags & HELD_ROOT))
        emitted_spans_add(
            &jvm->emitted_spans,
            &(struct emitted_span){node->place.held->span_id, span_time(&node->span), trace->request});
}

static void emit_local_trace(struct sweep *sweep, uint32_t top) {
    struct trace_node *nodes = sweep->nodes.items;
    list_subtree(sweep, top);
    struct local_trace trace = find_clock(sweep);
    if (!choose_ready(sweep, &trace)) return;
    trace.request = find_request(sweep);
    explain_request(sweep, &trace);
    VECTOR_EACH(at, &sweep->subtree)
        if (nodes[*at].is_ready && nodes[*at].samples)
            settle_samples(&sweep->context->jvm->span_table, &nodes[*at], &trace);
    VECTOR_EACH(at, &sweep->subtree)
        if (nodes[*at].is_ready) emit_node(sweep, &trace, &nodes[*at]);
    /* Only now, since a span's waits may point into the samples of those above it. */
    VECTOR_EACH(at, &sweep->subtree)
        if (nodes[*at].is_ready) settle_sent_node(sweep->context->jvm, &trace, &nodes[*at]);
}

bool sweep_emit_trace(struct sweep *sweep) {
    sweep->subtree.count = 0;
    if (!VECTOR_RESERVE(&sweep->subtree, sweep->nodes.count)) return false;
    link_nodes(sweep);
    for (uint32_t i = 0; i < sweep->nodes.count; i++)
        if (sweep->nodes.items[i].parent == NO_POSITION) emit_local_trace(sweep, i);
    /* What is left names its own descendant as its parent. */
    for (uint32_t i = 0; i < sweep->nodes.count; i++) {
        if (sweep->nodes.items[i].is_placed) continue;
        sweep->nodes.items[i].parent = NO_POSITION;
        emit_local_trace(sweep, i);
    }
    VECTOR_EACH(node, &sweep->nodes) span_samples_release(&sweep->context->jvm->span_table, node->samples);
    return true;
}
