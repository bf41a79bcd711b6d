#include "processors/correlate/holding.h"

#include "formats/otlp/span.h"
#include "processors/correlate/diagnosis.h"
#include "processors/correlate/local_trace.h"

#include <assert.h>

#define MOST_SCOPES (1 << 24)
/* A sweep reads every held span. Past this many for each new one, it waits for the next tick. */
#define SWEEP_RATIO 16
#define CACHE_LINE 64
#define MOST_PREFETCHED KIB
#define PREFETCH_DISTANCE 3
#define MATCHED_AT_ONCE 32

enum trace_mark { TRACE_HAS_HEAD = 1, TRACE_IS_COVERED = 2, TRACE_MAY_BE_READY = 3 };

/* A span and its entry are both here. Its bytes are read only when its recording's clock needs a
 * reading. */
static void match(const struct jvm_context *context, const struct span_batch *batch, struct held_span *held) {
    struct span_samples *samples = span_table_find(&context->jvm->span_table, held->span_id);
    if (!samples) return;
    held->flags |= HELD_MATCHED | (samples->root_id == held->span_id ? HELD_ROOT | HELD_HEAD : 0);
    samples->is_matched = true;
    if ((held->flags & HELD_ROOT) && context->now_ns - samples->touched_ns <= context->settings->wait_ns)
        context->jvm->awaits_roots = true;
    struct recording *recording = &context->jvm->recordings.list.items[samples->recording];
    struct span span;
    /* Those that it held up may leave first, and name its endpoint. */
    if (samples->is_party && !samples->request.is_known &&
        otlp_span_parse(held_span_bytes(batch, held), &span))
        samples->request.endpoint = request_of_root(context, &span, false).endpoint;
    if (recording->wanted_readings && otlp_span_parse(held_span_bytes(batch, held), &span) &&
        samples_of_span(context->jvm, &span))
        recording_measure(recording, samples, span_time(&span));
}

/* Profiles need not wait until a span leaves to learn what it says, unless `keep` is undecided. */
static void share_with_profiles(const struct jvm_context *context, const struct span_batch *batch,
                                struct held_span *held) {
    struct span span;
    held->flags |= HELD_SHARED;
    struct span_samples *samples =
        otlp_span_parse(held_span_bytes(batch, held), &span) ? samples_of_span(context->jvm, &span) : NULL;
    if (!samples) return;
    span_samples_learn_trace(&context->jvm->span_table, samples, span.trace_id);
    if (!(held->flags & HELD_ROOT)) return;
    struct request_info request = request_of_root(context, &span, span.failed);
    if (!request.is_left_out) samples->request = request;
}

static struct span_batch *span_batch_new(const struct span_list *list) {
    size_t count = list->spans.count, data_size = 0;
    for (size_t i = 0; i < count; i++) data_size += list->spans.items[i].bytes.size;
    VECTOR_EACH(scope, &list->scopes) data_size += scope->size;
    size_t bytes = sizeof(struct span_batch) + count * sizeof(struct held_span) +
                   list->scopes.count * sizeof(struct slice) + data_size;
    struct span_batch *batch =
        data_size <= UINT32_MAX && list->scopes.count < MOST_SCOPES ? malloc(bytes) : NULL;
    if (!batch) return NULL;
    struct slice *scopes = (struct slice *)(batch->spans + count);
    uint8_t *data = (uint8_t *)(scopes + list->scopes.count), *at = data;
    *batch = (struct span_batch){
        .bytes = bytes, .count = count, .held_count = count, .scopes = scopes, .data = data};
    VECTOR_EACH(scope, &list->scopes) {
        *scopes++ = slice_from(at, scope->size);
        if (scope->size) at = mempcpy(at, scope->data, scope->size);
    }
    for (size_t i = 0; i < count; i++) {
        const struct span *span = &list->spans.items[i];
        batch->spans[i] = (struct held_span){
            .span_id = id_number(span->span_id),
            .end_ns = sane_time(span->end_ns),
            .trace = (uint32_t)hash_pair(id_number(span->trace_id), id_number(span->trace_id + SPAN_ID_SIZE)),
            .offset = (uint32_t)(at - data),
            .size = (uint32_t)span->bytes.size,
            .scope = span->scope};
        if (span->bytes.size) at = mempcpy(at, span->bytes.data, span->bytes.size);
    }
    return batch;
}

static void span_batch_add(const struct jvm_context *context, struct span_batch *batch,
                           const struct message *message) {
    struct jvm_state *jvm = context->jvm;
    struct span_batch *last = jvm->newest_batch;
    batch->envelope = message_envelope(message);
    batch->resource_key = resource_key_of(message->resource);
    batch->arrived_ns = context->now_ns - message->waited_ns;
    /* A resource is larger than most spans, so messages share one. */
    if (last && last->resource_key == batch->resource_key && last->envelope.resource) {
        resource_release(batch->envelope.resource);
        batch->envelope.resource = resource_retain(last->envelope.resource);
    } else if (message->resource) {
        batch->bytes += resource_bytes(message->resource);
    }
    if (TAILQ_EMPTY(&jvm->span_batches) || batch->arrived_ns < jvm->oldest_batch_ns)
        jvm->oldest_batch_ns = batch->arrived_ns;
    TAILQ_INSERT_TAIL(&jvm->span_batches, batch, in_jvm);
    jvm->newest_batch = batch;
    jvm->held_bytes += batch->bytes;
    jvm->batched_spans += batch->count;
    context->correlator->held_spans += batch->count;
}

static void span_batch_remove(struct correlator *correlator, struct jvm_state *jvm,
                              struct span_batch *batch) {
    TAILQ_REMOVE(&jvm->span_batches, batch, in_jvm);
    for (size_t i = 0; jvm->batches_by_root.count && i < batch->count; i++)
        if (batch->spans[i].flags & HELD_INDEXED) map_remove(&jvm->batches_by_root, batch->spans[i].span_id);
    if (jvm->newest_batch == batch) jvm->newest_batch = NULL;
    jvm->held_bytes -= batch->bytes;
    assert(correlator->held_spans >= batch->held_count && batch->held_count <= batch->count);
    jvm->batched_spans -= batch->count;
    correlator->held_spans -= batch->held_count;
    message_release(&batch->envelope);
    free(batch);
}

static void pass_on(const struct jvm_context *context, struct message *message,
                    enum correlate_outcome outcome) {
    int64_t duration_ns = 0;
    VECTOR_EACH(span, &message->spans->spans)
        duration_ns = clamped_add(duration_ns, MAX(span->end_ns - span->start_ns, 0));
    diagnosis_record(context, outcome, message->spans->spans.count, duration_ns);
    if (context->settings->mode == CORRELATE_FULL) {
        processor_emit(context->output, message);
    } else {
        component_count(context->correlator->self, ITEM_SPANS, FLOW_MERGED, message->spans->spans.count);
        message_release(message);
    }
}

static bool names_another_language(const struct resource *resource) {
    struct slice language = resource_text(resource, "telemetry.sdk.language");
    return language.size && !slice_is(language, "java") && !slice_is(language, "kotlin") &&
           !slice_is(language, "scala");
}

/* Gives whether the span may be able to leave. */
static bool classify(const struct jvm_context *context, const struct coverage *coverage,
                     const struct span_batch *batch, struct held_span *held, const struct span *span) {
    struct jvm_state *jvm = context->jvm;
    if (span_is_local_root(span)) {
        held->flags = HELD_ROOT | HELD_HEAD;
        if (held->end_ns > coverage->farthest_ns) jvm->awaits_roots = true;
    } else if (emitted_spans_find(&jvm->emitted_spans, id_number(span->parent_id))) {
        held->flags = HELD_HEAD;
    }
    match(context, batch, held);
    if ((held->flags & (HELD_MATCHED | HELD_HEAD)) == HELD_MATCHED && !TAILQ_EMPTY(&jvm->profiles))
        share_with_profiles(context, batch, held);
    return (held->flags & HELD_HEAD) &&
           ((held->flags & HELD_MATCHED) || held->end_ns <= coverage->farthest_ns);
}

/* One root in so many is enough to find a batch. */
static bool is_indexed(uint64_t span_id) {
    return hash_pair(span_id, 1) % 8 == 0;
}

/* An SDK exports spans in the order of their ends. */
static void index_batch(struct jvm_state *jvm, struct span_batch *batch, const struct span_list *list) {
    int64_t first_end_ns = INT64_MAX;
    VECTOR_EACH(span, &list->spans) first_end_ns = MIN(first_end_ns, span->end_ns);
    for (size_t i = 0; i < batch->count; i++) {
        struct held_span *held = &batch->spans[i];
        if (list->spans.items[i].start_ns <= first_end_ns) held->flags |= HELD_MAY_BE_SPLIT;
        if ((held->flags & HELD_ROOT) && is_indexed(held->span_id) &&
            !map_get(&jvm->batches_by_root, held->span_id) &&
            map_put_pointer(&jvm->batches_by_root, held->span_id, batch))
            held->flags |= HELD_INDEXED;
    }
}

void holding_add(const struct jvm_context *context, struct message *message) {
    struct jvm_state *jvm = context->jvm;
    const struct span_list *list = message->spans;
    jvm->has_spans = true;
    if (!jvm_has_chunks(jvm) && !context->correlator->is_offline) {
        bool is_foreign = names_another_language(message->resource);
        if (is_foreign || jvm->is_silent || !correlator_serves(context->correlator, SIGNAL_PROFILES)) {
            pass_on(context, message, is_foreign ? OUTCOME_NOT_A_JVM : diagnose_no_chunks(jvm));
            return;
        }
    }
    struct span_batch *batch = list->spans.count ? span_batch_new(list) : NULL;
    if (!batch) {
        pass_on(context, message, list->spans.count ? OUTCOME_MEMORY_LIMIT : OUTCOME_NO_SAMPLES);
        return;
    }
    span_batch_add(context, batch, message);
    struct coverage coverage = jvm_is_crowded(context) ? jvm->swept_coverage : coverage_of(context);
    bool may_be_ready = jvm->is_silent;
    for (size_t i = 0; i < batch->count; i++)
        may_be_ready |= classify(context, &coverage, batch, &batch->spans[i], &list->spans.items[i]);
    if (jvm_is_crowded(context)) index_batch(jvm, batch, list);
    message_release(message);
    jvm->needs_sweep |= may_be_ready;
    bool is_cheap =
        !jvm_is_crowded(context) && jvm->batched_spans <= SWEEP_RATIO * (batch->count + SWEEP_RATIO);
    if (may_be_ready && is_cheap) holding_sweep(context, holding_order(context));
}

int64_t holding_due_until_ns(const struct jvm_context *context) {
    int64_t wait_ns = context->settings->wait_ns;
    /* What would be due before the next sweep is due now. */
    if (jvm_is_crowded(context)) wait_ns -= wait_ns / CROWDED_SWEEPS_IN_WAIT;
    return context->now_ns - wait_ns;
}

struct sweep_order holding_order(const struct jvm_context *context) {
    int64_t due_until_ns = context->correlator->is_offline ? INT64_MIN : holding_due_until_ns(context);
    return (struct sweep_order){.due_until_ns = due_until_ns, .uncovered_outcome = OUTCOME_CHUNK_TOO_LATE};
}

static void prefetch(const void *start, size_t size) {
    for (size_t at = 0; at < MIN(size, MOST_PREFETCHED); at += CACHE_LINE)
        __builtin_prefetch((const uint8_t *)start + at);
}

static void match_new_samples(const struct jvm_context *context) {
    const struct span_table *table = &context->jvm->span_table;
    struct span_batch *batch;
    TAILQ_FOREACH(batch, &context->jvm->span_batches, in_jvm) {
        for (size_t first = 0; table->by_span.count && first < batch->count; first += MATCHED_AT_ONCE) {
            /* In three passes, so that the waits for memory overlap. */
            struct held_span *unmatched[MATCHED_AT_ONCE];
            size_t count = 0;
            for (size_t i = first; i < MIN(first + MATCHED_AT_ONCE, batch->count); i++) {
                struct held_span *held = &batch->spans[i];
                if (held->flags & (HELD_MATCHED | HELD_EMITTED)) continue;
                map_prefetch(&table->by_span, held->span_id);
                unmatched[count++] = held;
            }
            for (size_t i = 0; i < count; i++) {
                const struct span_samples *samples = span_table_find(table, unmatched[i]->span_id);
                if (samples) prefetch(samples, sizeof *samples);
            }
            for (size_t i = 0; i < count; i++) match(context, batch, unmatched[i]);
        }
    }
}

static void share_held_with_profiles(const struct jvm_context *context) {
    struct span_batch *batch;
    if (TAILQ_EMPTY(&context->jvm->profiles)) return;
    TAILQ_FOREACH(batch, &context->jvm->span_batches, in_jvm) {
        for (struct held_span *held = batch->spans; batch->held_count && held < batch->spans + batch->count;
             held++)
            if ((held->flags & (HELD_MATCHED | HELD_EMITTED | HELD_SHARED)) == HELD_MATCHED)
                share_with_profiles(context, batch, held);
    }
}

/* A cheap first look. The local trace has the last word. */
static unsigned mark_of(const struct sweep *sweep, const struct span_batch *batch,
                        const struct held_span *held) {
    const struct jvm_state *jvm = sweep->context->jvm;
    if (jvm->is_silent || batch->arrived_ns <= sweep->order.due_until_ns) return TRACE_MAY_BE_READY;
    if (held->end_ns > sweep->coverage.farthest_ns) return 0;
    if (sweep->order.is_partial && (held->flags & HELD_MAY_BE_SPLIT)) return 0;
    unsigned mark = held->flags & HELD_HEAD ? TRACE_HAS_HEAD : 0;
    if (held->end_ns <= sweep->coverage.horizon_ns) return mark ? TRACE_MAY_BE_READY : 0;
    const struct span_samples *samples =
        held->flags & HELD_MATCHED ? span_table_find(&jvm->span_table, held->span_id) : NULL;
    if (samples && recording_covers(&jvm->recordings.list.items[samples->recording],
                                    (struct time_window){held->end_ns, held->end_ns}))
        mark |= TRACE_IS_COVERED;
    return mark;
}

/* The spans of the traces that may leave, each trace's in a linked list. */
struct sweep_candidates {
    struct map traces; /* Its marks, and above them 1 + the position of its last span. */
    VECTOR(struct candidate_span {
        struct held_place place;
        uint32_t next;
        bool is_first;
    }) spans;
};

static void prefetch_trace(const struct sweep_candidates *candidates, const struct span_batch *batch,
                           const struct held_span *held) {
    if (batch->spans + batch->count - held > SPAN_TABLE_LOOK_AHEAD)
        map_prefetch(&candidates->traces, held[SPAN_TABLE_LOOK_AHEAD].trace);
}

static bool mark_traces(struct sweep_candidates *candidates, const struct sweep *sweep) {
    struct span_batch *batch;
    TAILQ_FOREACH(batch, &sweep->context->jvm->span_batches, in_jvm) {
        for (const struct held_span *held = batch->spans; held < batch->spans + batch->count; held++) {
            prefetch_trace(candidates, batch, held);
            unsigned mark = held->flags & HELD_EMITTED ? 0 : mark_of(sweep, batch, held);
            if (mark &&
                !map_put(&candidates->traces, held->trace, mark | map_get(&candidates->traces, held->trace)))
                return false;
        }
    }
    return true;
}

static bool list_candidates(struct sweep_candidates *candidates, struct jvm_state *jvm) {
    struct span_batch *batch;
    TAILQ_FOREACH(batch, &jvm->span_batches, in_jvm) {
        for (struct held_span *held = batch->spans; held < batch->spans + batch->count; held++) {
            prefetch_trace(candidates, batch, held);
            struct map_entry *entry =
                held->flags & HELD_EMITTED ? NULL : map_entry_for(&candidates->traces, held->trace);
            if (!entry || (entry->value & TRACE_MAY_BE_READY) != TRACE_MAY_BE_READY) continue;
            size_t last = entry->value >> 2;
            if (!VECTOR_PUSH(&candidates->spans, (struct candidate_span){{batch, held}, NO_POSITION, !last}))
                return false;
            if (last) candidates->spans.items[last - 1].next = (uint32_t)candidates->spans.count - 1;
            entry->value = candidates->spans.count << 2 | TRACE_MAY_BE_READY;
        }
    }
    return true;
}

/* Spans and their entries have long left the cache, and waiting for them would be much of the work. */
static void prefetch_ahead(const struct sweep_candidates *candidates, const struct span_table *span_table,
                           size_t position) {
    if (position + 3 * PREFETCH_DISTANCE >= candidates->spans.count) return;
    map_prefetch(&span_table->by_span,
                 candidates->spans.items[position + 3 * PREFETCH_DISTANCE].place.held->span_id);
    struct held_place near = candidates->spans.items[position + PREFETCH_DISTANCE].place;
    const struct span_samples *near_samples = span_table_find(span_table, near.held->span_id);
    const struct span_samples *far_samples = span_table_find(
        span_table, candidates->spans.items[position + 2 * PREFETCH_DISTANCE].place.held->span_id);
    prefetch(near.batch->data + near.held->offset, near.held->size);
    if (near_samples)
        prefetch(near_samples->runs.list.items, near_samples->runs.list.count * sizeof(struct call_run));
    if (far_samples) prefetch(far_samples, sizeof *far_samples);
}

static bool emit_candidates(const struct sweep_candidates *candidates, struct sweep *sweep) {
    const struct candidate_span *spans = candidates->spans.items;
    bool ok = true;
    for (uint32_t first = 0; first < candidates->spans.count; first++) {
        /* Its memory then serves the output. */
        struct span_batch *passed = first ? spans[first - 1].place.batch : NULL;
        if (passed && passed != spans[first].place.batch && !passed->held_count)
            span_batch_remove(sweep->context->correlator, sweep->context->jvm, passed);
        prefetch_ahead(candidates, &sweep->context->jvm->span_table, first);
        if (!spans[first].is_first) continue;
        bool is_whole = true;
        sweep_begin_trace(sweep);
        for (uint32_t at = first; is_whole && at != NO_POSITION; at = spans[at].next)
            is_whole = sweep_add_span(sweep, spans[at].place);
        ok &= is_whole && sweep_emit_trace(sweep);
    }
    return ok;
}

/* With no memory to sort spans into local traces, those that are due still leave, one by one. */
static void emit_singly(struct sweep *sweep) {
    struct span_batch *batch;
    TAILQ_FOREACH(batch, &sweep->context->jvm->span_batches, in_jvm) {
        for (size_t i = 0; batch->arrived_ns <= sweep->order.due_until_ns && i < batch->count; i++)
            if (!(batch->spans[i].flags & HELD_EMITTED))
                emit_unchanged(sweep, (struct held_place){batch, &batch->spans[i]});
    }
}

static void remove_empty_batches(const struct jvm_context *context) {
    struct jvm_state *jvm = context->jvm;
    jvm->oldest_batch_ns = INT64_MAX;
    for (struct span_batch *batch = TAILQ_FIRST(&jvm->span_batches), *next; batch; batch = next) {
        next = TAILQ_NEXT(batch, in_jvm);
        batch->output = 0;
        batch->is_chosen = false;
        if (batch->held_count) {
            jvm->oldest_batch_ns = MIN(jvm->oldest_batch_ns, batch->arrived_ns);
        } else {
            span_batch_remove(context->correlator, jvm, batch);
        }
    }
}

static void sweep_batches(const struct jvm_context *context, struct sweep_order order,
                          struct coverage coverage) {
    struct jvm_state *jvm = context->jvm;
    if (TAILQ_EMPTY(&jvm->span_batches)) return;
    struct sweep sweep = {.context = context, .order = order, .coverage = coverage};
    struct sweep_candidates candidates = {0};
    bool ok =
        mark_traces(&candidates, &sweep) && (!candidates.traces.count || list_candidates(&candidates, jvm));
    map_free(&candidates.traces);
    if (!ok || !emit_candidates(&candidates, &sweep)) emit_singly(&sweep);
    VECTOR_FREE(&candidates.spans);
    sweep_finish(&sweep);
    share_held_with_profiles(context);
    remove_empty_batches(context);
}

void holding_sweep(const struct jvm_context *context, struct sweep_order order) {
    struct jvm_state *jvm = context->jvm;
    if (jvm->has_new_samples) match_new_samples(context);
    jvm->needs_sweep = jvm->has_new_samples = false;
    jvm->swept_coverage = coverage_of(context);
    sweep_batches(context, order, jvm->swept_coverage);
}

void holding_sweep_for_chunk(const struct jvm_context *context, const struct batch *chunk) {
    struct jvm_state *jvm = context->jvm;
    TAILQ_HEAD(, span_batch) others = TAILQ_HEAD_INITIALIZER(others);
    int64_t oldest_ns = jvm->oldest_batch_ns;
    TAILQ_CONCAT(&others, &jvm->span_batches, in_jvm);
    VECTOR_EACH(link, &chunk->dictionary.links) {
        uint64_t span_id = link_root_or_span_id(link);
        struct span_batch *batch =
            is_indexed(span_id) ? map_get_pointer(&jvm->batches_by_root, span_id) : NULL;
        if (!batch || batch->is_chosen) continue;
        batch->is_chosen = true;
        TAILQ_REMOVE(&others, batch, in_jvm);
        TAILQ_INSERT_TAIL(&jvm->span_batches, batch, in_jvm);
    }
    match_new_samples(context);
    sweep_batches(context, (struct sweep_order){.due_until_ns = INT64_MIN, .is_partial = true},
                  (struct coverage){.farthest_ns = INT64_MAX, .horizon_ns = INT64_MIN});
    TAILQ_CONCAT(&jvm->span_batches, &others, in_jvm);
    jvm->oldest_batch_ns = oldest_ns;
}

/* NULL when memory runs out. */
static struct span_list *list_held_spans(const struct span_batch *batch) {
    struct span_list *list = span_list_new();
    for (const struct held_span *held = batch->spans; list && held < batch->spans + batch->count; held++) {
        if (held->flags & HELD_EMITTED) continue;
        struct span span;
        otlp_span_parse(held_span_bytes(batch, held), &span);
        if (span_list_add(list, &span, batch->scopes[held->scope])) continue;
        span_list_release(list);
        return NULL;
    }
    return list;
}

void holding_reroute(const struct jvm_context *context) {
    struct processor_output *output = context->output;
    for (struct span_batch *batch = TAILQ_FIRST(&context->jvm->span_batches), *next; batch; batch = next) {
        next = TAILQ_NEXT(batch, in_jvm);
        struct span_list *list = VECTOR_RESERVE(&output->rerouted, 1) ? list_held_spans(batch) : NULL;
        if (!list) return;
        struct message *message = &output->rerouted.items[output->rerouted.count++];
        *message = message_take(&batch->envelope);
        message->signal = SIGNAL_TRACES;
        message->payload = PAYLOAD_SPANS;
        message->spans = list;
        message->waited_ns = context->now_ns - batch->arrived_ns;
        span_batch_remove(context->correlator, context->jvm, batch);
    }
}

void holding_discard(struct correlator *correlator, struct jvm_state *jvm) {
    for (struct span_batch *batch = TAILQ_FIRST(&jvm->span_batches), *next; batch; batch = next) {
        next = TAILQ_NEXT(batch, in_jvm);
        span_batch_remove(correlator, jvm, batch);
    }
}
