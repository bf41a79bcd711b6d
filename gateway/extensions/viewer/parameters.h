/* extensions/viewer/parameters.h: the query string of a request to the API. docs/viewer-api.md lists it. */
#pragma once

#include "formats/encoding/encoding.h"
#include "model/selection.h"
#include "store/read/reader.h"

#define PARAMETER_MOST_REPEATS 16

/* As bits, so that a route can name those that it takes. */
enum parameter {
    PARAMETER_SERVICE = 1 << 0,
    PARAMETER_FROM = 1 << 1,
    PARAMETER_TO = 1 << 2,
    PARAMETER_ATTRIBUTE = 1 << 3,
    PARAMETER_ENDPOINT = 1 << 4,
    PARAMETER_SLOWER_THAN = 1 << 5,
    PARAMETER_FASTER_THAN = 1 << 6,
    PARAMETER_TYPE = 1 << 7,
    PARAMETER_TRACE = 1 << 8,
    PARAMETER_SPAN = 1 << 9,
    PARAMETER_COUNT = 1 << 10,
    PARAMETER_LIMIT = 1 << 11,
    PARAMETER_CELLS = 1 << 12,
    PARAMETER_POINTS = 1 << 13,
    PARAMETER_FORMAT = 1 << 14,
    PARAMETER_LINES = 1 << 15,
    PARAMETER_THREADS = 1 << 16,
    PARAMETER_CLASSES = 1 << 17,
    PARAMETER_KINDS = 1 << 18,
    PARAMETER_NO_LABELS = 1 << 19,
    PARAMETER_TITLE = 1 << 20,
    PARAMETER_THREAD = 1 << 21,
    PARAMETER_INCLUDE = 1 << 22,
    PARAMETER_EXCLUDE = 1 << 23,
    PARAMETER_BASE = 1 << 24, /* Those of PARAMETERS_OF_A_BASE, with `base.` before their names. */

    PARAMETERS_OF_TIME = PARAMETER_FROM | PARAMETER_TO,
    PARAMETERS_OF_JVMS = PARAMETER_SERVICE | PARAMETERS_OF_TIME | PARAMETER_ATTRIBUTE,
    PARAMETERS_OF_A_REQUEST = PARAMETER_ENDPOINT | PARAMETER_SLOWER_THAN | PARAMETER_FASTER_THAN,
    PARAMETERS_OF_A_BASE = PARAMETERS_OF_JVMS | PARAMETERS_OF_A_REQUEST | PARAMETER_TRACE | PARAMETER_SPAN,
    PARAMETERS_OF_SAMPLES = PARAMETERS_OF_A_BASE | PARAMETER_TYPE | PARAMETER_COUNT,
    PARAMETERS_OF_A_FILE = PARAMETER_FORMAT | PARAMETER_THREADS | PARAMETER_CLASSES | PARAMETER_KINDS |
                           PARAMETER_NO_LABELS | PARAMETER_TITLE,
    PARAMETERS_OF_STACKS = PARAMETER_THREAD | PARAMETER_INCLUDE | PARAMETER_EXCLUDE | PARAMETER_LINES,
};

/* It points into itself, so it must not move. */
struct parameters {
    unsigned given;
    struct store_filter filter; /* But for the tenant. */
    struct slice type;          /* As it was written. */
    struct selection selection; /* What the store cannot test. */
    struct encoding encoding;
    bool no_labels;
    int64_t limit, cells, points;

    struct store_match matches[PARAMETER_MOST_REPEATS];
    struct slice types[PARAMETER_MOST_REPEATS];
    uint8_t trace_ids[PARAMETER_MOST_REPEATS][TRACE_ID_SIZE], span_ids[PARAMETER_MOST_REPEATS][SPAN_ID_SIZE];
};

/* Texts go into `arena`. `base` is `own` with the `base.` parameters in force; without any, `own->given`
 * lacks PARAMETER_BASE. Zero both first, and free them whatever this returns. */
bool parameters_parse(struct slice query, unsigned allowed, unsigned required, struct arena *arena,
                      struct parameters *own, struct parameters *base, struct error *err);
void parameters_free(struct parameters *parameters);

bool parameters_set_type(struct parameters *parameters, struct slice names, struct error *err);
