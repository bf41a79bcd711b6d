/* app/analysis/query_options.h: the command line of `profgate query`. */
#pragma once

#include "app/analysis/convert_options.h"
#include "store/read/reader.h"

struct query_options {
    struct convert_options output; /* Its selection has only what the filter does not: threads and frames. */
    const char *path;
    bool drops_labels;
    struct store_filter filter;
    struct store_match matches[STORE_MOST_MATCHES];
};

extern const char query_help[];

/* Free `output` whatever this returns. */
bool query_options_parse(int argc, char **argv, int64_t now_ns, struct query_options *options,
                         struct error *err);
