/* app/bench/options.h: the command line of `profgate bench`. */
#pragma once

#include "base/compression.h"
#include "net/client/header_list.h"

struct bench_options {
    const char *endpoint, *spans_endpoint, *service, *ca_file;
    int64_t jvms, services;
    int64_t chunks; /* For each JVM; 0 for as many as `duration_ns` allows. */
    int64_t spans;  /* The least for each chunk. */
    int64_t interval_ns, duration_ns, timeout_ns;
    enum compression compression;
    struct header_list headers;
    bool as_json, wants_help;
    char **inputs;
    size_t input_count;
};

extern const char bench_help[];

/* Borrows from `argv`. Free `headers` afterwards, also after an error. */
bool bench_options_parse(int argc, char **argv, struct bench_options *options, struct error *err);
