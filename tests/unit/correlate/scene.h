/* A made-up JVM: what its threads ran and which spans were active, from which chunks and spans can be cut.
 * Times are milliseconds from the scene's start. Samples fall midway between multiples of the interval, so a
 * call whose edges are such multiples is inferred exactly. */
#pragma once

#include "base/clock.h"
#include "model/batch.h"
#include "model/spans.h"

#define SCENE_START_NS (INT64_C(1700000000) * NS_PER_S)
#define SCENE_TRACE_STATE "vendor=value"

enum label_style {
    STYLE_AGENT,     /* Open activations too, with local roots. */
    STYLE_SPAN_API,  /* Each activation in the chunk where it ends. */
    STYLE_DATADOG,   /* Span and root IDs on the samples. */
    STYLE_PYROSCOPE, /* Only the local root's span ID, on the samples. */
    STYLE_NONE,
};

struct scene_span {
    const char *name;
    uint64_t parent;
    int64_t start, end;
    uint32_t thread; /* If not 0, the span is active there for all its time. */
    uint64_t trace;  /* Its parent's, or for a root its own ID, unless set. */
    enum span_kind kind;
    const char *scope, *route;
    uint32_t thread_attribute;
    size_t padding; /* Bytes of further attributes. */
    bool failed, unsampled, remote_parent;
};

struct scene_step {
    uint32_t thread;
    int64_t start, end;
    const char *stack;
};

struct scene_activation {
    uint64_t span;
    uint32_t thread;
    int64_t start, end;
};

struct scene_event {
    enum profile_kind kind; /* PROFILE_OTHER for a GC pause. */
    uint32_t thread;
    int64_t start, value; /* Milliseconds or bytes. */
    const char *name;
};

/* A zeroed one is ready. */
struct scene {
    VECTOR(struct scene_span) spans; /* A span's ID is its position + 1, plus `first_id`. */
    VECTOR(struct scene_step) steps;
    VECTOR(struct scene_activation) activations;
    VECTOR(struct scene_event) events;
    VECTOR(struct holdup) holdups; /* With times in milliseconds. */
    uint64_t first_id;
    enum label_style style;
    int64_t interval;       /* 10 if 0. */
    int64_t clock_ahead_ns; /* Of the recorder. */
    bool cpu_only;          /* Else wall samples. A stack that ends in sleep or park uses no CPU. */
    bool batches_sleep;     /* One row for all the samples of a step that sleeps. */
    unsigned lost_percent;
};

uint64_t scene_add_span(struct scene *scene, struct scene_span span);
#define SPAN(scene, ...) scene_add_span(scene, (struct scene_span){.name = __VA_ARGS__})

/* Frames root first, with spaces between: `Shop.checkout:60 Shop.loadCart sleep`. A name with one dot is in
 * the package com.example. Thread.run lies beneath, unless the first frame starts with `!`. */
void scene_run(struct scene *scene, uint32_t thread, int64_t start, int64_t end, const char *stack);
void scene_activate(struct scene *scene, uint64_t span, uint32_t thread, int64_t start, int64_t end);
void scene_add_event(struct scene *scene, struct scene_event event);
void scene_hold_up(struct scene *scene, struct holdup in_milliseconds);

const struct scene_span *scene_span(const struct scene *scene, uint64_t id);
struct batch *scene_chunk(const struct scene *scene, int64_t start, int64_t end);
void scene_encode_span(const struct scene *scene, uint64_t id, struct span_list *list);
void scene_free(struct scene *scene);
