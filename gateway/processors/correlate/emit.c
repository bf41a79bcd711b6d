/* Sends the spans that leave, with all that their samples add. */
#include "formats/otlp/span.h"
#include "processors/correlate/diagnosis.h"
#include "processors/correlate/local_trace.h"
#include "processors/correlate/no_samples.h"
#include "processors/correlate/span_writer.h"

#define INSTRUMENTATION_PREFIX "io.opentelemetry."
#define TELLING_SAMPLES 3

/* One message for each resource, with the tickets of all that went into it. NULL when memory runs out. */
static struct span_list *output_for(struct sweep *sweep, struct span_batch *batch) {
    if (batch->output > sweep->closed_outputs) return sweep->outputs.items[batch->output - 1].spans;
    size_t position = map_get(&sweep->outputs_by_resource, batch->resource_key);
    if (position <= sweep->closed_outputs ||
        !ticket_merge(&sweep->outputs.items[position - 1].ticket, batch->envelope.ticket)) {
        struct span_list *list = VECTOR_RESERVE(&sweep->outputs, 1) ? span_list_new() : NULL;
        if (!list) return NULL;
        struct message *output = &sweep->outputs.items[sweep->outputs.count];
        *output = message_envelope(&batch->envelope);
        output->signal = SIGNAL_TRACES;
        output->payload = PAYLOAD_SPANS;
        output->spans = list;
        position = ++sweep->outputs.count;
        map_put(&sweep->outputs_by_resource, batch->resource_key, position);
    }
    batch->output = position;
    return sweep->outputs.items[position - 1].spans;
}

static bool send_span(struct sweep *sweep, struct span_batch *batch, const struct span *span,
                      struct slice scope) {
    struct span_list *list = output_for(sweep, batch);
    sweep->open_bytes += span->bytes.size;
    return list && span_list_add(list, span, scope);
}

/* Gives whether it went on. */
static bool send_real(struct sweep *sweep, struct held_place place, const struct span *span) {
    const struct jvm_context *context = sweep->context;
    place.held->flags |= HELD_EMITTED;
    place.batch->held_count--;
    context->correlator->held_spans--;
    if (context->settings->mode == CORRELATE_INFERRED_ONLY) {
        sweep->absorbed++;
    } else if (!send_span(sweep, place.batch, span, place.batch->scopes[place.held->scope])) {
        context->output->lost[ITEM_SPANS]++;
        return false;
    }
    return true;
}

void emit_unchanged(struct sweep *sweep, struct held_place place) {
    struct span span;
    otlp_span_parse(held_span_bytes(place.batch, place.held), &span);
    struct span_samples *samples = span_table_find(&sweep->context->jvm->span_table, place.held->span_id);
    if (samples) span_table_remove(&sweep->context->jvm->span_table, samples);
    send_real(sweep, place, &span);
    diagnosis_record(sweep->context, OUTCOME_MEMORY_LIMIT, 1, 0);
}

struct child_search {
    const struct sweep *sweep;
    const struct trace_node *parent;
};

static bool find_child(void *argument, uint64_t span_id, struct child_facts *facts) {
    const struct child_search *search = argument;
    const struct trace_node *child = sweep_find_node(search->sweep, search->parent->span.trace_id, span_id);
    if (!child) return false;
    facts->time = span_time(&child->span);
    facts->is_library_call =
        (child->span.kind == SPAN_KIND_CLIENT || child->span.kind == SPAN_KIND_PRODUCER) &&
        slice_starts_with(otlp_scope_name(child->place.batch->scopes[child->place.held->scope]),
                          SLICE(INSTRUMENTATION_PREFIX));
    return true;
}

static struct trace_budget *budget_of(const struct jvm_context *context, const struct span *span) {
    uint64_t hash = hash_pair(hash_pair(id_number(span->trace_id), id_number(span->trace_id + SPAN_ID_SIZE)),
                              context->jvm->key);
    struct trace_budget *budget = &context->correlator->budgets[hash % TRACE_BUDGET_SLOTS];
    if (budget->trace != hash >> 32 || context->now_ns - budget->used_ns > context->settings->retention_ns)
        *budget = (struct trace_budget){.trace = (uint32_t)(hash >> 32)};
    budget->used_ns = context->now_ns;
    return budget;
}

static void infer_calls(struct sweep *sweep, const struct local_trace *trace, const struct trace_node *node,
                        size_t most) {
    struct child_search search = {sweep, node};
    struct inference_input input = {.samples = node->samples,
                                    .span = span_time(&node->span),
                                    .offset_ns = trace->offset_ns,
                                    .min_duration_ns = sweep->context->settings->min_duration_ns,
                                    .most = most,
                                    .find_child = find_child,
                                    .argument = &search};
    inference_run(&sweep->inference, &input);
}

/* One that could not be sent keeps the ID 0, and so nothing names it. Gives how many were. */
static size_t send_inferred(struct sweep *sweep, const struct trace_node *node) {
    struct inferred *list = sweep->inference.list.items;
    struct slice trace_state = otlp_span_trace_state(node->span.bytes);
    size_t sent = 0;
    if (!sweep->inferred_scope.size)
        otlp_scope_write(&sweep->inferred_scope, SLICE(INFERRED_SCOPE), SLICE(PROFGATE_VERSION));
    VECTOR_EACH(inferred, &sweep->inference.list) {
        uint64_t parent_id =
            inferred->parent == NO_POSITION ? node->place.held->span_id : list[inferred->parent].span_id;
        struct span span;
        inferred->span_id = inferred_span_id(&node->span, inferred);
        inferred_span_write(&node->span, trace_state, inferred, parent_id, &sweep->text, &sweep->bytes,
                            &span);
        bool is_sent = parent_id && !sweep->bytes.failed && !sweep->inferred_scope.failed &&
                       send_span(sweep, node->place.batch, &span, buffer_slice(&sweep->inferred_scope));
        if (!is_sent) inferred->span_id = 0;
        sent += is_sent;
    }
    sweep->created += sent;
    return sent;
}

static uint32_t thread_of(const struct trace_node *node) {
    struct value id;
    if (node->samples && node->samples->thread) return node->samples->thread;
    return otlp_span_attribute(node->span.bytes, SLICE(ATTRIBUTE_THREAD_ID), &id) && id.kind == VALUE_INT
               ? (uint32_t)id.integer
               : 0;
}

static void find_inferred_parents(struct sweep *sweep, const struct trace_node *parent) {
    struct trace_node *nodes = sweep->nodes.items;
    for (uint32_t at = parent->first_child; at != NO_POSITION; at = nodes[at].next_sibling) {
        struct trace_node *child = &nodes[at];
        bool may_move =
            child->is_ready && child->place.batch->resource_key == parent->place.batch->resource_key;
        child->inferred_parent = may_move
                                     ? inference_find_parent(&sweep->inference, child->place.held->span_id,
                                                             span_time(&child->span), thread_of(child))
                                     : NO_POSITION;
    }
}

enum sent_beneath { SENT_NOTHING, SENT_ONLY_WAITS, SENT_CALLS };

/* Infers a span's calls and waits, and sends them. */
static enum sent_beneath send_beneath(struct sweep *sweep, const struct local_trace *trace,
                                      const struct trace_node *parent) {
    const struct correlate_settings *settings = sweep->context->settings;
    const struct explanation *explanation = &sweep->explanation;
    struct inference *inference = &sweep->inference;
    struct trace_node *nodes = sweep->nodes.items;
    bool has_waits = explanation->is_found && explanation->waits.list.count;
    if (!parent->samples && !has_waits) return SENT_NOTHING;
    struct trace_budget *budget = budget_of(sweep->context, &parent->span);
    size_t most =
        (size_t)MIN(settings->max_inferred_per_span, settings->max_inferred_per_trace - budget->used);
    inference_clear(inference);
    if (parent->samples) infer_calls(sweep, trace, parent, most);
    bool has_calls = inference->list.count;
    bool moves = settings->reparent && settings->mode == CORRELATE_FULL && has_calls;
    if (moves) find_inferred_parents(sweep, parent);
    if (has_waits)
        wait_spans_add(&explanation->waits, parent->path_position, inference, most, trace->offset_ns);
    budget->used += (uint32_t)inference->list.count;
    if (settings->max_inferred_per_span)
        sweep->context->correlator->counts.counters[COUNTER_INFERRED_OVER_CAP] += inference->over_cap;
    if (!inference->list.count || !send_inferred(sweep, parent)) return SENT_NOTHING;
    for (uint32_t at = parent->first_child; moves && at != NO_POSITION; at = nodes[at].next_sibling)
        if (nodes[at].inferred_parent != NO_POSITION)
            nodes[at].new_parent_id = inference->list.items[nodes[at].inferred_parent].span_id;
    return has_calls ? SENT_CALLS : SENT_ONLY_WAITS;
}

/* NULL unless its request has an explanation. */
static const struct path_span *path_span_of(const struct sweep *sweep, const struct trace_node *node) {
    return sweep->explanation.is_found ? &sweep->explanation.path.spans.items[node->path_position] : NULL;
}

/* Whether it has the samples of a thread that waited for it. */
static bool has_adopted(const struct sweep *sweep, const struct trace_node *node) {
    const struct path_span *on_path = path_span_of(sweep, node);
    return on_path && path_span_is_call(on_path) && on_path->gained_ns >= sweep->explanation.path.interval_ns;
}

static enum correlate_outcome why_uncovered(const struct sweep *sweep) {
    const struct jvm_state *jvm = sweep->context->jvm;
    if (sweep->order.uncovered_outcome == OUTCOME_MEMORY_LIMIT) return OUTCOME_MEMORY_LIMIT;
    if (jvm_has_chunks(jvm)) return jvm_can_label(jvm) ? sweep->order.uncovered_outcome : OUTCOME_NO_LABELS;
    enum correlate_outcome outcome = diagnose_no_chunks(jvm);
    return outcome == OUTCOME_NO_CHUNKS && sweep->order.uncovered_outcome == OUTCOME_SHUTDOWN
               ? OUTCOME_SHUTDOWN
               : outcome;
}

static enum correlate_outcome why_none(const struct sweep *sweep, const struct local_trace *trace,
                                       const struct trace_node *node) {
    const struct jvm_state *jvm = sweep->context->jvm;
    const struct span_samples *samples = node->samples;
    const struct recording *recording = trace->recording ? trace->recording : jvm->recordings.list.items;
    uint64_t sample_count = samples ? sweep->inference.samples : 0;
    if (samples && samples->is_overlong) return OUTCOME_SPAN_TOO_LONG;
    if (!samples && ended_before_recording(jvm, node)) return OUTCOME_BEFORE_RECORDING;
    if (!node->is_covered) return why_uncovered(sweep);
    if (has_adopted(sweep, node)) return OUTCOME_NOTHING_TO_ADD;
    if (!samples && !jvm_can_label(jvm)) return OUTCOME_NO_LABELS;
    if (samples && samples->unwalked_samples >= MAX(sample_count, TELLING_SAMPLES)) return OUTCOME_STACKS_CUT;
    if (sample_count >= TELLING_SAMPLES)
        return sweep->inference.shown_samples ? OUTCOME_NOTHING_TO_ADD : OUTCOME_ALL_FRAMES_EXCLUDED;
    int64_t start_ns = sane_time(node->span.start_ns) - trace->offset_ns;
    if (!samples && start_ns < jvm->evidence.shed_until_ns) return OUTCOME_MEMORY_LIMIT;
    if (!samples && start_ns < jvm->span_table.expired_until_ns) return OUTCOME_SPAN_TOO_LATE;
    if (jvm->evidence.agent.facts[OBSTACLE_TO_WALL_SAMPLES]) return OUTCOME_NO_WALL_SAMPLES;
    if (recording && !(recording->kinds & PROFILE_KIND_BIT(PROFILE_WALL))) return OUTCOME_NO_WALL_SAMPLES;
    return sample_count ? OUTCOME_NOTHING_TO_ADD : why_no_samples(sweep, trace, node);
}

static bool gets_profile_id(const struct sweep *sweep, const struct local_trace *trace,
                            const struct trace_node *node) {
    if (sweep->context->settings->profile_id == PROFILE_ID_INNERMOST)
        return (node->samples && node->samples->has_samples) || has_adopted(sweep, node);
    return trace->has_linked_samples && node->place.held->span_id == trace->request.root_id;
}

static void name_methods(struct sweep *sweep, struct additions *additions) {
    const struct span_samples *samples = additions->samples;
    if (samples) additions->hottest = inference_hottest(&sweep->inference, samples, false);
    if (samples && samples->totals.pinned_ns)
        additions->pinning = inference_hottest(&sweep->inference, samples, true);
    if (!additions->hottest && additions->on_path) additions->hottest = additions->on_path->waiter;
}

static bool send_enriched(struct sweep *sweep, const struct local_trace *trace, const struct trace_node *node,
                          bool has_detail) {
    const struct correlate_settings *settings = sweep->context->settings;
    struct counts *counts = &sweep->context->correlator->counts;
    struct span span = node->span;
    if (settings->mode == CORRELATE_INFERRED_ONLY) return send_real(sweep, node->place, &span);
    struct additions additions = {.settings = settings,
                                  .new_parent_id = node->new_parent_id,
                                  .has_profile_id = has_detail && gets_profile_id(sweep, trace, node),
                                  .samples = node->samples,
                                  .recording = trace->recording,
                                  .offset_ns = trace->offset_ns,
                                  .own_time = trace->own_time};
    additions.on_path = path_span_of(sweep, node);
    if (additions.on_path && !node->path_position)
        additions.cause_fields = buffer_slice(&sweep->explanation.root_fields);
    if (settings->time_attributes) name_methods(sweep, &additions);
    if (!span_is_unsampled(&span) && real_span_write(&span, &additions, &sweep->bytes)) {
        span.bytes = buffer_slice(&sweep->bytes);
        if (node->new_parent_id) memcpy(span.parent_id, &node->new_parent_id, SPAN_ID_SIZE);
        counts->counters[COUNTER_CHILDREN_MOVED] += node->new_parent_id != 0;
    }
    bool is_apart = node->parent == NO_POSITION ? !(node->place.held->flags & HELD_ROOT)
                                                : !sweep->nodes.items[node->parent].is_ready;
    counts->counters[COUNTER_CHILDREN_APART] +=
        is_apart && settings->reparent && sweep->context->jvm->is_labelled;
    return send_real(sweep, node->place, &span);
}

void emit_node(struct sweep *sweep, const struct local_trace *trace, struct trace_node *node) {
    bool has_detail = !span_is_unsampled(&node->span) && !trace->request.is_left_out;
    enum sent_beneath sent = SENT_NOTHING;
    if (send_enriched(sweep, trace, node, has_detail) && has_detail) sent = send_beneath(sweep, trace, node);

    enum correlate_outcome outcome = sent == SENT_CALLS               ? OUTCOME_INFERRED
                                     : span_is_unsampled(&node->span) ? OUTCOME_UNSAMPLED_TRACE
                                     : trace->request.is_left_out     ? OUTCOME_NOT_KEPT
                                                                      : why_none(sweep, trace, node);
    /* A wait span does not make up for calls that a fault has hidden. */
    if (sent == SENT_ONLY_WAITS && outcome == OUTCOME_NOTHING_TO_ADD) outcome = OUTCOME_INFERRED;
    diagnosis_record(sweep->context, outcome, 1, MAX(node->span.end_ns - node->span.start_ns, 0));
}

void sweep_finish(struct sweep *sweep) {
    struct correlator *correlator = sweep->context->correlator;
    VECTOR_EACH(output, &sweep->outputs) {
        if (output->spans->spans.count) processor_emit(sweep->context->output, output);
        message_release(output);
    }
    correlator->counts.counters[COUNTER_INFERRED_SPANS] += sweep->created;
    component_count(correlator->self, ITEM_SPANS, FLOW_CREATED, sweep->created);
    component_count(correlator->self, ITEM_SPANS, FLOW_MERGED, sweep->absorbed);
    VECTOR_FREE(&sweep->nodes);
    VECTOR_FREE(&sweep->subtree);
    VECTOR_FREE(&sweep->outputs);
    map_free(&sweep->outputs_by_resource);
    inference_free(&sweep->inference);
    explanation_free(&sweep->explanation);
    buffer_free(&sweep->bytes);
    buffer_free(&sweep->text);
    buffer_free(&sweep->inferred_scope);
}
