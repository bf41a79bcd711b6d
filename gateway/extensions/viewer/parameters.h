/* extensions/viewer/parameters.h: the query string of a request to the API. It is read by the tables of
 * query/selection.h and query/export.h, with underscores for the hyphens in their names. */
#pragma once

#include "query/export.h"

#define PARAMETER_MOST_REPEATS 16

/* These continue enum selection_topic and enum export_topic. */
enum viewer_topic {
    TAKES_LIMIT = 1 << 12,
    TAKES_CELLS = 1 << 13,
    TAKES_POINTS = 1 << 14,
    TAKES_BASE = 1 << 15, /* The parameters of TOPICS_OF_A_BASE, with `base.` before their names. */
    TAKES_BY = 1 << 20,
    TAKES_SIDES = 1 << 21,
    TAKES_SIEVE = 1 << 22, /* The tests of sieve.h. */

    TOPICS_OF_JVMS = SELECTS_SERVICE | SELECTS_TIME | SELECTS_ATTRIBUTES,
    TOPICS_OF_REQUESTS = TOPICS_OF_JVMS | SELECTS_REQUESTS,
    TOPICS_OF_A_BASE = TOPICS_OF_REQUESTS | SELECTS_TRACE | SELECTS_SPAN,
    TOPICS_OF_SAMPLES = TOPICS_OF_A_BASE | SELECTS_TYPE | SELECTS_THREADS | EXPORTS_COUNTS | TAKES_SIEVE,
    TOPICS_OF_COSTS = TOPICS_OF_REQUESTS | SELECTS_TYPE | SELECTS_THREADS | SELECTS_FRAMES | TAKES_LIMIT,
    TOPICS_OF_STACKS = TOPICS_OF_SAMPLES | SELECTS_FRAMES | EXPORTS_LINES,
};

struct parameter_rules {
    unsigned topics;         /* Parameters of any other are unknown. */
    const char *required[3]; /* Their names. The places that are left over are NULL. */
};

/* The same part of each period. Periods count from 1970. */
struct stripe {
    int64_t period_ns, from_ns, to_ns; /* The period is 0 if there is no stripe. */
};

struct parameters {
    unsigned given;             /* The topics of those that have a value. */
    struct selection selection; /* Its tenant is not set. */
    struct export_options export;
    struct slice by, before, after;
    int64_t limit, cells, points;
    struct slice method, pool;
    struct stripe stripe;
    bool hide_idle, show_idle;
};

/* Texts go into `arena`. `base` is `own` with the `base.` parameters in force. Without any, `own->given`
 * lacks TAKES_BASE. Zero both first, and free their selections whatever this returns. */
bool parameters_parse(struct slice query, const struct parameter_rules *rules, struct arena *arena,
                      struct parameters *own, struct parameters *base, struct error *err);
