#include "pipeline/api/ticket.h"

#include "base/vector.h"

#include <assert.h>
#include <stdatomic.h>

/* Both kinds of reference share one counter, so that one read sees them at the same moment. */
#define COMMIT_REFERENCE (UINT64_C(1) << 32)

/* Either a request's own, or a merged one that stands for several. Those never nest, so a release never goes
 * deep. */
struct ticket {
    _Atomic uint64_t references;
    void (*settled)(void *context);
    void (*failed)(void *context, const struct error *why);
    void *context;
    const struct partition *partition;
    bool paced, awaited;
    VECTOR(struct ticket *) members;
};

struct ticket *ticket_new(void (*settled)(void *context), void *context) {
    struct ticket *ticket = malloc(sizeof *ticket);
    if (ticket) *ticket = (struct ticket){.references = 1, .settled = settled, .context = context};
    return ticket;
}

struct ticket *ticket_retain(struct ticket *ticket) {
    if (ticket) atomic_fetch_add_explicit(&ticket->references, 1, memory_order_relaxed);
    return ticket;
}

struct ticket *ticket_retain_for_commit(struct ticket *ticket) {
    if (ticket) atomic_fetch_add(&ticket->references, COMMIT_REFERENCE);
    return ticket;
}

static void release(struct ticket *ticket, uint64_t reference) {
    if (!ticket) return;
    uint64_t before = atomic_fetch_sub(&ticket->references, reference);
    assert(before >= reference);
    if (before > reference) return;
    if (ticket->settled) ticket->settled(ticket->context);
    VECTOR_EACH(member, &ticket->members) ticket_release(*member);
    VECTOR_FREE(&ticket->members);
    free(ticket);
}

void ticket_release(struct ticket *ticket) {
    release(ticket, 1);
}

void ticket_release_after_commit(struct ticket *ticket) {
    release(ticket, COMMIT_REFERENCE);
}

bool ticket_is_held(const struct ticket *ticket) {
    return ticket && atomic_load(&ticket->references) % COMMIT_REFERENCE > 1;
}

bool ticket_is_shared(const struct ticket *ticket) {
    return ticket && atomic_load(&ticket->references) > 1;
}

void ticket_mark_paced(struct ticket *ticket) {
    assert(!ticket_is_shared(ticket));
    if (ticket) ticket->paced = true;
}

bool ticket_is_paced(const struct ticket *ticket) {
    return ticket && ticket->paced;
}

void ticket_mark_awaited(struct ticket *ticket, void (*failed)(void *context, const struct error *why)) {
    if (!ticket) return;
    ticket->awaited = true;
    ticket->failed = failed;
}

bool ticket_is_awaited(const struct ticket *ticket) {
    return ticket && ticket->awaited;
}

void ticket_fail(const struct ticket *ticket, const struct error *why) {
    if (!ticket_is_awaited(ticket)) return;
    if (ticket->failed) ticket->failed(ticket->context, why);
    VECTOR_EACH(member, &ticket->members) ticket_fail(*member, why);
}

void ticket_set_partition(struct ticket *ticket, const struct partition *partition) {
    if (ticket) ticket->partition = partition;
}

const struct partition *ticket_partition(const struct ticket *ticket) {
    return ticket ? ticket->partition : NULL;
}

static bool add_members(struct ticket *merged, struct ticket *ticket) {
    bool many = ticket->members.count;
    size_t count = many ? ticket->members.count : 1;
    if (!VECTOR_RESERVE(&merged->members, count)) return false;
    merged->paced |= ticket->paced;
    merged->awaited |= ticket->awaited;
    merged->partition =
        !merged->members.count || merged->partition == ticket->partition ? ticket->partition : NULL;
    for (size_t i = 0; i < count; i++) {
        struct ticket *member = many ? ticket->members.items[i] : ticket;
        bool repeats = merged->members.count && merged->members.items[merged->members.count - 1] == member;
        if (!repeats) merged->members.items[merged->members.count++] = ticket_retain(member);
    }
    return true;
}

bool ticket_merge(struct ticket **into, struct ticket *other) {
    if (!other || *into == other) return true;
    if (!*into) {
        *into = ticket_retain(other);
        return true;
    }
    if ((*into)->members.count && !ticket_is_shared(*into)) return add_members(*into, other);
    struct ticket *merged = ticket_new(NULL, NULL);
    if (!merged || !add_members(merged, *into) || !add_members(merged, other)) {
        ticket_release(merged);
        return false;
    }
    ticket_release(*into);
    *into = merged;
    return true;
}
