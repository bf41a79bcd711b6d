/* Drives one shard of the correlate processor by a clock of its own, and keeps what comes out. */
#pragma once

#include "correlate/scene.h"
#include "processors/correlate/correlate.h"
#include "processors/correlate/outcomes.h"
#include "unit.h"

struct stage {
    struct scene scene;
    struct component *component;
    void *shard;
    int64_t now_ns;
    const char *tenant, *instance; /* Of what is sent next. With a NULL instance, it names none. */
    const char *language;
    struct ticket *ticket;
    struct span_list *spans; /* All that left. */
    VECTOR(struct batch *) batches;
    VECTOR(struct message) others;
    VECTOR(size_t) cuts; /* Where in `spans` each message ended. */
    uint64_t spans_in, rows_in;
    struct buffer text;
    bool shows_waits; /* Else trees and counts have calls and real spans only. */
};

/* For cmocka: the state is a stage with default settings. The teardown checks that the counters balance. */
int stage_setup(void **state);
int stage_teardown(void **state);
#define STAGE_TEST(test) cmocka_unit_test_setup_teardown(test, stage_setup, stage_teardown)

/* Starts anew with these settings, but keeps the scene. */
void stage_restart(struct stage *stage, const char *yaml);

struct message stage_envelope(const struct stage *stage);
void stage_consume(struct stage *stage, struct message message);
void stage_send_batch(struct stage *stage, struct batch *batch);
void stage_send_list(struct stage *stage, struct span_list *list);
void stage_send_chunk(struct stage *stage, int64_t start, int64_t end);
void stage_send_span(struct stage *stage, uint64_t id);
void stage_send_spans(struct stage *stage); /* All the scene's. */
void stage_wait(struct stage *stage, int64_t ms);
void stage_flush(struct stage *stage);
void stage_shed(struct stage *stage, size_t bytes);

/* All spans, then chunks of that length up to `end`, with no flush. */
void stage_play(struct stage *stage, int64_t chunk_ms, int64_t end);

struct holdings stage_holdings(const struct stage *stage);
uint64_t stage_outcomes(const struct stage *stage, enum correlate_outcome outcome);
uint64_t stage_counter(const struct stage *stage, enum correlate_counter kind);

const struct span *stage_span(const struct stage *stage, uint64_t id);       /* NULL if it has not left. */
const struct span *stage_named(const struct stage *stage, const char *name); /* The first. */
bool stage_is_inferred(const struct stage *stage, const struct span *span);

size_t stage_span_count(const struct stage *stage);

/* These three last until the next of them. */
const char *stage_attribute(struct stage *stage, const struct span *span,
                            const char *key); /* "" if absent. */
const char *stage_events(struct stage *stage,
                         const struct span *span); /* name@start:duration, with spaces between */
/* What lies beneath a span, in order of time. Inferred spans show their times: `A#b 10-50 (child), A#c
 * 50-70`. */
const char *stage_tree(struct stage *stage, uint64_t id);

#define assert_tree(stage, id, expected) assert_string_equal(stage_tree(stage, id), expected)

/* Milliseconds in the time profiles that left. */
int64_t stage_profile_total(const struct stage *stage);
int64_t stage_linked_total(const struct stage *stage, uint64_t span, uint64_t root, uint64_t trace);
int64_t stage_attribute_total(const struct stage *stage, const char *key, const char *value);
