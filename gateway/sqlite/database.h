/* sqlite/database.h: what the SQLite files have in common. One thread at a time.
 * Errors: ERROR_DAMAGED if the file is at fault, ERROR_INPUT if it is too new, and else ERROR_SYSTEM. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "model/value.h"

#include <sqlite3.h>

#define DATABASE_BUSY_TIMEOUT_MS 2000 /* How long a writer waits for another. */

struct database_format {
    const char *name; /* "queue" */
    uint32_t application_id;
    int version, page_size;
    const char *schema;
    const char *pragmas;          /* Each connection that writes runs them. */
    int64_t most_checked_bytes;   /* A larger file is not checked when it is opened. */
    enum error_kind when_foreign; /* A sound database of another kind gives this error. */
};

/* A zeroed one is closed. */
struct database {
    sqlite3 *db;
    struct map statements; /* Its keys are the addresses of their texts. */
    bool is_foreign;       /* When it was opened, it did not have the format's application ID. */
};

/* Makes a private file if there is none, and checks it. One that is refused stays untouched. */
bool database_open(struct database *database, const char *path, const struct database_format *format,
                   struct error *err);

/* Only for reading: also beside a writer, and also a damaged file, as far as that goes. */
bool database_inspect(struct database *database, const char *path, const struct database_format *format,
                      struct error *err);
void database_close(struct database *database);

/* Both rename a damaged file and its log. The second makes up a name, which `aside` gets. */
bool database_rename(const char *path, const char *name, struct error *err);
bool database_set_aside(const char *path, struct buffer *aside, struct error *err);

/* Sets SQLite's last error, and gives false. */
bool database_fail(struct database *database, struct error *err);
bool database_execute(struct database *database, const char *sql, struct error *err);
void database_roll_back(struct database *database); /* If a transaction is open. */

/* From here on, `sql` is one statement in a constant, and is prepared once. */

sqlite3_stmt *database_statement(struct database *database, const char *sql, struct error *err);

/* A value for each parameter: value_int(), or value_string() for a blob. */
#define PARAMETERS(...) ((const struct value[]){__VA_ARGS__})

/* `err` is written only by a failure, after which there are no more rows. */
struct rows {
    struct database *database;
    sqlite3_stmt *statement;
    struct error *err;
    bool failed;
};

struct rows rows_begin(struct database *database, const char *sql, const struct value *parameters,
                       struct error *err);
bool rows_next(struct rows *rows);
bool rows_end(struct rows *rows); /* Gives false after a failure. */

static inline int64_t rows_number(const struct rows *rows, int column) {
    return sqlite3_column_int64(rows->statement, column);
}

/* The bytes are borrowed until the next row. */
static inline struct slice rows_bytes(const struct rows *rows, int column) {
    const void *data = sqlite3_column_blob(rows->statement, column);
    return slice_from(data, data ? (size_t)sqlite3_column_bytes(rows->statement, column) : 0);
}

bool database_run(struct database *database, const char *sql, const struct value *parameters,
                  struct error *err);

/* The first column of the first row, or 0 if there is none. */
bool database_ask(struct database *database, const char *sql, const struct value *parameters, int64_t *answer,
                  struct error *err);
