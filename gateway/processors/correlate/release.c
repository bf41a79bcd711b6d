/* Sends the spans that leave, with all that their trails add. */
#include "formats/otlp/span.h"
#include "processors/correlate/diagnosis.h"
#include "processors/correlate/family.h"
#include "processors/correlate/span_writer.h"

#define INSTRUMENTATION_PREFIX "io.opentelemetry."
#define TELLING_SAMPLES 3

/* One message for each resource, with the tickets of all that went into it. NULL when memory runs out. */
static struct span_list *output_for(struct release *release, struct bundle *bundle) {
    if (bundle->output > release->closed_outputs) return release->outputs.items[bundle->output - 1].spans;
    size_t position = map_get(&release->outputs_by_sender, bundle->sender);
    if (position <= release->closed_outputs ||
        !ticket_merge(&release->outputs.items[position - 1].ticket, bundle->envelope.ticket)) {
        struct span_list *list = VECTOR_RESERVE(&release->outputs, 1) ? span_list_new() : NULL;
        if (!list) return NULL;
        struct message *output = &release->outputs.items[release->outputs.count];
        *output = message_envelope(&bundle->envelope);
        output->signal = SIGNAL_TRACES;
        output->payload = PAYLOAD_SPANS;
        output->spans = list;
        position = ++release->outputs.count;
        map_put(&release->outputs_by_sender, bundle->sender, position);
    }
    bundle->output = position;
    return release->outputs.items[position - 1].spans;
}

static bool send_span(struct release *release, struct bundle *bundle, const struct span *span,
                      struct slice scope) {
    struct span_list *list = output_for(release, bundle);
    release->open_bytes += span->bytes.size;
    return list && span_list_add(list, span, scope);
}

/* Gives whether it went on. */
static bool send_real(struct release *release, struct held_place place, const struct span *span) {
    const struct turn *turn = release->turn;
    place.held->flags |= HELD_LEFT;
    place.bundle->staying--;
    turn->correlator->held_spans--;
    if (turn->settings->mode == CORRELATE_INFERRED_ONLY) {
        release->absorbed++;
    } else if (!send_span(release, place.bundle, span, place.bundle->scopes[place.held->scope])) {
        turn->outlet->lost[ITEM_SPANS]++;
        return false;
    }
    return true;
}

void release_unchanged(struct release *release, struct held_place place) {
    struct span span;
    otlp_span_parse(bundle_bytes(place.bundle, place.held), &span);
    struct trail *trail = trails_find(&release->turn->jvm->trails, place.held->span_id);
    if (trail) trails_remove(&release->turn->jvm->trails, trail);
    send_real(release, place, &span);
    diagnosis_record(release->turn, OUTCOME_MEMORY_LIMIT, 1, 0);
}

struct child_search {
    const struct release *release;
    const struct member *parent;
};

static bool find_child(void *context, uint64_t span_id, struct child_facts *facts) {
    const struct child_search *search = context;
    const struct member *child = family_find(search->release, search->parent->span.trace_id, span_id);
    if (!child) return false;
    facts->time = span_time(&child->span);
    facts->is_library_call =
        (child->span.kind == SPAN_KIND_CLIENT || child->span.kind == SPAN_KIND_PRODUCER) &&
        slice_starts_with(otlp_scope_name(child->place.bundle->scopes[child->place.held->scope]),
                          SLICE(INSTRUMENTATION_PREFIX));
    return true;
}

static struct trace_budget *budget_of(const struct turn *turn, const struct span *span) {
    uint64_t hash = hash_pair(hash_pair(id_number(span->trace_id), id_number(span->trace_id + SPAN_ID_SIZE)),
                              turn->jvm->key);
    struct trace_budget *budget = &turn->correlator->budgets[hash % TRACE_BUDGET_SLOTS];
    if (budget->trace != hash >> 32 || turn->now_ns - budget->used_ns > turn->settings->retention_ns)
        *budget = (struct trace_budget){.trace = (uint32_t)(hash >> 32)};
    budget->used_ns = turn->now_ns;
    return budget;
}

static void infer(struct release *release, const struct family *family, const struct member *member) {
    const struct correlate_settings *settings = release->turn->settings;
    struct trace_budget *budget = budget_of(release->turn, &member->span);
    struct child_search search = {release, member};
    struct inference_input input = {
        .trail = member->trail,
        .span = span_time(&member->span),
        .offset_ns = family->offset_ns,
        .min_duration_ns = settings->min_duration_ns,
        .most = (size_t)MIN(settings->max_inferred_per_span, settings->max_inferred_per_trace - budget->used),
        .find_child = find_child,
        .context = &search};
    inference_run(&release->inference, &input);
    budget->used += (uint32_t)release->inference.list.count;
    if (settings->max_inferred_per_span)
        release->turn->correlator->counts.tallies[TALLY_INFERRED_OVER_CAP] += release->inference.over_cap;
}

/* One that could not be sent keeps the ID 0, and so nothing names it. Gives how many were. */
static size_t send_inferred(struct release *release, const struct member *member) {
    struct inferred *list = release->inference.list.items;
    struct slice trace_state = otlp_span_trace_state(member->span.bytes);
    size_t sent = 0;
    if (!release->inferred_scope.size)
        otlp_scope_write(&release->inferred_scope, SLICE(INFERRED_SCOPE), SLICE(PROFGATE_VERSION));
    VECTOR_EACH(inferred, &release->inference.list) {
        uint64_t parent_id =
            inferred->parent == NO_POSITION ? member->place.held->span_id : list[inferred->parent].span_id;
        struct span span;
        inferred->span_id = inferred_span_id(&member->span, inferred);
        inferred_span_write(&member->span, trace_state, inferred, parent_id, &release->text, &release->bytes,
                            &span);
        bool is_sent =
            parent_id && !release->bytes.failed && !release->inferred_scope.failed &&
            send_span(release, member->place.bundle, &span, buffer_slice(&release->inferred_scope));
        if (!is_sent) inferred->span_id = 0;
        sent += is_sent;
    }
    release->created += sent;
    return sent;
}

static uint32_t thread_of(const struct member *member) {
    struct value id;
    if (member->trail && member->trail->thread) return member->trail->thread;
    return otlp_span_attribute(member->span.bytes, SLICE(ATTRIBUTE_THREAD_ID), &id) && id.kind == VALUE_INT
               ? (uint32_t)id.integer
               : 0;
}

static void find_makers(struct release *release, const struct member *parent) {
    struct member *members = release->members.items;
    for (uint32_t at = parent->first_child; at != NO_POSITION; at = members[at].next_sibling) {
        struct member *child = &members[at];
        bool may_move = child->leaves && child->place.bundle->sender == parent->place.bundle->sender;
        child->maker = may_move ? inference_find_maker(&release->inference, child->place.held->span_id,
                                                       span_time(&child->span), thread_of(child))
                                : NO_POSITION;
    }
}

/* Gives the number of inferred spans that were sent. */
static size_t send_beneath(struct release *release, const struct member *parent) {
    const struct correlate_settings *settings = release->turn->settings;
    struct member *members = release->members.items;
    bool moves = settings->reparent && settings->mode == CORRELATE_FULL;
    if (!release->inference.list.count) return 0;
    if (moves) find_makers(release, parent);
    size_t sent = send_inferred(release, parent);
    for (uint32_t at = parent->first_child; moves && at != NO_POSITION; at = members[at].next_sibling)
        if (members[at].maker != NO_POSITION)
            members[at].new_parent_id = release->inference.list.items[members[at].maker].span_id;
    return sent;
}

static bool is_unsampled(const struct span *span) {
    return (span->flags & SPAN_FLAG_KNOWS_REMOTE) && !(span->flags & SPAN_FLAG_SAMPLED);
}

static enum outcome why_uncovered(const struct release *release) {
    const struct jvm *jvm = release->turn->jvm;
    if (release->order.hurry == OUTCOME_MEMORY_LIMIT) return OUTCOME_MEMORY_LIMIT;
    if (jvm_has_chunks(jvm)) return jvm->is_labelled ? release->order.hurry : OUTCOME_NO_LABELS;
    enum outcome outcome = diagnose_no_chunks(jvm);
    return outcome == OUTCOME_NO_CHUNKS && release->order.hurry == OUTCOME_SHUTDOWN ? OUTCOME_SHUTDOWN
                                                                                    : outcome;
}

static enum outcome why_none(const struct release *release, const struct family *family,
                             const struct member *member) {
    const struct trail *trail = member->trail;
    const struct stream *stream = family->stream;
    uint64_t samples = trail ? release->inference.samples : 0;
    if (trail && trail->is_overlong) return OUTCOME_SPAN_TOO_LONG;
    if (!member->is_covered) return why_uncovered(release);
    if (!release->turn->jvm->is_labelled) return OUTCOME_NO_LABELS;
    if (trail && trail->unwalked_samples >= MAX(samples, TELLING_SAMPLES)) return OUTCOME_STACKS_CUT;
    if (samples >= TELLING_SAMPLES)
        return release->inference.shown_samples ? OUTCOME_NOTHING_TO_ADD : OUTCOME_ALL_FRAMES_EXCLUDED;
    if (!trail &&
        sane_time(member->span.start_ns) - family->offset_ns < release->turn->jvm->trails.expired_until_ns)
        return OUTCOME_SPAN_TOO_LATE;
    if (stream && !(stream->kinds & PROFILE_KIND_BIT(PROFILE_WALL))) return OUTCOME_NO_WALL_SAMPLES;
    return samples ? OUTCOME_NOTHING_TO_ADD : OUTCOME_NO_SAMPLES;
}

static bool gets_profile_id(const struct release *release, const struct family *family,
                            const struct member *member) {
    if (release->turn->settings->profile_id == PROFILE_ID_INNERMOST)
        return member->trail && member->trail->has_samples;
    return family->has_linked_samples && member->place.held->span_id == family->origin.root_id;
}

static bool send_enriched(struct release *release, const struct family *family, const struct member *member,
                          bool has_detail) {
    const struct correlate_settings *settings = release->turn->settings;
    struct counts *counts = &release->turn->correlator->counts;
    struct span span = member->span;
    if (settings->mode == CORRELATE_INFERRED_ONLY) return send_real(release, member->place, &span);
    struct additions additions = {.settings = settings,
                                  .new_parent_id = member->new_parent_id,
                                  .has_profile_id = has_detail && gets_profile_id(release, family, member),
                                  .trail = member->trail,
                                  .stream = family->stream,
                                  .offset_ns = family->offset_ns};
    if (member->trail && settings->time_attributes)
        additions.hottest = inference_hottest(&release->inference, member->trail);
    if (!is_unsampled(&span) && real_span_write(&span, &additions, &release->bytes)) {
        span.bytes = buffer_slice(&release->bytes);
        if (member->new_parent_id) memcpy(span.parent_id, &member->new_parent_id, SPAN_ID_SIZE);
        counts->tallies[TALLY_CHILDREN_MOVED] += member->new_parent_id != 0;
    }
    bool is_apart = member->parent == NO_POSITION ? !(member->place.held->flags & HELD_ROOT)
                                                  : !release->members.items[member->parent].leaves;
    counts->tallies[TALLY_CHILDREN_APART] +=
        is_apart && settings->reparent && release->turn->jvm->is_labelled;
    return send_real(release, member->place, &span);
}

void release_member(struct release *release, const struct family *family, struct member *member) {
    bool has_detail = !is_unsampled(&member->span) && !family->origin.is_left_out;
    size_t sent = 0;
    if (send_enriched(release, family, member, has_detail) && has_detail && member->trail) {
        infer(release, family, member);
        sent = send_beneath(release, member);
    }

    enum outcome outcome = sent                          ? OUTCOME_INFERRED
                           : is_unsampled(&member->span) ? OUTCOME_UNSAMPLED_TRACE
                           : family->origin.is_left_out  ? OUTCOME_NOT_KEPT
                                                         : why_none(release, family, member);
    diagnosis_record(release->turn, outcome, 1, MAX(member->span.end_ns - member->span.start_ns, 0));
}

void release_finish(struct release *release) {
    struct correlator *correlator = release->turn->correlator;
    VECTOR_EACH(output, &release->outputs) {
        if (output->spans->spans.count) outlet_emit(release->turn->outlet, output);
        message_release(output);
    }
    correlator->counts.tallies[TALLY_INFERRED_SPANS] += release->created;
    component_count(correlator->self, ITEM_SPANS, FLOW_CREATED, release->created);
    component_count(correlator->self, ITEM_SPANS, FLOW_MERGED, release->absorbed);
    VECTOR_FREE(&release->members);
    VECTOR_FREE(&release->lineage);
    VECTOR_FREE(&release->outputs);
    map_free(&release->outputs_by_sender);
    inference_free(&release->inference);
    buffer_free(&release->bytes);
    buffer_free(&release->text);
    buffer_free(&release->inferred_scope);
}
