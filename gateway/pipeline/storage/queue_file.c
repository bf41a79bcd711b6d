#include "pipeline/storage/queue_file.h"

#include "sqlite/database.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define PAGE_SIZE 16384
#define COLUMNS "id, kind, signal, item_kind, items, format, compression, stored_ns, owner, tenant, sender"

static const struct database_format format = {
    .name = "queue",
    .application_id = 0x70677175, /* "pgqu" */
    .version = QUEUE_FILE_VERSION,
    .page_size = PAGE_SIZE,
    .schema = "CREATE TABLE records (id INTEGER PRIMARY KEY, kind INT, signal INT, item_kind INT, items INT,"
              "  format INT, compression INT, stored_ns INT, owner BLOB, tenant BLOB, sender BLOB,"
              "  checksum INT, parameters BLOB, body BLOB);"
              "CREATE TABLE chunks (id INTEGER PRIMARY KEY, digest INT, seen_ns INT)",
    .pragmas = "PRAGMA wal_autocheckpoint = 256",
    .most_checked_bytes = INT64_MAX,
    .when_foreign = ERROR_DAMAGED,
};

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
    struct database database;
};

static sqlite3_stmt *statement(struct queue_file *file, enum statement which, struct error *err) {
    return database_statement(&file->database, statement_texts[which], err);
}

struct queue_file *queue_file_open(const char *path, struct error *err) {
    struct queue_file *file = calloc(1, sizeof *file);
    if (!file) {
        error_no_memory(err);
        return NULL;
    }
    bool ok = database_open(&file->database, path, &format, err);
    for (enum statement which = 0; ok && which < STATEMENT_COUNT; which++) ok = statement(file, which, err);
    if (ok) return file;
    queue_file_close(file);
    return NULL;
}

struct queue_file *queue_file_inspect(const char *path, struct error *err) {
    struct queue_file *file = calloc(1, sizeof *file);
    if (!file) {
        error_no_memory(err);
        return NULL;
    }
    if (database_inspect(&file->database, path, &format, err)) return file;
    free(file);
    return NULL;
}

void queue_file_close(struct queue_file *file) {
    if (file) database_close(&file->database);
    free(file);
}

bool queue_file_set_fsync(struct queue_file *file, bool fsync, struct error *err) {
    return database_execute(&file->database,
                            fsync ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL", err);
}

bool queue_file_set_log_size(struct queue_file *file, size_t size, struct error *err) {
    char sql[128];
    snprintf(sql, sizeof sql, "PRAGMA wal_autocheckpoint = %zu; PRAGMA journal_size_limit = %zu",
             size / PAGE_SIZE, 2 * size);
    return database_execute(&file->database, sql, err);
}

bool queue_file_begin(struct queue_file *file, struct error *err) {
    return database_execute(&file->database, "BEGIN IMMEDIATE", err);
}

bool queue_file_commit(struct queue_file *file, struct error *err) {
    return database_execute(&file->database, "COMMIT", err);
}

void queue_file_roll_back(struct queue_file *file) {
    database_roll_back(&file->database);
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
            return database_fail(&file->database, err);
    sqlite3_bind_int64(add, column, (int64_t)record_checksum(record));
    return database_run(&file->database, statement_texts[ADD], NULL, err);
}

bool queue_file_remove(struct queue_file *file, int64_t id, struct error *err) {
    return database_run(&file->database, statement_texts[REMOVE], PARAMETERS(value_int(id)), err);
}

bool queue_file_add_digest(struct queue_file *file, uint64_t digest, int64_t seen_ns, struct error *err) {
    return database_run(&file->database, statement_texts[ADD_DIGEST],
                        PARAMETERS(value_int((int64_t)digest), value_int(seen_ns)), err);
}

bool queue_file_keep_digests(struct queue_file *file, int64_t count, struct error *err) {
    return database_run(&file->database, statement_texts[KEEP_DIGESTS], PARAMETERS(value_int(count)), err);
}

bool queue_file_shrink(struct queue_file *file, size_t slack, struct error *err) {
    int64_t free_pages;
    if (!database_ask(&file->database, "PRAGMA freelist_count", NULL, &free_pages, err)) return false;
    if (slack && (size_t)free_pages * PAGE_SIZE <= slack) return true;
    /* In small steps, since moving a page writes it to the log, and the disk may be nearly full. */
    for (int step = 0; step < 64 && free_pages > 0; step++, free_pages -= 128)
        if (!database_execute(&file->database, "PRAGMA incremental_vacuum(128)", err)) return false;
    return database_execute(&file->database, "PRAGMA wal_checkpoint(TRUNCATE)", err);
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
            ok = database_fail(&file->database, err);
            break;
        }
        struct record record = read_row(rows, false);
        ok = sqlite3_errcode(file->database.db) == SQLITE_NOMEM
                 ? error_no_memory(err)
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
    if (sqlite3_errcode(file->database.db) == SQLITE_NOMEM) return error_no_memory(err);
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
                                    : database_fail(&file->database, err);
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
    bool ok = code == SQLITE_DONE || database_fail(&file->database, err);
    sqlite3_reset(rows);
    return ok;
}

struct queue_salvage {
    struct queue_file *into, *damaged;
    size_t count;
};

static bool copy_whole(void *context, const struct record *record, struct error *err) {
    return queue_file_add(context, record, err);
}

/* A record that was copied on the way up is refused as a duplicate on the way down. */
static bool copy_listed(void *context, const struct record *record, struct error *err) {
    struct queue_salvage *salvage = context;
    salvage->count +=
        queue_file_get(salvage->damaged, record->id, (struct record_visitor){copy_whole, salvage->into}, err);
    return true;
}

size_t queue_file_salvage(struct queue_file *into, struct queue_file *damaged) {
    struct queue_salvage salvage = {into, damaged, 0};
    struct record_visitor visitor = {copy_listed, &salvage};
    struct error err;
    if (!queue_file_begin(into, &err)) return 0;
    if (!list(damaged, LIST, visitor, &err)) list(damaged, LIST_BACKWARDS, visitor, &err);
    if (queue_file_commit(into, &err)) return salvage.count;
    queue_file_roll_back(into);
    return 0;
}
