/* processors/correlate/local_trace.h: decides which held spans of a trace leave, and sends them with what was
 * inferred. A local trace is a local root and the spans under it. */
#pragma once

#include "processors/correlate/causes/wait_spans.h"
#include "processors/correlate/coverage.h"
#include "processors/correlate/inference.h"
#include "processors/correlate/span_batch.h"

struct held_place {
    struct span_batch *batch;
    struct held_span *held;
};

struct trace_node {
    struct span span;
    struct held_place place;
    struct span_samples *samples;               /* Counted, or NULL. */
    uint32_t parent, first_child, next_sibling; /* Positions among the nodes, or NO_POSITION. */
    uint32_t inferred_parent; /* While its parent leaves: a position among the inferred spans. */
    uint32_t path_position;   /* Among the spans of the explanation's path. */
    uint64_t new_parent_id;   /* An inferred span that has been sent, or 0. */
    bool is_placed, is_covered, is_ready;
};

/* What the nodes of one local trace share. */
struct local_trace {
    struct request_info request;
    const struct recording *recording; /* NULL if unknown. */
    int64_t offset_ns;
    struct time_window
        own_time;            /* By the recorder's clock: when the recording is surely of this trace's JVM. */
    bool has_linked_samples; /* Some sample carries the root's ID to Pyroscope. */
};

/* The causes of the request that is leaving, and working memory for the next. A zeroed one is ready. */
struct explanation {
    struct critical_path path;
    struct wait_spans waits;
    struct buffer root_fields; /* What the root gains, as fields of an OTLP Span. */
    bool is_found;
};

/* One sweep's output and working memory. Zero it, and set the first three. */
struct sweep {
    const struct jvm_context *context;
    struct sweep_order order;
    struct coverage coverage;
    VECTOR(struct trace_node) nodes; /* Of one trace. */
    VECTOR(uint32_t) subtree;        /* Of one local trace: each node after its parent. */
    struct inference inference;
    struct explanation explanation;
    struct buffer bytes, text;
    struct buffer inferred_scope;
    VECTOR(struct message) outputs;
    struct map outputs_by_resource; /* 1 + a position. */
    size_t closed_outputs;          /* So many take no more spans. */
    size_t open_bytes;              /* In the others. */
    size_t created, absorbed;       /* Inferred spans sent; real ones that `inferred_only` did not send. */
};

/* The last two give false when memory runs out, with nothing sent. */
void sweep_begin_trace(struct sweep *sweep);
bool sweep_add_span(struct sweep *sweep, struct held_place place);
bool sweep_emit_trace(struct sweep *sweep);

/* Of the spans under this local root. */
struct request_info request_of_root(const struct jvm_context *context, const struct span *root,
                                    bool has_failure);

const struct trace_node *sweep_find_node(const struct sweep *sweep, const uint8_t *trace_id,
                                         uint64_t span_id); /* Or NULL. */

/* For the sweep's subtree, before any of it is sent. It sets each node's `path_position`. */
void explain_request(struct sweep *sweep, const struct local_trace *trace);
void explanation_free(struct explanation *explanation);

/* Sends one node, and the spans inferred beneath it. Its parent must have been sent first, if it leaves
 * too. */
void emit_node(struct sweep *sweep, const struct local_trace *trace, struct trace_node *node);
void emit_unchanged(struct sweep *sweep, struct held_place place);
void sweep_finish(struct sweep *sweep); /* Emits the output, and frees the rest. */
