/* extensions/viewer/query.h: one request that reads the store, and the routes that answer one.
 * Threads: made on the loop, and then a query thread's alone. */
#pragma once

#include "extensions/viewer/answer.h"
#include "extensions/viewer/parameters.h"
#include "extensions/viewer/query_budget.h"
#include "pipeline/api/message.h"

struct query;

struct query_route {
    const char *path;
    bool (*run)(struct query *query, struct error *err);
    unsigned allowed, required; /* Parameters. */
};

struct query {
    struct query *next;
    struct request *request;
    const struct query_route *route;
    char *store_path; /* From malloc(). */
    struct tenant tenant;
    int64_t deadline_ns;
    int failure_status; /* If not 0, in place of the one that goes with the error's kind. */
    bool lacked_shared_memory;
    bool can_drop_labels,
        drops_labels; /* A route sets the first, if a next attempt with the second needs less. */

    /* The rest is made anew for each attempt. */
    struct query_budget budget;
    struct parameters own, base;
    struct arena arena;
    struct store_reader *reader;
    struct buffer out; /* The members of a JSON object; or a file. */
    const char *file_name, *file_type;
};

/* query.c */
bool query_parse(struct query *query, struct error *err);
void query_reset(struct query *query); /* Frees what an attempt made. */
void query_free(struct query *query);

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

/* After the samples are read: writes `lower_bounds`. */
void query_write_lower_bounds(struct query *query);

/* series.c */
bool query_heat(struct query *query, struct error *err);
bool query_memory(struct query *query, struct error *err);
