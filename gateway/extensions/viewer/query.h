/* extensions/viewer/query.h: one request that reads the store, and the routes that answer one.
 * Threads: made on the loop, and then a query thread's alone. */
#pragma once

#include "extensions/viewer/answer.h"
#include "extensions/viewer/parameters.h"

struct query {
    struct query *next;
    struct request *request;
    bool (*run)(struct query *query, struct error *err);
    const char *store_path;
    int64_t deadline_ns;
    struct parameters own, base;
    struct arena arena;

    struct store_reader *reader;
    struct buffer out; /* The members of a JSON object; or a file. */
    const char *file_name, *file_type;
    int failure_status; /* If not 0, in place of the one that goes with the error's kind. */
};

/* listings.c */
bool query_services(struct query *query, struct error *err);
bool query_endpoints(struct query *query, struct error *err);
bool query_traces(struct query *query, struct error *err);
bool query_labels(struct query *query, struct error *err);

/* trace.c */
bool query_trace(struct query *query, struct error *err);

/* profiles.c */
bool query_flame(struct query *query, struct error *err);
bool query_diff(struct query *query, struct error *err);
bool query_file(struct query *query, struct error *err);

/* Settles on one profile type, for both sides, and writes its `type` and `unit`. */
bool query_choose_type(struct query *query, struct error *err);

/* series.c */
bool query_heat(struct query *query, struct error *err);
bool query_memory(struct query *query, struct error *err);
