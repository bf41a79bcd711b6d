/* processors/correlate/holding.h: holds a JVM's spans, and lets each family go when its chunks are in. */
#pragma once

#include "model/spans.h"
#include "processors/correlate/state.h"

enum held_flag {
    HELD_ROOT = 1, /* A local root. */
    HELD_HEAD = 2, /* Waits for no parent: it is a local root, or its parent has left. */
    HELD_MET = 4,  /* It has a trail. */
    HELD_LEFT = 8,
    HELD_ANNOUNCED = 16, /* Its trail knows what it says. */
};

/* All that a held span costs besides its bytes. There is no index: a sweep reads these in a row. */
struct held {
    uint64_t span_id;
    int64_t end_ns;
    uint32_t trace; /* A hash. */
    uint32_t offset, size;
    uint32_t scope : 24, flags : 8;
};

/* The spans of one message, in one allocation. */
struct bundle {
    TAILQ_ENTRY(bundle) in_jvm;
    struct message envelope;
    uint64_t sender;
    int64_t arrived_ns;
    size_t bytes, count, staying;
    size_t output; /* During a sweep: 1 + the position of the message that its spans go to, or 0. */
    const struct slice *scopes;
    const uint8_t *data;
    struct held spans[];
};

static inline struct slice bundle_bytes(const struct bundle *bundle, const struct held *held) {
    return slice_from(bundle->data + held->offset, held->size);
}

static inline struct time_range span_time(const struct span *span) {
    return (struct time_range){sane_time(span->start_ns), sane_time(span->end_ns)};
}

struct sweep_order {
    int64_t due_until_ns; /* Spans that arrived by then leave, whatever is missing. */
    enum outcome hurry;   /* Why, for those that no chunk covers. */
    bool has_new_trails;
};

/* Takes the message: holds its spans, or sends them on. */
void holding_add(const struct turn *turn, struct message *message);

/* The usual order: a span is due after `wait`. */
struct sweep_order holding_order(const struct turn *turn);
void holding_sweep(const struct turn *turn, struct sweep_order order);

/* Hands the spans of its service's instances that send no chunks to the JVM, which names no instance. */
void holding_adopt(const struct turn *turn);

void holding_discard(struct correlator *correlator, struct jvm *jvm);

/* The span's trail, or NULL. */
struct trail *holding_trail_of(const struct jvm *jvm, const struct span *span);
