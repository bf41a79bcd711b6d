/* answers/explain/story.h: why one trace was slow: the critical path of its first request, as a waterfall.
 * Where that waits for another service whose spans are stored, it goes on with that service's request. */
#pragma once

#include "answers/report/findings.h"

/* A request, or a step of the request before it that has the same depth. */
struct story_line {
    size_t depth; /* How many remote calls deep it lies. */
    bool is_request;
    int64_t start_ns, length_ns; /* The start counts from that of the first request. */
    enum cause cause;            /* Of a request, the one with the most time. */
    struct slice method;
    struct slice service, name; /* Of a step, `name` is that of the span which it was spent in. */
    struct slice summary;
    uint8_t span_id[SPAN_ID_SIZE];
};

/* Zero it. */
struct story {
    struct trace trace; /* It has no spans if the trace is not stored. */
    int64_t length_ns;
    VECTOR(struct story_line) lines;
    struct findings findings;
};

/* The selection has one trace. If it names a service or a span, the story starts there. */
bool story_find(struct question *question, struct story *story, struct error *err);
void story_write(struct report report, const struct question *question, const struct story *story);
void story_free(struct story *story);
