/* pipeline/api/jvm_table.h: the JVMs that a gateway has heard from, and what became of their spans.
 * It notes nothing until a component watches it, and outlasts reloads. Any thread may call. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "model/agent_setup.h"
#include "pipeline/api/component.h"

#include <pthread.h>
#include <sys/queue.h>

#define JVM_TABLE_MOST_JVMS 10000 /* Past it, the one that has been silent for longest is forgotten. */
#define JVM_TABLE_LONGEST_NAME 127

struct jvm_name {
    struct slice tenant, service, instance;
};

struct span_outcome {
    const char *name; /* Static. */
    uint64_t spans;
    bool correlated, is_problem;
    const char *explanation;
};

struct jvm_entry {
    struct jvm_name name;
    uint64_t key, chunks;
    int64_t last_chunk_ns; /* Since 1970, by the gateway's clock; or 0. */
    struct agent_setup agent;
    VECTOR(struct span_outcome) outcomes;
    TAILQ_ENTRY(jvm_entry) by_age;
    uint8_t text[];
};

struct jvm_table {
    pthread_mutex_t lock;
    atomic_bool watched;
    struct map by_key;
    TAILQ_HEAD(jvm_table_list, jvm_entry) entries; /* The one last heard from first. */
};

void jvm_table_init(struct jvm_table *jvm_table);
void jvm_table_free(struct jvm_table *jvm_table);

/* Of the gateway that the component is in. */
void jvm_table_watch(const struct component *self);
struct jvm_table *
jvm_table_of(const struct component *self); /* NULL outside a gateway, or if nobody watches. */

/* Both accept a NULL JVM table, and copy what they keep. `agent` is NULL for a chunk that has not been read.
 * The second adds to the outcome of that name. */
void jvm_table_note_chunk(struct jvm_table *jvm_table, struct jvm_name name, const struct agent_setup *agent);
void jvm_table_note_spans(struct jvm_table *jvm_table, struct jvm_name name,
                          const struct span_outcome *outcome);

/* Visits a tenant's newest `most`, under the lock. False if it has more. */
bool jvm_table_visit(struct jvm_table *jvm_table, struct slice tenant, size_t most,
                     void (*visit)(void *context, const struct jvm_entry *entry), void *context);
