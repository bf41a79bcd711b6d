#include "store/salvage/salvage.h"

#include "store/format/columns.h"
#include "store/salvage/damaged_file.h"

#define MOST_COLUMNS 12
#define ROW_OVERHEAD_BYTES 128 /* Its numbers, and its entry in an index. */

/* Both queries take the lowest ID to give. */
struct table_copy {
    const char *read, *read_id, *write;
};

#define TABLE(name, values, condition)                                                                       \
    {                                                                                                        \
        "SELECT * FROM " name " WHERE id >= ? ORDER BY id",                                                  \
            "SELECT id FROM " name " WHERE id >= ? ORDER BY id LIMIT 1",                                     \
            "INSERT OR IGNORE INTO " name " SELECT " values " WHERE " condition                              \
    }

/* One page of `sources` or `series` owns many blocks. Where it is lost, its index still names the rows, and
 * their blobs are written again when the same JVM sends more. */
#define FROM_INDEX(name, index, columns, values)                                                             \
    {                                                                                                        \
        "SELECT " columns " FROM " name " INDEXED BY " index " WHERE ? = 0", NULL,                           \
            "INSERT OR IGNORE INTO " name " VALUES (" values ", x'')"                                        \
    }

/* Owners come before what they own. A row whose owner is lost must not pass to the next that gets its ID. */
static const struct table_copy tables[] = {
    TABLE("sources", "?,?,?,?,?", "1"),
    FROM_INDEX("sources", "sources_by_name", "id, tenant, service, digest", "?,?,?,?"),
    TABLE("series", "?,?,?,?", "1"),
    FROM_INDEX("series", "series_by_source", "id, source, digest", "?,?,?"),
    TABLE("symbols", "?,?", "1"),
    TABLE("blocks", "?,?,?,?,?,?,?,?,?", "?1 > 0 AND ?1 < 1 << 46 AND ?2 IN (SELECT id FROM sources)"),
    TABLE(
        "profiles", "?,?,?,?,?,?,?,?",
        "?1 >> 16 IN (SELECT id FROM blocks) AND ?2 IN (SELECT id FROM series) AND ?5 > 0 AND ?5 < 1 << 38"),
    TABLE("recent_keys", "?,?", "?1 IN (SELECT id FROM blocks)"),
    TABLE("sorted_keys", "?,?", "?1 / 256 <= (SELECT max(id) FROM blocks) / 256"),
    TABLE("rollups", "?1,?2,?3,?4,?5,0,?7,?8,?9,?10,?11,?12",
          "?2 IN (SELECT id FROM sources) AND (?3 = 0 OR ?3 IN (SELECT id FROM series)) AND ?9 >= 0"
          "  AND ?10 = length(?11) + length(?12) AND typeof(?12) = 'blob'"),
    TABLE("kept_requests", "?,?,?,?,?,?,?,?,?,?,?,?",
          "?2 IN (SELECT id FROM sources) AND ?10 = length(?11) + length(?12) AND typeof(?12) = 'blob'"),
};

/* The symbol tables follow from their profiles. All are closed, since any may lack pages. The
 * progress of rolling up follows from the roll-ups, which now may have what no block has. */
static const char last_step[] =
    "INSERT OR IGNORE INTO symbol_tables SELECT symbol_table, x'', x'', 0, min(id) >> 16, max(id) >> 16"
    "  FROM profiles GROUP BY symbol_table;"
    "DELETE FROM symbols WHERE id >> 24 NOT IN (SELECT id FROM symbol_tables);"
    "DELETE FROM series WHERE source NOT IN (SELECT id FROM sources);"
    "INSERT OR REPLACE INTO rollup_progress"
    "  SELECT 1, min(last_block, (SELECT coalesce(max(id), 0) FROM blocks)), min(end_ns, stored_ns)"
    "  FROM (SELECT max(last_block) last_block, max(end_ns) end_ns, max(stored_ns) stored_ns FROM rollups)"
    "  WHERE last_block";

struct store_salvage {
    struct damaged_file file;
    struct database *into;
    size_t table;
    struct rows rows; /* They stay open from step to step. Without a statement, none are open. */
    struct error read_error;
    int64_t first_id;    /* Where the rows began, or will. */
    int64_t last_ids[2]; /* Of the two latest rows, since one may have a damaged ID. */
};

struct store_salvage *salvage_open(const char *damaged_path, struct database *into, struct error *err) {
    struct store_salvage *salvage = calloc(1, sizeof *salvage);
    if (!salvage) {
        error_no_memory(err);
        return NULL;
    }
    salvage->into = into;
    if (damaged_file_open(&salvage->file, damaged_path, into, err)) return salvage;
    free(salvage);
    return NULL;
}

void salvage_close(struct store_salvage *salvage) {
    if (!salvage) return;
    damaged_file_close(&salvage->file);
    free(salvage);
}

/* Every blob but the names is one of columns, and has a checksum. */
static bool is_sound(const struct rows *row) {
    for (int i = 0; i < sqlite3_column_count(row->statement); i++) {
        const char *name = sqlite3_column_name(row->statement, i);
        bool is_name = !name || !strcmp(name, "tenant") || !strcmp(name, "service");
        if (!is_name && sqlite3_column_type(row->statement, i) == SQLITE_BLOB &&
            !columns_are_intact(rows_bytes(row, i)))
            return false;
    }
    return true;
}

static bool copy_row(struct store_salvage *salvage, int64_t *bytes_left, struct error *err) {
    const struct rows *row = &salvage->rows;
    struct value values[MOST_COLUMNS] = {0};
    *bytes_left -= ROW_OVERHEAD_BYTES;
    for (int i = 0; i < MIN(sqlite3_column_count(row->statement), MOST_COLUMNS); i++) {
        bool is_blob = i && sqlite3_column_type(row->statement, i) == SQLITE_BLOB;
        values[i] = is_blob ? value_string(rows_bytes(row, i)) : value_int(rows_number(row, i));
        if (is_blob) *bytes_left -= (int64_t)values[i].text.size;
    }
    salvage->last_ids[1] = salvage->last_ids[0];
    salvage->last_ids[0] = rows_number(row, 0);
    damaged_file_note_row(&salvage->file);
    return !is_sound(row) || database_run(salvage->into, tables[salvage->table].write, values, err);
}

static bool can_seek(struct store_salvage *salvage, int64_t from, int64_t *found) {
    struct error ignored;
    return database_ask(&salvage->file.database, tables[salvage->table].read_id, PARAMETERS(value_int(from)),
                        found, &ignored);
}

/* The lowest ID past `bad` that leads to a sound page, or INT64_MAX. The steps grow only by an eighth, so
 * that they seldom jump over sound pages into other damage. */
static int64_t find_end_of_damage(struct store_salvage *salvage, int64_t bad) {
    int64_t good = clamped_add(bad, 1), found;
    for (int64_t step = 1; good < INT64_MAX && !can_seek(salvage, good, &found); step += step / 8 + 1) {
        bad = good;
        good = clamped_add(good, step);
    }
    while (good - bad > 1) {
        int64_t middle = bad + (good - bad) / 2;
        if (can_seek(salvage, middle, &found))
            good = middle;
        else
            bad = middle;
    }
    return good;
}

/* Where to go on after the rows have failed, or INT64_MAX. It is always past where they began. */
static int64_t find_next_id(struct store_salvage *salvage) {
    if (!tables[salvage->table].read_id) return INT64_MAX;
    int64_t last_id = MAX(salvage->last_ids[0], salvage->last_ids[1]), found;
    if (last_id >= salvage->first_id) return clamped_add(last_id, 1);
    if (!can_seek(salvage, salvage->first_id, &found)) return find_end_of_damage(salvage, salvage->first_id);
    return clamped_add(MAX(found, salvage->first_id), 1);
}

static void end_rows(struct store_salvage *salvage) {
    bool has_failed = !rows_end(&salvage->rows);
    bool has_table = salvage->rows.statement;
    int64_t next_id = has_failed && has_table ? find_next_id(salvage) : INT64_MAX;
    damaged_file_note_jump(&salvage->file);
    salvage->rows = (struct rows){0};
    salvage->table += next_id == INT64_MAX;
    salvage->first_id = next_id == INT64_MAX ? 0 : next_id;
}

bool salvage_copy(struct store_salvage *salvage, int64_t bytes, bool *is_done, struct error *err) {
    *is_done = salvage->table == COUNT_OF(tables);
    if (*is_done) return database_execute(salvage->into, last_step, err);
    while (bytes > 0 && salvage->table < COUNT_OF(tables)) {
        if (!salvage->rows.statement) {
            salvage->last_ids[0] = salvage->last_ids[1] = -1;
            salvage->rows = rows_begin(&salvage->file.database, tables[salvage->table].read,
                                       PARAMETERS(value_int(salvage->first_id)), &salvage->read_error);
        }
        if (!rows_next(&salvage->rows))
            end_rows(salvage);
        else if (!copy_row(salvage, &bytes, err))
            return false;
    }
    return true;
}

bool salvage_release_pages(struct store_salvage *salvage, struct error *err) {
    return damaged_file_release_pages(&salvage->file, err);
}
