/* answers/explain/request_log.h: the selected requests in memory, each with its time by cause and method. */
#pragma once

#include "answers/question.h"
#include "model/cause.h"

#define REQUEST_LOG_MOST 200000 /* The newest are kept. */

/* Names are strings of the log's dictionary. */
struct request_part {
    enum cause cause;
    uint32_t method;
    float ns;
};

struct logged_request {
    int64_t start_ns, duration_ns, block;
    uint64_t span_id;
    uint32_t endpoint, by_method, pinned_method;
    uint32_t first_part, part_count;
    float ns[CAUSE_COUNT], throttled_ns, pinned_ns;
    enum cause cause;
    bool is_known;
    bool is_early; /* It is among its JVM's first, which load classes and fill caches. */
    bool is_slow;  /* It is in a tail that was found. */
    const struct resource *resource;
};

/* Zero it. */
struct request_log {
    struct dictionary names;
    VECTOR(struct logged_request) requests; /* By endpoint, and then the shortest first. */
    VECTOR(struct request_part) parts;
    double total_ns;
    bool is_full;
};

/* One endpoint's requests, the shortest first. There is at least one. */
struct request_range {
    struct logged_request *items;
    size_t count;
};

bool request_log_read(struct question *question, struct request_log *log, struct error *err);

/* Start with a zeroed range. False after the last endpoint. */
bool request_log_next_endpoint(struct request_log *log, struct request_range *range);

void request_log_free(struct request_log *log);
