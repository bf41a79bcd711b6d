/* Rolls blocks up, and keeps the roll-ups within their share of the store. store/store.h has the overview.
 * Each step reads what it needs first, and then writes in one short transaction. */
#include "base/clock.h"
#include "base/log.h"
#include "store/read/reader.h"
#include "store/read/rollups.h"
#include "store/rollup/keep.h"
#include "store/write/writer_state.h"

/* By then the other spans and the samples of a block's traces have come too. */
#define SETTLING_NS (30 * NS_PER_S)
#define STEP_INTERVAL_NS (60 * NS_PER_S)
#define CHECK_INTERVAL_NS (5 * NS_PER_S)
#define MOST_BLOCKS_A_STEP 1024
#define MOST_BYTES_A_STEP ((int64_t)(8 * MIB))

/* Each open roll-up repeats the names of its frames, and each merge writes all its minutes again. */
#define MOST_OPEN_PIECES 12
#define SEALING_SILENCE_NS (15 * ROLLUP_MINUTE_NS)

/* When the store is full, these percentages of it go to roll-ups and to kept requests. */
#define ROLLUP_PERCENT 60
#define KEPT_PERCENT 10
/* Older roll-ups are deleted before newer ones are made coarser. */
#define PROMISED_AGE_NS (168 * ROLLUP_HOUR_NS)

#define RESERVE_DIVISOR 16
#define MOST_RESERVE ((int64_t)(16 * MIB))
#define LOG_OVERHEAD_BYTES ((int64_t)(64 * KIB))

int64_t rolling_reserve(const struct store_writer *writer, const struct space *space) {
    return writer->retention.rolls_up ? MIN(space->data_share / RESERVE_DIVISOR, MOST_RESERVE) : 0;
}

static bool begin_step(struct store_writer *writer, const struct space *space, size_t bytes,
                       struct error *err) {
    return space_reserve_log(writer, space, (int64_t)(bytes + bytes / 4) + LOG_OVERHEAD_BYTES, err) &&
           writer_begin(writer, err);
}

/* A run of blocks, or the roll-ups of one hour. */
struct rollup_origin {
    int64_t first_block, last_block;
    int64_t stored_ns; /* Of the last block. */
};

static size_t size_of(const struct rollup_blobs *blobs) {
    return blobs->totals.size + blobs->minutes.size;
}

struct rollup_row {
    int64_t id; /* It is 0 for a new row. */
    int64_t source, series;
    struct extent extent;
    struct rollup_origin origin;
    int level;
};

static bool write_rollup(struct database *database, const struct rollup_row *row,
                         const struct rollup_blobs *blobs, struct error *err) {
    return database_run(
        database, "INSERT OR REPLACE INTO rollups VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        PARAMETERS(value_int(row->id), value_int(row->source), value_int(row->series),
                   value_int(row->extent.start_ns), value_int(row->extent.end_ns),
                   value_int(row->origin.first_block), value_int(row->origin.last_block),
                   value_int(row->origin.stored_ns), value_int(row->level),
                   value_int((int64_t)size_of(blobs)), value_string(buffer_slice(&blobs->totals)),
                   value_string(buffer_slice(&blobs->minutes))),
        err);
}

static bool insert_piece(struct database *database, const struct rollup_piece *piece,
                         struct rollup_origin origin, struct error *err) {
    struct rollup_group *group = piece->group;
    struct rollup_row row = {.extent = piece->extent, .origin = origin, .level = ROLLUP_OPEN};
    if (!owners_find_source(database, group->tenant, group->service, group->resource, &group->source, err) ||
        (piece->type.size && !owners_find_series(database, group->source, piece->type, &row.series, err)))
        return false;
    row.source = group->source;
    return write_rollup(database, &row, &piece->blobs, err);
}

static bool save_progress(struct database *database, struct rollup_progress progress, struct error *err) {
    return database_run(database, "INSERT OR REPLACE INTO rollup_progress VALUES (1, ?, ?)",
                        PARAMETERS(value_int(progress.rolled_block), value_int(progress.deleted_until_ns)),
                        err);
}

/* Another writer may have rolled the same blocks up meanwhile. */
static bool insert_gathered(struct database *database, const struct gathering *gathering,
                            const struct request_copies *copies, struct rollup_origin run,
                            struct error *err) {
    struct rollup_progress progress;
    if (!rollup_progress_read(database, &progress, err)) return false;
    if (progress.rolled_block >= run.first_block) return true;
    VECTOR_EACH(piece, &gathering->pieces)
        if (!insert_piece(database, *piece, run, err)) return false;
    progress.rolled_block = run.last_block;
    return keep_insert(database, copies, run.stored_ns, err) && save_progress(database, progress, err);
}

/* Its `last_block` is 0 if no block is due. */
static bool find_run(struct store_writer *writer, int64_t settled_ns, struct rollup_origin *run,
                     struct error *err) {
    static const char sql[] =
        "SELECT id, stored_ns, length(summary) + length(body) + (SELECT total(length(samples) + "
        "length(totals))"
        "    FROM profiles WHERE profiles.id >= blocks.id << 16 AND profiles.id < (blocks.id + 1) << 16)"
        "  FROM blocks WHERE id > (SELECT coalesce(max(rolled_block), 0) FROM rollup_progress) ORDER BY id";
    struct rows rows = rows_begin(&writer->database, sql, NULL, err);
    *run = (struct rollup_origin){0};
    for (int64_t bytes = 0; bytes < MOST_BYTES_A_STEP && rows_next(&rows); bytes += rows_number(&rows, 2)) {
        int64_t id = rows_number(&rows, 0);
        if (!run->first_block) run->first_block = id;
        if (rows_number(&rows, 1) > settled_ns || id - run->first_block >= MOST_BLOCKS_A_STEP) break;
        run->last_block = id;
        run->stored_ns = MAX(run->stored_ns, rows_number(&rows, 1));
    }
    return rows_end(&rows);
}

bool rolling_roll_up(struct store_writer *writer, const struct space *space, int64_t settled_ns,
                     struct error *err) {
    int64_t reserve = rolling_reserve(writer, space);
    struct rollup_origin run;
    if (!find_run(writer, settled_ns, &run, err)) return false;
    if (!run.last_block) return true;
    struct gathering gathering = {.reader = store_reader_open(writer->path, (struct store_limits){0}, err)};
    struct request_copies copies = {0};
    bool ok = gathering.reader &&
              gathering_run(&gathering, run.first_block, run.last_block, (size_t)reserve / 2, err) &&
              keep_copy_requests(&gathering, (size_t)reserve / 2, &copies, err);
    if (ok) {
        size_t bytes = copies.bytes;
        VECTOR_EACH(piece, &gathering.pieces) bytes += size_of(&(*piece)->blobs);
        ok = begin_step(writer, space, bytes, err) &&
             insert_gathered(&writer->database, &gathering, &copies, run, err);
        ok = writer_end(writer, ok, err);
    }
    request_copies_free(&copies);
    store_reader_close(gathering.reader);
    gathering_free(&gathering);
    return ok;
}

/* The roll-ups that become one. */
struct rollup_merge {
    struct dictionary dictionary;
    struct rollup_space space;
    struct rollup_table totals, minutes;
    struct rollup_row row;
    struct row_ids ids;
    struct rollup_blobs blobs;
};

#define MERGED_COLUMNS                                                                                       \
    "SELECT id, source, series, start_ns, end_ns, first_block, last_block, stored_ns, totals, minutes FROM " \
    "rollups"

/* A damaged one is dropped, since its two blobs would no longer agree. */
static bool merge_row(struct store_writer *writer, struct rollup_merge *merge, const struct rows *row,
                      struct error *err) {
    struct rollup_origin *origin = &merge->row.origin;
    if (!VECTOR_PUSH(&merge->ids.list, rows_number(row, 0))) return error_no_memory(err);
    merge->row.source = rows_number(row, 1);
    merge->row.series = rows_number(row, 2);
    merge->totals.is_of_requests = merge->minutes.is_of_requests = !merge->row.series;
    extent_join(&merge->row.extent, rows_number(row, 3), rows_number(row, 4));
    origin->first_block = MIN(origin->first_block, rows_number(row, 5));
    origin->last_block = MAX(origin->last_block, rows_number(row, 6));
    origin->stored_ns = MAX(origin->stored_ns, rows_number(row, 7));
    size_t total_rows = merge->totals.rows.count;
    if (rollup_table_decode(&merge->space, rows_bytes(row, 8), &merge->totals, err) &&
        rollup_table_decode(&merge->space, rows_bytes(row, 9), &merge->minutes, err))
        return true;
    merge->totals.rows.count = total_rows;
    if (err->kind != ERROR_DAMAGED) return false;
    log_warn(writer->source, "%s: a damaged roll-up is dropped, with up to an hour of one profile type",
             writer->path);
    return true;
}

/* Another writer may have merged some of them meanwhile. A row that is alone keeps its ID, for readers. */
static bool replace_merged(struct database *database, struct rollup_merge *merge, struct error *err) {
    VECTOR_EACH(id, &merge->ids.list) {
        int64_t is_there;
        if (!database_ask(database, "SELECT 1 FROM rollups WHERE id = ?", PARAMETERS(value_int(*id)),
                          &is_there, err))
            return false;
        if (!is_there) return true;
    }
    VECTOR_EACH(id, &merge->ids.list)
        if (!database_run(database, "DELETE FROM rollups WHERE id = ?", PARAMETERS(value_int(*id)), err))
            return false;
    if (merge->ids.list.count == 1) merge->row.id = merge->ids.list.items[0];
    return !merge->totals.rows.count || write_rollup(database, &merge->row, &merge->blobs, err);
}

/* `sql` takes the ID of a roll-up, and gives those that become one of that level. */
static bool merge_rollups(struct store_writer *writer, const struct space *space, const char *sql, int64_t id,
                          int level, struct error *err) {
    struct rollup_merge merge = {
        .row = {.extent = EXTENT_EMPTY, .origin.first_block = INT64_MAX, .level = level}};
    merge.space = (struct rollup_space){.frames = &merge.dictionary, .labels = &merge.dictionary};
    bool ok = dictionary_init(&merge.dictionary) || error_no_memory(err);
    struct rows rows = rows_begin(&writer->database, sql, PARAMETERS(value_int(id)), err);
    while (ok && rows_next(&rows)) ok = merge_row(writer, &merge, &rows, err);
    ok = rows_end(&rows) && ok &&
         rollup_pack(&merge.space, &merge.totals, &merge.minutes, level,
                     (size_t)rolling_reserve(writer, space), &merge.blobs, err);
    if (ok) {
        ok = begin_step(writer, space, size_of(&merge.blobs), err) &&
             replace_merged(&writer->database, &merge, err);
        ok = writer_end(writer, ok, err);
    }
    rollup_blobs_free(&merge.blobs);
    VECTOR_FREE(&merge.ids.list);
    VECTOR_FREE(&merge.totals.rows);
    VECTOR_FREE(&merge.minutes.rows);
    rollup_space_free(&merge.space);
    dictionary_free(&merge.dictionary);
    return ok;
}

/* Merges the open roll-ups of one hour if they are at least so many, or seals them after a silence. */
static bool merge_step(struct store_writer *writer, const struct space *space, int64_t least_pieces,
                       int64_t silent_since_ns, bool *has_worked, struct error *err) {
    static const char find[] = "SELECT min(id), max(stored_ns) < ?2 FROM rollups WHERE level = 0"
                               "  GROUP BY source, series, start_ns / 3600000000000"
                               "  HAVING count(*) >= ?1 OR max(stored_ns) < ?2 LIMIT 1";
    static const char pieces[] =
        MERGED_COLUMNS " WHERE level = 0 AND (source, series, start_ns / 3600000000000) ="
                       "  (SELECT source, series, start_ns / 3600000000000 FROM rollups WHERE id = ?)";
    struct rows rows = rows_begin(&writer->database, find,
                                  PARAMETERS(value_int(least_pieces), value_int(silent_since_ns)), err);
    *has_worked = rows_next(&rows);
    int64_t id = *has_worked ? rows_number(&rows, 0) : 0;
    int level = *has_worked && rows_number(&rows, 1) ? ROLLUP_SEALED : ROLLUP_OPEN;
    return rows_end(&rows) && (!*has_worked || merge_rollups(writer, space, pieces, id, level, err));
}

/* `sql` deletes one row. */
static bool delete_row(struct store_writer *writer, const struct space *space, const char *sql, int64_t id,
                       struct error *err) {
    bool ok = begin_step(writer, space, 0, err) &&
              database_run(&writer->database, sql, PARAMETERS(value_int(id)), err) &&
              owners_delete_unused(&writer->database, err);
    return writer_end(writer, ok, err);
}

static const char delete_rollup[] = "DELETE FROM rollups WHERE id = ?";
static const char oldest_rollup[] = "SELECT id FROM rollups WHERE stored_ns < ? ORDER BY stored_ns LIMIT 1";

/* A copy is small, so each step deletes several. */
static const char delete_kept[] = "DELETE FROM kept_requests WHERE id >= ?1 AND id < ?1 + 16";
static const char oldest_kept[] =
    "SELECT id FROM (SELECT id, stored_ns FROM kept_requests ORDER BY id LIMIT 1) WHERE stored_ns < ?";

static bool delete_if_older(struct store_writer *writer, const struct space *space, bool of_rollups,
                            int64_t time_ns, bool *has_worked, struct error *err) {
    int64_t id;
    if (!database_ask(&writer->database, of_rollups ? oldest_rollup : oldest_kept,
                      PARAMETERS(value_int(time_ns)), &id, err))
        return false;
    *has_worked = id;
    if (!id) return true;
    writer->figures.deleted_rollups += of_rollups;
    return delete_row(writer, space, of_rollups ? delete_rollup : delete_kept, id, err);
}

static bool coarsen_step(struct store_writer *writer, const struct space *space, bool *has_worked,
                         struct error *err) {
    struct rows rows = rows_begin(
        &writer->database,
        "SELECT id, level FROM rollups WHERE level > 0 AND level < ? ORDER BY level, stored_ns LIMIT 1",
        PARAMETERS(value_int(ROLLUP_COARSEST)), err);
    *has_worked = rows_next(&rows);
    int64_t id = *has_worked ? rows_number(&rows, 0) : 0;
    int level = *has_worked ? (int)rows_number(&rows, 1) : 0;
    return rows_end(&rows) &&
           (!*has_worked || merge_rollups(writer, space, MERGED_COLUMNS " WHERE id = ?", id, level + 1, err));
}

static bool shrink_rollups(struct store_writer *writer, const struct space *space, int64_t now_ns,
                           bool merges_first, bool *has_worked, struct error *err) {
    bool ok = !merges_first || merge_step(writer, space, 2, INT64_MIN, has_worked, err);
    if (ok && !*has_worked)
        ok = delete_if_older(writer, space, true, now_ns - PROMISED_AGE_NS, has_worked, err);
    if (ok && !*has_worked) ok = coarsen_step(writer, space, has_worked, err);
    if (ok && !*has_worked) ok = merge_step(writer, space, 2, INT64_MIN, has_worked, err);
    return ok && (*has_worked || delete_if_older(writer, space, true, INT64_MAX, has_worked, err));
}

bool rolling_make_room(struct store_writer *writer, const struct space *space, int64_t now_ns,
                       bool has_blocks, bool *has_worked, struct error *err) {
    struct database *database = &writer->database;
    int64_t kept, rolled, open, percent = has_blocks ? space->data_share / 100 : 0;
    *has_worked = false;
    if (!database_ask(database, "SELECT sum(bytes) FROM kept_requests", NULL, &kept, err) ||
        !database_ask(database, "SELECT sum(bytes) FROM rollups", NULL, &rolled, err) ||
        !database_ask(database, "SELECT sum(bytes) FROM rollups WHERE level = 0", NULL, &open, err))
        return false;
    if (kept > KEPT_PERCENT * percent)
        return delete_if_older(writer, space, false, INT64_MAX, has_worked, err);
    return rolled <= ROLLUP_PERCENT * percent ||
           shrink_rollups(writer, space, now_ns, open > rolled / 4, has_worked, err);
}

bool rolling_note_deleted(struct database *database, int64_t end_ns, struct error *err) {
    return database_run(database, "UPDATE rollup_progress SET deleted_until_ns = max(deleted_until_ns, ?)",
                        PARAMETERS(value_int(end_ns)), err);
}

static bool roll_up_if_due(struct store_writer *writer, const struct space *space, int64_t now_ns,
                           bool *has_worked, struct error *err) {
    static const char sql[] =
        "SELECT stored_ns < ? FROM blocks"
        "  WHERE id > (SELECT coalesce(max(rolled_block), 0) FROM rollup_progress) ORDER BY id LIMIT 1";
    int64_t is_due;
    if (!database_ask(&writer->database, sql, PARAMETERS(value_int(now_ns - SETTLING_NS - STEP_INTERVAL_NS)),
                      &is_due, err))
        return false;
    *has_worked = is_due;
    return !is_due || rolling_roll_up(writer, space, now_ns - SETTLING_NS, err);
}

bool rolling_step(struct store_writer *writer, int64_t now_ns, bool *is_behind, struct error *err) {
    *is_behind = false;
    /* The clock may also have been set back. */
    if (now_ns >= writer->rolled_at_ns && now_ns - writer->rolled_at_ns < CHECK_INTERVAL_NS) return true;
    struct space space;
    int64_t max_age_ns = writer->retention.max_age_ns;
    bool ok = space_measure(writer, &space, err);
    if (ok && max_age_ns) ok = delete_if_older(writer, &space, true, now_ns - max_age_ns, is_behind, err);
    if (ok && max_age_ns && !*is_behind)
        ok = delete_if_older(writer, &space, false, now_ns - max_age_ns, is_behind, err);
    if (ok && writer->retention.rolls_up) {
        int64_t silent_since_ns = now_ns - SEALING_SILENCE_NS;
        if (!*is_behind) ok = merge_step(writer, &space, MOST_OPEN_PIECES, INT64_MIN, is_behind, err);
        if (ok && !*is_behind) ok = roll_up_if_due(writer, &space, now_ns, is_behind, err);
        /* Only now is it sure that no block of a silent hour is still to be rolled up. */
        if (ok && !*is_behind) ok = merge_step(writer, &space, INT64_MAX, silent_since_ns, is_behind, err);
    }
    if (!ok || !*is_behind) writer->rolled_at_ns = now_ns;
    return ok;
}
