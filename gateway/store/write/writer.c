#include "store/write/writer.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "store/format/block.h"
#include "store/format/key_index.h"
#include "store/format/redaction.h"
#include "store/salvage/salvage.h"
#include "store/write/writer_state.h"

#include <assert.h>
#include <stdio.h>

/* Each symbol takes up to 32 bytes of memory. */
#define MOST_OPEN_SYMBOLS 2000000
/* Open tables take at most this fraction of the limit. A table is deleted at once, and the store must not be
 * left nearly empty then. */
#define OPEN_SYMBOLS_SHARE 6

/* Beyond its own bytes, a block fills parts of a few pages, and changes a page or two of each table and
 * index.
 */
#define BLOCK_OVERHEAD_BYTES ((int64_t)(16 * KIB))
#define TRANSACTION_OVERHEAD_BYTES ((int64_t)(128 * KIB))

/* A block waits so long for a salvage or for room, and then goes back to the queue, so that a shutdown need
 * not wait. */
#define LONGEST_MAINTENANCE_NS (5 * NS_PER_S)

static bool make_folder_of(const char *path, struct error *err) {
    size_t slash = slice_find_last(slice_of(path), '/');
    if (slash == SLICE_NOT_FOUND || !slash) return true;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)slash, path);
    return file_make_folders(folder, 0700, err);
}

struct store_writer *store_writer_open(const char *path, struct store_retention retention, const char *source,
                                       struct error *err) {
    struct store_writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        error_no_memory(err);
        return NULL;
    }
    *writer = (struct store_writer){
        .path = path, .source = source, .retention = retention, .symbols.log_source = source};
    if (make_folder_of(path, err) && (recovery_open(writer, NULL, err) || error_wrap(err, "%s", path)))
        return writer;
    store_writer_close(writer);
    return NULL;
}

const struct store_figures *store_writer_figures(const struct store_writer *writer) {
    return &writer->figures;
}

bool store_writer_sync(struct store_writer *writer, struct error *err) {
    sqlite3_file *log = NULL;
    if (writer->database.db)
        sqlite3_file_control(writer->database.db, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    /* With no open log, all is in the file, which a checkpoint syncs. */
    if (!log || !log->pMethods || log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) == SQLITE_OK) return true;
    return error_set(err, ERROR_SYSTEM, "cannot sync the log of %s; check the disk", writer->path);
}

void store_writer_close(struct store_writer *writer) {
    if (!writer) return;
    salvage_close(writer->salvage);
    symbol_tables_forget(&writer->symbols);
    database_close(&writer->database);
    free(writer);
}

static bool malformed(struct error *err) {
    return error_set(err, ERROR_INPUT, "the queued data is malformed");
}

static bool pack_stacks(struct slice encoded, const struct stack_numbers *stacks, struct buffer *blob,
                        struct error *err) {
    struct column_writer writer = {0};
    struct cursor in = cursor_over(encoded);
    while (cursor_left(&in))
        column_put(&writer.columns[GROUP_STACKS],
                   stacks->stored.items[column_below(&in, stacks->stored.count)]);
    bool ok = in.failed ? malformed(err) : column_writer_pack(&writer, blob, err);
    column_writer_free(&writer);
    return ok;
}

static bool add_profile(struct database *database, int64_t id, int64_t source, struct slice profile,
                        const struct stack_numbers *stacks, struct error *err) {
    struct block_fields fields;
    if (!block_read_fields(profile, &fields)) return malformed(err);
    struct buffer blob = {0};
    int64_t series = id;
    bool ok =
        owners_find_series(database, source, fields.bytes[FIELD_TYPE], &series, err) &&
        pack_stacks(fields.bytes[FIELD_STACKS], stacks, &blob, err) &&
        database_run(database, "INSERT OR REPLACE INTO profiles VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                     PARAMETERS(value_int(id), value_int(series), value_int(fields.numbers[FIELD_START]),
                                value_int(fields.numbers[FIELD_END]), value_int(stacks->table),
                                value_string(buffer_slice(&blob)), value_string(fields.bytes[FIELD_TOTALS]),
                                value_string(fields.bytes[FIELD_SAMPLES])),
                     err);
    buffer_free(&blob);
    return ok;
}

static bool add_profiles(struct store_writer *writer, struct symbol_owner owner, int64_t source,
                         struct slice encoded, struct slice symbols, struct error *err) {
    struct stack_numbers stacks = {0};
    bool ok = symbol_tables_add(&writer->symbols, &writer->database, owner, symbols, &stacks, err);
    int64_t id = (int64_t)((uint64_t)owner.block << PROFILE_NUMBER_BITS);
    struct cursor in = cursor_over(encoded);
    for (struct wire_field field; ok && wire_next(&in, &field);)
        if (field.tag == WIRE_TAG(FIELD_PROFILE, WIRE_BYTES))
            ok = add_profile(&writer->database, id++, source, field.bytes, &stacks, err);
    VECTOR_FREE(&stacks.stored);
    return ok;
}

/* A block that an earlier release queued may still have a command line. */
static bool find_source(struct database *database, struct slice tenant, const struct block_fields *fields,
                        int64_t *source, struct error *err) {
    struct buffer clean = {0};
    redaction_rewrite(&clean, fields->bytes[FIELD_RESOURCE]);
    bool ok =
        (!clean.failed || error_no_memory(err)) &&
        owners_find_source(database, tenant, fields->bytes[FIELD_SERVICE],
                           clean.size ? buffer_slice(&clean) : fields->bytes[FIELD_RESOURCE], source, err);
    buffer_free(&clean);
    return ok;
}

static bool add_block(struct store_writer *writer, struct slice tenant, struct slice encoded, int64_t now_ns,
                      bool *was_there, struct error *err) {
    struct database *database = &writer->database;
    assert(!writer->must_salvage && !sqlite3_get_autocommit(database->db));
    struct block_fields fields;
    if (!block_read_fields(encoded, &fields)) return malformed(err);
    struct slice service = fields.bytes[FIELD_SERVICE];
    int64_t source, twin;
    if (!find_source(database, tenant, &fields, &source, err)) return false;
    const struct value *row = PARAMETERS(
        value_int(source), value_int(fields.numbers[FIELD_KIND]), value_int(fields.numbers[FIELD_START]),
        value_int(fields.numbers[FIELD_END]), value_int(fields.numbers[FIELD_DIGEST]), value_int(now_ns),
        value_string(fields.bytes[FIELD_SUMMARY]), value_string(fields.bytes[FIELD_BODY]));
    if (!database_ask(database,
                      "SELECT id FROM blocks WHERE source = ? AND kind = ? AND start_ns = ? AND end_ns = ?"
                      "  AND digest = ?",
                      row, &twin, err))
        return false;
    *was_there = twin;
    if (twin) return true;
    if (!database_run(database, "INSERT INTO blocks VALUES (NULL, ?1, ?2, ?3, ?4, ?6, ?5, ?7, ?8)", row, err))
        return false;
    struct symbol_owner owner = {tenant, service, sqlite3_last_insert_rowid(database->db)};
    return key_index_add(database, owner.block, fields.bytes[FIELD_KEYS], err) &&
           (fields.numbers[FIELD_KIND] != BLOCK_CHUNK ||
            add_profiles(writer, owner, source, encoded, fields.bytes[FIELD_SYMBOLS], err));
}

static bool has_moved(const struct store_writer *writer) {
    int answer = false;
    sqlite3_file_control(writer->database.db, "main", SQLITE_FCNTL_HAS_MOVED, &answer);
    return answer;
}

/* A file that was deleted or moved would take the data with it. */
static bool ensure_open(struct store_writer *writer, struct error *err) {
    if (writer->database.db && !has_moved(writer)) return true;
    if (make_folder_of(writer->path, err) && recovery_open(writer, NULL, err)) return true;
    err->kind = ERROR_SYSTEM;
    return false;
}

/* After damage, says whether there is a sound file to try again with. Another writer may have made it. */
static bool recover(struct store_writer *writer, struct error *err) {
    struct error damage = *err;
    return damage.kind == ERROR_DAMAGED && recovery_open(writer, has_moved(writer) ? NULL : &damage, err);
}

/* Works until the salvage is done, and the limits leave room for the encoded block. */
static bool make_room(struct store_writer *writer, struct slice encoded, int64_t now_ns, struct error *err) {
    int64_t until_ns = clock_monotonic_ns() + LONGEST_MAINTENANCE_NS, block, key_bytes;
    while (writer->must_salvage) {
        if (clock_monotonic_ns() > until_ns)
            return error_set(err, ERROR_RETRYABLE, "new data waits while the damaged file is salvaged");
        if (!recovery_step(writer, err)) return false;
    }
    if (!owners_next_block(&writer->database, &block, err) ||
        !key_index_bytes_to_sort(&writer->database, block, &key_bytes, err))
        return false;
    int64_t bytes = (int64_t)encoded.size + key_bytes;
    struct demand demand = {bytes + BLOCK_OVERHEAD_BYTES, bytes + bytes / 4 + TRANSACTION_OVERHEAD_BYTES};
    for (bool is_behind = true; is_behind;) {
        if (clock_monotonic_ns() > until_ns)
            return error_set(err, ERROR_RETRYABLE, "new data waits while old data is deleted");
        if (!retention_step(writer, now_ns, demand, &is_behind, err)) return false;
    }
    return true;
}

static bool try_adding(struct store_writer *writer, struct slice tenant, struct slice encoded, int64_t now_ns,
                       struct error *err) {
    if (!ensure_open(writer, err) || !make_room(writer, encoded, now_ns, err)) return false;
    struct symbol_usage most_symbols = {MOST_OPEN_SYMBOLS,
                                        (size_t)writer->figures.limit / OPEN_SYMBOLS_SHARE};
    bool was_there = false;
    bool ok = writer_begin(writer, err) && add_block(writer, tenant, encoded, now_ns, &was_there, err) &&
              symbol_tables_limit(&writer->symbols, &writer->database, most_symbols, err);
    if (!writer_end(writer, ok, err)) return false;
    writer->figures.duplicate_blocks += was_there;
    return true;
}

bool store_writer_add(struct store_writer *writer, struct slice tenant, struct slice encoded, int64_t now_ns,
                      struct error *err) {
    if (writer->retention.max_size && (int64_t)encoded.size > writer->retention.max_size)
        return error_set(err, ERROR_TOO_LARGE,
                         "it takes %s, which is more than retention.max_size; raise that",
                         size_text(encoded.size).text);
    return try_adding(writer, tenant, encoded, now_ns, err) ||
           (recover(writer, err) && try_adding(writer, tenant, encoded, now_ns, err)) ||
           error_wrap(err, "%s", writer->path);
}

/* An earlier release stored command lines. */
static bool redact_step(struct store_writer *writer, struct error *err) {
    struct space space;
    int64_t next_id = writer->next_source_to_redact;
    bool ok = space_measure(writer, &space, err) &&
              space_reserve_log(writer, &space, TRANSACTION_OVERHEAD_BYTES, err) &&
              writer_begin(writer, err) &&
              redaction_clean_sources(&writer->database, &next_id, &writer->owes_checkpoint, err);
    if (!writer_end(writer, ok, err)) return false;
    writer->next_source_to_redact = next_id;
    return true;
}

static bool maintain(struct store_writer *writer, int64_t now_ns, bool *is_behind, struct error *err) {
    *is_behind = true;
    if (writer->must_salvage) return recovery_step(writer, err);
    if (!retention_step(writer, now_ns, (struct demand){0}, is_behind, err)) return false;
    if (*is_behind) return true;
    if (writer->next_source_to_redact == INT64_MAX)
        return rolling_step(writer, now_ns, is_behind, err) &&
               symbol_tables_check(&writer->symbols, &writer->database, err);
    *is_behind = true;
    return redact_step(writer, err);
}

bool store_writer_maintain(struct store_writer *writer, int64_t now_ns, bool *is_behind, struct error *err) {
    return (ensure_open(writer, err) && maintain(writer, now_ns, is_behind, err)) || recover(writer, err) ||
           error_wrap(err, "%s", writer->path);
}
