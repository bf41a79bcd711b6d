/* processors/correlate/span_batch.h: spans as they are held. */
#pragma once

#include "model/spans.h"
#include "processors/correlate/state.h"

enum held_flag {
    HELD_ROOT = 1,    /* A local root. */
    HELD_HEAD = 2,    /* Waits for no parent: it is a local root, or its parent has left. */
    HELD_MATCHED = 4, /* It has an entry in the span table. */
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

static inline bool span_is_unsampled(const struct span *span) {
    return (span->flags & SPAN_FLAG_KNOWS_REMOTE) && !(span->flags & SPAN_FLAG_SAMPLED);
}

struct sweep_order {
    int64_t due_until_ns;                     /* Spans that arrived by then leave, whatever is missing. */
    bool is_partial;                          /* Only some span batches take part. */
    enum correlate_outcome uncovered_outcome; /* Why, for those that no chunk covers. */
};

/* The span's entry in the span table, or NULL. */
static inline struct span_samples *samples_of_span(const struct jvm_state *jvm, const struct span *span) {
    struct span_samples *samples = span_table_find(&jvm->span_table, id_number(span->span_id));
    if (!samples) return NULL;
    const uint8_t *labelled = samples->request.trace_id;
    return id_is_zero(labelled, TRACE_ID_SIZE) || memcmp(labelled, span->trace_id, TRACE_ID_SIZE) == 0
               ? samples
               : NULL;
}
