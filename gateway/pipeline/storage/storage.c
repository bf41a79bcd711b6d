#include "pipeline/storage/storage.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "net/background.h"
#include "pipeline/storage/queue_folder.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Writes and removals wait this long for others to share a commit with, which costs as much as decoding a
 * fifth of a chunk. After a crash, the removals that waited are the duplicates. */
#define COMMIT_DELAY_NS (20 * NS_PER_MS)
#define MOST_DELAYED_BYTES (2 * MIB)
#define UPKEEP_NS NS_PER_S
#define BUSY_SLACK (64 * MIB)
#define REMOVALS_IN_A_TIGHT_COMMIT 64
#define HIGHEST_PERCENT 1000

/* The bounds of a size that follows the disk. The whole file is checked at each start, which sets the upper.
 */
#define LEAST_AUTOMATIC_SIZE (64 * KIB)
#define MOST_AUTOMATIC_SIZE (8 * GIB)
/* The write-ahead log, and the reserve that lets it grow on a full disk. Small disks get less of both. */
#define LOG_SIZE (4 * MIB)
#define LEAST_LOG_SIZE (256 * KIB)

struct removal {
    int64_t id;
    size_t size;
};

struct removals {
    VECTOR(struct removal) list;
};

struct storage {
    size_t references;
    struct storage *next_open;
    char directory[PATH_MAX], source[160];
    int folder_fd;
    bool has_thread, journal_claimed, is_deleted_when_closed;
    atomic_bool follows_disk;
    size_t log_size;
    pthread_t thread;
    atomic_size_t bytes, max_size; /* `bytes` has the writes that wait as well. */
    size_t committed_bytes;
    _Atomic int64_t unqueued_bytes;
    _Atomic uint64_t epoch, failures, commits;
    atomic_bool failing;

    pthread_mutex_t file_lock;
    struct queue_file *file;

    pthread_mutex_t lock; /* For the rest. */
    pthread_cond_t work, drained;
    struct storage_write *first, *last;
    struct removals removals;
    int64_t last_id;
    int64_t commit_due_ns; /* INT64_MAX while nothing waits. */
    size_t delayed_bytes;
    uint64_t rounds; /* Of the writer, each of which takes all that waits. */
    bool writing, closing;
    struct error failure;
};

static struct storage *open_storages;

static void note_failure(struct storage *storage, const struct error *why) {
    pthread_mutex_lock(&storage->lock);
    storage->failure = *why;
    error_wrap(&storage->failure, "cannot write to %s", storage->directory);
    pthread_mutex_unlock(&storage->lock);
    storage->epoch++;
    storage->failures++;
    if (!atomic_exchange(&storage->failing, true))
        log_error(storage->source,
                  "cannot write to %s: %s. Senders are asked to retry; free some space, or mend the disk",
                  storage->directory, why->text);
    queue_folder_give_up_reserve(storage->folder_fd);
}

static size_t without_unqueued(const struct storage *storage, size_t bytes) {
    return (size_t)MAX((int64_t)bytes - storage->unqueued_bytes, 0);
}

/* Half of what the data could have, so that the queue never fills a disk that others need too. */
static void follow_disk(struct storage *storage, size_t own_bytes) {
    struct statvfs disk;
    if (!storage->follows_disk || fstatvfs(storage->folder_fd, &disk)) return;
    size_t room = (size_t)disk.f_bavail * disk.f_frsize + own_bytes;
    storage->max_size = MAX(MIN(room / 2, MOST_AUTOMATIC_SIZE), LEAST_AUTOMATIC_SIZE);
}

static bool reserve_space(const struct storage *storage, struct error *err) {
    return queue_folder_reserve(storage->folder_fd, 2 * storage->log_size, err);
}

static bool add_write(struct storage *storage, const struct storage_write *write, struct error *err) {
    bool ok = !write->record.kind || queue_file_add(storage->file, &write->record, err);
    for (size_t i = 0; ok && i < write->digest_count; i++)
        ok = queue_file_add_digest(storage->file, write->digests[i], write->record.stored_ns, err);
    return ok;
}

/* It takes the last `count` removals off the list if it works. */
static bool commit(struct storage *storage, const struct storage_write *writes, struct removals *removals,
                   size_t count, struct error *err) {
    size_t kept = removals->list.count - count;
    pthread_mutex_lock(&storage->file_lock);
    bool ok = queue_file_begin(storage->file, err);
    for (size_t i = kept; ok && i < removals->list.count; i++)
        ok = queue_file_remove(storage->file, removals->list.items[i].id, err);
    for (const struct storage_write *write = writes; ok && write; write = write->next)
        ok = write->epoch != storage->epoch || add_write(storage, write, err);
    ok = ok && queue_file_commit(storage->file, err);
    if (!ok) queue_file_roll_back(storage->file);
    pthread_mutex_unlock(&storage->file_lock);
    while (ok && removals->list.count > kept) {
        size_t size = removals->list.items[--removals->list.count].size;
        storage->bytes -= size;
        storage->committed_bytes -= size;
    }
    storage->commits += ok;
    return ok;
}

static void write_group(struct storage *storage, struct storage_write *writes, struct removals *removals) {
    struct error err;
    if (!storage->failing && !commit(storage, writes, removals, removals->list.count, &err))
        note_failure(storage, &err);
    for (struct storage_write *write = writes, *next; write; write = next) {
        next = write->next;
        bool ok = !storage->failing && write->epoch == storage->epoch;
        if (ok)
            storage->committed_bytes += record_size(&write->record);
        else
            storage->bytes -= record_size(&write->record);
        write->done(write->context, ok ? NULL : &storage->failure);
    }
    follow_disk(storage, without_unqueued(storage, storage->committed_bytes));
}

static bool shrink(struct storage *storage, size_t slack, struct error *err) {
    pthread_mutex_lock(&storage->file_lock);
    bool ok = queue_file_keep_digests(storage->file, STORAGE_MOST_DIGESTS, err) &&
              queue_file_shrink(storage->file, slack, err);
    pthread_mutex_unlock(&storage->file_lock);
    return ok;
}

/* With the reserve given up there is room to delete, which makes room to go on. */
static void try_to_recover(struct storage *storage, struct removals *removals) {
    struct error err;
    shrink(storage, 0, &err);
    while (removals->list.count &&
           commit(storage, NULL, removals, MIN(removals->list.count, REMOVALS_IN_A_TIGHT_COMMIT), &err)) {
    }
    if (removals->list.count || !shrink(storage, 0, &err) || !reserve_space(storage, &err)) return;
    storage->epoch++;
    storage->failing = false;
    log_info(storage->source, "%s takes writes again", storage->directory);
}

static void keep_up(struct storage *storage, struct removals *removals, bool busy) {
    struct error err;
    size_t slack = busy ? BUSY_SLACK : MIB;
    if (storage->follows_disk) slack = MIN(slack, storage->max_size / 4);
    if (storage->failing)
        try_to_recover(storage, removals);
    else if (!shrink(storage, slack, &err))
        note_failure(storage, &err);
    follow_disk(storage, without_unqueued(storage, storage->committed_bytes));
}

/* Removals that could not be committed stay in `own`. */
static void take_removals(struct storage *storage, struct removals *own) {
    if (!VECTOR_RESERVE(&own->list, storage->removals.list.count)) return;
    VECTOR_EACH(removal, &storage->removals.list) own->list.items[own->list.count++] = *removal;
    storage->removals.list.count = 0;
}

static void *run_writer(void *context) {
    struct storage *storage = context;
    struct removals removals = {0};
    int64_t upkeep_ns = clock_monotonic_ns() + UPKEEP_NS;
    bool busy = false;
    pthread_mutex_lock(&storage->lock);
    while (!storage->closing || storage->first || storage->removals.list.count) {
        int64_t due_ns = MIN(upkeep_ns, storage->commit_due_ns);
        if (!storage->closing && clock_monotonic_ns() < due_ns) {
            condition_wait_until(&storage->work, &storage->lock, due_ns);
            continue;
        }
        storage->commit_due_ns = INT64_MAX;
        storage->delayed_bytes = 0;
        struct storage_write *writes = storage->first;
        storage->first = storage->last = NULL;
        take_removals(storage, &removals);
        storage->writing = true;
        pthread_mutex_unlock(&storage->lock);

        busy |= writes != NULL;
        if (writes || removals.list.count) write_group(storage, writes, &removals);
        if (clock_monotonic_ns() >= upkeep_ns) {
            keep_up(storage, &removals, busy);
            upkeep_ns = clock_monotonic_ns() + UPKEEP_NS;
            busy = false;
        }

        pthread_mutex_lock(&storage->lock);
        storage->writing = false;
        storage->rounds++;
        pthread_cond_broadcast(&storage->drained);
    }
    pthread_mutex_unlock(&storage->lock);
    keep_up(storage, &removals, false);
    VECTOR_FREE(&removals.list);
    return NULL;
}

static bool count_record(void *context, const struct record *record, struct error *err) {
    (void)err;
    struct storage *storage = context;
    storage->bytes += record_size(record);
    storage->committed_bytes += record_size(record);
    if (record->kind == RECORD_EXPORT) storage->unqueued_bytes += (int64_t)record_size(record);
    storage->last_id = record->id;
    return true;
}

static bool configure(struct storage *storage, const struct storage_settings *settings, struct error *err) {
    storage->follows_disk = !settings->max_size;
    storage->max_size = settings->max_size ? (size_t)settings->max_size : MOST_AUTOMATIC_SIZE;
    pthread_mutex_lock(&storage->file_lock);
    bool ok = queue_file_set_fsync(storage->file, settings->fsync, err);
    pthread_mutex_unlock(&storage->file_lock);
    return ok;
}

static bool open_folder(struct storage *storage, const struct storage_settings *settings, struct error *err) {
    if (storage->folder_fd < 0)
        storage->folder_fd = queue_folder_lock(storage->directory, settings->timeout_ns, err);
    if (storage->folder_fd < 0) return false;
    queue_folder_give_up_reserve(storage->folder_fd);
    if (!(storage->file = queue_folder_open_file(storage->directory, storage->source, err))) return false;
    if (!configure(storage, settings, err) ||
        !storage_list(storage, (struct record_visitor){count_record, storage}, err))
        return error_wrap(err, "%s", storage->directory);
    follow_disk(storage, storage->committed_bytes);
    storage->log_size = LOG_SIZE;
    if (storage->follows_disk) storage->log_size = MAX(MIN(storage->max_size / 16, LOG_SIZE), LEAST_LOG_SIZE);
    if (!queue_file_set_log_size(storage->file, storage->log_size, err))
        return error_wrap(err, "%s", storage->directory);
    if (!reserve_space(storage, err)) {
        /* With nothing stored, the gateway does better without a folder that takes no writes. */
        if (storage->follows_disk && !storage->bytes) return error_wrap(err, "%s", storage->directory);
        note_failure(storage, err);
    }
    return storage->has_thread = thread_start(&storage->thread, "storage", run_writer, storage, err);
}

static bool find_directory(const struct storage_settings *settings, char directory[PATH_MAX],
                           struct error *err) {
    if (settings->create_directory && !file_make_folders(settings->directory, 0700, err)) return false;
    if (realpath(settings->directory, directory)) return true;
    if (errno != ENOENT) return error_errno(err, "cannot open %s", settings->directory);
    return error_set(err, ERROR_INPUT, "%s does not exist; make it, or set create_directory: true",
                     settings->directory);
}

struct opening {
    struct storage *storage;
    const struct storage_settings *settings;
    struct error *err;
    bool ok;
};

static void open_in_background(void *context) {
    struct opening *opening = context;
    opening->ok = open_folder(opening->storage, opening->settings, opening->err);
}

struct storage *storage_open_locked(struct loop *loop, const struct storage_settings *settings, int folder_fd,
                                    const char *source, struct error *err) {
    struct storage *storage = calloc(1, sizeof *storage);
    if (!storage) {
        if (folder_fd >= 0) close(folder_fd);
        error_no_memory(err);
        return NULL;
    }
    storage->references = 1;
    storage->commit_due_ns = INT64_MAX;
    storage->folder_fd = folder_fd;
    snprintf(storage->directory, sizeof storage->directory, "%s", settings->directory);
    snprintf(storage->source, sizeof storage->source, "%s", source);
    pthread_mutex_init(&storage->lock, NULL);
    pthread_mutex_init(&storage->file_lock, NULL);
    condition_init(&storage->work);
    condition_init(&storage->drained);
    storage->next_open = open_storages;
    open_storages = storage;
    struct opening opening = {.storage = storage, .settings = settings, .err = err};
    background_run(loop, open_in_background, &opening);
    if (opening.ok) return storage;
    storage_release(storage);
    return NULL;
}

struct storage *storage_open(struct loop *loop, const struct storage_settings *settings, const char *source,
                             struct error *err) {
    char directory[PATH_MAX];
    if (!find_directory(settings, directory, err)) return NULL;
    for (struct storage *open = open_storages; open; open = open->next_open)
        if (strcmp(open->directory, directory) == 0)
            return configure(open, settings, err) ? storage_retain(open) : NULL;
    struct storage_settings resolved = *settings;
    resolved.directory = directory;
    return storage_open_locked(loop, &resolved, -1, source, err);
}

struct storage *storage_retain(struct storage *storage) {
    if (storage) storage->references++;
    return storage;
}

void storage_release(struct storage *storage) {
    if (!storage || --storage->references) return;
    pthread_mutex_lock(&storage->lock);
    storage->closing = true;
    pthread_cond_signal(&storage->work);
    pthread_mutex_unlock(&storage->lock);
    if (storage->has_thread) pthread_join(storage->thread, NULL);
    if (storage->file) queue_folder_give_up_reserve(storage->folder_fd);
    queue_file_close(storage->file);
    if (storage->is_deleted_when_closed && !storage->bytes) unlinkat(storage->folder_fd, QUEUE_FILE_NAME, 0);
    if (storage->folder_fd >= 0) close(storage->folder_fd);
    struct storage **link = &open_storages;
    while (*link != storage) link = &(*link)->next_open;
    *link = storage->next_open;
    VECTOR_FREE(&storage->removals.list);
    free(storage);
}

void storage_delete_when_closed(struct storage *storage) {
    storage->is_deleted_when_closed = true;
}

const char *storage_directory(const struct storage *storage) {
    return storage->directory;
}

const char *storage_name(const struct storage *storage) {
    return storage->source;
}

size_t storage_bytes(const struct storage *storage) {
    return storage->bytes;
}

size_t storage_used(const struct storage *storage) {
    return storage->follows_disk ? without_unqueued(storage, storage->bytes) : storage->bytes;
}

void storage_add_unqueued(struct storage *storage, int64_t bytes) {
    storage->unqueued_bytes += bytes;
}

size_t storage_max_size(const struct storage *storage) {
    return storage->max_size;
}

bool storage_follows_disk(const struct storage *storage) {
    return storage->follows_disk;
}

uint64_t storage_epoch(const struct storage *storage) {
    return storage->epoch;
}

/* With the lock. */
static void commit_within(struct storage *storage, int64_t delay_ns) {
    int64_t due_ns = clock_monotonic_ns() + delay_ns;
    if (due_ns >= storage->commit_due_ns) return;
    storage->commit_due_ns = due_ns;
    pthread_cond_signal(&storage->work);
}

void storage_submit(struct storage *storage, struct storage_write *write) {
    write->next = NULL;
    write->record.stored_ns = clock_epoch_ns();
    storage->bytes += record_size(&write->record);
    pthread_mutex_lock(&storage->lock);
    write->record.id = ++storage->last_id;
    *(storage->last ? &storage->last->next : &storage->first) = write;
    storage->last = write;
    storage->delayed_bytes += record_size(&write->record);
    bool may_wait = !write->is_urgent && storage->delayed_bytes < MOST_DELAYED_BYTES;
    commit_within(storage, may_wait ? COMMIT_DELAY_NS : 0);
    pthread_mutex_unlock(&storage->lock);
}

void storage_remove(struct storage *storage, int64_t id, size_t size) {
    pthread_mutex_lock(&storage->lock);
    commit_within(storage, COMMIT_DELAY_NS);
    bool noted = VECTOR_PUSH(&storage->removals.list, (struct removal){id, size});
    pthread_mutex_unlock(&storage->lock);
    if (!noted)
        log_warn(storage->source, "out of memory: a record stays stored, and is sent again after a restart");
}

void storage_wait(struct storage *storage) {
    pthread_mutex_lock(&storage->lock);
    if (storage->first) commit_within(storage, 0);
    /* Later writes must not keep the caller waiting. */
    uint64_t round = storage->rounds + storage->writing + (storage->first != NULL);
    while (storage->rounds < round) pthread_cond_wait(&storage->drained, &storage->lock);
    pthread_mutex_unlock(&storage->lock);
}

unsigned storage_percent_full(struct storage *storage, struct error *why) {
    if (storage->failing) {
        pthread_mutex_lock(&storage->lock);
        if (why) *why = storage->failure;
        pthread_mutex_unlock(&storage->lock);
        return HIGHEST_PERCENT;
    }
    size_t bytes = storage_used(storage), max_size = storage->max_size;
    if (why && storage->follows_disk)
        error_set(why, ERROR_RETRYABLE, "the state folder holds %s, and its share of the disk is %s",
                  size_text(bytes).text, size_text(max_size).text);
    else if (why)
        error_set(why, ERROR_RETRYABLE, "%s holds %s of its max_size, %s", storage->source,
                  size_text(bytes).text, size_text(max_size).text);
    return (unsigned)MIN(bytes * 100 / max_size, HIGHEST_PERCENT);
}

bool storage_list(struct storage *storage, struct record_visitor visitor, struct error *err) {
    pthread_mutex_lock(&storage->file_lock);
    bool ok = queue_file_list(storage->file, visitor, err);
    pthread_mutex_unlock(&storage->file_lock);
    return ok;
}

bool storage_get(struct storage *storage, int64_t id, struct record_visitor visitor, struct error *err) {
    pthread_mutex_lock(&storage->file_lock);
    bool ok = queue_file_get(storage->file, id, visitor, err);
    pthread_mutex_unlock(&storage->file_lock);
    return ok || error_wrap(err, "%s/" QUEUE_FILE_NAME, storage->directory);
}

bool storage_digests(struct storage *storage, int64_t since_ns, void (*visit)(void *context, uint64_t digest),
                     void *context, struct error *err) {
    pthread_mutex_lock(&storage->file_lock);
    bool ok = queue_file_digests(storage->file, since_ns, visit, context, err);
    pthread_mutex_unlock(&storage->file_lock);
    return ok;
}

bool storage_claim_journal(struct storage *storage) {
    bool first = !storage->journal_claimed;
    storage->journal_claimed = true;
    return first;
}

void storage_collect(struct storage *storage, struct metrics_page *page) {
    static const struct metric bytes = {"profgate_storage_bytes",
                                        "Queued and journaled data in the queue file.", true},
                               limit = {"profgate_storage_limit_bytes", "With this much, it is full.", true},
                               commits = {"profgate_storage_commits", "Transactions committed.", false},
                               failures = {"profgate_storage_failures",
                                           "Writes to the queue file that failed.", false};
    metrics_add(page, &bytes, NULL, NULL, (double)storage->bytes);
    metrics_add(page, &limit, NULL, NULL, (double)storage->max_size);
    metrics_add(page, &commits, NULL, NULL, (double)storage->commits);
    metrics_add(page, &failures, NULL, NULL, (double)storage->failures);
}
