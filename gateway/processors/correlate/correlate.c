#include "processors/correlate/correlate.h"

#include "base/log.h"
#include "formats/otlp/jvm_metrics.h"
#include "processors/correlate/diagnosis.h"
#include "processors/correlate/holding.h"
#include "processors/correlate/profiles.h"
#include "processors/correlate/sdk_metrics.h"

#define IDLE_JVM_NS (300 * NS_PER_S)
#define SHED_STEPS 16

/* What all shards share. */
struct shared_state {
    struct shared_counts counts; /* First, so that the state also points to it. */
    struct sdk_metrics sdk_metrics;
};

static struct sdk_metrics *sdk_metrics(const struct component *self) {
    return &((struct shared_state *)self->state)->sdk_metrics;
}

static bool start(struct component *self, struct error *err) {
    self->state = calloc(1, sizeof(struct shared_state));
    if (!self->state) return error_no_memory(err);
    sdk_metrics_init(sdk_metrics(self));
    return true;
}

static void destroy(struct component *self) {
    if (self->state) sdk_metrics_free(sdk_metrics(self));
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
    for (struct jvm *jvm = LIST_FIRST(&correlator->jvms), *next; jvm; jvm = next) {
        next = LIST_NEXT(jvm, in_shard);
        holding_discard(correlator, jvm);
        profiles_discard(correlator, jvm);
        jvm_remove(correlator, jvm);
    }
    call_tree_free(&correlator->tree);
    map_free(&correlator->services);
    map_free(&correlator->jvms_by_key);
    free(correlator);
}

static uint64_t shard_key(const struct component *self, const struct message *message) {
    return service_key(self->settings, message);
}

static struct turn turn_for(struct correlator *correlator, struct jvm *jvm, int64_t now_ns,
                            struct outlet *outlet) {
    return (struct turn){correlator, correlator->settings, jvm, now_ns, outlet};
}

static void notice_silence(const struct turn *turn) {
    struct jvm *jvm = turn->jvm;
    if (jvm->is_silent || turn->correlator->is_offline ||
        turn->now_ns - jvm->chunk_heard_ns < turn->settings->wait_ns)
        return;
    jvm->is_silent = jvm->needs_sweep = true;
}

static void emit_jvm_metrics(struct correlator *correlator, const struct message *chunk,
                             struct outlet *outlet) {
    struct buffer request = {0};
    struct error err;
    unsigned from_sdk = sdk_metrics_of(sdk_metrics(correlator->self), correlator->settings, chunk);
    if (!otlp_jvm_metrics_write(chunk->resource, chunk->batch, from_sdk, &request, &err)) {
        log_warn(correlator->self->id, "a chunk's JVM metrics are lost: %s", err.text);
    } else if (request.size) {
        struct message metrics = {.signal = SIGNAL_METRICS,
                                  .payload = PAYLOAD_OPAQUE,
                                  .opaque = blob_take(&request),
                                  .tenant = chunk->tenant};
        component_count(correlator->self, ITEM_METRIC_REQUESTS, FLOW_CREATED, 1);
        if (metrics.opaque) {
            metrics.ticket = ticket_retain(chunk->ticket);
            outlet_emit(outlet, &metrics);
        } else {
            outlet->lost[ITEM_METRIC_REQUESTS]++;
        }
    }
    buffer_free(&request);
}

static bool consume(void *shard, struct message *message, int64_t now_ns, struct outlet *outlet,
                    struct error *err) {
    struct correlator *correlator = shard;
    struct jvm *jvm = NULL;
    if (message->payload == PAYLOAD_PROFILES) {
        if (correlator_serves(correlator, SIGNAL_METRICS)) emit_jvm_metrics(correlator, message, outlet);
        jvm = jvm_of_chunk(correlator, message, now_ns);
    } else if (message->payload == PAYLOAD_SPANS) {
        jvm = jvm_of_spans(correlator, message, now_ns);
        if (!jvm && correlator->settings->mode == CORRELATE_INFERRED_ONLY) return error_no_memory(err);
    } else if (message->signal == SIGNAL_METRICS) {
        sdk_metrics_note(sdk_metrics(correlator->self), correlator->settings, message);
    }
    if (!jvm) {
        outlet_emit(outlet, message);
        return true;
    }
    struct turn turn = turn_for(correlator, jvm, now_ns, outlet);
    if (message->payload == PAYLOAD_PROFILES) {
        diagnosis_report_chunk(&turn);
        profiles_add(&turn, message);
    } else {
        notice_silence(&turn);
        holding_add(&turn, message);
    }
    profiles_release(&turn, now_ns - turn.settings->wait_ns);
    jvm_recount(correlator, jvm);
    counts_publish(&correlator->counts, correlator->self->state);
    return true;
}

static bool holds_nothing(const struct jvm *jvm) {
    return TAILQ_EMPTY(&jvm->bundles) && TAILQ_EMPTY(&jvm->profiles) && TAILQ_EMPTY(&jvm->trails.by_age);
}

static void tick_jvm(const struct turn *turn) {
    const struct correlate_settings *settings = turn->settings;
    struct jvm *jvm = turn->jvm;
    struct sweep_order order = holding_order(turn);
    notice_silence(turn);
    if (jvm->needs_sweep || (!TAILQ_EMPTY(&jvm->bundles) && jvm->oldest_bundle_ns <= order.due_until_ns))
        holding_sweep(turn, order);
    turn->correlator->counts.tallies[TALLY_LABELS_EXPIRED] +=
        trails_expire(&jvm->trails, turn->now_ns - settings->retention_ns,
                      turn->now_ns - settings->max_span_duration_ns, turn->now_ns);
    profiles_release(turn, turn->now_ns - settings->wait_ns);
    diagnosis_report_spans(turn);
    departures_age(&jvm->departures, settings->wait_ns, turn->now_ns);
    jvm_recount(turn->correlator, jvm);
    if (holds_nothing(jvm) && turn->now_ns - jvm->used_ns > IDLE_JVM_NS + settings->wait_ns)
        jvm_remove(turn->correlator, jvm);
}

static void tick(void *shard, int64_t now_ns, struct outlet *outlet) {
    struct correlator *correlator = shard;
    for (struct jvm *jvm = LIST_FIRST(&correlator->jvms), *next; jvm; jvm = next) {
        next = LIST_NEXT(jvm, in_shard);
        struct turn turn = turn_for(correlator, jvm, now_ns, outlet);
        tick_jvm(&turn);
    }
    counts_publish(&correlator->counts, correlator->self->state);
}

/* Trails stay, for spans that come after it. */
static void flush(void *shard, int64_t now_ns, struct outlet *outlet) {
    struct correlator *correlator = shard;
    struct jvm *jvm;
    LIST_FOREACH(jvm, &correlator->jvms, in_shard) {
        struct turn turn = turn_for(correlator, jvm, now_ns, outlet);
        holding_sweep(&turn, (struct sweep_order){.due_until_ns = INT64_MAX, .hurry = OUTCOME_SHUTDOWN});
        profiles_release(&turn, INT64_MAX);
        diagnosis_report_spans(&turn);
        jvm_recount(correlator, jvm);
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
    const struct jvm *jvm;
    LIST_FOREACH(jvm, &correlator->jvms, in_shard) {
        if (holds_nothing(jvm)) oldest_ns = MIN(oldest_ns, jvm->used_ns);
        if (!TAILQ_EMPTY(&jvm->bundles)) oldest_ns = MIN(oldest_ns, jvm->oldest_bundle_ns);
        if (!TAILQ_EMPTY(&jvm->profiles)) oldest_ns = MIN(oldest_ns, TAILQ_FIRST(&jvm->profiles)->arrived_ns);
        if (!TAILQ_EMPTY(&jvm->trails.by_age))
            oldest_ns = MIN(oldest_ns, TAILQ_FIRST(&jvm->trails.by_age)->touched_ns);
    }
    return oldest_ns;
}

static void shed_jvm(const struct turn *turn, int64_t until_ns) {
    struct jvm *jvm = turn->jvm;
    uint64_t *tallies = turn->correlator->counts.tallies;
    if (!TAILQ_EMPTY(&jvm->bundles) && jvm->oldest_bundle_ns <= until_ns)
        holding_sweep(turn, (struct sweep_order){.due_until_ns = until_ns, .hurry = OUTCOME_MEMORY_LIMIT});
    tallies[TALLY_PROFILES_EARLY] += profiles_release(turn, until_ns);
    diagnosis_report_spans(turn);
    size_t forgotten = trails_expire(&jvm->trails, until_ns, INT64_MAX, turn->now_ns);
    tallies[TALLY_LABELS_SHED] += forgotten;
    if (forgotten)
        log_warn(turn->correlator->self->id,
                 "at the memory limit, the samples of %zu spans of \"%s\" were not kept for inferred spans. "
                 "Give the gateway more memory, or lower retention",
                 forgotten, jvm->service->name);
    jvm_recount(turn->correlator, jvm);
    if (holds_nothing(jvm) && jvm->used_ns <= until_ns) jvm_remove(turn->correlator, jvm);
}

/* Lets go of everything up to some age, and lowers that age step by step until enough is free. */
static void shed(void *shard, size_t bytes, int64_t now_ns, struct outlet *outlet) {
    struct correlator *correlator = shard;
    size_t held = holdings(correlator).bytes, goal = held - MIN(bytes, held);
    int64_t oldest_ns = oldest_arrival(correlator, now_ns);
    for (int step = 0; step <= SHED_STEPS && holdings(correlator).bytes > goal; step++) {
        for (struct jvm *jvm = LIST_FIRST(&correlator->jvms), *next; jvm && holdings(correlator).bytes > goal;
             jvm = next) {
            next = LIST_NEXT(jvm, in_shard);
            struct turn turn = turn_for(correlator, jvm, now_ns, outlet);
            shed_jvm(&turn, oldest_ns + share_of(now_ns - oldest_ns, step, SHED_STEPS));
        }
    }
    counts_publish(&correlator->counts, correlator->self->state);
}

static const struct processor_ops ops = {
    .shard_new = shard_new,
    .shard_free = shard_free,
    .shard_key = shard_key,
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
    .help = "Joins profiles with spans: links, inferred spans, where each span's time went, and profiles by "
            "endpoint. "
            "Name it in a profiles pipeline and a traces pipeline. In a metrics pipeline it adds each JVM's "
            "memory and GC metrics.",
    .settings = CORRELATE_SETTING_GROUP,
    .signals = SIGNAL_BIT(SIGNAL_PROFILES) | SIGNAL_BIT(SIGNAL_TRACES) | SIGNAL_BIT(SIGNAL_METRICS),
    .start = start,
    .destroy = destroy,
    .collect = collect,
    .processor = &ops,
};
