/* formats/jfr/describe.h: what a chunk holds, for people. It never gives the environment, the system
 * properties or the command line. */
#pragma once

#include "formats/jfr/jfr.h"

struct jfr_event_count {
    struct slice name;
    uint64_t count, bytes;
    bool has_stack;
};

struct jfr_setting {
    struct slice event, name, value;
};

/* Zero it. Its text is its own. */
struct jfr_description {
    struct arena arena;
    unsigned major, minor;
    int64_t start_ns, duration_ns, ticks_per_second;
    bool finished;
    const char *producer;
    struct slice producer_version, agent_version, jvm_name,
        jvm_version; /* Empty if the chunk does not say. */
    int64_t pid;
    VECTOR(struct jfr_event_count) events;
    VECTOR(struct jfr_setting) settings;
};

/* Errors as jfr_read()'s. */
bool jfr_describe(struct jfr_reader *reader, struct slice chunk, struct jfr_description *description,
                  struct error *err);
void jfr_description_free(struct jfr_description *description);

/* Adds a later chunk's events and new settings to `total`. False when memory runs out. */
bool jfr_description_add(struct jfr_description *total, const struct jfr_description *chunk);
void jfr_description_sort(struct jfr_description *description); /* The most frequent events first. */
