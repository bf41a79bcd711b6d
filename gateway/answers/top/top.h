/* answers/top/top.h: ranks the selected samples by method, endpoint, thread pool or any attribute. */
#pragma once

#include "answers/report/report.h"

#define TOP_BY_HELP                                                                                          \
    "method (the default), frame, endpoint, thread, version, service, instance, cause, or the key of an "    \
    "attribute of samples, resources or requests"

struct top_row {
    struct slice name;
    int64_t value;
    int64_t with_callees; /* Of a method or a frame: with all that it calls. */
    int64_t requests;     /* Those that the value is spread over, or 0 if they are not known. */
};

/* Zero it. */
struct top_list {
    struct slice by, unit;
    bool has_callees;
    int64_t total, requests;
    int64_t idle_ns;             /* The wall time of idle threads that is left out. */
    size_t left_out;             /* So many further rows were past the limit. */
    VECTOR(struct top_row) rows; /* The highest comes first. */
};

/* `by` is as TOP_BY_HELP says. Free the list whatever this returns. */
bool top_find(struct question *question, struct slice by, struct top_list *list, struct error *err);
void top_write(struct report report, const struct question *question, const struct top_list *list);
void top_free(struct top_list *list);
