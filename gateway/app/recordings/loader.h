/* app/recordings/loader.h: reads any input that `convert` and `inspect` take into batches, in order. */
#pragma once

#include "app/recordings/inputs.h"
#include "formats/jfr/jfr.h"
#include "formats/perf/perf_read.h"
#include "model/resource.h"

struct loaded {
    const char *input, *format; /* "JFR", "pprof"... */
    struct batch *batch;        /* The taker gets this reference. */
    struct resource *resource;  /* It is borrowed, and NULL unless the input is OTLP. */
    struct slice chunk;         /* It is empty unless the input is JFR. */
    uint64_t offset;
};

/* Zero it and set the first group. */
struct loader {
    struct jfr_options jfr;
    const struct perf_map_file *perf_maps;
    size_t perf_map_count;
    bool (*take)(void *context, const struct loaded *loaded, struct error *err); /* False stops everything. */
    /* This is optional. Each fault is also counted, and said on stderr. */
    void (*fault)(void *context, const char *input, const struct error *err);
    void *context;

    struct chunk_pool *pool;
    struct jfr_history history;
    size_t batches, faults;
    bool stopped;
    struct error why_stopped;
};

void loader_read(struct loader *loader, const char *argument);
void loader_free(struct loader *loader);
