/* processors/correlate/directory.h: what the shards share of each service, and which shard a JVM's spans go
 * to. Any thread may call. Each function takes and drops its own lock, except where it says otherwise. */
#pragma once

#include "model/agent_setup.h"
#include "pipeline/api/message.h"
#include "processors/correlate/endpoints.h"
#include "processors/correlate/outcomes.h"

#include <pthread.h>

#define NAME_LONGEST 127

/* A JVM whose chunks have met no span. It explains why another's spans meet no chunk. */
struct unmatched_jvm {
    uint64_t key; /* 0 if there is none. */
    bool runs_pyroscope, can_label;
    char instance[NAME_LONGEST + 1];
    char obstacle[AGENT_FACT_LONGEST + 1]; /* Why its agent sees no spans, or empty. */
};

struct service {
    uint64_t key;
    struct tenant tenant;
    char name[NAME_LONGEST + 1];
    size_t references; /* One for each JVM. Under the directory's lock. */

    pthread_mutex_t lock; /* For all that follows. */
    struct endpoints endpoints;
    int64_t may_log_at_ns[OUTCOME_COUNT];
    struct unmatched_jvm unmatched;
    const void *payer; /* The JVM whose shard counts this memory, or NULL. */
};

struct directory {
    pthread_mutex_t lock;
    struct map services;
    struct map profiled;           /* By a JVM's key, the number of shards in which its chunks await spans. */
    atomic_size_t anonymous_count; /* So many of those stand for a whole service. Read with no lock. */
};

void directory_init(struct directory *directory);
void directory_free(struct directory *directory); /* After all services are released. */

/* Finds or adds the message's service. NULL when memory runs out. */
struct service *directory_retain(struct directory *directory, uint64_t key, const struct message *message);
void directory_release(struct directory *directory, struct service *service);

/* Says that a JVM's chunks now await spans, or no longer do. False when memory runs out. */
bool directory_set_profiled(struct directory *directory, const struct service *service, uint64_t jvm_key,
                            bool is_profiled);

/* The key of the JVM that an instance's spans go to: its own, unless it sends no chunks and its service sends
 * chunks that name no instance. */
uint64_t directory_route(struct directory *directory, uint64_t service_key, uint64_t instance_key);

void name_copy(char name[NAME_LONGEST + 1], const struct resource *resource, const char *attribute);
