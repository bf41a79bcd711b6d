/* query/snapshots.h: which snapshots a selection has. A level, such as the live heap, is no sum over time.
 * Each JVM that still ran at the end of the selection gives its last snapshot in the selection's times, and
 * the other tests then apply to that one, so they never find an older one. */
#pragma once

#include "query/sample_filter.h"

/* A chunk may begin before the selection's end, and its snapshot still be taken after it. So a snapshot that
 * ends past the selection counts only if this is true. */
bool snapshot_has_samples_in_time(const struct selection *selection, struct extent window,
                                  struct sample_rows rows);

/* This describes a JVM that has chunks within the selection. */
struct jvm_lifetime {
    uint64_t id;
    struct slice service;
    int64_t first_ns;    /* The start of its first chunk, whatever the selection. */
    int64_t last_ns;     /* The end of its last chunk that overlaps the selection. */
    int64_t period_ns;   /* From the end of the chunk before that one, or else from its own start. */
    bool is_clock_ahead; /* Then its times say nothing of the others. */
};

struct jvm_lifetimes {
    VECTOR(struct jvm_lifetime) list;
};

/* Puts the IDs of those that had stopped into `stopped`, and frees the list. It gives false when memory runs
 * out. */
bool find_stopped_jvms(const struct selection *selection, struct jvm_lifetimes *jvms, struct map *stopped);
