/* pipeline/ingest/quotas.h: what each sender has in flight and has sent lately, so that the noisy one is
 * refused first. Threads: the loop's. A zeroed ledger is ready. */
#pragma once

#include "base/map.h"
#include "pipeline/dispatch/workers.h"

struct account {
    uint64_t key;
    size_t uploads, bytes; /* In flight. */
    size_t recent;         /* Bytes taken, halved every second. */
    struct lane lane;
};

struct ledger {
    struct map accounts;
    size_t bytes, recent;
    size_t active; /* Accounts with recent bytes. */
};

enum charge { CHARGE_OK, CHARGE_OVER_SHARE, CHARGE_NO_ROOM, CHARGE_NEVER };

size_t ledger_body_room(void); /* The rest of the requests' share is left for unpacking them. */
size_t ledger_largest_body(void);

struct account *ledger_enter(struct ledger *ledger,
                             const char *sender); /* For one upload. NULL without memory. */
enum charge ledger_charge(struct ledger *ledger, struct account *account, size_t had, size_t wanted);
void ledger_refund(struct ledger *ledger, struct account *account, size_t bytes);
void ledger_leave(struct ledger *ledger, struct account *account, size_t charged, bool taken);

bool ledger_is_noisy(const struct ledger *ledger, const struct account *account);
void ledger_age(struct ledger *ledger); /* Once a second. */
void ledger_free(struct ledger *ledger);
