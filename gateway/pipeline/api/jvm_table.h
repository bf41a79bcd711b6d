/* pipeline/api/jvm_table.h: the JVMs that a gateway has heard from, and what became of their spans.
 * It notes nothing until a component watches it, and outlasts reloads. Any thread may call. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "pipeline/api/component.h"

#include <pthread.h>
#include <sys/queue.h>

#define ROSTER_MOST_JVMS 10000 /* Past it, the one that has been silent for longest is forgotten. */
#define ROSTER_LONGEST_NAME 127

struct jvm_name {
    struct slice tenant, service, instance;
};

struct span_outcome {
    const char *name; /* Static. */
    uint64_t spans;
    bool correlated, is_problem;
    const char *explanation;
};

struct roster_entry {
    struct jvm_name name;
    uint64_t key, chunks;
    int64_t last_chunk_ns; /* Since 1970, by the gateway's clock; or 0. */
    VECTOR(struct span_outcome) outcomes;
    TAILQ_ENTRY(roster_entry) by_age;
    uint8_t text[];
};

struct roster {
    pthread_mutex_t lock;
    atomic_bool watched;
    struct map by_key;
    TAILQ_HEAD(roster_list, roster_entry) entries; /* The one last heard from first. */
};

void roster_init(struct roster *roster);
void roster_free(struct roster *roster);

/* Of the gateway that the component is in. */
void roster_watch(const struct component *self);
struct roster *roster_of(const struct component *self); /* NULL outside a gateway, or if nobody watches. */

/* Both accept a NULL roster, and copy what they keep. The second adds to the outcome of that name. */
void roster_note_chunk(struct roster *roster, struct jvm_name name);
void roster_note_spans(struct roster *roster, struct jvm_name name, const struct span_outcome *outcome);

/* Visits a tenant's newest `most`, under the lock. False if it has more. */
bool roster_visit(struct roster *roster, struct slice tenant, size_t most,
                  void (*visit)(void *context, const struct roster_entry *entry), void *context);
