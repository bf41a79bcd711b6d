/* store/read/reader.h: all the questions that the embedded store answers.
 * Threads: one at a time for each reader. Any number of readers may work beside the writer, in any process,
 * and none makes it wait for long. A reader holds a snapshot of the file only while it reads one block, since
 * the write-ahead log grows meanwhile. So an answer may lack the oldest blocks, if they were deleted as it
 * ran. Ownership: what an answer points to lasts until the reader is closed, unless it says otherwise.
 * Errors: ERROR_INPUT if the file is no store or is too new; ERROR_TOO_LARGE past a limit below, with the
 * cure in its text; ERROR_DAMAGED if nothing could be read. Finding nothing is no error. Times are
 * nanoseconds since 1970. Texts are users', and may hold any bytes. */
#pragma once

#include "model/merge.h"
#include "model/resource.h"
#include "model/spans.h"

#define STORE_UNNAMED_SERVICE "unknown_service" /* Of a resource with no service.name. */
#define STORE_OTHER_ENDPOINTS "[other]" /* All but the newest names, together. A filter takes it too. */

#define STORE_MOST_ENDPOINTS 1000
#define STORE_MOST_LABEL_KEYS 256
#define STORE_MOST_LABEL_VALUES 200   /* Of one key. */
#define STORE_LABEL_CHUNKS 2000       /* Sample labels are gathered from the newest so many. */
#define STORE_MOST_TRACE_SPANS 100000 /* Of one trace. */
#define STORE_MOST_REQUESTS 4000000   /* That a filter's endpoint and durations choose. */
#define STORE_MOST_PROFILE_ROWS 8000000
#define STORE_FRAMES_PER_ROW                                                                                 \
    32 /* A profile's distinct stacks may have so many for each row that it may have. */
#define STORE_MOST_MATCHES 60

struct store_reader;

struct store_reader *store_reader_open(const char *path, struct error *err); /* NULL on failure. */
void store_reader_close(struct store_reader *reader);                        /* Accepts NULL. */

/* For a reader inside the gateway. What is zero stays as it was. */
struct store_limits {
    int64_t deadline_ns; /* Monotonic. Past it, or once cancelled, an answer is ERROR_RETRYABLE. */
    const atomic_bool *cancelled;
    size_t most_rows; /* Of a profile, in place of STORE_MOST_PROFILE_ROWS. */
};

void store_reader_limit(struct store_reader *reader, struct store_limits limits);

/* How many damaged parts the answers so far have had to leave out. */
size_t store_reader_damage(const struct store_reader *reader);

/* PROFILE_KIND_BIT()s: the kinds that were selected so far and are only a lower bound, also if no sample
 * matched. */
uint32_t store_reader_lower_bounds(const struct store_reader *reader);

struct store_match {
    struct slice key, value; /* Values of other types are compared as value_append_text() writes them. */
};

/* What is zero is not tested, but for the tenant. Data must pass every test that is set. */
struct store_filter {
    struct slice tenant; /* Always exact. Empty is the tenant of senders that name none. */
    struct slice service;
    int64_t from_ns, to_ns; /* Includes the first, and not the second. A request counts by its start, and
                             * gives its samples if it overlaps. */

    /* Of the resource (service.version), or else of the profile, the sample or its thread (thread.name,
     * thread.id). Of those with one key, any may match. Requests and curves are tested only by their
     * resource, and only on the keys that a resource of the service has. */
    const struct store_match *attributes;
    size_t attribute_count;

    /* A request is a local root span, and its name is its endpoint. Its samples are those that link to it.
     * With no durations, so are those whose `span.name` is the endpoint, since their spans may
     * not be stored. */
    struct slice endpoint;
    int64_t least_duration_ns, most_duration_ns; /* Only requests that took so long, both ends included. */

    /* The rest is only for samples. */
    uint32_t kinds;            /* PROFILE_KIND_BIT()s. With no `types` either, all but redundant profiles. */
    const struct slice *types; /* Sample types, beside `kinds`. */
    size_t type_count;
    const uint8_t *trace_ids; /* One after another. Any may match. */
    size_t trace_count;
    /* Likewise. A span stands for those under it in its JVM too. An inferred one stands for its real
     * ancestor's samples on its thread within its time, and for the real spans under it. */
    const uint8_t *span_ids;
    size_t span_count;
};

struct store_texts {
    const struct slice *items; /* Sorted, each once. */
    size_t count;
};

bool store_tenants(struct store_reader *reader, struct store_texts *tenants, struct error *err);

struct store_type {
    struct slice name; /* What `--type` calls it: a kind's name (`alloc`), else its sample type. */
    struct slice unit;
    bool is_snapshot;
};

struct store_service {
    struct slice name;
    int64_t first_ns, last_ns; /* Of all its data with plausible times, whatever the filter's. */
    bool has_spans;
    struct store_texts versions, instances; /* service.version and service.instance.id */
    const struct store_type *types;         /* In the order of enum profile_kind. */
    size_t type_count;
};

/* By name. Reads the filter's tenant, service and times. */
bool store_services(struct store_reader *reader, const struct store_filter *filter,
                    const struct store_service **services, size_t *count, struct error *err);

struct store_label {
    struct slice key;
    struct store_texts values;
    bool of_resource, has_more_values;
};

/* What `attributes` can ask for, by key. Reads the filter's tenant, service and times. */
bool store_labels(struct store_reader *reader, const struct store_filter *filter,
                  const struct store_label **labels, size_t *count, struct error *err);

/* A percentile is the duration of a real request, at most 1% above the exact one (by nearest rank). */
struct store_endpoint {
    struct slice name;
    int64_t count, failed, total_ns;
    int64_t p25_ns, p50_ns, p75_ns, p90_ns, p95_ns, p99_ns, max_ns;
};

/* The highest p99 first. */
bool store_endpoints(struct store_reader *reader, const struct store_filter *filter,
                     const struct store_endpoint **endpoints, size_t *count, struct error *err);

struct store_request {
    uint8_t trace_id[TRACE_ID_SIZE], span_id[SPAN_ID_SIZE];
    int64_t start_ns, duration_ns;
    struct slice endpoint;
    const struct resource *resource;
    bool failed;
};

/* The slowest first. `requests` has room for `most`. */
bool store_slowest(struct store_reader *reader, const struct store_filter *filter, size_t most,
                   struct store_request *requests, size_t *count, struct error *err);

struct store_span {
    struct span span;   /* With its OTLP bytes, for formats/otlp/span.h. Its `scope` is 0. */
    struct slice scope; /* For otlp_scope_name(). */
    const struct resource *resource;
    bool is_inferred;
    bool is_abridged; /* Of its attributes, events and links it has only those that correlate adds. */
};

/* From all the tenant's services, by start, each span once. A span's parent may be missing. Spans are whole
 * until they take `whole_bytes` together, and the rest are abridged. One whose length cannot be true has
 * none. */
bool store_trace(struct store_reader *reader, struct slice tenant, const uint8_t trace_id[TRACE_ID_SIZE],
                 size_t whole_bytes, const struct store_span **spans, size_t *count, struct error *err);

struct store_profile {
    struct batch *batch;             /* The caller's to change and release. NULL after an error. */
    const struct resource *resource; /* The attributes that all the samples' resources share. */
    int64_t requests;                /* How many have the filter's endpoint and durations, if it has any. */
};

/* `keep` is a set of enum merge_keep; 0 is by far the fastest, and KEEP_ATTRIBUTES next. Of a snapshot such
 * as live objects, each JVM that still ran gives its last, to which the filter then applies. The batch has no
 * activations, pauses or memory counters. */
bool store_profile(struct store_reader *reader, const struct store_filter *filter, unsigned keep,
                   struct store_profile *profile, struct error *err);

/* Cell `i` covers `cell_ns` from start_ns + i * cell_ns. A sample with no time is in its profile's first. */
struct store_heat_map {
    int64_t start_ns, cell_ns;
    size_t cell_count;
    int64_t *counts, *values; /* The caller's, zeroed, `cell_count` each. Either may be NULL. */
};

bool store_heat_map(struct store_reader *reader, const struct store_filter *filter,
                    const struct store_heat_map *map, struct error *err);

struct store_pause {
    int64_t start_ns, end_ns;
    struct slice name, cause;
};

/* One JVM's, by time. */
struct store_curves {
    const struct resource *resource;
    const struct jvm_memory *memory;
    size_t memory_count;
    const struct store_pause *pauses;
    size_t pause_count;
};

bool store_curves(struct store_reader *reader, const struct store_filter *filter,
                  const struct store_curves **jvms, size_t *count, struct error *err);
