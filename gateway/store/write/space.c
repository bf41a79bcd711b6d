/* Divides the store's limit between the database and its write-ahead log, and keeps the log within its part.
 *
 * SQLite starts its log over only at a moment when no reader uses it, and by itself never waits for one. So
 * the writer does the checkpoints, and waits. Our own readers leave every few milliseconds (store/store.h).
 * While another program's reader stays, the log takes what the limit has left, and then new data waits in the
 * queue. */
#include "base/clock.h"
#include "base/text.h"
#include "store/write/writer_state.h"

#include <assert.h>
#include <sys/statvfs.h>

/* The log gets an eighth of the limit: at least a usual block's transaction, and at most
 * several large ones. */
#define LOG_DIVISOR 8
#define LEAST_LOG_SHARE ((int64_t)(256 * KIB))
#define MOST_LOG_SHARE ((int64_t)(64 * MIB))
#define USUAL_LOG_BYTES ((int64_t)(4 * MIB)) /* SQLite's own choice. A longer log slows readers down. */

/* SQLite's layout: each page in the log has a header, and the log's index grows a segment at a time. */
#define FRAME_HEADER_BYTES 24
#define INDEX_SEGMENT_BYTES ((int64_t)(32 * KIB))
#define LOG_BYTES_A_SEGMENT ((int64_t)(15 * MIB))

/* A quarter of the room on the disk stays free, up to this, since the exporter's queue may lie there too. */
#define DISK_RESERVE_DIVISOR 4
#define MOST_DISK_RESERVE ((int64_t)(1024 * MIB))

#define READER_PATIENCE_NS NS_PER_S
#define READER_POLL_MS 1

static int note_commit(void *context, sqlite3 *db, const char *name, int frames) {
    (void)db;
    (void)name;
    struct store_writer *writer = context;
    writer->log_bytes = (int64_t)frames * (store_format.page_size + FRAME_HEADER_BYTES);
    return SQLITE_OK;
}

void space_set_up(struct store_writer *writer) {
    /* Without a chunk size, SQLite ignores the hint of allocate_file(). */
    int chunk_size = store_format.page_size;
    sqlite3_file_control(writer->database.db, "main", SQLITE_FCNTL_CHUNK_SIZE, &chunk_size);
    writer->log_bytes = store_file_size(writer->path, "-wal");
    writer->blocked_log_bytes = 0;
    sqlite3_wal_hook(writer->database.db, note_commit, writer);
}

/* The room is never taken to be less than the store has once had. Else a program that fills the disk would
 * get all of the store's space, a quarter at a time. */
static int64_t disk_limit(struct store_writer *writer, int64_t files, int64_t available) {
    writer->largest_bytes = MAX(writer->largest_bytes, files);
    int64_t room = MAX(clamped_add(files, available), writer->largest_bytes);
    return MAX(room - MIN(room / DISK_RESERVE_DIVISOR, MOST_DISK_RESERVE), STORE_SMALLEST_SIZE);
}

static int64_t available_bytes(const char *path) {
    struct statvfs disk;
    if (statvfs(path, &disk) || !disk.f_blocks) return INT64_MAX;
    return clamped_multiply((int64_t)disk.f_bavail, (int64_t)disk.f_frsize);
}

static int64_t log_index_bytes(int64_t log_bytes) {
    return (log_bytes / LOG_BYTES_A_SEGMENT + 1) * INDEX_SEGMENT_BYTES;
}

bool space_measure(struct store_writer *writer, struct space *space, struct error *err) {
    int64_t pages, free_pages;
    if (!database_ask(&writer->database, "PRAGMA page_count", NULL, &pages, err) ||
        !database_ask(&writer->database, "PRAGMA freelist_count", NULL, &free_pages, err))
        return false;
    const char *path = writer->path;
    *space = (struct space){.size = pages * store_format.page_size,
                            .free = free_pages * store_format.page_size,
                            .damaged = store_file_size(path, STORE_DAMAGED_SUFFIX)};
    int64_t database_file = store_file_size(path, ""), log_file = store_file_size(path, "-wal");
    int64_t available = available_bytes(path);
    int64_t max_size = writer->retention.max_size ? writer->retention.max_size : INT64_MAX;
    space->files = database_file + log_file + store_file_size(path, "-shm") + space->damaged;
    space->limit = MIN(max_size, disk_limit(writer, space->files, available));
    space->is_disk_limit = space->limit < max_size;
    space->log_room = clamped_add(log_file, available);
    space->log_share = MIN(MAX(space->limit / LOG_DIVISOR, LEAST_LOG_SHARE), MOST_LOG_SHARE);
    /* On a disk that is full, new data can still take the place of old. */
    int64_t data_room = MAX(clamped_add(database_file + space->damaged, available), STORE_SMALLEST_SIZE);
    space->data_share = MIN(space->limit - space->log_share - log_index_bytes(space->log_share), data_room);
    return true;
}

/* Gives the database's file its new size before a commit, so that no full disk can keep the log out of it. */
static bool allocate_file(struct store_writer *writer, struct error *err) {
    int64_t pages;
    if (!database_ask(&writer->database, "PRAGMA page_count", NULL, &pages, err)) return false;
    sqlite3_int64 size = pages * store_format.page_size;
    return sqlite3_file_control(writer->database.db, "main", SQLITE_FCNTL_SIZE_HINT, &size) == SQLITE_OK ||
           error_set(err, ERROR_SYSTEM, "the file cannot grow to %s: the disk is full, or a quota is reached",
                     size_text((uint64_t)size).text);
}

bool writer_begin(struct store_writer *writer, struct error *err) {
    assert(sqlite3_get_autocommit(writer->database.db));
    int64_t version;
    if (!database_run(&writer->database, "BEGIN IMMEDIATE", NULL, err) ||
        !database_ask(&writer->database, "PRAGMA data_version", NULL, &version, err))
        return false;
    if (version != writer->data_version) symbol_tables_forget(&writer->symbols);
    writer->data_version = version;
    return true;
}

bool writer_end(struct store_writer *writer, bool ok, struct error *err) {
    if (ok && allocate_file(writer, err) && database_run(&writer->database, "COMMIT", NULL, err)) return true;
    database_roll_back(&writer->database);
    symbol_tables_forget(&writer->symbols);
    return false;
}

/* SQLite's own waiting sticks to one reader's lock, which queries that follow one another may never leave. */
static bool restart_log(struct store_writer *writer, int mode, int64_t patience_ns, struct error *err) {
    sqlite3 *db = writer->database.db;
    assert(sqlite3_get_autocommit(db));
    int64_t until_ns = clock_monotonic_ns() + patience_ns;
    sqlite3_busy_timeout(db, 0);
    int code = sqlite3_wal_checkpoint_v2(db, NULL, mode, NULL, NULL);
    while (code == SQLITE_BUSY && clock_monotonic_ns() < until_ns) {
        sqlite3_sleep(READER_POLL_MS);
        code = sqlite3_wal_checkpoint_v2(db, NULL, mode, NULL, NULL);
    }
    if (code == SQLITE_BUSY)
        error_set(err, ERROR_RETRYABLE,
                  "a program keeps a read transaction open, and the store's log has no more room; end that "
                  "program or its transaction");
    else if (code != SQLITE_OK)
        database_fail(&writer->database, err);
    sqlite3_busy_timeout(db, DATABASE_BUSY_TIMEOUT_MS);
    if (code != SQLITE_OK) return false;
    writer->log_bytes = 0;
    writer->blocked_log_bytes = 0;
    return true;
}

/* A log that keeps its file can be written on a disk that has filled up meanwhile, so old data
 * can still go. */
static int checkpoint_mode(const struct store_writer *writer, const struct space *space) {
    bool is_oversized = store_file_size(writer->path, "-wal") > space->log_share;
    return is_oversized ? SQLITE_CHECKPOINT_TRUNCATE : SQLITE_CHECKPOINT_RESTART;
}

bool space_checkpoint(struct store_writer *writer, const struct space *space, struct error *err) {
    return restart_log(writer, checkpoint_mode(writer, space), READER_PATIENCE_NS, err);
}

bool space_reserve_log(struct store_writer *writer, const struct space *space, int64_t bytes,
                       struct error *err) {
    int64_t wanted = writer->log_bytes + bytes;
    int64_t stored = MAX(space->size + bytes, store_file_size(writer->path, "")) + space->damaged;
    bool fits = wanted <= space->log_room &&
                wanted <= MAX(space->log_share, space->limit - stored - log_index_bytes(wanted));
    /* A reader that stays is waited for each time the log has doubled, and not for each block. */
    int64_t due = MAX(MIN(space->log_share, USUAL_LOG_BYTES), 2 * writer->blocked_log_bytes);
    if (!writer->log_bytes || (fits && wanted <= due) || space_checkpoint(writer, space, err)) return true;
    writer->blocked_log_bytes = writer->log_bytes;
    return fits && err->kind == ERROR_RETRYABLE;
}

void space_trim_log(struct store_writer *writer, const struct space *space) {
    int mode = checkpoint_mode(writer, space);
    if (!writer->owes_checkpoint && mode != SQLITE_CHECKPOINT_TRUNCATE) return;
    bool is_nearly_full = space->size > space->data_share / 2;
    struct error ignored;
    writer->owes_checkpoint =
        !restart_log(writer, is_nearly_full ? mode : SQLITE_CHECKPOINT_TRUNCATE, 0, &ignored);
}
