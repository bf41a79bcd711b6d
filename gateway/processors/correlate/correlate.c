#include "processors/correlate/correlate.h"

#include "base/log.h"
#include "formats/otlp/jvm_metrics.h"
#include "processors/correlate/diagnosis.h"
#include "processors/correlate/holding.h"
#include "processors/correlate/profiles.h"

#define IDLE_JVM_NS (300 * NS_PER_S)
#define SHED_STEPS 16

static struct sdk_metrics *sdk_metrics(const struct component *self) {
    return &shared_state_of(self)->sdk_metrics;
}

static bool start(struct component *self, struct error *err) {
    self->state = calloc(1, sizeof(struct shared_state));
    if (!self->state) return error_no_memory(err);
    sdk_metrics_init(sdk_metrics(self));
    directory_init(&shared_state_of(self)->directory);
    return true;
}

static void destroy(struct component *self) {
    if (!self->state) return;
    sdk_metrics_free(sdk_metrics(self));
    directory_free(&shared_state_of(self)->directory);
    free(self->state);
}

static void collect(struct component *self, struct metrics_page *page) {
    counts_collect(self->state, page);
}

static void *shard_new(struct component *self) {
    struct correlator *correlator = calloc(1, sizeof *correlator);
    if (!correlator) return NULL;
    correlator->self = self;
    correlator->settings = correlator->tree.filter.settings = self->settings;
    return correlator;
}

void correlate_shard_work_offline(void *shard) {
    struct correlator *correlator = shard;
    correlator->is_offline = true;
}

static void shard_free(void *shard) {
    struct correlator *correlator = shard;
    for (struct jvm_state *jvm = LIST_FIRST(&correlator->jvms), *next; jvm; jvm = next) {
        next = LIST_NEXT(jvm, in_shard);
        holding_discard(correlator, jvm);
        profiles_discard(correlator, jvm);
        jvm_remove(correlator, jvm);
    }
    call_tree_free(&correlator->tree);
    map_free(&correlator->jvms_by_key);
    free(correlator);
}

static struct jvm_context context_for(struct correlator *correlator, struct jvm_state *jvm, int64_t now_ns,
                                      struct processor_output *output) {
    return (struct jvm_context){correlator, correlator->settings, jvm, now_ns, output};
}

static void notice_silence(const struct jvm_context *context) {
    struct jvm_state *jvm = context->jvm;
    if (jvm->is_silent || context->correlator->is_offline ||
        context->now_ns - jvm->chunk_heard_ns < context->settings->wait_ns)
        return;
    jvm->is_silent = jvm->needs_sweep = true;
}

/* Takes the request's bytes. */
static void emit_metrics(struct correlator *correlator, struct buffer *request, struct tenant tenant,
                         struct ticket *ticket, struct processor_output *output) {
    struct message metrics = {.signal = SIGNAL_METRICS,
                              .payload = PAYLOAD_OPAQUE,
                              .opaque = request->failed ? NULL : blob_take(request),
                              .tenant = tenant};
    component_count(correlator->self, ITEM_METRIC_REQUESTS, FLOW_CREATED, 1);
    if (metrics.opaque) {
        metrics.ticket = ticket_retain(ticket);
        processor_emit(output, &metrics);
    } else {
        output->lost[ITEM_METRIC_REQUESTS]++;
    }
}

static void emit_jvm_metrics(struct correlator *correlator, const struct message *chunk,
                             struct processor_output *output) {
    struct buffer request = {0};
    struct error err;
    unsigned from_sdk = sdk_metrics_of(sdk_metrics(correlator->self), correlator->settings, chunk);
    if (!otlp_jvm_metrics_write(chunk->resource, chunk->batch, from_sdk, &request, &err)) {
        log_warn(correlator->self->id, "a chunk's JVM metrics are lost: %s", err.text);
    } else if (request.size) {
        emit_metrics(correlator, &request, chunk->tenant, chunk->ticket, output);
    }
    buffer_free(&request);
}

/* Those that began to gather by this time. */
static void emit_cause_metrics(const struct jvm_context *context, int64_t since_ns) {
    struct jvm_state *jvm = context->jvm;
    if (!jvm->cause_metrics.times_ns.count || jvm->cause_metrics.since_ns > since_ns) return;
    struct buffer request = {0};
    cause_metrics_take(&jvm->cause_metrics, jvm->service, &context->settings->endpoints, &request);
    emit_metrics(context->correlator, &request, jvm->service->tenant, NULL, context->output);
    buffer_free(&request);
}

static bool consume(void *shard, struct message *message, int64_t now_ns, struct processor_output *output,
                    struct error *err) {
    struct correlator *correlator = shard;
    struct jvm_state *jvm = NULL;
    if (message->payload == PAYLOAD_PROFILES) {
        if (correlator_serves(correlator, SIGNAL_METRICS)) emit_jvm_metrics(correlator, message, output);
        jvm = jvm_of_chunk(correlator, message, now_ns);
    } else if (message->payload == PAYLOAD_SPANS) {
        jvm = jvm_of_spans(correlator, message, now_ns);
        if (!jvm && correlator->settings->mode == CORRELATE_INFERRED_ONLY) return error_no_memory(err);
    } else if (message->signal == SIGNAL_METRICS) {
        sdk_metrics_note(sdk_metrics(correlator->self), correlator->settings, message);
    }
    if (!jvm) {
        processor_emit(output, message);
        return true;
    }
    struct jvm_context context = context_for(correlator, jvm, now_ns, output);
    if (message->payload == PAYLOAD_PROFILES) {
        profiles_add(&context, message);
        diagnosis_report_chunk(&context);
    } else {
        notice_silence(&context);
        holding_add(&context, message);
    }
    if (!jvm_is_crowded(&context)) profiles_emit(&context, holding_due_until_ns(&context));
    jvm_settle(correlator, jvm);
    counts_publish(&correlator->counts, correlator->self->state);
    return true;
}

static bool holds_nothing(const struct jvm_state *jvm) {
    return TAILQ_EMPTY(&jvm->span_batches) && TAILQ_EMPTY(&jvm->profiles) &&
           TAILQ_EMPTY(&jvm->span_table.by_age);
}

static bool holds_spans_from(const struct jvm_state *jvm, int64_t until_ns) {
    return !TAILQ_EMPTY(&jvm->span_batches) && jvm->oldest_batch_ns <= until_ns;
}

/* Spans that came before their service's first anonymous chunk are in their own instance's shard. */
static void reroute_if_anonymous(const struct jvm_context *context) {
    struct jvm_state *jvm = context->jvm;
    if (jvm_is_anonymous(jvm) || jvm_has_chunks(jvm) || TAILQ_EMPTY(&jvm->span_batches)) return;
    struct directory *directory = &shared_state_of(context->correlator->self)->directory;
    bool belongs_elsewhere = directory_route(directory, jvm->service->key, jvm->key) != jvm->key;
    if (belongs_elsewhere && !jvm->has_rerouted) holding_reroute(context);
    jvm->has_rerouted = belongs_elsewhere;
}

static void tick_jvm(const struct jvm_context *context) {
    const struct correlate_settings *settings = context->settings;
    struct jvm_state *jvm = context->jvm;
    if (jvm_is_crowded(context)) {
        if (context->now_ns < jvm->next_tick_ns &&
            !holds_spans_from(jvm, context->now_ns - settings->wait_ns))
            return;
        jvm->next_tick_ns = context->now_ns + settings->wait_ns / CROWDED_SWEEPS_IN_WAIT;
    }
    struct sweep_order order = holding_order(context);
    notice_silence(context);
    if (jvm->needs_sweep || holds_spans_from(jvm, order.due_until_ns)) holding_sweep(context, order);
    reroute_if_anonymous(context);
    context->correlator->counts.counters[COUNTER_LABELS_EXPIRED] +=
        span_table_expire(&jvm->span_table, context->now_ns - settings->retention_ns,
                          context->now_ns - settings->max_span_duration_ns, context->now_ns);
    profiles_emit(context, holding_due_until_ns(context));
    diagnosis_report_spans(context);
    emit_cause_metrics(context, context->now_ns - CAUSE_METRICS_PERIOD_NS);
    emitted_spans_age(&jvm->emitted_spans, settings->wait_ns, context->now_ns);
    jvm_settle(context->correlator, jvm);
    if (holds_nothing(jvm) && context->now_ns - jvm->used_ns > IDLE_JVM_NS + settings->wait_ns)
        jvm_remove(context->correlator, jvm);
}

static void tick(void *shard, int64_t now_ns, struct processor_output *output) {
    struct correlator *correlator = shard;
    for (struct jvm_state *jvm = LIST_FIRST(&correlator->jvms), *next; jvm; jvm = next) {
        next = LIST_NEXT(jvm, in_shard);
        struct jvm_context context = context_for(correlator, jvm, now_ns, output);
        tick_jvm(&context);
    }
    counts_publish(&correlator->counts, correlator->self->state);
}

/* Span samples stay, for spans that come after it. */
static void flush(void *shard, int64_t now_ns, struct processor_output *output) {
    struct correlator *correlator = shard;
    struct jvm_state *jvm;
    LIST_FOREACH(jvm, &correlator->jvms, in_shard) {
        struct jvm_context context = context_for(correlator, jvm, now_ns, output);
        holding_sweep(&context,
                      (struct sweep_order){.due_until_ns = INT64_MAX, .uncovered_outcome = OUTCOME_SHUTDOWN});
        profiles_emit(&context, INT64_MAX);
        emit_cause_metrics(&context, INT64_MAX);
        diagnosis_report_spans(&context);
        jvm_settle(correlator, jvm);
    }
    counts_publish(&correlator->counts, correlator->self->state);
}

static struct holdings holdings(const void *shard) {
    const struct correlator *correlator = shard;
    return (struct holdings){
        .bytes =
            correlator->jvm_bytes + (LIST_EMPTY(&correlator->jvms) ? 0 : call_tree_bytes(&correlator->tree)),
        .items = {[ITEM_SAMPLES] = correlator->held_rows, [ITEM_SPANS] = correlator->held_spans}};
}

static int64_t oldest_arrival(const struct correlator *correlator, int64_t now_ns) {
    int64_t oldest_ns = now_ns;
    const struct jvm_state *jvm;
    LIST_FOREACH(jvm, &correlator->jvms, in_shard) {
        if (holds_nothing(jvm)) oldest_ns = MIN(oldest_ns, jvm->used_ns);
        if (!TAILQ_EMPTY(&jvm->span_batches)) oldest_ns = MIN(oldest_ns, jvm->oldest_batch_ns);
        if (!TAILQ_EMPTY(&jvm->profiles)) oldest_ns = MIN(oldest_ns, TAILQ_FIRST(&jvm->profiles)->arrived_ns);
        if (!TAILQ_EMPTY(&jvm->span_table.by_age))
            oldest_ns = MIN(oldest_ns, TAILQ_FIRST(&jvm->span_table.by_age)->touched_ns);
    }
    return oldest_ns;
}

static void shed_jvm(const struct jvm_context *context, int64_t until_ns) {
    struct jvm_state *jvm = context->jvm;
    uint64_t *counters = context->correlator->counts.counters;
    if (holds_spans_from(jvm, until_ns))
        holding_sweep(context, (struct sweep_order){.due_until_ns = until_ns,
                                                    .uncovered_outcome = OUTCOME_MEMORY_LIMIT});
    counters[COUNTER_PROFILES_EARLY] += profiles_emit(context, until_ns);
    diagnosis_report_spans(context);
    emit_cause_metrics(context, INT64_MAX);
    size_t forgotten = span_table_expire(&jvm->span_table, until_ns, INT64_MAX, context->now_ns);
    counters[COUNTER_LABELS_SHED] += forgotten;
    if (forgotten) jvm->evidence.shed_until_ns = jvm->span_table.expired_until_ns;
    if (forgotten)
        log_warn(context->correlator->self->id,
                 "at the memory limit, the samples of %zu spans of \"%s\" were not kept for inferred spans. "
                 "Give the gateway more memory, or lower retention",
                 forgotten, jvm->service->name);
    jvm_settle(context->correlator, jvm);
    if (holds_nothing(jvm) && jvm->used_ns <= until_ns) jvm_remove(context->correlator, jvm);
}

/* Lets go of everything up to some age, and lowers that age step by step until enough is free. */
static void shed(void *shard, size_t bytes, int64_t now_ns, struct processor_output *output) {
    struct correlator *correlator = shard;
    size_t held = holdings(correlator).bytes, goal = held - MIN(bytes, held);
    int64_t oldest_ns = oldest_arrival(correlator, now_ns);
    for (int step = 0; step <= SHED_STEPS && holdings(correlator).bytes > goal; step++) {
        for (struct jvm_state *jvm = LIST_FIRST(&correlator->jvms), *next;
             jvm && holdings(correlator).bytes > goal; jvm = next) {
            next = LIST_NEXT(jvm, in_shard);
            struct jvm_context context = context_for(correlator, jvm, now_ns, output);
            shed_jvm(&context, oldest_ns + share_of(now_ns - oldest_ns, step, SHED_STEPS));
        }
    }
    counts_publish(&correlator->counts, correlator->self->state);
}

static const struct processor_ops ops = {
    .shard_new = shard_new,
    .shard_free = shard_free,
    .shard_key = jvm_key_of,
    .consume = consume,
    .tick = tick,
    .flush = flush,
    .shed = shed,
    .holdings = holdings,
    .joins_pipelines = true,
};

const struct component_type correlate_processor = {
    .kind = COMPONENT_PROCESSOR,
    .name = "correlate",
    .help = "Joins profiles with spans: links, inferred spans, why each request was slow, where each span's "
            "time went, and profiles by "
            "endpoint. "
            "Name it in a profiles pipeline and a traces pipeline. In a metrics pipeline it adds each JVM's "
            "memory and GC metrics, and request time by endpoint and cause.",
    .settings = CORRELATE_SETTING_GROUP,
    .signals = SIGNAL_BIT(SIGNAL_PROFILES) | SIGNAL_BIT(SIGNAL_TRACES) | SIGNAL_BIT(SIGNAL_METRICS),
    .start = start,
    .destroy = destroy,
    .collect = collect,
    .processor = &ops,
};
