/* The rows that many blocks and roll-ups share: sources, and their series. */
#include "store/write/writer_state.h"

/* A row of `sources` or `series`. The statements share their parameters: ?1 is the ID, ?2 the digest of the
 * content, ?3 the packed content, and the rest name the owner. */
struct shared_row {
    const char *find, *add, *repair;
};

/* A new row has the ID of its first block or profile. Those are never used again, so a query that is running
 * cannot take a new row for one that was deleted. */
static const struct shared_row source_row = {
    "SELECT id, resource FROM sources WHERE tenant = ?4 AND service = ?5 AND digest = ?2",
    "INSERT INTO sources VALUES (max(?1, 1 + (SELECT coalesce(max(id), 0) FROM sources)), ?4, ?5, ?2, ?3)",
    "UPDATE sources SET resource = ?3 WHERE id = ?1"};
static const struct shared_row series_row = {
    "SELECT id, type FROM series WHERE source = ?4 AND digest = ?2",
    "INSERT INTO series VALUES (max(?1, 1 + (SELECT coalesce(max(id), 0) FROM series)), ?4, ?2, ?3)",
    "UPDATE series SET type = ?3 WHERE id = ?1"};

/* `*id` comes in as the one for a new row. A damaged row is written again, which restores its
 * older data too. */
static bool find_or_add(struct database *database, const struct shared_row *row, const struct value owner[2],
                        struct slice content, int64_t *id, struct error *err) {
    struct value parameters[] = {value_int(*id), value_int((int64_t)hash_stable(content, 0)), value_int(0),
                                 owner[0], owner[1]};
    struct rows rows = rows_begin(database, row->find, parameters, err);
    bool is_there = rows_next(&rows), is_intact = is_there && columns_are_intact(rows_bytes(&rows, 1));
    if (is_there) *id = rows_number(&rows, 0);
    if (!rows_end(&rows)) return false;
    if (is_intact) return true;
    struct buffer blob = {0};
    bool ok = column_pack_one(content, &blob, err);
    parameters[0] = value_int(*id);
    parameters[2] = value_string(buffer_slice(&blob));
    ok = ok && database_run(database, is_there ? row->repair : row->add, parameters, err);
    if (!is_there) *id = sqlite3_last_insert_rowid(database->db);
    buffer_free(&blob);
    return ok;
}

bool owners_next_block(struct database *database, int64_t *id, struct error *err) {
    bool ok = database_ask(database, "SELECT seq FROM sqlite_sequence WHERE name = 'blocks'", NULL, id, err);
    *id = clamped_add(*id, 1);
    return ok;
}

bool owners_find_source(struct database *database, struct slice tenant, struct slice service,
                        struct slice resource, int64_t *id, struct error *err) {
    return owners_next_block(database, id, err) &&
           find_or_add(database, &source_row, PARAMETERS(value_string(tenant), value_string(service)),
                       resource, id, err);
}

bool owners_find_series(struct database *database, int64_t source, struct slice type, int64_t *id,
                        struct error *err) {
    if (!*id) {
        if (!owners_next_block(database, id, err)) return false;
        *id = (int64_t)((uint64_t)*id << PROFILE_NUMBER_BITS);
    }
    return find_or_add(database, &series_row, PARAMETERS(value_int(source), value_int(0)), type, id, err);
}

bool owners_delete_unused(struct database *database, struct error *err) {
    static const char series[] =
        "DELETE FROM series WHERE NOT EXISTS (SELECT 1 FROM profiles WHERE series = series.id)"
        "  AND NOT EXISTS (SELECT 1 FROM rollups WHERE source = series.source AND series = series.id)";
    static const char sources[] =
        "DELETE FROM sources WHERE NOT EXISTS (SELECT 1 FROM blocks WHERE source = sources.id)"
        "  AND NOT EXISTS (SELECT 1 FROM rollups WHERE source = sources.id)"
        "  AND NOT EXISTS (SELECT 1 FROM kept_requests WHERE source = sources.id)";
    return database_run(database, series, NULL, err) && database_run(database, sources, NULL, err);
}
