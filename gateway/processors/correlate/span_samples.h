/* processors/correlate/span_samples.h: what a JVM's chunks said about each span, kept until the span comes.
 * Ownership: an entry (struct span_samples) is counted. The table holds one reference, and so does each
 * profile that waits for it and each span that is being released. The count says nothing else. */
#pragma once

#include "processors/correlate/causes/blocking.h"
#include "processors/correlate/endpoints.h"
#include "processors/correlate/runs.h"

#include <sys/queue.h>

#define SPAN_MOST_LOCK_WAITS 16
#define SPAN_MOST_BLOCKINGS 32
#define SPAN_MOST_ADOPTIONS 64
/* A busy JVM's table outgrows the cache, so a loop over spans fetches this many ahead. */
#define SPAN_TABLE_LOOK_AHEAD 8

/* Times from outside are brought into this range, in which sums and differences cannot overflow. */
#define LATEST_TIME_NS (INT64_MAX / 3)

static inline int64_t sane_time(int64_t time_ns) {
    return MAX((int64_t)0, MIN(time_ns, LATEST_TIME_NS));
}

/* What the trace says about a span, for its samples. */
struct request_info {
    uint8_t trace_id[TRACE_ID_SIZE];
    uint64_t root_id; /* 0 if unknown. */
    struct endpoint_id endpoint;
    bool is_known;
    bool is_left_out; /* By `keep`. */
};

struct lock_wait {
    int64_t start_ns, duration_ns;
    char *class_name; /* From malloc(), or NULL. */
};

/* Of the samples that link to the span itself. */
struct span_totals {
    int64_t cpu_ns, running_ns, asleep_ns, lock_ns, allocated_bytes;
    int64_t carrier_wait_ns, pinned_ns; /* Parts of `asleep_ns`. */
};

/* A thread's wall samples in this time waited for a client span that was never current, and are its. */
struct adoption {
    uint64_t span_id, parent_id;
    int64_t start_ns, end_ns; /* By the recorder's clock. */
    uint32_t thread;
};

struct span_samples {
    TAILQ_ENTRY(span_samples) by_age;
    uint64_t span_id;
    uint64_t root_id;                        /* As its label says, or 0. */
    struct request_info request;             /* Until it is known, only the trace ID may be set. */
    int64_t created_ns, touched_ns;          /* By the gateway's clock. */
    int64_t active_from_ns, active_until_ns; /* By the recorder's; 0 while it has had no activation. */
    int64_t active_ns;                       /* The sum of its activations, some of which may count twice. */
    int64_t recorded_from_ns; /* The start of the first chunk of `recording` that has labelled it. */
    struct span_totals totals;
    struct call_runs runs;
    VECTOR(struct lock_wait) lock_waits;
    VECTOR(struct blocking) blockings; /* The longest. */
    VECTOR(struct adoption) adoptions; /* Of a local root that has left: those of its whole request. */
    uint32_t references;
    uint32_t waiting_profiles; /* Held profiles that will take their samples' origin from it. */
    uint32_t thread;           /* Where it was first active. */
    uint32_t unwalked_samples;
    uint16_t recording;
    bool is_exact;      /* Its activations were recorded, not guessed from samples. */
    bool is_open;       /* Still active at the last cut. */
    bool is_overlong;   /* Past `max_span_duration`, so its runs are gone. */
    bool has_samples;   /* Of any kind. */
    bool roots_samples; /* It is the local root of a span with samples. */
    bool is_matched;    /* Its span is here, and will take it along. */
    bool is_party;      /* It is the local root of a request that held up another. */
    bool is_in_table;
};

struct span_table {
    struct call_tree *tree;
    struct map by_span;
    TAILQ_HEAD(, span_samples) by_age; /* The longest untouched first. */
    size_t entry_bytes;
    int64_t expired_until_ns; /* By the recorder's clock: the end of the latest that expired. */
};

void span_table_init(struct span_table *span_table, struct call_tree *tree);
void span_table_free(struct span_table *span_table);
size_t span_table_bytes(const struct span_table *span_table);

static inline struct span_samples *span_table_find(const struct span_table *span_table, uint64_t span_id) {
    return map_get_pointer(&span_table->by_span, span_id);
}

/* Finds or adds it, and restarts its retention. NULL when memory runs out. */
struct span_samples *span_table_touch(struct span_table *span_table, uint64_t span_id, int64_t now_ns);

void span_table_remove(struct span_table *span_table,
                       struct span_samples *samples); /* Does nothing the second time. */
void span_samples_release(struct span_table *span_table, struct span_samples *samples); /* Accepts NULL. */

/* Removes those that were last touched at `until_ns` or before, except those that are matched, or are open
 * and were created after `open_since_ns`. Gives their number. */
size_t span_table_expire(struct span_table *span_table, int64_t until_ns, int64_t open_since_ns,
                         int64_t now_ns);

/* For a label that had no trace ID. Its local root's entry learns it too. */
void span_samples_learn_trace(struct span_table *span_table, struct span_samples *samples,
                              const uint8_t trace_id[TRACE_ID_SIZE]);

/* When memory runs out, these only lose the detail. */
void span_samples_add_run(struct span_table *span_table, struct span_samples *samples,
                          const struct call_run *run);
void span_samples_add_lock_wait(struct span_table *span_table, struct span_samples *samples, int64_t start_ns,
                                int64_t duration_ns, struct slice class_name);
void span_samples_add_blocking(struct span_table *span_table, struct span_samples *samples,
                               const struct blocking *blocking);
void span_samples_add_adoption(struct span_table *span_table, struct span_samples *samples,
                               const struct adoption *adoption);
void span_samples_drop_runs(struct span_table *span_table, struct span_samples *samples);
