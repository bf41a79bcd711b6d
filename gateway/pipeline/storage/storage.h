/* pipeline/storage/storage.h: a queue file with a thread that commits writes in groups. It is the `state` of
 * a file_storage extension, or lies in the gateway's state folder. Ownership: counted, on the loop thread.
 * The rest may be called from any thread. */
#pragma once

#include "pipeline/api/metrics.h"
#include "pipeline/storage/queue_file.h"

#define STORAGE_MOST_DIGESTS 262144

struct storage_settings {
    const char *directory;
    bool create_directory, fsync;
    int64_t timeout_ns;
    int64_t max_size; /* 0 to follow the free space of the disk. */
};

struct storage;

struct loop;

/* A directory that this process has open gives the same storage, with the new settings. Both check the whole
 * file, and may run the loop meanwhile, so call them from outside loop_run(). */
struct storage *storage_open(struct loop *loop, const struct storage_settings *settings, const char *source,
                             struct error *err);
/* Takes `folder_fd`, which has the directory's lock already. */
struct storage *storage_open_locked(struct loop *loop, const struct storage_settings *settings, int folder_fd,
                                    const char *source, struct error *err);
struct storage *storage_retain(struct storage *storage);
void storage_release(struct storage *storage); /* Accepts NULL. The last commits what is waiting. */
void storage_delete_when_closed(struct storage *storage); /* Its file, if it is empty then. */

const char *storage_directory(const struct storage *storage);
const char *storage_name(const struct storage *storage); /* The `source` that it was opened with. */
size_t storage_bytes(const struct storage *storage);
/* What counts against its size. One that follows the disk leaves out the export requests that no queue has: a
 * removed exporter's backlog takes room as another program's files do, and must not keep the storage full for
 * good.
 */
size_t storage_used(const struct storage *storage);
void storage_add_unqueued(struct storage *storage,
                          int64_t bytes); /* At first, all export requests are unqueued. */
size_t storage_max_size(const struct storage *storage);
bool storage_follows_disk(const struct storage *storage);

/* Part of the caller's own struct. Writes are committed in the order submitted. */
struct storage_write {
    struct record record; /* RECORD_NONE only waits for earlier writes. It gets its ID and time here. */
    const uint64_t *digests;
    size_t digest_count;
    /* storage_epoch() from before the earlier writes that this one vouches for. In a later epoch, it fails.
     */
    uint64_t epoch;
    bool is_urgent; /* Any other waits a moment for more writes to share its commit. */
    void (*done)(void *context,
                 const struct error *failure); /* On the storage's thread. NULL means committed. */
    void *context;
    struct storage_write *next;
};

uint64_t storage_epoch(const struct storage *storage); /* Changes at each failure, and at each recovery. */
void storage_submit(struct storage *storage, struct storage_write *write);
void storage_remove(struct storage *storage, int64_t id, size_t size); /* Soon; it outlasts a full disk. */
void storage_wait(struct storage *storage);                            /* Until the writes so far are done. */

/* Far above 100 while writes fail. `why` may be NULL. */
unsigned storage_percent_full(struct storage *storage, struct error *why);

/* As their namesakes in queue_file.h. A visitor must not call into the storage. */
bool storage_list(struct storage *storage, struct record_visitor visitor, struct error *err);
bool storage_get(struct storage *storage, int64_t id, struct record_visitor visitor, struct error *err);
bool storage_digests(struct storage *storage, int64_t since_ns, void (*visit)(void *context, uint64_t digest),
                     void *context, struct error *err);

/* True once: whoever gets that replays the journal. */
bool storage_claim_journal(struct storage *storage);

void storage_collect(struct storage *storage, struct metrics_page *page);
