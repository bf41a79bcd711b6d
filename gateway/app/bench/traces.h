/* app/bench/traces.h: the spans that go with a play, shaped like those of OpenTelemetry's Java agent. */
#pragma once

#include "app/bench/replay.h"
#include "model/resource.h"

#define TRACES_ROUTES 8

/* A span's fields but for its IDs and times, encoded. */
struct trace_shapes {
    struct buffer requests[TRACES_ROUTES], query, scope;
};

bool trace_shapes_make(struct trace_shapes *shapes); /* Gives false when memory runs out. */
void trace_shapes_free(struct trace_shapes *shapes);

/* The replay's labelled spans, and as many short ones as make `total`. They are sent in `parts`. */
struct trace_plan {
    const struct replay_chunk *replay;
    struct play play;
    size_t total, parts;
};

/* Appends one OTLP request, and gives the number of its spans. */
size_t traces_write(const struct trace_shapes *shapes, const struct trace_plan *plan, size_t part,
                    const struct resource *resource, struct buffer *out);
