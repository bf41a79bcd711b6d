/* store/format/rollup_table.h: a roll-up's blobs, in memory and as bytes. format.h has the layout.
 *
 * A blob stands alone, with its own frames and labels, so it needs no symbol table and can be deleted at any
 * time. Blobs are read into a space, where equal stacks and labels get equal numbers. */
#pragma once

#include "store/format/columns.h"
#include "store/format/format.h"

struct rollup_node {
    uint32_t parent; /* It is lower than the node's own number. Node 0 is the root, which is no frame. */
    uint32_t frame;  /* A location of the space's `frames`. */
};

/* Zero it, and set the first group. The two dictionaries are borrowed, and may be one. */
struct rollup_space {
    struct dictionary *frames; /* If it is NULL, stacks are not read. */
    struct dictionary *labels; /* It gets the attribute lists, and a thread for each pool. */

    VECTOR(struct rollup_node) nodes;
    struct map children;        /* By a parent and a frame, the node. */
    struct map frames_by_entry; /* By the hash of a frame's stored bytes, its location. */
    struct column_reader blob;
    bool failed; /* Memory ran out. */
};

/* A row's `time_ns` is the start of its minute, or 0 among totals. Its `stack` is a node. In a table of
 * requests, `stack` is a step of rollup_latency_step(), and `value` is the sum of their durations. */
struct rollup_table {
    bool is_of_requests;
    int64_t period;
    uint32_t lower_bounds;
    VECTOR(struct sample) rows;
};

/* A row of requests has its endpoint, its cause if it has one, and this. */
#define ROLLUP_FAILED_ATTRIBUTE "error"

uint32_t rollup_node_for(struct rollup_space *space, uint32_t parent, uint32_t frame);
bool rollup_space_check(const struct rollup_space *space, struct error *err);
void rollup_space_free(struct rollup_space *space);

/* An octave has 16 steps, so a step's durations differ by 6% at most. */
uint32_t rollup_latency_step(int64_t duration_ns);

bool rollup_table_encode(struct rollup_space *space, const struct rollup_table *table, struct buffer *out,
                         struct error *err);

/* Appends the blob's rows, or none after an error. `is_of_requests` must be set. */
bool rollup_table_decode(struct rollup_space *space, struct slice blob, struct rollup_table *table,
                         struct error *err);

/* Whether roll-ups leave this attribute of a resource out, since it differs from JVM to JVM. */
bool rollup_drops_key(struct slice key);
