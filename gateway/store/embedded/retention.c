/* Deletes blocks in the order of their arrival, with all that only they used. */
#include "store/embedded/key_index.h"
#include "store/embedded/writer_state.h"

#define MOST_BLOCKS_A_TURN 1024
#define MOST_PAGES_A_TURN 4096
#define PAGES_A_STEP 128
#define SPARE_SHARE 32 /* This much of the file may stay free, since the next blocks will fill it. */

struct space {
    int64_t size, free;
};

static bool measure(struct database *database, struct space *space, struct error *err) {
    bool ok = database_ask(database, "PRAGMA page_count", NULL, &space->size, err) &&
              database_ask(database, "PRAGMA freelist_count", NULL, &space->free, err);
    space->size *= store_format.page_size;
    space->free = ok ? space->free * store_format.page_size : 0;
    return ok;
}

struct oldest {
    int64_t id; /* 0 if there is no block. */
    bool is_aged, is_in_the_way;
};

static bool judge_oldest(struct store_writer *writer, int64_t now_ns, int64_t max_size, struct oldest *oldest,
                         struct error *err) {
    struct space space;
    if (!measure(&writer->database, &space, err)) return false;
    struct rows rows =
        rows_begin(&writer->database, "SELECT id, stored_ns FROM blocks ORDER BY id LIMIT 1", NULL, err);
    *oldest = (struct oldest){0};
    if (rows_next(&rows)) {
        int64_t max_age_ns = writer->retention.max_age_ns;
        oldest->id = rows_number(&rows, 0);
        oldest->is_aged = max_age_ns && clamped_subtract(now_ns, rows_number(&rows, 1)) > max_age_ns;
        oldest->is_in_the_way = max_size && space.size - space.free > max_size;
    }
    return rows_end(&rows);
}

static bool delete_block(struct store_writer *writer, int64_t id, struct error *err) {
    struct database *database = &writer->database;
    int64_t next = clamped_add(id, 1);
    return database_run(database, "DELETE FROM blocks WHERE id = ?", PARAMETERS(value_int(id)), err) &&
           database_run(database, "DELETE FROM profiles WHERE id < ?",
                        PARAMETERS(value_int(clamped_multiply(next, 1 << PROFILE_NUMBER_BITS))), err) &&
           key_index_forget_before(database, next, err) &&
           symbol_tables_expire(&writer->symbols, database, next, err);
}

static bool delete_unused(struct database *database, bool is_empty, struct error *err) {
    return database_run(
               database,
               "DELETE FROM series WHERE NOT EXISTS (SELECT 1 FROM profiles WHERE series = series.id)", NULL,
               err) &&
           database_run(
               database,
               "DELETE FROM sources WHERE NOT EXISTS (SELECT 1 FROM blocks WHERE source = sources.id)", NULL,
               err) &&
           (!is_empty || key_index_forget_before(database, INT64_MAX, err));
}

/* It makes some room beyond what is needed, so that not every new block pays for a turn. */
static bool delete_oldest(struct store_writer *writer, int64_t now_ns, struct store_upkeep *upkeep,
                          struct error *err) {
    int64_t target = writer->retention.max_size - writer->retention.max_size / SPARE_SHARE / 2;
    for (size_t deleted = 0;; deleted++) {
        struct oldest oldest;
        if (!judge_oldest(writer, now_ns, target, &oldest, err)) return false;
        bool is_due = oldest.is_aged || oldest.is_in_the_way;
        upkeep->is_behind = is_due && deleted == MOST_BLOCKS_A_TURN;
        if (!is_due || upkeep->is_behind) return delete_unused(&writer->database, !oldest.id, err);
        if (!delete_block(writer, oldest.id, err)) return false;
        upkeep->aged_blocks += oldest.is_aged;
        upkeep->displaced_blocks += !oldest.is_aged;
    }
}

/* Without waiting for a reader: if one is in the way, the next turn tries again. */
static void try_checkpoint(struct store_writer *writer) {
    sqlite3 *db = writer->database.db;
    sqlite3_busy_timeout(db, 0);
    writer->owes_checkpoint =
        sqlite3_wal_checkpoint_v2(db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL) != SQLITE_OK;
    sqlite3_busy_timeout(db, DATABASE_BUSY_TIMEOUT_MS);
}

/* In small steps, since moving a page writes it to the log, and the disk may be nearly full. */
static bool shrink(struct store_writer *writer, struct store_upkeep *upkeep, struct error *err) {
    int64_t max_size = writer->retention.max_size;
    for (size_t pages = 0;; pages += PAGES_A_STEP) {
        struct space space;
        if (!measure(&writer->database, &space, err)) return false;
        upkeep->file_size = space.size;
        if (!space.free || (space.free <= space.size / SPARE_SHARE && (!max_size || space.size <= max_size)))
            return true;
        if (pages == MOST_PAGES_A_TURN) return upkeep->is_behind = true;
        if (!database_execute(&writer->database, "PRAGMA incremental_vacuum(128)", err)) return false;
        writer->owes_checkpoint = true;
    }
}

bool retention_apply(struct store_writer *writer, int64_t now_ns, struct store_upkeep *upkeep,
                     struct error *err) {
    struct oldest oldest;
    if (!judge_oldest(writer, now_ns, writer->retention.max_size, &oldest, err)) return false;
    struct store_upkeep turn = {0};
    if ((oldest.is_aged || oldest.is_in_the_way) &&
        !writer_end(writer, writer_begin(writer, err) && delete_oldest(writer, now_ns, &turn, err), err))
        return false;
    *upkeep = turn;
    if (!shrink(writer, upkeep, err)) return false;
    if (writer->owes_checkpoint) try_checkpoint(writer);
    return true;
}
