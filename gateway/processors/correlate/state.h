/* processors/correlate/state.h: what one shard keeps of its JVMs. One worker at a time. */
#pragma once

#include "pipeline/api/processor.h"
#include "processors/correlate/causes/cause_metrics.h"
#include "processors/correlate/directory.h"
#include "processors/correlate/emitted_spans.h"
#include "processors/correlate/evidence.h"
#include "processors/correlate/sdk_metrics.h"

#define TRACE_BUDGET_SLOTS 1024

/* An anonymous state with more recordings than this is crowded: a sweep for each chunk would mostly read the
 * spans of other JVMs. It is swept whole only so many times in `wait`, which delays a span by little. */
#define MOST_UNCROWDED_RECORDINGS 8
#define CROWDED_SWEEPS_IN_WAIT 8

/* What all shards share. */
struct shared_state {
    struct shared_counts counts; /* First, so that the component's state also points to it. */
    struct sdk_metrics sdk_metrics;
    struct directory directory;
};

/* How far a JVM's chunks reach, by the spans' clock. */
struct coverage {
    int64_t farthest_ns; /* No recording covers anything later. */
    int64_t horizon_ns;  /* Every recording that still sends has come this far. */
};

/* Times are by the gateway's clock. */
struct jvm_state {
    uint64_t key; /* Its service's, if it stands for all JVMs that name no instance. */
    struct service *service;
    LIST_ENTRY(jvm_state) in_shard;
    char instance[NAME_LONGEST + 1];

    struct recordings recordings;
    struct jvm_evidence evidence;
    struct cause_metrics cause_metrics;
    struct span_table span_table;
    struct emitted_spans emitted_spans;
    TAILQ_HEAD(, span_batch) span_batches;
    struct map batches_by_root;             /* While it is crowded: some of each batch's local roots. */
    struct span_batch *newest_batch;        /* Or NULL. */
    TAILQ_HEAD(, waiting_profile) profiles; /* The oldest first. */
    size_t batched_spans;                   /* In its span batches, including spans that have left. */
    size_t held_bytes;                      /* Of span batches and profiles. */
    size_t counted_bytes;
    int64_t oldest_batch_ns;
    struct coverage swept_coverage; /* As of the last sweep. */
    int64_t next_tick_ns;           /* While it is crowded. */

    int64_t chunk_heard_ns; /* Before its first chunk, when the JVM was first heard of. */
    int64_t all_heard_ns;   /* One chunk's length after its first chunk: every JVM that runs has sent one. */
    int64_t used_ns;
    /* It got inferred spans lately, so the odd span with none is not worth a warning. */
    int64_t quiet_until_ns;
    int64_t unexplained_ns;             /* Span time since its last inferred span. */
    uint64_t unreported[OUTCOME_COUNT]; /* Spans that the JVM table has not been told of. */
    bool has_unreported;
    bool is_shown_as_problem[OUTCOME_COUNT];
    bool has_spans, is_labelled;
    bool runs_pyroscope;
    bool is_silent;    /* No chunk for a whole `wait`, so spans don't wait for one. */
    bool awaits_roots; /* Its spans have been coming in time for its profiles. */
    bool needs_sweep;
    bool has_new_samples; /* Held spans have not yet been looked up in the span table. */
    bool is_profiled;     /* As the directory knows it. */
    bool has_rerouted;    /* Once is enough: spans that come back have nowhere else to go. */
};

/* Inferred spans given to a trace lately. A collision starts the count anew. */
struct trace_budget {
    uint32_t trace, used;
    int64_t used_ns;
};

struct correlator {
    struct component *self;
    const struct correlate_settings *settings;
    bool is_offline; /* All spans are here from the start, and wait for as long as chunks come. */
    struct call_tree tree;
    struct map jvms_by_key;
    LIST_HEAD(, jvm_state) jvms;
    size_t jvm_bytes; /* With their services'. */
    uint64_t held_spans, held_rows;
    struct counts counts;
    struct trace_budget budgets[TRACE_BUDGET_SLOTS];
};

/* One call into the shard, for one JVM. */
struct jvm_context {
    struct correlator *correlator;
    const struct correlate_settings *settings;
    struct jvm_state *jvm;
    int64_t now_ns;
    struct processor_output *output;
};

static inline bool correlator_serves(const struct correlator *correlator, enum signal signal) {
    return atomic_load_explicit(&correlator->self->signals, memory_order_relaxed) & SIGNAL_BIT(signal);
}

static inline bool jvm_has_chunks(const struct jvm_state *jvm) {
    return jvm->recordings.list.count > 0;
}

/* Our agent says whether it sees spans. Of other profilers, only a first label shows it. */
static inline bool jvm_can_label(const struct jvm_state *jvm) {
    char *const *facts = jvm->evidence.agent.facts;
    return facts[AGENT_WAY_IN] ? !facts[OBSTACLE_TO_SPANS] : jvm->is_labelled;
}

static inline bool jvm_is_anonymous(const struct jvm_state *jvm) {
    return jvm->key == jvm->service->key;
}

static inline bool jvm_is_crowded(const struct jvm_context *context) {
    return context->jvm->recordings.list.count > MOST_UNCROWDED_RECORDINGS &&
           !context->correlator->is_offline;
}

static inline struct shared_state *shared_state_of(const struct component *self) {
    return self->state;
}

uint64_t service_key(const struct correlate_settings *settings, const struct message *message);

/* Of the JVM that a chunk or spans go to. Any thread may call. */
uint64_t jvm_key_of(const struct component *self, const struct message *message);

/* Equal for equal resources. Accepts NULL. */
uint64_t resource_key_of(const struct resource *resource);

/* Both find or add it, and give NULL when memory runs out. Spans of an instance that sends no chunks go to
 * the JVM that stands for those with no instance ID, if its chunks have labels. */
struct jvm_state *jvm_of_chunk(struct correlator *correlator, const struct message *message, int64_t now_ns);
struct jvm_state *jvm_of_spans(struct correlator *correlator, const struct message *message, int64_t now_ns);

/* After any change: counts its memory, and tells the directory what other shards need to know. */
void jvm_settle(struct correlator *correlator, struct jvm_state *jvm);

/* It must hold no spans or profiles. */
void jvm_remove(struct correlator *correlator, struct jvm_state *jvm);
