#include "store/write/symbol_tables.h"

#include "base/clock.h"
#include "base/log.h"

/* At this pace, the most symbols that may be open are checked in under ten minutes. */
#define CHECK_INTERVAL_NS NS_PER_S
#define PAGES_A_CHECK 16

struct open_shelf {
    uint32_t count;
    struct buffer last_page;
    size_t last_page_bytes; /* In the file. */
    bool is_unsaved;
};

/* Only hashes are kept in memory. With 64 secret bits, two entries of a full table are taken for one in fewer
 * than one table in a million. */
struct symbol_table {
    int64_t id, first_block;
    uint64_t key;
    struct map numbers;
    size_t file_bytes;
    struct symbol_usage counted; /* Its part of all the tables' usage. */
    struct open_shelf shelves[SHELF_COUNT];
    bool is_damaged; /* A page of it could not be loaded, so it must not be added to. */
};

static void table_clear(struct symbol_table *table) {
    for (size_t i = 0; i < SHELF_COUNT; i++) buffer_free(&table->shelves[i].last_page);
    map_free(&table->numbers);
    *table = (struct symbol_table){.key = table->key};
}

static void table_free(struct symbol_table *table) {
    table_clear(table);
    free(table);
}

void symbol_tables_forget(struct symbol_tables *tables) {
    MAP_EACH(entry, &tables->loaded) table_free(entry->pointer);
    map_free(&tables->loaded);
    tables->usage = (struct symbol_usage){0};
}

static void recount(struct symbol_tables *tables, struct symbol_table *table, struct symbol_usage usage) {
    tables->usage.entries += usage.entries - table->counted.entries;
    tables->usage.file_bytes += usage.file_bytes - table->counted.file_bytes;
    table->counted = usage;
}

static void note_saved(struct symbol_table *table, enum shelf which, size_t bytes) {
    table->file_bytes += bytes - table->shelves[which].last_page_bytes;
    table->shelves[which].last_page_bytes = bytes;
}

static uint64_t key_of(enum shelf shelf, struct slice entry) {
    return hash_bytes(entry) + shelf;
}

static bool append(struct symbol_table *table, enum shelf which, struct slice entry, struct error *err) {
    struct open_shelf *shelf = &table->shelves[which];
    if (shelf->count % PAGE_ENTRIES == 0) shelf->last_page.size = shelf->last_page_bytes = 0;
    column_put_text(&shelf->last_page, entry);
    if (++shelf->count == SHELF_MOST_ENTRIES)
        return error_set(err, ERROR_TOO_LARGE, "it has too many distinct stacks; send less at a time");
    return (!shelf->last_page.failed && map_put(&table->numbers, key_of(which, entry), shelf->count)) ||
           error_no_memory(err);
}

static bool load_shelf(struct symbol_table *table, struct database *database, enum shelf which,
                       struct error *err) {
    const struct open_shelf *shelf = &table->shelves[which];
    struct rows rows =
        rows_begin(database, "SELECT id, entries FROM symbols WHERE id >= ? AND id < ? ORDER BY id",
                   PARAMETERS(value_int(symbol_page_id(table->id, which, 0)),
                              value_int(symbol_page_id(table->id, which + 1, 0))),
                   err);
    struct column_reader page = {0};
    bool ok = true;
    while (ok && !table->is_damaged && rows_next(&rows)) {
        bool follows = shelf->count % PAGE_ENTRIES == 0 &&
                       rows_number(&rows, 0) == symbol_page_id(table->id, which, shelf->count / PAGE_ENTRIES);
        table->is_damaged = !follows || !columns_are_intact(rows_bytes(&rows, 1));
        if (table->is_damaged) break;
        ok = column_reader_unpack(&page, rows_bytes(&rows, 1), COLUMNS_ALL, err);
        while (ok && cursor_left(&page.columns[PAGE_TEXTS]))
            ok = append(table, which, column_text(&page.columns[PAGE_TEXTS]), err);
        note_saved(table, which, rows_bytes(&rows, 1).size);
    }
    column_reader_free(&page);
    return rows_end(&rows) && ok;
}

static bool close_table(struct database *database, int64_t id, struct error *err) {
    return database_run(database, "UPDATE symbol_tables SET is_open = 0 WHERE id = ?",
                        PARAMETERS(value_int(id)), err);
}

static bool close_damaged_table(const struct symbol_tables *tables, struct database *database, int64_t id,
                                struct error *err) {
    log_warn(tables->log_source, "a page of the stored stacks is damaged; older profiles show its frames as "
                                 "[unknown], and new ones are stored whole");
    return close_table(database, id, err);
}

/* Leaves the table's ID 0 if the service has none that is open. */
static bool load_open_table(struct symbol_table *table, struct database *database, struct symbol_owner owner,
                            struct error *err) {
    struct rows rows = rows_begin(
        database, "SELECT id, first_block FROM symbol_tables WHERE tenant = ? AND service = ? AND is_open",
        PARAMETERS(value_string(owner.tenant), value_string(owner.service)), err);
    if (rows_next(&rows)) {
        table->id = rows_number(&rows, 0);
        table->first_block = rows_number(&rows, 1);
    }
    bool ok = rows_end(&rows);
    for (enum shelf shelf = 0; ok && table->id && shelf < SHELF_COUNT; shelf++)
        ok = load_shelf(table, database, shelf, err);
    return ok;
}

static bool load(struct symbol_tables *tables, struct symbol_table *table, struct database *database,
                 struct symbol_owner owner, struct error *err) {
    if (!load_open_table(table, database, owner, err)) return false;
    if (table->is_damaged) {
        if (!close_damaged_table(tables, database, table->id, err)) return false;
        table_clear(table);
    }
    if (table->id) return true;
    bool ok = database_run(
        database, "INSERT INTO symbol_tables VALUES (NULL, ?1, ?2, 1, ?3, ?3)",
        PARAMETERS(value_string(owner.tenant), value_string(owner.service), value_int(owner.block)), err);
    table->id = sqlite3_last_insert_rowid(database->db);
    table->first_block = owner.block;
    return ok;
}

static struct symbol_table *table_of(struct symbol_tables *tables, struct database *database,
                                     struct symbol_owner owner, struct error *err) {
    uint64_t key = hash_pair(hash_bytes(owner.tenant), hash_bytes(owner.service));
    struct symbol_table *table = map_get_pointer(&tables->loaded, key);
    if (table) return table;
    table = calloc(1, sizeof *table);
    if (!table || !map_put_pointer(&tables->loaded, key, table)) {
        free(table);
        error_no_memory(err);
        return NULL;
    }
    table->key = key;
    return load(tables, table, database, owner, err) ? table : NULL;
}

struct addition {
    struct symbol_table *table;
    struct database *database;
    VECTOR(uint32_t) numbers[SHELF_COUNT]; /* By the parcel's. */
    struct buffer scratch;
    struct error *err;
    bool failed;
};

static void save_last_page(struct addition *addition, enum shelf which) {
    struct open_shelf *shelf = &addition->table->shelves[which];
    if (!shelf->is_unsaved || addition->failed) return;
    struct buffer blob = {0};
    int64_t id = symbol_page_id(addition->table->id, which, (shelf->count - 1) / PAGE_ENTRIES);
    addition->failed =
        !column_pack_one(buffer_slice(&shelf->last_page), &blob, addition->err) ||
        !database_run(addition->database, "INSERT OR REPLACE INTO symbols VALUES (?, ?)",
                      PARAMETERS(value_int(id), value_string(buffer_slice(&blob))), addition->err);
    shelf->is_unsaved = false;
    note_saved(addition->table, which, blob.size);
    buffer_free(&blob);
}

static uint32_t intern(struct addition *addition, enum shelf which, struct slice entry) {
    uint32_t number = (uint32_t)map_get(&addition->table->numbers, key_of(which, entry));
    if (LIKELY(number) || addition->failed) return number;
    struct open_shelf *shelf = &addition->table->shelves[which];
    addition->failed = !append(addition->table, which, entry, addition->err);
    shelf->is_unsaved = true;
    if (shelf->count % PAGE_ENTRIES == 0) save_last_page(addition, which);
    return shelf->count;
}

static uint32_t next_reference(const struct addition *addition, enum shelf to, struct cursor *entry) {
    return addition->numbers[to].items[column_below(entry, addition->numbers[to].count)];
}

static uint32_t add_frame(struct addition *addition, struct cursor *entry) {
    struct buffer *stored = &addition->scratch;
    stored->size = 0;
    column_put(stored, next_reference(addition, SHELF_FUNCTIONS, entry));
    buffer_append(stored, cursor_take(entry, cursor_left(entry)));
    if (stored->failed) addition->failed = !error_no_memory(addition->err);
    return intern(addition, SHELF_FRAMES, buffer_slice(stored));
}

static uint32_t add_stack(struct addition *addition, struct cursor *entry) {
    uint32_t stack = 0;
    while (cursor_left(entry)) {
        uint8_t step[(1 + STACK_STEP) * WIRE_LONGEST_VARINT], *at = wire_put_varint(step, stack);
        for (size_t i = 0; i < STACK_STEP && cursor_left(entry); i++)
            at = wire_put_varint(at, next_reference(addition, SHELF_FRAMES, entry));
        stack = intern(addition, SHELF_STACKS, slice_from(step, (size_t)(at - step)));
    }
    return stack;
}

static void add_shelf(struct addition *addition, enum shelf which, struct cursor *texts) {
    for (uint32_t number = 0; !addition->failed;) {
        if (!VECTOR_PUSH(&addition->numbers[which], number))
            addition->failed = !error_no_memory(addition->err);
        if (!cursor_left(texts)) break;
        struct slice text = column_text(texts);
        struct cursor entry = cursor_over(text);
        number = which == SHELF_FUNCTIONS ? intern(addition, which, text)
                 : which == SHELF_FRAMES  ? add_frame(addition, &entry)
                                          : add_stack(addition, &entry);
        if (entry.failed || texts->failed)
            addition->failed = !error_set(addition->err, ERROR_INPUT, "its stacks are malformed");
    }
    save_last_page(addition, which);
}

bool symbol_tables_add(struct symbol_tables *tables, struct database *database, struct symbol_owner owner,
                       struct slice symbols, struct stack_numbers *numbers, struct error *err) {
    struct addition addition = {
        .table = table_of(tables, database, owner, err), .database = database, .err = err};
    if (!addition.table) return false;
    struct column_reader shelves = {0};
    addition.failed = !column_reader_unpack(&shelves, symbols, COLUMNS_ALL, err);
    if (addition.failed && err->kind == ERROR_DAMAGED)
        err->kind = ERROR_INPUT; /* The file is not at fault. */
    for (enum shelf shelf = 0; shelf < SHELF_COUNT; shelf++)
        add_shelf(&addition, shelf, &shelves.columns[shelf]);
    recount(tables, addition.table,
            (struct symbol_usage){addition.table->numbers.count, addition.table->file_bytes});

    numbers->table = addition.table->id;
    numbers->stored.items = addition.numbers[SHELF_STACKS].items;
    numbers->stored.count = numbers->stored.capacity = addition.numbers[SHELF_STACKS].count;
    VECTOR_FREE(&addition.numbers[SHELF_FUNCTIONS]);
    VECTOR_FREE(&addition.numbers[SHELF_FRAMES]);
    buffer_free(&addition.scratch);
    column_reader_free(&shelves);
    return !addition.failed &&
           database_run(database, "UPDATE symbol_tables SET last_block = ? WHERE id = ?",
                        PARAMETERS(value_int(owner.block), value_int(numbers->table)), err);
}

static void unload(struct symbol_tables *tables, struct symbol_table *table) {
    recount(tables, table, (struct symbol_usage){0});
    map_remove(&tables->loaded, table->key);
    table_free(table);
}

bool symbol_tables_limit(struct symbol_tables *tables, struct database *database, struct symbol_usage most,
                         struct error *err) {
    while (tables->usage.entries > most.entries || tables->usage.file_bytes > most.file_bytes) {
        struct symbol_table *largest = NULL;
        MAP_EACH(entry, &tables->loaded) {
            struct symbol_table *table = entry->pointer;
            if (!largest || table->file_bytes > largest->file_bytes) largest = table;
        }
        if (!largest) break;
        if (!close_table(database, largest->id, err)) return false;
        unload(tables, largest);
    }
    return true;
}

static struct symbol_table *find_begun_before(const struct symbol_tables *tables, int64_t block) {
    MAP_EACH(entry, &tables->loaded) {
        if (((struct symbol_table *)entry->pointer)->first_block < block) return entry->pointer;
    }
    return NULL;
}

bool symbol_tables_expire(struct symbol_tables *tables, struct database *database, int64_t block,
                          struct error *err) {
    for (struct symbol_table *table; (table = find_begun_before(tables, block));) unload(tables, table);
    const struct value *before = PARAMETERS(value_int(block));
    if (!database_run(database, "UPDATE symbol_tables SET is_open = 0 WHERE is_open AND first_block < ?",
                      before, err))
        return false;
    for (int64_t id;;) {
        if (!database_ask(database, "SELECT id FROM symbol_tables WHERE last_block < ?", before, &id, err))
            return false;
        if (!id) return true;
        const struct value *pages =
            PARAMETERS(value_int(symbol_page_id(id, 0, 0)), value_int(symbol_page_id(id, SHELF_COUNT, 0)));
        if (!database_run(database, "DELETE FROM symbols WHERE id >= ? AND id < ?", pages, err) ||
            !database_run(database, "DELETE FROM symbol_tables WHERE id = ?", PARAMETERS(value_int(id)), err))
            return false;
    }
}

static bool check_next_page(struct symbol_tables *tables, struct database *database, struct error *err) {
    struct rows rows = rows_begin(
        database,
        "SELECT page.id, page.entries, owner.id FROM symbol_tables owner CROSS JOIN symbols page"
        "  WHERE owner.id >= ?1 >> 24 AND owner.is_open AND page.id > max(?1, (owner.id << 24) - 1)"
        "  AND page.id < (owner.id + 1) << 24 ORDER BY owner.id, page.id LIMIT 1",
        PARAMETERS(value_int(tables->checked_page)), err);
    bool has_page = rows_next(&rows);
    tables->checked_page = has_page ? rows_number(&rows, 0) : 0;
    int64_t damaged = has_page && !columns_are_intact(rows_bytes(&rows, 1)) ? rows_number(&rows, 2) : 0;
    if (!rows_end(&rows)) return false;
    if (!damaged) return true;
    symbol_tables_forget(tables);
    return close_damaged_table(tables, database, damaged, err);
}

bool symbol_tables_check(struct symbol_tables *tables, struct database *database, struct error *err) {
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns < tables->next_check_ns) return true;
    tables->next_check_ns = now_ns + CHECK_INTERVAL_NS;
    /* SQLite's cache would hide what the file holds. */
    sqlite3_db_release_memory(database->db);
    for (size_t i = 0; i < PAGES_A_CHECK; i++) {
        if (!check_next_page(tables, database, err)) return false;
        if (!tables->checked_page) break;
    }
    return true;
}
