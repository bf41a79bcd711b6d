/* Deletes blocks in the order of their arrival, with all that only they used. Deleting and shrinking write to
 * the log too, so each step is a transaction that fits the log's share of the limit. */
#include "base/log.h"
#include "base/text.h"
#include "query/plausible_time.h"
#include "store/format/key_index.h"
#include "store/write/writer_state.h"

#include <assert.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_BLOCKS_A_STEP 1024
#define MOST_BYTES_A_STEP ((int64_t)(2 * MIB))
#define STEP_DIVISOR 4   /* A step writes this fraction of the log's share. */
#define LOG_FOR_A_BYTE 3 /* A page that is freed or moved also changes its parent and the map of pages. */
#define SPARE_DIVISOR 32 /* This much of the file may stay free, since the next blocks will fill it. */

struct limits {
    int64_t now_ns;
    int64_t most_used, most_size; /* They limit the database without its free pages, and with them. */
    int64_t step_bytes;
    bool rolls_up;
};

struct oldest {
    int64_t id; /* It is 0 if there is no block. */
    bool is_aged, is_in_the_way, is_rolled_up;
    int64_t end_ns;
};

static bool is_aged(const struct store_writer *writer, int64_t now_ns, int64_t since_ns) {
    int64_t max_age_ns = writer->retention.max_age_ns;
    return max_age_ns && clamped_subtract(now_ns, since_ns) > max_age_ns;
}

static bool is_full(const struct limits *limits, const struct space *space) {
    return space->size - space->free > limits->most_used;
}

static bool must_be_rolled_up(const struct limits *limits, const struct oldest *oldest) {
    return limits->rolls_up && oldest->is_in_the_way && !oldest->is_aged && !oldest->is_rolled_up;
}

static bool find_oldest(struct store_writer *writer, const struct limits *limits, const struct space *space,
                        struct oldest *oldest, struct error *err) {
    static const char sql[] =
        "SELECT id, stored_ns, end_ns, id <= (SELECT max(rolled_block) FROM rollup_progress)"
        "  FROM blocks ORDER BY id LIMIT 1";
    struct rows rows = rows_begin(&writer->database, sql, NULL, err);
    *oldest = (struct oldest){0};
    if (rows_next(&rows)) {
        oldest->id = rows_number(&rows, 0);
        oldest->is_aged = is_aged(writer, limits->now_ns, rows_number(&rows, 1));
        oldest->is_in_the_way = is_full(limits, space);
        oldest->end_ns =
            MIN(rows_number(&rows, 2), clamped_add(rows_number(&rows, 1), PLAUSIBLE_CLOCK_SKEW_NS));
        oldest->is_rolled_up = rows_number(&rows, 3);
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
    return owners_delete_unused(database, err) &&
           (!is_empty || key_index_forget_before(database, INT64_MAX, err));
}

/* It frees more than is needed, so that not every new block pays for a step. */
static bool delete_oldest(struct store_writer *writer, struct limits limits, struct space space,
                          int64_t *aged, int64_t *displaced, struct error *err) {
    assert(!sqlite3_get_autocommit(writer->database.db));
    limits.most_used -= limits.most_size / SPARE_DIVISOR / 2;
    int64_t most_free = space.free + limits.step_bytes;
    for (size_t count = 0;; count++) {
        struct oldest oldest;
        if (!find_oldest(writer, &limits, &space, &oldest, err)) return false;
        bool is_due = oldest.is_aged || (oldest.is_in_the_way && !must_be_rolled_up(&limits, &oldest));
        if (!is_due || count == MOST_BLOCKS_A_STEP || space.free >= most_free)
            return delete_unused(&writer->database, !oldest.id, err);
        if (!delete_block(writer, oldest.id, err) || !space_measure(writer, &space, err)) return false;
        if (oldest.is_rolled_up && !oldest.is_aged &&
            !rolling_note_deleted(&writer->database, oldest.end_ns, err))
            return false;
        *aged += oldest.is_aged;
        *displaced += !oldest.is_aged;
    }
}

static bool delete_step(struct store_writer *writer, const struct limits *limits, const struct space *space,
                        struct error *err) {
    int64_t aged = 0, displaced = 0;
    bool ok = writer_begin(writer, err) && delete_oldest(writer, *limits, *space, &aged, &displaced, err);
    if (!writer_end(writer, ok, err)) return false;
    writer->figures.aged_blocks += aged;
    if (displaced && space->is_disk_limit && !writer->figures.blocks_for_disk)
        log_warn(writer->source,
                 "the disk has room for only %s of %s, so its oldest data goes before retention.max_size is "
                 "reached; free some space to keep more",
                 size_text((uint64_t)space->limit).text, writer->path);
    if (space->is_disk_limit)
        writer->figures.blocks_for_disk += displaced;
    else
        writer->figures.displaced_blocks += displaced;
    return true;
}

static bool shrink_step(struct store_writer *writer, const struct limits *limits, struct error *err) {
    char sql[64];
    snprintf(sql, sizeof sql, "PRAGMA incremental_vacuum(%d)",
             (int)(limits->step_bytes / store_format.page_size));
    writer->owes_checkpoint = true;
    return database_execute(&writer->database, sql, err);
}

/* What could be read of it is in the store, so it is the first to go. */
static bool expire_damaged_file(struct store_writer *writer, const struct limits *limits,
                                const struct space *space, struct error *err) {
    struct store_path path = store_path_with(writer->path, STORE_DAMAGED_SUFFIX);
    struct stat status;
    if (!space->damaged || stat(path.text, &status)) return true;
    if (space->size + space->damaged <= limits->most_used &&
        !is_aged(writer, limits->now_ns, status.st_ctime * NS_PER_S))
        return true;
    if (unlink(path.text)) return error_errno(err, "cannot delete %s", path.text);
    log_info(writer->source, "deleted %s, which was past the store's retention", path.text);
    return true;
}

/* Does the step that must come before the oldest block may go, if there is one. */
static bool roll_up_for_room(struct store_writer *writer, struct limits *limits, const struct space *space,
                             const struct oldest *oldest, bool *has_worked, struct error *err) {
    *has_worked = false;
    if (!is_full(limits, space) || oldest->is_aged) return true;
    bool ok = rolling_make_room(writer, space, limits->now_ns, oldest->id, has_worked, err);
    if (ok && !*has_worked && must_be_rolled_up(limits, oldest)) {
        *has_worked = true;
        ok = rolling_roll_up(writer, space, INT64_MAX, err);
    }
    if (ok || err->kind == ERROR_DAMAGED || err->kind == ERROR_RETRYABLE) return ok;
    /* On a full disk, nothing can be written until something is deleted. */
    log_warn(writer->source, "%s: %s; the oldest data is deleted, whether or not it is rolled up",
             writer->path, err->text);
    *has_worked = false;
    limits->rolls_up = false;
    return true;
}

bool retention_step(struct store_writer *writer, int64_t now_ns, struct demand demand, bool *is_behind,
                    struct error *err) {
    assert(!writer->must_salvage);
    struct space space;
    if (!space_measure(writer, &space, err)) return false;
    /* One large block may displace much of the store, but never all of it. */
    int64_t most_demand = space.data_share / 3, log_bytes = MIN(space.log_share, space.log_room);
    struct limits limits = {
        .now_ns = now_ns,
        .rolls_up = writer->retention.rolls_up,
        .most_size = space.data_share - MIN(MAX(demand.log - space.log_share, 0), most_demand),
        .step_bytes = MAX(MIN(log_bytes / STEP_DIVISOR, MOST_BYTES_A_STEP), store_format.page_size)};
    limits.most_used = limits.most_size - MIN(demand.data, most_demand) - rolling_reserve(writer, &space);
    struct oldest oldest;
    if (!expire_damaged_file(writer, &limits, &space, err) ||
        !find_oldest(writer, &limits, &space, &oldest, err))
        return false;
    if (!roll_up_for_room(writer, &limits, &space, &oldest, is_behind, err)) return false;
    if (*is_behind) return true;

    bool deletes = oldest.is_aged || oldest.is_in_the_way;
    bool is_too_large = space.free && space.size > limits.most_size;
    bool has_much_free = !demand.data && space.free > space.size / SPARE_DIVISOR &&
                         space.size - space.free < space.data_share / 2;
    writer->figures.file_size = space.files;
    writer->figures.limit = space.limit;
    *is_behind = deletes || is_too_large || has_much_free;
    if (!*is_behind) {
        space_trim_log(writer, &space);
        return !demand.log || space_reserve_log(writer, &space, demand.log, err);
    }
    if (!space_reserve_log(writer, &space, LOG_FOR_A_BYTE * limits.step_bytes, err)) return false;
    return deletes ? delete_step(writer, &limits, &space, err) : shrink_step(writer, &limits, err);
}
