#include "store/queue_file.h"

#include "base/cursor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

#define PAGE_SIZE 16384
#define APPLICATION_ID 0x70677175 /* "pgqu" */
#define TEXT_OF(number) #number
#define NUMBER(number) TEXT_OF(number)
#define COLUMNS "id, kind, signal, item_kind, items, format, compression, stored_ns, owner, tenant, sender"

static const char schema[] =
    "BEGIN;"
    "CREATE TABLE records (id INTEGER PRIMARY KEY, kind INT, signal INT, item_kind INT, items INT, format "
    "INT,"
    "  compression INT, stored_ns INT, owner BLOB, tenant BLOB, sender BLOB, checksum INT, parameters BLOB, "
    "body BLOB);"
    "CREATE TABLE chunks (id INTEGER PRIMARY KEY, digest INT, seen_ns INT);"
    "PRAGMA application_id = " NUMBER(APPLICATION_ID) "; PRAGMA user_version = " NUMBER(
        QUEUE_FILE_VERSION) ";"
                            "COMMIT";

enum statement { ADD, REMOVE, LIST, LIST_BACKWARDS, GET, ADD_DIGEST, KEEP_DIGESTS, DIGESTS, STATEMENT_COUNT };

static const char *const statement_texts[STATEMENT_COUNT] = {
    [ADD] =
        "INSERT INTO records (" COLUMNS ", parameters, body, checksum) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
    [REMOVE] = "DELETE FROM records WHERE id = ?",
    [LIST] = "SELECT " COLUMNS ", length(parameters), length(body) FROM records ORDER BY id",
    [LIST_BACKWARDS] = "SELECT " COLUMNS ", length(parameters), length(body) FROM records ORDER BY id DESC",
    [GET] = "SELECT " COLUMNS ", parameters, body, checksum FROM records WHERE id = ?",
    [ADD_DIGEST] = "INSERT INTO chunks (digest, seen_ns) VALUES (?, ?)",
    [KEEP_DIGESTS] = "DELETE FROM chunks WHERE id <= (SELECT max(id) FROM chunks) - ?",
    [DIGESTS] = "SELECT digest FROM chunks WHERE seen_ns >= ? ORDER BY id",
};

struct queue_file {
    sqlite3 *db;
    sqlite3_stmt *statements[STATEMENT_COUNT];
};

static bool fail(struct queue_file *file, struct error *err) {
    int code = sqlite3_errcode(file->db), cause = sqlite3_system_errno(file->db);
    bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
    char storage[128];
    if (cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        return error_set(err, ERROR_SYSTEM, "%s (%s)", sqlite3_errmsg(file->db),
                         strerror_r(cause, storage, sizeof storage));
    return error_set(err, damaged ? ERROR_DAMAGED : ERROR_SYSTEM, "%s", sqlite3_errmsg(file->db));
}

static bool execute(struct queue_file *file, const char *sql, struct error *err) {
    return sqlite3_exec(file->db, sql, NULL, NULL, NULL) == SQLITE_OK || fail(file, err);
}

static bool ask(struct queue_file *file, const char *sql, int64_t *answer, struct error *err) {
    sqlite3_stmt *query = NULL;
    bool ok = (sqlite3_prepare_v2(file->db, sql, -1, &query, NULL) == SQLITE_OK &&
               sqlite3_step(query) == SQLITE_ROW) ||
              fail(file, err);
    *answer = ok ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_finalize(query);
    return ok;
}

static sqlite3_stmt *statement(struct queue_file *file, enum statement which, struct error *err) {
    sqlite3_stmt **slot = &file->statements[which];
    if (!*slot && sqlite3_prepare_v2(file->db, statement_texts[which], -1, slot, NULL) != SQLITE_OK)
        fail(file, err);
    return *slot;
}

static bool run(struct queue_file *file, sqlite3_stmt *change, struct error *err) {
    bool ok = sqlite3_step(change) == SQLITE_DONE || fail(file, err);
    sqlite3_reset(change);
    sqlite3_clear_bindings(change);
    return ok;
}

static bool run_with(struct queue_file *file, enum statement which, int64_t first, int64_t second,
                     struct error *err) {
    sqlite3_stmt *change = statement(file, which, err);
    if (!change) return false;
    sqlite3_bind_int64(change, 1, first);
    if (sqlite3_bind_parameter_count(change) > 1) sqlite3_bind_int64(change, 2, second);
    return run(file, change, err);
}

static bool check_version(int64_t version, struct error *err) {
    return version <= QUEUE_FILE_VERSION ||
           error_set(err, ERROR_INPUT,
                     "it has format version %" PRId64
                     ", and this profgate reads up to %d; run the newer profgate, or move the file away",
                     version, QUEUE_FILE_VERSION);
}

/* Before SQLite sees the file, since merely opening one may write to it. Also makes a new file private. */
static bool check_header(const char *path, struct error *err) {
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) return error_errno(err, "cannot write");
    uint8_t header[72];
    bool whole = read(fd, header, sizeof header) == (ssize_t)sizeof header;
    close(fd);
    if (!whole) return true;
    struct cursor in = cursor_over(slice_from(header + 60, 12));
    int64_t version = (int64_t)cursor_big_endian(&in, 4);
    cursor_skip(&in, 4);
    return cursor_big_endian(&in, 4) != APPLICATION_ID || check_version(version, err);
}

static struct queue_file *connect_to(const char *path, int flags, struct error *err) {
    struct queue_file *file = calloc(1, sizeof *file);
    if (!file) return error_no_memory(err), NULL;
    if (sqlite3_open_v2(path, &file->db, flags | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK) {
        sqlite3_busy_timeout(file->db, 2000);
        return file;
    }
    fail(file, err);
    queue_file_close(file);
    return NULL;
}

static bool check_and_prepare(struct queue_file *file, struct error *err) {
    int64_t version, application, tables, sound;
    if (!ask(file, "PRAGMA user_version", &version, err) ||
        !ask(file, "PRAGMA application_id", &application, err))
        return false;
    if (application == APPLICATION_ID && !check_version(version, err)) return false;
    if (!ask(file, "SELECT count(*) FROM sqlite_master", &tables, err)) return false;
    if (tables && application != APPLICATION_ID)
        return error_set(err, ERROR_DAMAGED, "it is not a profgate queue");
    if (!ask(file, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)", &sound, err)) return false;
    if (!sound) return error_set(err, ERROR_DAMAGED, "its pages do not add up");
    if (!tables &&
        !(execute(file, "PRAGMA page_size = " NUMBER(PAGE_SIZE) "; PRAGMA auto_vacuum = INCREMENTAL", err) &&
          execute(file, schema, err)))
        return false;
    /* Debian's SQLite overwrites what it deletes unless told not to, which would double the writes. */
    bool ok =
        execute(file,
                "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 256; PRAGMA secure_delete = FAST;"
                "PRAGMA journal_size_limit = 8388608",
                err);
    for (enum statement which = 0; ok && which < STATEMENT_COUNT; which++) ok = statement(file, which, err);
    return ok;
}

struct queue_file *queue_file_open(const char *path, struct error *err) {
    struct queue_file *file = check_header(path, err) ? connect_to(path, SQLITE_OPEN_READWRITE, err) : NULL;
    if (!file || check_and_prepare(file, err)) return file;
    sqlite3_db_config(file->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    queue_file_close(file);
    return NULL;
}

struct queue_file *queue_file_inspect(const char *path, struct error *err) {
    struct queue_file *file = connect_to(path, SQLITE_OPEN_READONLY, err);
    int64_t version;
    /* The pragma lets SQLite read a file that is shorter than its header says. */
    if (!file || (execute(file, "PRAGMA writable_schema = ON", err) &&
                  ask(file, "PRAGMA user_version", &version, err) && check_version(version, err)))
        return file;
    queue_file_close(file);
    return NULL;
}

void queue_file_close(struct queue_file *file) {
    if (!file) return;
    for (size_t i = 0; i < STATEMENT_COUNT; i++) sqlite3_finalize(file->statements[i]);
    sqlite3_close(file->db);
    free(file);
}

bool queue_file_set_fsync(struct queue_file *file, bool fsync, struct error *err) {
    return execute(file, fsync ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL", err);
}

bool queue_file_begin(struct queue_file *file, struct error *err) {
    return execute(file, "BEGIN IMMEDIATE", err);
}

bool queue_file_commit(struct queue_file *file, struct error *err) {
    return execute(file, "COMMIT", err);
}

void queue_file_roll_back(struct queue_file *file) {
    if (!sqlite3_get_autocommit(file->db)) sqlite3_exec(file->db, "ROLLBACK", NULL, NULL, NULL);
}

bool queue_file_add(struct queue_file *file, const struct record *record, struct error *err) {
    sqlite3_stmt *add = statement(file, ADD, err);
    if (!add) return false;
    int64_t numbers[] = {record->id,    record->kind,   record->signal,      record->item_kind,
                         record->items, record->format, record->compression, record->stored_ns};
    struct slice parts[] = {record->owner, record->tenant, record->sender, record->parameters, record->body};
    int column = 1;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) sqlite3_bind_int64(add, column++, numbers[i]);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (sqlite3_bind_blob64(add, column++, parts[i].data, parts[i].size, SQLITE_STATIC) != SQLITE_OK)
            return fail(file, err);
    sqlite3_bind_int64(add, column, (int64_t)record_checksum(record));
    return run(file, add, err);
}

bool queue_file_remove(struct queue_file *file, int64_t id, struct error *err) {
    return run_with(file, REMOVE, id, 0, err);
}

bool queue_file_add_digest(struct queue_file *file, uint64_t digest, int64_t seen_ns, struct error *err) {
    return run_with(file, ADD_DIGEST, (int64_t)digest, seen_ns, err);
}

bool queue_file_keep_digests(struct queue_file *file, int64_t count, struct error *err) {
    return run_with(file, KEEP_DIGESTS, count, 0, err);
}

bool queue_file_shrink(struct queue_file *file, size_t slack, struct error *err) {
    int64_t free_pages;
    if (!ask(file, "PRAGMA freelist_count", &free_pages, err)) return false;
    if (slack && (size_t)free_pages * PAGE_SIZE <= slack) return true;
    /* In small steps, since moving a page writes it to the log, and the disk may be nearly full. */
    for (int step = 0; step < 64 && free_pages > 0; step++, free_pages -= 128)
        if (!execute(file, "PRAGMA incremental_vacuum(128)", err)) return false;
    return execute(file, "PRAGMA wal_checkpoint(TRUNCATE)", err);
}

static struct record read_row(sqlite3_stmt *row, bool whole) {
    struct record record = {0};
    int64_t *numbers[] = {&record.id,    &record.kind,   &record.signal,      &record.item_kind,
                          &record.items, &record.format, &record.compression, &record.stored_ns};
    struct slice *parts[] = {&record.owner, &record.tenant, &record.sender, &record.parameters, &record.body};
    int column = 0;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) *numbers[i] = sqlite3_column_int64(row, column++);
    for (size_t i = 0; i < COUNT_OF(parts); i++, column++) {
        bool size_only = !whole && i >= 3;
        parts[i]->data = size_only ? NULL : sqlite3_column_blob(row, column);
        parts[i]->size =
            (size_t)(size_only ? sqlite3_column_int64(row, column) : sqlite3_column_bytes(row, column));
    }
    return record;
}

static bool list(struct queue_file *file, enum statement which, struct record_visitor visitor,
                 struct error *err) {
    sqlite3_stmt *rows = statement(file, which, err);
    bool ok = rows;
    for (int code; ok && (code = sqlite3_step(rows)) != SQLITE_DONE;) {
        if (code != SQLITE_ROW) {
            ok = fail(file, err);
            break;
        }
        struct record record = read_row(rows, false);
        ok = sqlite3_errcode(file->db) == SQLITE_NOMEM ? error_no_memory(err)
                                                       : visitor.visit(visitor.context, &record, err);
    }
    sqlite3_reset(rows);
    return ok;
}

bool queue_file_list(struct queue_file *file, struct record_visitor visitor, struct error *err) {
    return list(file, LIST, visitor, err);
}

static bool visit_checked(struct queue_file *file, sqlite3_stmt *row, struct record_visitor visitor,
                          struct error *err) {
    struct record record = read_row(row, true);
    if (sqlite3_errcode(file->db) == SQLITE_NOMEM) return error_no_memory(err);
    if ((uint64_t)sqlite3_column_int64(row, sqlite3_column_count(row) - 1) != record_checksum(&record))
        return error_set(err, ERROR_DAMAGED, "record %" PRId64 " does not match its checksum", record.id);
    return visitor.visit(visitor.context, &record, err);
}

bool queue_file_get(struct queue_file *file, int64_t id, struct record_visitor visitor, struct error *err) {
    sqlite3_stmt *row = statement(file, GET, err);
    if (!row) return false;
    sqlite3_bind_int64(row, 1, id);
    int code = sqlite3_step(row);
    bool ok = code == SQLITE_ROW    ? visit_checked(file, row, visitor, err)
              : code == SQLITE_DONE ? error_set(err, ERROR_DAMAGED, "record %" PRId64 " is missing", id)
                                    : fail(file, err);
    sqlite3_reset(row);
    return ok;
}

bool queue_file_digests(struct queue_file *file, int64_t since_ns,
                        void (*visit)(void *context, uint64_t digest), void *context, struct error *err) {
    sqlite3_stmt *rows = statement(file, DIGESTS, err);
    if (!rows) return false;
    sqlite3_bind_int64(rows, 1, since_ns);
    int code;
    while ((code = sqlite3_step(rows)) == SQLITE_ROW) visit(context, (uint64_t)sqlite3_column_int64(rows, 0));
    bool ok = code == SQLITE_DONE || fail(file, err);
    sqlite3_reset(rows);
    return ok;
}

struct salvage {
    struct queue_file *into, *damaged;
    size_t count;
};

static bool copy_whole(void *context, const struct record *record, struct error *err) {
    return queue_file_add(context, record, err);
}

/* A record that was copied on the way up is refused as a duplicate on the way down. */
static bool copy_listed(void *context, const struct record *record, struct error *err) {
    struct salvage *salvage = context;
    salvage->count +=
        queue_file_get(salvage->damaged, record->id, (struct record_visitor){copy_whole, salvage->into}, err);
    return true;
}

size_t queue_file_salvage(struct queue_file *into, struct queue_file *damaged) {
    struct salvage salvage = {into, damaged, 0};
    struct record_visitor visitor = {copy_listed, &salvage};
    struct error err;
    if (!queue_file_begin(into, &err)) return 0;
    if (!list(damaged, LIST, visitor, &err)) list(damaged, LIST_BACKWARDS, visitor, &err);
    if (queue_file_commit(into, &err)) return salvage.count;
    queue_file_roll_back(into);
    return 0;
}
