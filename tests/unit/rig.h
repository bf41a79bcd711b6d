/* Drives one processor as a pipeline would, with no threads and no clock. */
#pragma once

#include "sketch.h"

#include "pipeline/api/processor.h"

struct rig {
    struct component *component;
    const struct processor_ops *ops;
    void *shard;
    struct processor_output output; /* All that has left so far. */
    uint64_t items_in;
};

struct rig rig_open(const struct component_type *type, const char *yaml);
void rig_feed(struct rig *rig, struct message message,
              int64_t now_ns); /* Checks that the counters balance. */
struct message *rig_output(struct rig *rig, size_t position, size_t of_how_many);
void rig_close(struct rig *rig);

void assert_refused(const struct component_type *type, const char *yaml, const char *cause);
