/* query/dataset.h: the query layer, under the commands and the viewer's API.
 *
 * A question is a selection (query/selection.h), put to a dataset: the embedded store (store/read/reader.h)
 * or some recordings (app/recordings/file_dataset.h). A dataset only finds and decodes its data. What a
 * selection means is decided in this folder, and so it means the same for both:
 *
 *     requests.c, endpoints.c   Which local root spans are the selected requests, and their statistics.
 *     trace.c                   How a trace's spans form a tree.
 *     subtrees.c                Which spans, and which parts of them, a selected span stands for.
 *     sample_filter.c           Which samples pass, given requests, subtrees and attributes (matcher.c).
 *     snapshots.c               Which snapshots of a level, such as the live heap, are added up.
 *     collection.c              All of that over a stream of batches, for a dataset with no index.
 *     export.c                  The file that the selected samples are written as.
 *
 * tests/integration/query holds both datasets to the same answers.
 *
 * Threads: one at a time for each dataset. Ownership: what an answer points to lasts until the dataset is
 * closed, unless it says otherwise. Errors: ERROR_TOO_LARGE past a limit below, with the cure in its text.
 * Finding nothing is no error. Times are nanoseconds since 1970. Texts are users', and may hold any bytes. */
#pragma once

#include "base/map.h"
#include "model/merge.h"
#include "model/spans.h"
#include "query/selection.h"

#define QUERY_OTHER_ENDPOINTS "[other]" /* All but the newest names, together. A selection takes it too. */
#define QUERY_MOST_ENDPOINTS 1000
#define QUERY_MOST_TRACE_SPANS 100000
#define QUERY_MOST_REQUESTS 4000000 /* That an endpoint and durations select. */
#define QUERY_MOST_LABELLED_ROWS 300000

struct profile_options {
    unsigned keep; /* A set of enum merge_keep. 0 is by far the fastest, and KEEP_ATTRIBUTES next. */
    /* Labels make samples distinct. With this, they go past QUERY_MOST_LABELLED_ROWS, and the totals stay. */
    bool may_drop_labels;
};

struct selected_profile {
    struct batch *batch;             /* The caller's to change and release. It is NULL after an error. */
    const struct resource *resource; /* What the samples' resources have in common, or NULL. */
    int64_t requests; /* How many have the selection's endpoint and durations, if it has any. */
    bool dropped_labels;
};

struct root_span {
    uint32_t name; /* A position in its block's names. */
    bool failed;
    int64_t start_ns, duration_ns;
    uint64_t span_id; /* It is as id_number() gives it. */
    /* With REQUESTS_WITH_SPANS: its OTLP fields, for otlp_span_attribute(). It may lack its IDs and times. */
    struct slice span;
    /* It is 1, unless this stands for several that were rolled up. Then it has their mean duration, no ID,
     * and no attribute but its cause. */
    int64_t count;
};

/* What a walk over requests takes in, as bits. */
enum request_reach {
    /* A request is counted where it starts, but it has samples wherever it overlaps the selection's times. */
    REQUESTS_THAT_START = 0,
    REQUESTS_THAT_OVERLAP = 1 << 0,
    REQUESTS_WITH_SPANS = 1 << 1, /* It takes several times as long. */
    /* Without one of these two, the requests that a store has rolled up are left out. */
    REQUESTS_ROLLED_UP = 1 << 2, /* All of them, by their counts. */
    REQUESTS_KEPT = 1 << 3,      /* The few that it has kept whole. */
    /* With REQUESTS_ROLLED_UP: a start is right to the minute, and not only to the hour. It takes longer. */
    REQUESTS_BY_MINUTE = 1 << 4,
};

/* Local root spans that arrived together. It lasts until its visitor returns. */
struct request_block {
    int64_t id; /* The dataset's own number for it, which is not 0. */
    int64_t arrived_ns;
    const struct resource *resource;
    const struct slice *names;
    const struct slice *endpoints; /* The names as they are listed. requests_walk() sets them. */
    size_t name_count;
    VECTOR(struct root_span) list; /* A visitor may remove items. */
};

struct request_visitor {
    bool (*visit)(void *context, struct request_block *block, struct error *err);
    void *context;
};

#define TRACE_NO_SPAN SIZE_MAX

struct trace_span {
    struct span span; /* It has its OTLP bytes, for formats/otlp/span.h. Its `scope` means nothing. */
    const struct resource *resource;
    bool is_inferred;
    bool is_abridged; /* Of its attributes, events and links it has only those that correlate adds. */
    size_t parent;    /* The position of an earlier span of the trace, or TRACE_NO_SPAN. */
    size_t depth;
};

/* Zero it, and set the first group. */
struct trace {
    const uint8_t *id;
    size_t whole_bytes; /* Once its spans take this much together, a dataset may abridge the rest. */

    VECTOR(struct trace_span) spans;
    struct map seen; /* Its keys are the spans' IDs. */
};

struct dataset;

struct dataset_ops {
    /* Gives the samples that pass query/sample_filter.h and selection_filter_stacks(). */
    bool (*read_profile)(struct dataset *dataset, const struct selection *selection,
                         struct profile_options options, struct selected_profile *profile, struct error *err);

    /* Visits the blocks of the selection's tenant, service and resources, the newest first. It may pass over
     * those that lie outside the selection's times. */
    bool (*walk_requests)(struct dataset *dataset, const struct selection *selection, unsigned reach,
                          struct request_visitor visitor, struct error *err);

    /* Calls trace_add() with each span of the trace, from all the tenant's services. */
    bool (*read_trace)(struct dataset *dataset, struct slice tenant, struct trace *trace, struct error *err);

    /* Sets the link's trace ID, if it has a span with the link's span ID. `block` is the ID of a request
     * block that has that span, or 0. */
    bool (*find_trace)(struct dataset *dataset, struct slice tenant, int64_t block, struct link *link,
                       struct error *err);
};

/* The first member of each kind of dataset. */
struct dataset {
    const struct dataset_ops *ops;
    struct arena arena; /* It holds the answers. */
    size_t damage;      /* How many damaged parts the answers so far have had to leave out. */
    /* PROFILE_KIND_BIT()s: the selected kinds that are only a lower bound, also if no sample matched. */
    uint32_t lower_bounds;
    /* If an answer so far reached into data that a store has only as roll-ups: where that data ends. */
    int64_t rolled_up_until_ns;
};

enum percentile { P25, P50, P75, P90, P95, P99, P100, PERCENTILE_COUNT };

/* A percentile is the duration of a real request, at most 1% above the exact one (by nearest rank). */
struct endpoint_summary {
    struct slice name;
    int64_t count, failed;
    int64_t percentiles_ns[PERCENTILE_COUNT];
    /* One of its requests, and the ID of that one's block. Both are 0 if all were rolled up. */
    uint64_t example_span_id;
    int64_t example_block;
};

/* The highest p99 comes first. */
bool dataset_endpoints(struct dataset *dataset, const struct selection *selection,
                       const struct endpoint_summary **endpoints, size_t *count, struct error *err);

struct slow_request {
    struct link ids;
    int64_t start_ns, duration_ns;
    struct slice endpoint;
    bool failed;
    int64_t block; /* The ID of its request block. */
};

/* The slowest comes first. `requests` has room for `most`, which is not 0. */
bool dataset_slowest(struct dataset *dataset, const struct selection *selection, size_t most,
                     struct slow_request *requests, size_t *count, struct error *err);

/* The spans come each once, depth first, and siblings by their start. A loop of parents is cut. A span whose
 * length cannot be true has none. Free the trace whatever this returns. */
bool dataset_trace(struct dataset *dataset, struct slice tenant, struct trace *trace, struct error *err);
bool trace_add(struct trace *trace, struct trace_span span, int64_t arrived_ns, struct error *err);
void trace_free(struct trace *trace);
