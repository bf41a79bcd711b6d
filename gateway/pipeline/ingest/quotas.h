/* pipeline/ingest/quotas.h: what each client has in flight and has sent lately, so that the noisy one is
 * refused first. Threads: the loop's. A zeroed `struct quotas` is ready. */
#pragma once

#include "base/map.h"
#include "pipeline/dispatch/workers.h"

struct client_quota {
    uint64_t key;
    size_t requests, bytes; /* In flight. */
    size_t recent;          /* Bytes taken, halved every second. */
    struct client_queue client_queue;
};

struct quotas {
    struct map by_client;
    size_t bytes, recent;
    size_t active; /* Clients with recent bytes. */
};

enum charge { CHARGE_OK, CHARGE_OVER_SHARE, CHARGE_NO_ROOM, CHARGE_NEVER };

size_t quotas_body_room(void); /* The rest of the requests' share is left for unpacking them. */
size_t quotas_largest_body(void);

struct client_quota *quotas_enter(struct quotas *quotas,
                                  const char *sender); /* For one request. NULL without memory. */
enum charge quotas_charge(struct quotas *quotas, struct client_quota *quota, size_t had, size_t wanted);
void quotas_refund(struct quotas *quotas, struct client_quota *quota, size_t bytes);
void quotas_leave(struct quotas *quotas, struct client_quota *quota, size_t charged, bool taken);

bool quotas_is_noisy(const struct quotas *quotas, const struct client_quota *quota);
void quotas_age(struct quotas *quotas); /* Once a second. */
void quotas_free(struct quotas *quotas);
