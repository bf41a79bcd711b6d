/* processors/correlate/causes/blocking.h: a time in which another party held a request up. It is worked out
 * from a chunk, which has every thread's samples, and kept until the request's spans come. */
#pragma once

#include "model/dictionary.h"

#define PARTY_TEXT_SIZE 96

struct party {
    char method[PARTY_TEXT_SIZE]; /* Class#method: its innermost application method. May be empty. */
    char thread[PARTY_TEXT_SIZE]; /* Empty if nobody is named. */
    struct link link;             /* Zeros if it had no span. */
    uint32_t requests;            /* That were in that method then. 0 if they were not counted. */
};

enum blocking_kind {
    BLOCKED_BY_HOLDER,     /* Of a lock or a pooled thing. */
    BLOCKED_IN_EXECUTOR,   /* Its task's thread was busy with others until it began. */
    BLOCKED_IN_EVENT_LOOP, /* Its event loop was in one long call until it went on. */
    BLOCKED_FOR_CARRIER,   /* Its task's new virtual thread had not been run yet. */
    BLOCKED_BY_PAUSE,
};

/* Times are by the recorder's clock. A start of 0 means "since before the chunk". */
struct blocking {
    int64_t start_ns, end_ns;
    enum blocking_kind kind;
    uint32_t thread; /* Of BLOCKED_BY_HOLDER: the number of the thread that waited. */
    struct party party;
};

static inline bool party_is_named(const struct party *party) {
    return party->thread[0] || party->method[0];
}
