/* extensions/viewer/query_budget.h: charges the memory of queries, and of answers that are not yet sent, to
 * the requests' share of the memory budget. All viewers of a process share one limit. Any thread. */
#pragma once

#include "base/error.h"
#include "base/heap_meter.h"
#include "net/server/request.h"

enum query_shortage {
    SHORTAGE_NONE,
    SHORTAGE_SHARED, /* Other requests hold the memory now. */
    SHORTAGE_TOTAL,  /* The query needs more than the limit. */
};

/* A zeroed one has no charge. */
struct query_budget {
    struct heap_meter meter; /* First, so that its address leads to the rest. */
    enum query_shortage shortage;
};

size_t query_budget_limit(void);

/* Between these two, the calling thread's allocations are charged, and fail once there is no room. The charge
 * stays at its peak. */
void query_budget_start(struct query_budget *budget);
void query_budget_stop(void);

/* Keeps a charge for an answer of that size until the request is freed, and for the query's own copy until
 * query_budget_refund(). False if there is no room: then `shortage` is set, or else `err`. */
bool query_budget_charge_answer(struct query_budget *budget, struct request *request, size_t size,
                                struct error *err);

/* The shortage. Gives false. */
bool query_budget_explain(const struct query_budget *budget, struct error *err);
void query_budget_refund(struct query_budget *budget); /* Leaves it zeroed. */
