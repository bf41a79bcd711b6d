/* processors/correlate/holding.h: holds a JVM's spans, and lets each local trace go when its chunks are in.
 */
#pragma once

#include "model/spans.h"
#include "processors/correlate/state.h"

enum held_flag {
    HELD_ROOT = 1,    /* A local root. */
    HELD_HEAD = 2,    /* Waits for no parent: it is a local root, or its parent has left. */
    HELD_MATCHED = 4, /* It has an entry of span samples. */
    HELD_EMITTED = 8,
    HELD_SHARED = 16,       /* Its entry in the span table knows what it says. */
    HELD_INDEXED = 32,      /* Its JVM's `batches_by_root` has it. */
    HELD_MAY_BE_SPLIT = 64, /* A head that began early enough to have children in an earlier batch. */
};

/* All that a held span costs besides its bytes. There is no index: a sweep reads these in a row. */
struct held_span {
    uint64_t span_id;
    int64_t end_ns;
    uint32_t trace; /* A hash. */
    uint32_t offset, size;
    uint32_t scope : 24, flags : 8;
};

/* The spans of one message, in one allocation. */
struct span_batch {
    TAILQ_ENTRY(span_batch) in_jvm;
    struct message envelope;
    uint64_t resource_key;
    int64_t arrived_ns;
    size_t bytes, count, held_count;
    size_t output;  /* During a sweep: 1 + the position of the message that its spans go to, or 0. */
    bool is_chosen; /* For the partial sweep under way. */
    const struct slice *scopes;
    const uint8_t *data;
    struct held_span spans[];
};

static inline struct slice held_span_bytes(const struct span_batch *batch, const struct held_span *held) {
    return slice_from(batch->data + held->offset, held->size);
}

static inline struct time_window span_time(const struct span *span) {
    return (struct time_window){sane_time(span->start_ns), sane_time(span->end_ns)};
}

struct sweep_order {
    int64_t due_until_ns;                     /* Spans that arrived by then leave, whatever is missing. */
    bool is_partial;                          /* Only some span batches take part. */
    enum correlate_outcome uncovered_outcome; /* Why, for those that no chunk covers. */
};

/* Takes the message: holds its spans, or sends them on. */
void holding_add(const struct jvm_context *context, struct message *message);

/* The usual order: a span is due after `wait`. */
struct sweep_order holding_order(const struct jvm_context *context);
void holding_sweep(const struct jvm_context *context, struct sweep_order order);

/* For a crowded state: sweeps only the span batches that are seen to hold this chunk's spans, while its
 * entries are in the cache. What that misses is left to the next whole sweep. */
void holding_sweep_for_chunk(const struct jvm_context *context, const struct batch *chunk);

/* Hands all held spans back to the pipeline, which routes them anew. If memory runs out, the rest stay. */
void holding_reroute(const struct jvm_context *context);

void holding_discard(struct correlator *correlator, struct jvm_state *jvm);

/* The span's span samples, or NULL. */
struct span_samples *holding_samples_of(const struct jvm_state *jvm, const struct span *span);
