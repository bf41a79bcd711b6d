/* pipeline/api/ticket.h: says when all the data of a request has left.
 *
 * A request gets a ticket if something waits for that: the journal, a source that keeps its place, or a
 * reply. Whatever holds the request's data, or data made from it, keeps a reference until that is sent,
 * durably queued or counted as dropped. Where data is merged, so are its tickets.
 *
 * States. A ticket is held while a processor or a queue in memory has a reference. It is committing while
 * only writes to a queue file have one. It settles at the last release, exactly once.
 *
 * Costs. A reference is one atomic addition. A merge adds a pointer for each request that it stands for.
 *
 * Threads. Any thread may call, and there is no lock. The `settled` hook may run under a shard's or a queue's
 * lock, so it only posts a task. Every function accepts NULL, which is the ticket of data that nobody tracks.
 */
#pragma once

#include "base/error.h"

struct partition;
struct ticket;

/* `settled` runs at the last release, on that thread. NULL when memory runs out. */
struct ticket *ticket_new(void (*settled)(void *context), void *context);
struct ticket *ticket_retain(struct ticket *ticket);
void ticket_release(struct ticket *ticket);

/* For merged data: makes `*into` stand for `other` as well. It takes a reference of its own to `other`.
 * False when memory runs out, with `*into` as it was. */
bool ticket_merge(struct ticket **into, struct ticket *other);

/* A reference for data that is on its way into a queue file. It does not count for ticket_is_held(). */
struct ticket *ticket_retain_for_commit(struct ticket *ticket);
void ticket_release_after_commit(struct ticket *ticket);

bool ticket_is_shared(const struct ticket *ticket); /* Whether anything but the caller has a reference. */
bool ticket_is_held(const struct ticket *ticket);   /* The same, but for references that await a commit. */

/* A paced source waits for its data to settle, and can send it again: no queue may drop that data for room.
 * Mark a ticket before it is shared. A merged ticket is paced if any of its parts is. */
void ticket_mark_paced(struct ticket *ticket);
bool ticket_is_paced(const struct ticket *ticket);

/* The reply to an awaited request waits until its ticket settles. ticket_fail() tells each such request that
 * the ticket stands for that its data did not arrive. Mark a ticket before it is shared. */
void ticket_mark_awaited(struct ticket *ticket, void (*failed)(void *context, const struct error *why));
bool ticket_is_awaited(const struct ticket *ticket);
void ticket_fail(const struct ticket *ticket, const struct error *why);

/* The partition that all of the data came from, or NULL. Set it before the ticket is shared. */
void ticket_set_partition(struct ticket *ticket, const struct partition *partition);
const struct partition *ticket_partition(const struct ticket *ticket);
