/* Replaces a store whose pages SQLite finds damaged. The file is renamed, a new one is made, and salvage.h
 * fills that in steps. The name of the old file is all the state there is, so a restart carries on. */
#include "base/log.h"
#include "store/salvage/salvage.h"
#include "store/write/writer_state.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_BYTES_A_STEP ((int64_t)(2 * MIB))
#define STAT_BLOCK_BYTES 512

static bool is_salvage_due(const struct store_writer *writer) {
    return !access(store_path_with(writer->path, STORE_SALVAGE_SUFFIX).text, F_OK);
}

/* For a file that retention must not delete: it may be the only copy, or no store at all. */
static bool abandon(struct store_writer *writer, const char *path, const char *reason, struct error *err) {
    struct buffer aside = {0};
    bool ok = database_set_aside(path, &aside, err);
    if (ok)
        log_error(writer->source,
                  "%s: the damaged file is set aside as %s. %s; delete it to get its space back",
                  writer->path, buffer_terminate(&aside), reason);
    buffer_free(&aside);
    return ok;
}

static bool set_aside(struct store_writer *writer, const struct error *damage, struct error *err) {
    log_error(writer->source, "%s is damaged (%s); what can be read of it goes into a new file", writer->path,
              damage->text);
    if (is_salvage_due(writer))
        return abandon(writer, writer->path, "It was the copy of another, whose salvage goes on", err);
    return database_rename(writer->path, store_path_with(writer->path, STORE_SALVAGE_SUFFIX).text, err);
}

static void disconnect(struct store_writer *writer) {
    salvage_close(writer->salvage);
    writer->salvage = NULL;
    /* What is in the log stays there: the file may be damaged, or its name may be another's by now. */
    if (writer->database.db)
        sqlite3_db_config(writer->database.db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    database_close(&writer->database);
    symbol_tables_forget(&writer->symbols);
}

/* An older file needs the tables of the roll-ups, and the new number, which keeps the release that wrote it
 * from misreading it. Its blocks are then rolled up like any others. */
static bool open_current_version(struct store_writer *writer, struct error *err) {
    static const char upgrade[] =
        "BEGIN IMMEDIATE;" ROLLUP_SCHEMA "; PRAGMA user_version = " DIGITS_OF(STORE_VERSION) "; COMMIT";
    int64_t has_rollups;
    if (database_open(&writer->database, writer->path, &store_format, err) &&
        database_ask(&writer->database, HAS_ROLLUPS, NULL, &has_rollups, err) &&
        (has_rollups || database_execute(&writer->database, upgrade, err)))
        return true;
    disconnect(writer);
    return false;
}

bool recovery_open(struct store_writer *writer, const struct error *known_damage, struct error *err) {
    disconnect(writer);
    if (known_damage || !open_current_version(writer, err)) {
        struct error damage = known_damage ? *known_damage : *err;
        if (damage.kind != ERROR_DAMAGED || !set_aside(writer, &damage, err) ||
            !open_current_version(writer, err))
            return false;
    }
    space_set_up(writer);
    writer->must_salvage = is_salvage_due(writer);
    writer->next_source_to_redact = 0;
    return true;
}

static bool has_holes(const char *path) {
    struct stat status;
    return !stat(path, &status) && status.st_blocks * STAT_BLOCK_BYTES < status.st_size;
}

/* The file stays for a while if it is whole, for whoever wants to look into the damage. */
static bool finish(struct store_writer *writer, const char *aside, struct error *err) {
    int64_t blocks;
    if (!database_ask(&writer->database, "SELECT count(*) FROM blocks", NULL, &blocks, err)) return false;
    if (!blocks) return abandon(writer, aside, "0 blocks could be read", err);
    struct store_path kept = store_path_with(writer->path, STORE_DAMAGED_SUFFIX);
    bool keeps = !has_holes(aside);
    if (keeps ? rename(aside, kept.text) : unlink(aside)) return error_errno(err, "cannot remove it");
    unlink(store_path_with(aside, "-wal").text);
    unlink(store_path_with(aside, "-shm").text);
    log_warn(writer->source,
             "%s: the damaged file %s%s. %" PRId64 " blocks could be read and are kept; any others are lost",
             writer->path, keeps ? "is set aside as " : "is deleted, since there was no room for both",
             keeps ? kept.text : "", blocks);
    return true;
}

static bool copy_step(struct store_writer *writer, const char *aside, bool *is_done, struct error *err) {
    struct space space;
    if (!space_measure(writer, &space, err)) return false;
    int64_t bytes = MIN(space.log_share / 4, MOST_BYTES_A_STEP);
    bool ok = space_reserve_log(writer, &space, 2 * bytes, err) && writer_begin(writer, err) &&
              salvage_copy(writer->salvage, bytes, is_done, err);
    if (!writer_end(writer, ok, err)) return false;
    /* The old file counts against max_size. The room on the disk is measured without it. */
    int64_t old_bytes = store_file_size(aside, ""), max_size = writer->retention.max_size;
    bool has_room =
        old_bytes <= space.data_share && (!max_size || 2 * old_bytes + space.log_share <= max_size);
    if (has_room && !*is_done) return true;
    if (!space_checkpoint(writer, &space, err)) return false;
    struct error why;
    if (!has_room && !salvage_release_pages(writer->salvage, &why))
        log_warn(writer->source, "%s: %s; the salvage needs room for a whole copy", aside, why.text);
    return true;
}

bool recovery_step(struct store_writer *writer, struct error *err) {
    assert(writer->must_salvage && writer->database.db);
    struct store_path aside = store_path_with(writer->path, STORE_SALVAGE_SUFFIX);
    bool ok = true, is_done = !is_salvage_due(writer);
    if (!is_done) {
        if (!writer->salvage) writer->salvage = salvage_open(aside.text, &writer->database, err);
        ok = writer->salvage && copy_step(writer, aside.text, &is_done, err) &&
             (!is_done || finish(writer, aside.text, err));
    }
    if (ok && !is_done) return true;
    salvage_close(writer->salvage);
    writer->salvage = NULL;
    writer->must_salvage = !ok;
    writer->owes_checkpoint = true;
    if (ok || err->kind == ERROR_RETRYABLE) return ok;
    return error_wrap(err, "new data waits until the salvage of %s can go on, or that file is deleted",
                      aside.text);
}
