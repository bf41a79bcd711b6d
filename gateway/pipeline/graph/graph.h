/* pipeline/graph/graph.h: the pipelines of one configuration, checked. Building it starts nothing.
 * Threads: it does not change while workers run. */
#pragma once

#include "pipeline/graph/instance.h"

struct registry {
    const struct component_type *const *types;
    size_t count;
};

struct pipeline;

/* Where a message goes next. Step N is the pipeline's Nth processor; after the last come the exporters. */
struct position {
    const struct pipeline *pipeline;
    size_t step;
};

/* A component's place in a graph. A reload may put an instance that is already running into it. */
struct slot {
    struct instance *instance;
    unsigned signals;                    /* Of its pipelines. */
    struct position after[SIGNAL_COUNT]; /* Of a processor. */
    bool passes_raw_jfr;                 /* Of a receiver: one of its pipelines starts without decoding. */
};

struct slots {
    struct slot **items;
    size_t count;
};

struct pipeline {
    const char *id;
    enum signal signal;
    struct slots receivers, processors, exporters;
    bool is_awaited; /* A reply waits until an exporter with wait_for_result has sent the data. */
};

struct graph {
    struct arena arena;
    struct service_settings service;
    VECTOR(struct slot *)
    slots; /* Those in use: extensions, exporters, processors, receivers. They start so. */
    struct pipeline *pipelines;
    size_t pipeline_count;
    /* Hashes of its files' paths, and of their sizes and times. Whoever read them sets these. */
    uint64_t files_hash, edition_hash;
    const char *shown_store; /* Borrowed. The file that `profgate view` shows, in place of an exporter's. */
    bool joins_signals; /* A processor joins pipelines, and fills the JVM table by its own idea of a JVM. */
};

/* NULL if the document has problems, old or new. The graph borrows nothing from it. */
struct graph *graph_build(const struct registry *registry, struct document *document);
struct graph *graph_build_extensions(const struct registry *registry,
                                     struct document *document); /* No pipelines. */
void graph_free(struct graph *graph);                            /* Accepts NULL. */

/* `pipeline` is an instance's. Accepts a NULL graph. */
struct slot *graph_find(const struct graph *graph, enum component_kind kind, const char *id,
                        const char *pipeline);

/* With that ID too, unless `id` is NULL. NULL if there is none. */
const struct instance *graph_first_of_type(const struct graph *graph, enum component_kind kind,
                                           const char *type, const char *id);

void graph_write_yaml(const struct graph *graph, struct buffer *out); /* With secrets masked. */

static inline bool slots_contain(struct slots slots, const struct slot *slot) {
    for (size_t i = 0; i < slots.count; i++)
        if (slots.items[i] == slot) return true;
    return false;
}

#define GRAPH_EACH_PIPELINE(name, graph)                                                                     \
    for (const struct pipeline *(name) = (graph)->pipelines;                                                 \
         (name) < (graph)->pipelines + (graph)->pipeline_count; (name)++)
