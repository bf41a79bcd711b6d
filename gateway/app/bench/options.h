/* app/bench/options.h: the command line of `profgate bench`. */
#pragma once

#include "app/cli/arguments.h"
#include "base/compression.h"
#include "net/client/header_list.h"

struct bench_options {
    const char *endpoint, *spans_endpoint, *service, *ca_file;
    int64_t jvms, services;
    int64_t chunks; /* Each JVM sends so many. With 0, only `duration_ns` stops it. */
    int64_t spans;  /* The least for each chunk. */
    int64_t interval_ns, duration_ns, timeout_ns;
    enum compression compression;
    struct header_list headers;
    bool as_json;
    struct command_line line; /* Its operands are the recordings. */
};

/* Borrows from `argv`. Free `headers` afterwards, also after a false, which is as command_line_parse() gives
 * it. */
bool bench_options_parse(int argc, char **argv, struct bench_options *options);
