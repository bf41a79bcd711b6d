/* Sets a damaged store aside, and copies the rows that can still be read into a new one. */
#include "base/log.h"
#include "store/embedded/writer_state.h"

#include <inttypes.h>

struct table_copy {
    const char *read, *write;
};

#define TABLE(name, values)                                                                                  \
    {                                                                                                        \
        "SELECT * FROM " name " WHERE id >= ? ORDER BY id",                                                  \
            "INSERT OR IGNORE INTO " name " VALUES (" values ")"                                             \
    }

static const struct table_copy tables[] = {
    TABLE("sources", "?,?,?,?,?"),        TABLE("blocks", "?,?,?,?,?,?,?,?,?"),  TABLE("series", "?,?,?,?"),
    TABLE("profiles", "?,?,?,?,?,?,?,?"), TABLE("symbol_tables", "?,?,?,?,?,?"), TABLE("symbols", "?,?"),
    TABLE("recent_keys", "?,?"),          TABLE("sorted_keys", "?,?"),
};

/* A row whose owner is lost must not pass to the next that gets its ID. No table that may lack pages is added
 * to.
 */
static const char repairs[] =
    "DELETE FROM blocks WHERE id <= 0 OR id >= 1 << 46 OR source NOT IN (SELECT id FROM sources);"
    "DELETE FROM series WHERE source NOT IN (SELECT id FROM sources);"
    "DELETE FROM profiles WHERE series NOT IN (SELECT id FROM series) OR id >> 16 NOT IN (SELECT id FROM "
    "blocks)"
    "  OR symbol_table NOT IN (SELECT id FROM symbol_tables);"
    "DELETE FROM symbols WHERE id >> 24 NOT IN (SELECT id FROM symbol_tables);"
    "DELETE FROM recent_keys WHERE id NOT IN (SELECT id FROM blocks);"
    "DELETE FROM sorted_keys WHERE id / 256 > (SELECT coalesce(max(id), -256) FROM blocks) / 256;"
    "UPDATE symbol_tables SET is_open = 0";

/* Every blob but the names is one of columns, and has a checksum. */
static bool is_sound(const struct rows *row) {
    struct column_reader blob = {0};
    struct error ignored;
    for (int i = 0; i < sqlite3_column_count(row->statement); i++) {
        const char *name = sqlite3_column_name(row->statement, i);
        bool is_name = !name || !strcmp(name, "tenant") || !strcmp(name, "service");
        if (!is_name && sqlite3_column_type(row->statement, i) == SQLITE_BLOB &&
            !column_reader_unpack(&blob, rows_bytes(row, i), 0, &ignored))
            return false;
    }
    return true;
}

static bool copy_row(struct database *into, const char *sql, const struct rows *row, struct error *err) {
    if (!is_sound(row)) return true;
    struct value values[9];
    for (int i = 0; i < (int)COUNT_OF(values); i++)
        values[i] = i >= sqlite3_column_count(row->statement)               ? value_int(0)
                    : sqlite3_column_type(row->statement, i) == SQLITE_BLOB ? value_string(rows_bytes(row, i))
                                                                            : value_int(rows_number(row, i));
    return database_run(into, sql, values, err);
}

/* Past a bad page it looks for the next good one, in steps that grow by an eighth. */
static bool copy_table(struct database *into, struct database *damaged, struct table_copy table,
                       struct error *err) {
    struct error ignored;
    for (int64_t from = 0, step = 1; from < INT64_MAX;
         from = clamped_add(from, step), step = clamped_add(step, step / 8 + 1)) {
        struct rows rows = rows_begin(damaged, table.read, PARAMETERS(value_int(from)), &ignored);
        bool ok = true;
        while (ok && rows_next(&rows)) {
            ok = copy_row(into, table.write, &rows, err);
            if (rows_number(&rows, 0) >= from) from = rows_number(&rows, 0), step = 1;
        }
        if (rows_end(&rows) || !ok || !rows.statement) return ok;
    }
    return true;
}

/* Gives the number of blocks. */
static int64_t salvage(struct database *into, const char *aside) {
    struct database damaged = {0};
    struct error err;
    int64_t blocks = 0;
    if (!database_inspect(&damaged, aside, &store_format, &err)) return 0;
    bool ok = database_execute(into, "BEGIN IMMEDIATE", &err);
    for (size_t i = 0; ok && i < COUNT_OF(tables); i++) ok = copy_table(into, &damaged, tables[i], &err);
    ok = ok && database_execute(into, repairs, &err) &&
         database_ask(into, "SELECT count(*) FROM blocks", NULL, &blocks, &err) &&
         database_execute(into, "COMMIT", &err);
    database_roll_back(into);
    database_close(&damaged);
    return ok ? blocks : 0;
}

bool recovery_open(struct store_writer *writer, const struct error *known_damage, struct error *err) {
    /* What is in the log stays there: the file may be damaged, or its name may be another's by now. */
    if (writer->database.db)
        sqlite3_db_config(writer->database.db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    database_close(&writer->database);
    symbol_tables_forget(&writer->symbols);
    if (!known_damage && database_open(&writer->database, writer->path, &store_format, err)) return true;
    struct error damage = known_damage ? *known_damage : *err;
    if (damage.kind != ERROR_DAMAGED) return false;
    struct buffer aside = {0};
    bool ok = database_set_aside(writer->path, &aside, err) &&
              database_open(&writer->database, writer->path, &store_format, err);
    if (ok) {
        int64_t blocks = salvage(&writer->database, buffer_terminate(&aside));
        log_error(writer->source,
                  "%s is damaged (%s); it is set aside as %s. %" PRId64
                  " blocks could be read and are kept; any others are lost",
                  writer->path, damage.text, buffer_terminate(&aside), blocks);
        writer->owes_checkpoint = true;
    }
    buffer_free(&aside);
    return ok;
}
