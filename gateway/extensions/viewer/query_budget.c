#include "extensions/viewer/query_budget.h"

#include "base/text.h"
#include "pipeline/api/memory.h"

#include <malloc.h>
#include <stdatomic.h>

#define GRANT_STEP (256 * KIB)
#define LIBRARY_BYTES MIB /* For SQLite's cache and zstd's tables, which the meter does not see. */
#define SERVER_COPIES 2   /* The server keeps a reply, and copies it into its connection's output. */
#define LARGE_ANSWER (256 * KIB)
#define WORTH_TRIMMING (8 * MIB)

static atomic_size_t charged, charged_for_answers;

/* Uploads always keep a quarter of the share. */
size_t query_budget_limit(void) {
    return memory_limit(MEMORY_REQUESTS) / 4 * 3;
}

static bool charge(size_t bytes) {
    if (atomic_fetch_add(&charged, bytes) + bytes <= query_budget_limit() &&
        memory_try_charge(MEMORY_REQUESTS, bytes))
        return true;
    charged -= bytes;
    return false;
}

static void refund(size_t bytes) {
    charged -= bytes;
    memory_refund(MEMORY_REQUESTS, bytes);
}

static bool grant(struct heap_meter *meter, size_t bytes) {
    struct query_budget *budget = (struct query_budget *)meter;
    size_t limit = query_budget_limit(), wanted = MIN(bytes + GRANT_STEP, limit);
    if (budget->shortage) return false;
    if (bytes > limit)
        budget->shortage = SHORTAGE_TOTAL;
    else if (!charge(wanted - meter->granted))
        budget->shortage = SHORTAGE_SHARED;
    else
        meter->granted = wanted;
    return !budget->shortage;
}

void query_budget_start(struct query_budget *budget) {
    budget->meter = (struct heap_meter){.used = LIBRARY_BYTES, .request = grant};
    heap_meter_set(&budget->meter);
}

void query_budget_stop(void) {
    heap_meter_set(NULL);
}

/* What the query has freed would stay in this thread's heap, while the next thread took as much again. */
static void lower_grant(struct query_budget *budget, size_t bytes) {
    if (budget->meter.granted - bytes >= WORTH_TRIMMING) malloc_trim(0);
    refund(budget->meter.granted - bytes);
    budget->meter.granted = bytes;
}

static void settle_answer(struct request *request) {
    size_t bytes = (uintptr_t)request->account;
    charged_for_answers -= bytes;
    refund(bytes);
}

bool query_budget_charge_answer(struct query_budget *budget, struct request *request, size_t size,
                                struct error *err) {
    size_t kept = SERVER_COPIES * size, wanted = kept + size;
    if (wanted > budget->meter.granted && !grant(&budget->meter, wanted)) return false;
    /* Downloads that stall must leave room for the page's own queries. */
    size_t most_for_answers = query_budget_limit() / (SERVER_COPIES + 1) * SERVER_COPIES;
    if (atomic_fetch_add(&charged_for_answers, kept) + kept > most_for_answers && size >= LARGE_ANSWER) {
        charged_for_answers -= kept;
        return error_set(err, ERROR_RETRYABLE,
                         "downloads that are still under way take the memory for answers; ask again later");
    }
    budget->meter.granted -= kept;
    lower_grant(budget, size);
    request->account = (void *)(uintptr_t)kept; /* NOLINT(performance-no-int-to-ptr): it is never followed. */
    request->settle = settle_answer;
    return true;
}

bool query_budget_explain(const struct query_budget *budget, struct error *err) {
    if (budget->shortage == SHORTAGE_SHARED)
        return error_set(err, ERROR_RETRYABLE,
                         "other requests take the memory that this query needs; ask again later, or raise "
                         "service.memory_budget");
    return error_set(
        err, ERROR_TOO_LARGE,
        "the query needs more than the %s that queries may take of service.memory_budget; select "
        "less, raise that, or use `profgate query`",
        size_text(query_budget_limit()).text);
}

void query_budget_refund(struct query_budget *budget) {
    lower_grant(budget, 0);
    *budget = (struct query_budget){0};
}
