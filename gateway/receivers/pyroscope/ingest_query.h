/* receivers/pyroscope/ingest_query.h: the query of POST /ingest. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum ingest_format { INGEST_UNNAMED, INGEST_COLLAPSED, INGEST_LINES, INGEST_JFR, INGEST_PPROF };

struct ingest_query {
    struct slice application; /* What precedes the braces of `name`. */
    struct slice labels;      /* What is between them: k=v,k2=v2 */
    struct slice spy;
    enum ingest_format format;
    int64_t from_ns, until_ns, sample_rate;
};

/* Texts lie in `arena`. Missing times are `now_ns`. */
bool ingest_query_read(struct slice text, int64_t now_ns, struct arena *arena, struct ingest_query *query,
                       struct error *err);

bool ingest_query_next_label(struct slice *labels, struct slice *name,
                             struct slice *value); /* False at the end. */
