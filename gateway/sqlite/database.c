#include "sqlite/database.h"

#include "base/clock.h"
#include "base/cursor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

bool database_fail(struct database *database, struct error *err) {
    int code = sqlite3_errcode(database->db), cause = sqlite3_system_errno(database->db);
    bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
    char storage[128];
    if (cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        return error_set(err, ERROR_SYSTEM, "%s (%s)", sqlite3_errmsg(database->db),
                         strerror_r(cause, storage, sizeof storage));
    return error_set(err, damaged ? ERROR_DAMAGED : ERROR_SYSTEM, "%s", sqlite3_errmsg(database->db));
}

bool database_execute(struct database *database, const char *sql, struct error *err) {
    return sqlite3_exec(database->db, sql, NULL, NULL, NULL) == SQLITE_OK || database_fail(database, err);
}

void database_roll_back(struct database *database) {
    if (!sqlite3_get_autocommit(database->db)) sqlite3_exec(database->db, "ROLLBACK", NULL, NULL, NULL);
}

static bool prepare(struct database *database, const char *sql, sqlite3_stmt **statement, struct error *err) {
    *statement = map_get_pointer(&database->statements, (uintptr_t)sql);
    if (*statement) return true;
    if (!map_reserve(&database->statements, 1)) return error_no_memory(err);
    if (sqlite3_prepare_v2(database->db, sql, -1, statement, NULL) != SQLITE_OK)
        return database_fail(database, err);
    return map_put_pointer(&database->statements, (uintptr_t)sql, *statement);
}

sqlite3_stmt *database_statement(struct database *database, const char *sql, struct error *err) {
    sqlite3_stmt *statement;
    return prepare(database, sql, &statement, err) ? statement : NULL;
}

static int bind(sqlite3_stmt *statement, int number, struct value value) {
    if (value.kind == VALUE_INT) return sqlite3_bind_int64(statement, number, value.integer);
    /* A null pointer would bind NULL, which equals nothing. */
    return sqlite3_bind_blob64(statement, number, value.text.size ? (const void *)value.text.data : "",
                               value.text.size, SQLITE_STATIC);
}

struct rows rows_begin(struct database *database, const char *sql, const struct value *parameters,
                       struct error *err) {
    struct rows rows = {.database = database, .err = err};
    bool ok = prepare(database, sql, &rows.statement, err);
    for (int i = 0; parameters && ok && i < sqlite3_bind_parameter_count(rows.statement); i++)
        ok = bind(rows.statement, i + 1, parameters[i]) == SQLITE_OK || database_fail(database, err);
    rows.failed = !ok;
    return rows;
}

bool rows_next(struct rows *rows) {
    if (rows->failed) return false;
    int code = sqlite3_step(rows->statement);
    rows->failed = code != SQLITE_ROW && code != SQLITE_DONE;
    if (rows->failed) database_fail(rows->database, rows->err);
    return code == SQLITE_ROW;
}

bool rows_end(struct rows *rows) {
    if (rows->statement) {
        sqlite3_reset(rows->statement);
        sqlite3_clear_bindings(rows->statement);
    }
    return !rows->failed;
}

bool database_run(struct database *database, const char *sql, const struct value *parameters,
                  struct error *err) {
    struct rows rows = rows_begin(database, sql, parameters, err);
    rows_next(&rows);
    return rows_end(&rows);
}

bool database_ask(struct database *database, const char *sql, const struct value *parameters, int64_t *answer,
                  struct error *err) {
    struct rows rows = rows_begin(database, sql, parameters, err);
    *answer = rows_next(&rows) ? rows_number(&rows, 0) : 0;
    return rows_end(&rows);
}

static bool check_version(const struct database_format *format, int64_t version, struct error *err) {
    return version <= format->version ||
           error_set(err, ERROR_INPUT,
                     "it has format version %" PRId64
                     ", and this profgate reads up to %d; run the newer profgate, or move the file away",
                     version, format->version);
}

/* This comes before any statement, since merely reading a file may write to it. It reads through SQLite's own
 * descriptor, since closing another would drop the locks of this process's other connections. */
static bool check_header(struct database *database, const struct database_format *format, struct error *err) {
    sqlite3_file *file = NULL;
    uint8_t bytes[12];
    sqlite3_file_control(database->db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    if (!file || !file->pMethods || file->pMethods->xRead(file, bytes, sizeof bytes, 60) != SQLITE_OK)
        return true;
    struct cursor in = cursor_over(slice_from(bytes, sizeof bytes));
    int64_t version = (int64_t)cursor_big_endian(&in, 4);
    cursor_skip(&in, 4);
    return cursor_big_endian(&in, 4) != format->application_id || check_version(format, version, err);
}

static bool connect_to(struct database *database, const char *path, int flags,
                       const struct database_format *format, struct error *err) {
    /* SQLite gives some relative names a meaning, such as :memory: and file:x. */
    char plain[PATH_MAX + 2];
    snprintf(plain, sizeof plain, "%s%s", path[0] == '/' ? "" : "./", path);
    if (sqlite3_open_v2(plain, &database->db, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return database_fail(database, err);
    sqlite3_busy_timeout(database->db, DATABASE_BUSY_TIMEOUT_MS);
    return check_header(database, format, err);
}

/* Fails on a file of ours that is too new. */
static bool check_identity(struct database *database, const struct database_format *format,
                           struct error *err) {
    int64_t version, application;
    if (!database_ask(database, "PRAGMA user_version", NULL, &version, err) ||
        !database_ask(database, "PRAGMA application_id", NULL, &application, err))
        return false;
    database->is_foreign = application != format->application_id;
    return database->is_foreign || check_version(format, version, err);
}

static bool check_tables(struct database *database, const struct database_format *format, bool *is_empty,
                         struct error *err) {
    int64_t tables;
    if (!database_ask(database, "SELECT count(*) FROM sqlite_master", NULL, &tables, err)) return false;
    *is_empty = !tables;
    return !tables || !database->is_foreign ||
           error_set(err, format->when_foreign, "it is not a profgate %s", format->name);
}

static bool check_pages(struct database *database, const struct database_format *format, struct error *err) {
    int64_t pages, is_sound = true;
    if (!database_ask(database, "PRAGMA page_count", NULL, &pages, err)) return false;
    if (pages * format->page_size <= format->most_checked_bytes &&
        !database_ask(database, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)", NULL, &is_sound, err))
        return false;
    return is_sound || error_set(err, ERROR_DAMAGED, "its pages do not add up");
}

static bool create(struct database *database, const struct database_format *format, struct error *err) {
    struct buffer sql = {0};
    buffer_printf(&sql,
                  "PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL; BEGIN; %s;"
                  "PRAGMA application_id = %" PRIu32 "; PRAGMA user_version = %d; COMMIT",
                  format->page_size, format->schema, format->application_id, format->version);
    const char *text = buffer_terminate(&sql);
    bool ok = sql.failed ? error_no_memory(err) : database_execute(database, text, err);
    buffer_free(&sql);
    return ok;
}

static bool make_private_file(const char *path, struct error *err) {
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0) close(fd);
    return fd >= 0 || (errno == EEXIST && !access(path, R_OK | W_OK)) || error_errno(err, "cannot write");
}

bool database_open(struct database *database, const char *path, const struct database_format *format,
                   struct error *err) {
    bool is_empty = false;
    /* Debian's SQLite overwrites what it deletes unless told not to, which would double the writes. */
    if (make_private_file(path, err) && connect_to(database, path, SQLITE_OPEN_READWRITE, format, err) &&
        check_identity(database, format, err) && check_tables(database, format, &is_empty, err) &&
        check_pages(database, format, err) && (!is_empty || create(database, format, err)) &&
        database_execute(database,
                         "PRAGMA journal_mode = WAL; PRAGMA secure_delete = FAST;"
                         "PRAGMA journal_size_limit = 8388608",
                         err) &&
        database_execute(database, format->pragmas, err))
        return true;
    if (database->db) sqlite3_db_config(database->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    database_close(database);
    return false;
}

bool database_inspect(struct database *database, const char *path, const struct database_format *format,
                      struct error *err) {
    /* The pragma lets SQLite read a file that is shorter than its header says. */
    if (connect_to(database, path, SQLITE_OPEN_READONLY, format, err) &&
        database_execute(database, "PRAGMA writable_schema = ON", err) &&
        check_identity(database, format, err))
        return true;
    database_close(database);
    return false;
}

void database_close(struct database *database) {
    MAP_EACH(entry, &database->statements) sqlite3_finalize(entry->pointer);
    map_free(&database->statements);
    sqlite3_close(database->db);
    database->db = NULL;
}

/* The log goes first: a new file must never meet the old one's. */
bool database_rename(const char *path, const char *name, struct error *err) {
    static const char *const suffixes[] = {"-wal", "-shm", ""};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char from[PATH_MAX + 64], to[PATH_MAX + 64];
        snprintf(from, sizeof from, "%s%s", path, suffixes[i]);
        snprintf(to, sizeof to, "%s%s", name, suffixes[i]);
        if (rename(from, to) && errno != ENOENT)
            return error_errno(err, "it is damaged, and cannot be set aside");
    }
    return true;
}

bool database_set_aside(const char *path, struct buffer *aside, struct error *err) {
    buffer_printf(aside, "%s.damaged-%" PRId64, path, clock_epoch_ns() / NS_PER_MS);
    const char *name = buffer_terminate(aside);
    return aside->failed ? error_no_memory(err) : database_rename(path, name, err);
}
