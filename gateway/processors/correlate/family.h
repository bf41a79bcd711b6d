/* processors/correlate/family.h: decides which held spans of a trace leave, and sends them with what was
 * inferred. A family is a local root and the spans under it. */
#pragma once

#include "processors/correlate/coverage.h"
#include "processors/correlate/holding.h"
#include "processors/correlate/inference.h"

struct held_place {
    struct bundle *bundle;
    struct held *held;
};

struct member {
    struct span span;
    struct held_place place;
    struct trail *trail;                        /* Counted, or NULL. */
    uint32_t parent, first_child, next_sibling; /* Positions among the members, or NO_POSITION. */
    uint32_t maker;         /* While its parent leaves: a position among the inferred spans. */
    uint64_t new_parent_id; /* An inferred span that has been sent, or 0. */
    bool is_placed, is_covered, leaves;
};

/* What the members of one family share. */
struct family {
    struct origin origin;
    const struct stream *stream; /* NULL if unknown. */
    int64_t offset_ns;
    bool has_linked_samples; /* Some sample carries the root's ID to Pyroscope. */
};

/* One sweep's output and working memory. Zero it, and set the first three. */
struct release {
    const struct turn *turn;
    struct sweep_order order;
    struct coverage coverage;
    VECTOR(struct member) members; /* Of one trace. */
    VECTOR(uint32_t) lineage;      /* Of one family: each member after its parent. */
    struct inference inference;
    struct buffer bytes, text;
    struct buffer inferred_scope;
    VECTOR(struct message) outputs;
    struct map outputs_by_sender; /* 1 + a position. */
    size_t closed_outputs;        /* So many take no more spans. */
    size_t open_bytes;            /* In the others. */
    size_t created, absorbed;     /* Inferred spans sent; real ones that `inferred_only` did not send. */
};

/* The last two give false when memory runs out, with nothing sent. */
void family_begin(struct release *release);
bool family_add(struct release *release, struct held_place place);
bool family_release(struct release *release);

/* Of the spans under this local root. */
struct origin family_origin(const struct turn *turn, const struct span *root, bool has_failure);

const struct member *family_find(const struct release *release, const uint8_t *trace_id,
                                 uint64_t span_id); /* Or NULL. */

/* Sends one member, and the spans inferred beneath it. Its parent must have been sent first, if it leaves
 * too. */
void release_member(struct release *release, const struct family *family, struct member *member);
void release_unchanged(struct release *release, struct held_place place);
void release_finish(struct release *release); /* Emits the output, and frees the rest. */
