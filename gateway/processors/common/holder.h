/* processors/common/holder.h: the shard of `batch` and `aggregate`: messages that grow until their time is
 * up. Two messages share a group only if their tenant, signal, resource and window are equal. */
#pragma once

#include "base/map.h"
#include "model/merge.h"
#include "pipeline/api/processor.h"

struct held_group {
    struct message message; /* Its ticket stands for all that went in. */
    struct merger merger;   /* For profiles: into the message's batch. */
    struct map notes;       /* The processor's own. */
    int64_t window, deadline_ns;
    uint64_t key;
    size_t bytes, items, tickets;
    struct held_group *older, *newer, *same_key;
};

struct holder {
    struct component *self;
    void (*before_emit)(struct holder *holder,
                        struct held_group *group); /* Optional; may change the message. */
    struct map groups;
    struct held_group *oldest, *newest;
    struct holdings holdings;
};

/* Hooks of processor_ops. */
void *holder_new(struct component *self);
void holder_free(void *shard);
void holder_tick(void *shard, int64_t now_ns, struct processor_output *output);
void holder_flush(void *shard, int64_t now_ns, struct processor_output *output);
void holder_shed(void *shard, size_t bytes, int64_t now_ns, struct processor_output *output);
struct holdings holder_holdings(const void *shard);

struct held_group *holder_find(const struct holder *holder, const struct message *like,
                               int64_t window); /* Or NULL. */

/* A group around the message, which it takes. Deadlines must not go back. NULL when memory runs out. */
struct held_group *holder_open(struct holder *holder, struct message *message, int64_t window,
                               int64_t deadline_ns);

/* Adds `from`, which came under `ticket`, to the group's batch. A failure may take the group with it,
 * counted. */
bool holder_merge(struct holder *holder, struct held_group *group, const struct batch *from,
                  struct ticket *ticket, struct error *err);

bool holder_add_ticket(struct held_group *group, struct ticket *ticket);
void holder_recount(struct holder *holder, struct held_group *group); /* After any change to its message. */
void holder_emit(struct holder *holder, struct held_group *group,
                 struct processor_output *output);                    /* Frees the group. */
void holder_discard(struct holder *holder, struct held_group *group); /* Counts nothing. */

uint64_t resource_hash(const struct resource *resource); /* In any order of attributes. Accepts NULL. */
bool profile_is_snapshot(const struct batch *batch, const struct profile *profile);
bool batch_has_snapshot(const struct batch *batch);
