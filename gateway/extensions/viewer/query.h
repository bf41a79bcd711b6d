/* extensions/viewer/query.h: one request that reads the store, and the routes that answer one.
 * Threads: made on the loop, and then a query thread's alone. */
#pragma once

#include "extensions/viewer/answer.h"
#include "extensions/viewer/parameters.h"
#include "extensions/viewer/query_budget.h"
#include "pipeline/api/message.h"
#include "store/read/reader.h"

#include <sys/queue.h>

struct query;

struct query_route {
    const char *path;
    bool (*run)(struct query *query, struct error *err);
    struct parameter_rules rules;
};

struct query {
    STAILQ_ENTRY(query) in_pool;
    struct request *request;
    const struct query_route *route;
    char *store_path; /* It is from malloc(). */
    struct tenant tenant;
    int64_t deadline_ns;
    int failure_status; /* If not 0, in place of the one that goes with the error's kind. */
    bool lacked_shared_memory;
    bool can_drop_labels; /* A route sets this if an attempt with `drops_labels` would need less memory. */
    bool drops_labels;

    /* The rest is made anew for each attempt. */
    struct query_budget budget;
    struct parameters own, base;
    struct arena arena;
    struct store_reader *reader;
    struct dataset *dataset;                  /* It is the reader. */
    struct buffer out;                        /* The members of a JSON object; or a file. */
    const char *file_disposition, *file_type; /* The headers of a file. */
};

/* answers.c */
bool query_findings(struct query *query, struct error *err);
bool query_top(struct query *query, struct error *err);
bool query_changes(struct query *query, struct error *err);

/* listings.c */
bool query_services(struct query *query, struct error *err);
bool query_labels(struct query *query, struct error *err);

/* requests.c */
bool query_endpoints(struct query *query, struct error *err);
bool query_causes(struct query *query, struct error *err);
bool query_traces(struct query *query, struct error *err);
bool query_sampled_requests(struct query *query, struct error *err);

/* latency.c */
bool query_latency(struct query *query, struct error *err);

/* trace.c */
bool query_trace(struct query *query, struct error *err);

/* Reads the trace that the parameters name into a zeroed one. Free that whatever this returns. */
bool query_read_trace(struct query *query, struct trace *trace, struct error *err);
int64_t trace_start_ns(const struct trace *trace);

/* Takes a span's OTLP fields. It gives an empty text unless the attribute is there, and is a string. */
struct slice span_text(struct slice span, const char *key);

/* lanes.c */
bool query_lanes(struct query *query, struct error *err);

/* threads.c */
bool query_threads(struct query *query, struct error *err);

/* profiles.c */
bool query_flame(struct query *query, struct error *err); /* It serves `diff` too. */
bool query_file(struct query *query, struct error *err);

/* Settles on one profile type, for both sides, and writes its `type` and `unit`. */
bool query_choose_type(struct query *query, struct error *err);

/* Writes `lower_bounds`. Call it after the samples are read. */
void query_write_lower_bounds(struct query *query);

/* series.c */
bool query_heat(struct query *query, struct error *err);
bool query_memory(struct query *query, struct error *err);
