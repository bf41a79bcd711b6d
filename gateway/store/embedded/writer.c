#include "base/file.h"
#include "store/embedded/key_index.h"
#include "store/embedded/parcel.h"
#include "store/embedded/writer_state.h"

#include <limits.h>
#include <stdio.h>

/* At up to 32 bytes of memory each. */
#define MOST_OPEN_SYMBOLS 2000000
/* Of `max_size`. A table is deleted at once, and the store must not be left nearly empty then. */
#define OPEN_SYMBOLS_SHARE 4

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
    if (!writer) return error_no_memory(err), NULL;
    *writer = (struct store_writer){.path = path, .source = source, .retention = retention};
    if (make_folder_of(path, err) && (recovery_open(writer, NULL, err) || error_wrap(err, "%s", path)))
        return writer;
    store_writer_close(writer);
    return NULL;
}

void store_writer_close(struct store_writer *writer) {
    if (!writer) return;
    symbol_tables_forget(&writer->symbols);
    database_close(&writer->database);
    free(writer);
}

bool writer_begin(struct store_writer *writer, struct error *err) {
    int64_t version;
    if (!database_run(&writer->database, "BEGIN IMMEDIATE", NULL, err) ||
        !database_ask(&writer->database, "PRAGMA data_version", NULL, &version, err))
        return false;
    if (version != writer->data_version) symbol_tables_forget(&writer->symbols);
    writer->data_version = version;
    return true;
}

bool writer_end(struct store_writer *writer, bool ok, struct error *err) {
    if (ok && database_run(&writer->database, "COMMIT", NULL, err)) return true;
    database_roll_back(&writer->database);
    symbol_tables_forget(&writer->symbols);
    return false;
}

/* The last parameter of `add` is `content`, packed. `find` takes the others, which end with its digest. */
static bool find_or_add(struct database *database, const char *find, const char *add,
                        struct value *parameters, size_t count, struct slice content, int64_t *id,
                        struct error *err) {
    parameters[count - 2] = value_int((int64_t)hash_stable(content, 0));
    if (!database_ask(database, find, parameters, id, err)) return false;
    if (*id) return true;
    struct buffer blob = {0};
    bool ok = column_pack_one(content, &blob, err);
    parameters[count - 1] = value_string(buffer_slice(&blob));
    ok = ok && database_run(database, add, parameters, err);
    *id = sqlite3_last_insert_rowid(database->db);
    buffer_free(&blob);
    return ok;
}

static bool malformed(struct error *err) {
    return error_set(err, ERROR_INPUT, "the queued data is malformed");
}

static bool pack_stacks(struct slice in_parcel, const struct stack_numbers *stacks, struct buffer *blob,
                        struct error *err) {
    struct column_writer writer = {0};
    struct cursor in = cursor_over(in_parcel);
    while (cursor_left(&in))
        column_put(&writer.columns[GROUP_STACKS],
                   stacks->stored.items[column_below(&in, stacks->stored.count)]);
    bool ok = in.failed ? malformed(err) : column_writer_pack(&writer, blob, err);
    column_writer_free(&writer);
    return ok;
}

static bool add_profile(struct database *database, int64_t id, int64_t source, struct slice profile,
                        const struct stack_numbers *stacks, struct error *err) {
    struct parcel_fields fields;
    if (!parcel_read(profile, &fields)) return malformed(err);
    struct value of_series[3] = {value_int(source)};
    struct buffer blob = {0};
    int64_t series;
    bool ok =
        find_or_add(database, "SELECT id FROM series WHERE source = ? AND digest = ?",
                    "INSERT INTO series VALUES (NULL, ?, ?, ?)", of_series, COUNT_OF(of_series),
                    fields.bytes[PARCEL_TYPE], &series, err) &&
        pack_stacks(fields.bytes[PARCEL_STACKS], stacks, &blob, err) &&
        database_run(database, "INSERT OR REPLACE INTO profiles VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                     PARAMETERS(value_int(id), value_int(series), value_int(fields.numbers[PARCEL_START]),
                                value_int(fields.numbers[PARCEL_END]), value_int(stacks->table),
                                value_string(buffer_slice(&blob)), value_string(fields.bytes[PARCEL_TOTALS]),
                                value_string(fields.bytes[PARCEL_SAMPLES])),
                     err);
    buffer_free(&blob);
    return ok;
}

static bool add_profiles(struct store_writer *writer, struct symbol_owner owner, int64_t source,
                         struct slice parcel, struct slice symbols, struct error *err) {
    struct stack_numbers stacks = {0};
    bool ok = symbol_tables_add(&writer->symbols, &writer->database, owner, symbols, &stacks, err);
    int64_t id = (int64_t)((uint64_t)owner.block << PROFILE_NUMBER_BITS);
    struct cursor in = cursor_over(parcel);
    for (struct wire_field field; ok && wire_next(&in, &field);)
        if (field.tag == WIRE_TAG(PARCEL_PROFILE, WIRE_BYTES))
            ok = add_profile(&writer->database, id++, source, field.bytes, &stacks, err);
    VECTOR_FREE(&stacks.stored);
    int64_t max_size = writer->retention.max_size ? writer->retention.max_size : INT64_MAX;
    return ok && symbol_tables_limit(
                     &writer->symbols, &writer->database,
                     (struct symbol_usage){MOST_OPEN_SYMBOLS, (size_t)max_size / OPEN_SYMBOLS_SHARE}, err);
}

static bool add_block(struct store_writer *writer, struct slice tenant, struct slice parcel, int64_t now_ns,
                      bool *was_there, struct error *err) {
    struct database *database = &writer->database;
    struct parcel_fields fields;
    if (!parcel_read(parcel, &fields)) return malformed(err);
    struct slice service = fields.bytes[PARCEL_SERVICE];
    struct value of_source[4] = {value_string(tenant), value_string(service)};
    int64_t source, twin;
    if (!find_or_add(database, "SELECT id FROM sources WHERE tenant = ? AND service = ? AND digest = ?",
                     "INSERT INTO sources VALUES (NULL, ?, ?, ?, ?)", of_source, COUNT_OF(of_source),
                     fields.bytes[PARCEL_RESOURCE], &source, err))
        return false;
    const struct value *row = PARAMETERS(
        value_int(source), value_int(fields.numbers[PARCEL_KIND]), value_int(fields.numbers[PARCEL_START]),
        value_int(fields.numbers[PARCEL_END]), value_int(fields.numbers[PARCEL_DIGEST]), value_int(now_ns),
        value_string(fields.bytes[PARCEL_SUMMARY]), value_string(fields.bytes[PARCEL_BODY]));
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
    return key_index_add(database, owner.block, fields.bytes[PARCEL_KEYS], err) &&
           (fields.numbers[PARCEL_KIND] != BLOCK_CHUNK ||
            add_profiles(writer, owner, source, parcel, fields.bytes[PARCEL_SYMBOLS], err));
}

/* A file that was deleted or moved would take the data with it. */
static bool ensure_open(struct store_writer *writer, struct error *err) {
    int has_moved = false;
    if (writer->database.db)
        sqlite3_file_control(writer->database.db, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    if (writer->database.db && !has_moved) return true;
    if (make_folder_of(writer->path, err) && recovery_open(writer, NULL, err)) return true;
    err->kind = ERROR_SYSTEM;
    return false;
}

/* After damage, says whether there is a sound file to try again with. */
static bool recover(struct store_writer *writer, struct error *err) {
    struct error damage = *err;
    return damage.kind == ERROR_DAMAGED && recovery_open(writer, &damage, err);
}

static bool try_adding(struct store_writer *writer, struct slice tenant, struct slice parcel, int64_t now_ns,
                       bool *was_there, struct error *err) {
    return ensure_open(writer, err) &&
           writer_end(writer,
                      writer_begin(writer, err) && add_block(writer, tenant, parcel, now_ns, was_there, err),
                      err);
}

bool store_writer_add(struct store_writer *writer, struct slice tenant, struct slice parcel, int64_t now_ns,
                      bool *was_there, struct error *err) {
    return try_adding(writer, tenant, parcel, now_ns, was_there, err) ||
           (recover(writer, err) && try_adding(writer, tenant, parcel, now_ns, was_there, err)) ||
           error_wrap(err, "%s", writer->path);
}

bool store_writer_tend(struct store_writer *writer, int64_t now_ns, struct store_upkeep *upkeep,
                       struct error *err) {
    *upkeep = (struct store_upkeep){0};
    return (ensure_open(writer, err) && retention_apply(writer, now_ns, upkeep, err)) ||
           (recover(writer, err) && retention_apply(writer, now_ns, upkeep, err)) ||
           error_wrap(err, "%s", writer->path);
}
