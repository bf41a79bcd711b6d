#include "pipeline/ingest/quotas.h"

#include "pipeline/api/memory.h"

#include <stdlib.h>

size_t quotas_body_room(void) {
    return memory_limit(MEMORY_REQUESTS) / 2;
}

/* No body takes all that is free, so a large one leaves room for others.
 */
static size_t most_of(size_t free_bytes) {
    return free_bytes / 4 * 3;
}

size_t quotas_largest_body(void) {
    return most_of(quotas_body_room());
}

struct client_quota *quotas_enter(struct quotas *quotas, const char *sender) {
    uint64_t key = hash_bytes(slice_of(sender));
    struct client_quota *quota = map_get_pointer(&quotas->by_client, key);
    if (!quota) {
        quota = calloc(1, sizeof *quota);
        if (!quota || !map_put_pointer(&quotas->by_client, key, quota)) {
            free(quota);
            return NULL;
        }
        quota->key = key;
    }
    quota->requests++;
    return quota;
}

enum charge quotas_charge(struct quotas *quotas, struct client_quota *quota, size_t had, size_t wanted) {
    size_t room = quotas_body_room(), extra = wanted - had;
    if (wanted > quotas_largest_body()) return CHARGE_NEVER;
    if (wanted > most_of(room - MIN(room, quotas->bytes - had))) return CHARGE_NO_ROOM;
    /* A sender may hold as much as it leaves free: one gets half, two get a third each, and a newcomer finds
     * room. */
    if (quota->requests > 1 && quota->bytes + extra > room - quotas->bytes - extra) return CHARGE_OVER_SHARE;
    if (!memory_try_charge(MEMORY_REQUESTS, extra)) return CHARGE_NO_ROOM;
    quotas->bytes += extra;
    quota->bytes += extra;
    return CHARGE_OK;
}

void quotas_refund(struct quotas *quotas, struct client_quota *quota, size_t bytes) {
    memory_refund(MEMORY_REQUESTS, bytes);
    quotas->bytes -= bytes;
    quota->bytes -= bytes;
}

void quotas_leave(struct quotas *quotas, struct client_quota *quota, size_t charged, bool taken) {
    quotas_refund(quotas, quota, charged);
    if (taken) {
        quotas->active += !quota->recent && charged;
        quotas->recent += charged;
        quota->recent += charged;
    }
    if (--quota->requests || quota->recent) return;
    map_remove(&quotas->by_client, quota->key);
    free(quota);
}

bool quotas_is_noisy(const struct quotas *quotas, const struct client_quota *quota) {
    return quotas->active > 1 &&
           quota->recent > 4 * ((quotas->recent - quota->recent) / (quotas->active - 1));
}

void quotas_age(struct quotas *quotas) {
    struct map kept = {0};
    if (quotas->by_client.count && !map_reserve(&kept, quotas->by_client.count)) return;
    quotas->recent = quotas->active = 0;
    MAP_EACH(entry, &quotas->by_client) {
        struct client_quota *quota = entry->pointer;
        quota->recent /= 2;
        quotas->recent += quota->recent;
        quotas->active += quota->recent > 0;
        if (quota->recent || quota->requests)
            map_put_pointer(&kept, quota->key, quota);
        else
            free(quota);
    }
    map_free(&quotas->by_client);
    quotas->by_client = kept;
}

void quotas_free(struct quotas *quotas) {
    MAP_EACH(entry, &quotas->by_client) free(entry->pointer);
    map_free(&quotas->by_client);
}
