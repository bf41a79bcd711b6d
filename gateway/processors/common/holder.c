#include "processors/common/holder.h"

#include "model/snapshot.h"

#include "base/log.h"

#define BYTES_PER_TICKET 64

uint64_t resource_hash(const struct resource *resource) {
    uint64_t sum = 0;
    if (resource)
        VECTOR_EACH(attribute, &resource->attributes)
            sum += hash_pair(hash_bytes(attribute->key), value_hash(attribute->value));
    return resource
               ? hash_pair(sum, hash_bytes(resource->schema_url) + 3 * hash_bytes(resource->other_fields))
               : 0;
}

bool profile_is_snapshot(const struct batch *batch, const struct profile *profile) {
    return profile_type_is_snapshot(&batch->dictionary, profile->type);
}

bool batch_has_snapshot(const struct batch *batch) {
    VECTOR_EACH(profile, &batch->profiles) {
        if ((*profile)->samples.count && profile_is_snapshot(batch, *profile)) return true;
    }
    return false;
}

static uint64_t key_of(const struct message *message, int64_t window) {
    return hash_pair(hash_pair(message_key(message, NULL, 0), resource_hash(message->resource)),
                     (uint64_t)window);
}

struct held_group *holder_find(const struct holder *holder, const struct message *like, int64_t window) {
    for (struct held_group *group = map_get_pointer(&holder->groups, key_of(like, window)); group;
         group = group->same_key) {
        const struct message *held = &group->message;
        if (group->window == window && held->signal == like->signal &&
            tenant_equal(&held->tenant, &like->tenant) &&
            (held->resource && like->resource ? resource_equal(held->resource, like->resource)
                                              : held->resource == like->resource))
            return group;
    }
    return NULL;
}

void holder_recount(struct holder *holder, struct held_group *group) {
    const struct map *notes = &group->notes;
    size_t items = message_items(&group->message);
    size_t bytes = sizeof *group + message_bytes(&group->message) + merger_bytes(&group->merger) +
                   notes->capacity * sizeof *notes->entries + group->tickets * BYTES_PER_TICKET;
    holder->holdings.items[group->message.signal] += items - group->items;
    holder->holdings.bytes += bytes - group->bytes;
    group->items = items;
    group->bytes = bytes;
}

struct held_group *holder_open(struct holder *holder, struct message *message, int64_t window,
                               int64_t deadline_ns) {
    uint64_t key = key_of(message, window);
    struct held_group *same_key = map_get_pointer(&holder->groups, key), *group = malloc(sizeof *group);
    if (!group || !map_put_pointer(&holder->groups, key, group)) {
        free(group);
        return NULL;
    }
    *group = (struct held_group){.message = message_take(message),
                                 .window = window,
                                 .deadline_ns = deadline_ns,
                                 .key = key,
                                 .older = holder->newest,
                                 .same_key = same_key};
    *(holder->newest ? &holder->newest->newer : &holder->oldest) = group;
    holder->newest = group;
    holder_recount(holder, group);
    return group;
}

/* Gives the group's message. */
static struct message close_group(struct holder *holder, struct held_group *group) {
    struct map_entry *entry = map_entry_for(&holder->groups, group->key);
    struct held_group *before = entry->pointer;
    while (before != group && before->same_key != group) before = before->same_key;
    if (before != group)
        before->same_key = group->same_key;
    else if (group->same_key)
        entry->pointer = group->same_key;
    else
        map_remove(&holder->groups, group->key);
    *(group->older ? &group->older->newer : &holder->oldest) = group->newer;
    *(group->newer ? &group->newer->older : &holder->newest) = group->older;
    holder->holdings.items[group->message.signal] -= group->items;
    holder->holdings.bytes -= group->bytes;
    struct message message = group->message;
    merger_free(&group->merger);
    map_free(&group->notes);
    free(group);
    return message;
}

void holder_discard(struct holder *holder, struct held_group *group) {
    struct message message = close_group(holder, group);
    message_release(&message);
}

void holder_emit(struct holder *holder, struct held_group *group, struct processor_output *output) {
    if (holder->before_emit) holder->before_emit(holder, group);
    struct message message = close_group(holder, group);
    processor_emit(output, &message);
}

bool holder_add_ticket(struct held_group *group, struct ticket *ticket) {
    group->tickets += ticket != NULL;
    return ticket_merge(&group->message.ticket, ticket);
}

bool holder_merge(struct holder *holder, struct held_group *group, const struct batch *from,
                  struct ticket *ticket, struct error *err) {
    if (!holder_add_ticket(group, ticket)) return error_no_memory(err);
    if (!batch_own(&group->message.batch, err)) return false;
    group->merger.into = group->message.batch;
    if (merger_add(&group->merger, from, err)) {
        holder_recount(holder, group);
        return true;
    }
    /* Half merged, its totals would be wrong. */
    component_count(holder->self, ITEM_SAMPLES, FLOW_DROPPED, group->items);
    log_error(holder->self->id, "dropped %zu held profile_samples: %s", group->items, err->text);
    holder_discard(holder, group);
    return false;
}

void *holder_new(struct component *self) {
    struct holder *holder = calloc(1, sizeof *holder);
    if (holder) holder->self = self;
    return holder;
}

void holder_free(void *shard) {
    struct holder *holder = shard;
    for (struct held_group *group = holder->oldest, *newer; group; group = newer) {
        newer = group->newer;
        holder_discard(holder, group);
    }
    map_free(&holder->groups);
    free(holder);
}

/* Oldest first, while their time is up or more than `most_bytes` is held. */
static void emit_oldest(struct holder *holder, int64_t now_ns, size_t most_bytes,
                        struct processor_output *output) {
    for (struct held_group *group = holder->oldest, *newer; group; group = newer) {
        if (group->deadline_ns > now_ns && holder->holdings.bytes <= most_bytes) break;
        newer = group->newer;
        holder_emit(holder, group, output);
    }
}

void holder_tick(void *shard, int64_t now_ns, struct processor_output *output) {
    emit_oldest(shard, now_ns, SIZE_MAX, output);
}

void holder_flush(void *shard, int64_t now_ns, struct processor_output *output) {
    emit_oldest(shard, now_ns, 0, output);
}

void holder_shed(void *shard, size_t bytes, int64_t now_ns, struct processor_output *output) {
    size_t held = holder_holdings(shard).bytes;
    emit_oldest(shard, now_ns, held - MIN(bytes, held), output);
}

struct holdings holder_holdings(const void *shard) {
    return ((const struct holder *)shard)->holdings;
}
