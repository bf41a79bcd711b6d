#include "pipeline/ingest/quotas.h"

#include "pipeline/api/memory.h"

#include <stdlib.h>

size_t ledger_body_room(void) {
    return memory_limit(MEMORY_REQUESTS) / 2;
}

/* No body takes all that is free, so a large one leaves room for others.
 */
static size_t most_of(size_t free_bytes) {
    return free_bytes / 4 * 3;
}

size_t ledger_largest_body(void) {
    return most_of(ledger_body_room());
}

struct account *ledger_enter(struct ledger *ledger, const char *sender) {
    uint64_t key = hash_bytes(slice_of(sender));
    struct account *account = map_get_pointer(&ledger->accounts, key);
    if (!account) {
        account = calloc(1, sizeof *account);
        if (!account || !map_put_pointer(&ledger->accounts, key, account)) return free(account), NULL;
        account->key = key;
    }
    account->uploads++;
    return account;
}

enum charge ledger_charge(struct ledger *ledger, struct account *account, size_t had, size_t wanted) {
    size_t room = ledger_body_room(), extra = wanted - had;
    if (wanted > ledger_largest_body()) return CHARGE_NEVER;
    if (wanted > most_of(room - MIN(room, ledger->bytes - had))) return CHARGE_NO_ROOM;
    /* A sender may hold as much as it leaves free: one gets half, two get a third each, and a newcomer finds
     * room. */
    if (account->uploads > 1 && account->bytes + extra > room - ledger->bytes - extra)
        return CHARGE_OVER_SHARE;
    if (!memory_try_charge(MEMORY_REQUESTS, extra)) return CHARGE_NO_ROOM;
    ledger->bytes += extra;
    account->bytes += extra;
    return CHARGE_OK;
}

void ledger_refund(struct ledger *ledger, struct account *account, size_t bytes) {
    memory_refund(MEMORY_REQUESTS, bytes);
    ledger->bytes -= bytes;
    account->bytes -= bytes;
}

void ledger_leave(struct ledger *ledger, struct account *account, size_t charged, bool taken) {
    ledger_refund(ledger, account, charged);
    if (taken) {
        ledger->active += !account->recent && charged;
        ledger->recent += charged;
        account->recent += charged;
    }
    if (--account->uploads || account->recent) return;
    map_remove(&ledger->accounts, account->key);
    free(account);
}

bool ledger_is_noisy(const struct ledger *ledger, const struct account *account) {
    return ledger->active > 1 &&
           account->recent > 4 * ((ledger->recent - account->recent) / (ledger->active - 1));
}

void ledger_age(struct ledger *ledger) {
    struct map kept = {0};
    if (ledger->accounts.count && !map_reserve(&kept, ledger->accounts.count)) return;
    ledger->recent = ledger->active = 0;
    MAP_EACH(entry, &ledger->accounts) {
        struct account *account = entry->pointer;
        account->recent /= 2;
        ledger->recent += account->recent;
        ledger->active += account->recent > 0;
        if (account->recent || account->uploads)
            map_put_pointer(&kept, account->key, account);
        else
            free(account);
    }
    map_free(&ledger->accounts);
    ledger->accounts = kept;
}

void ledger_free(struct ledger *ledger) {
    MAP_EACH(entry, &ledger->accounts) free(entry->pointer);
    map_free(&ledger->accounts);
}
