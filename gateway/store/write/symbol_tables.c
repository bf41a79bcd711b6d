#include "store/write/symbol_tables.h"

#include "base/clock.h"
#include "base/log.h"

#include <assert.h>

/* At this pace, the most symbols that may be open are checked in under ten minutes. */
#define CHECK_INTERVAL_NS NS_PER_S
#define PAGES_A_CHECK 16

struct open_section {
    uint32_t count;
    struct buffer last_page;
    size_t last_page_bytes; /* The page takes so many in the file. */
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
    struct open_section sections[SECTION_COUNT];
    bool is_damaged; /* A page of it could not be loaded, so it must not be added to. */
};

static void table_clear(struct symbol_table *table) {
    for (size_t i = 0; i < SECTION_COUNT; i++) buffer_free(&table->sections[i].last_page);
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

static void note_saved(struct symbol_table *table, enum symbol_section which, size_t bytes) {
    table->file_bytes += bytes - table->sections[which].last_page_bytes;
    table->sections[which].last_page_bytes = bytes;
}

static uint64_t key_of(enum symbol_section section, struct slice entry) {
    return hash_bytes(entry) + section;
}

static bool append(struct symbol_table *table, enum symbol_section which, struct slice entry,
                   struct error *err) {
    struct open_section *section = &table->sections[which];
    if (section->count % PAGE_ENTRIES == 0) section->last_page.size = section->last_page_bytes = 0;
    column_put_text(&section->last_page, entry);
    if (++section->count == SECTION_MOST_ENTRIES)
        return error_set(err, ERROR_TOO_LARGE, "it has too many distinct stacks; send less at a time");
    return (!section->last_page.failed && map_put(&table->numbers, key_of(which, entry), section->count)) ||
           error_no_memory(err);
}

static bool load_section(struct symbol_table *table, struct database *database, enum symbol_section which,
                         struct error *err) {
    const struct open_section *section = &table->sections[which];
    struct rows rows =
        rows_begin(database, "SELECT id, entries FROM symbols WHERE id >= ? AND id < ? ORDER BY id",
                   PARAMETERS(value_int(symbol_page_id(table->id, which, 0)),
                              value_int(symbol_page_id(table->id, which + 1, 0))),
                   err);
    struct column_reader page = {0};
    bool ok = true;
    while (ok && !table->is_damaged && rows_next(&rows)) {
        bool follows =
            section->count % PAGE_ENTRIES == 0 &&
            rows_number(&rows, 0) == symbol_page_id(table->id, which, section->count / PAGE_ENTRIES);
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
    for (enum symbol_section section = 0; ok && table->id && section < SECTION_COUNT; section++)
        ok = load_section(table, database, section, err);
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
    VECTOR(uint32_t) numbers[SECTION_COUNT]; /* They map the block's numbers to the table's. */
    struct buffer scratch;
    struct error *err;
    bool failed;
};

static void fail_for_memory(struct addition *addition) {
    error_no_memory(addition->err);
    addition->failed = true;
}

static void save_last_page(struct addition *addition, enum symbol_section which) {
    struct open_section *section = &addition->table->sections[which];
    if (!section->is_unsaved || addition->failed) return;
    struct buffer blob = {0};
    int64_t id = symbol_page_id(addition->table->id, which, (section->count - 1) / PAGE_ENTRIES);
    addition->failed =
        !column_pack_one(buffer_slice(&section->last_page), &blob, addition->err) ||
        !database_run(addition->database, "INSERT OR REPLACE INTO symbols VALUES (?, ?)",
                      PARAMETERS(value_int(id), value_string(buffer_slice(&blob))), addition->err);
    section->is_unsaved = false;
    note_saved(addition->table, which, blob.size);
    buffer_free(&blob);
}

static uint32_t intern(struct addition *addition, enum symbol_section which, struct slice entry) {
    uint32_t number = (uint32_t)map_get(&addition->table->numbers, key_of(which, entry));
    if (LIKELY(number) || addition->failed) return number;
    struct open_section *section = &addition->table->sections[which];
    addition->failed = !append(addition->table, which, entry, addition->err);
    section->is_unsaved = true;
    if (section->count % PAGE_ENTRIES == 0) save_last_page(addition, which);
    return section->count;
}

static uint32_t next_reference(const struct addition *addition, enum symbol_section to,
                               struct cursor *entry) {
    return addition->numbers[to].items[column_below(entry, addition->numbers[to].count)];
}

static uint32_t add_frame(struct addition *addition, struct cursor *entry) {
    struct buffer *stored = &addition->scratch;
    stored->size = 0;
    column_put(stored, next_reference(addition, SECTION_FUNCTIONS, entry));
    buffer_append(stored, cursor_take(entry, cursor_left(entry)));
    if (stored->failed) fail_for_memory(addition);
    return intern(addition, SECTION_FRAMES, buffer_slice(stored));
}

static uint32_t add_stack(struct addition *addition, struct cursor *entry) {
    uint32_t stack = 0;
    while (cursor_left(entry)) {
        uint8_t step[(1 + STACK_STEP) * WIRE_LONGEST_VARINT], *at = wire_put_varint(step, stack);
        for (size_t i = 0; i < STACK_STEP && cursor_left(entry); i++)
            at = wire_put_varint(at, next_reference(addition, SECTION_FRAMES, entry));
        stack = intern(addition, SECTION_STACKS, slice_from(step, (size_t)(at - step)));
    }
    return stack;
}

static void add_section(struct addition *addition, enum symbol_section which, struct cursor *texts) {
    for (uint32_t number = 0; !addition->failed;) {
        if (!VECTOR_PUSH(&addition->numbers[which], number)) fail_for_memory(addition);
        if (!cursor_left(texts)) break;
        struct slice text = column_text(texts);
        struct cursor entry = cursor_over(text);
        number = which == SECTION_FUNCTIONS ? intern(addition, which, text)
                 : which == SECTION_FRAMES  ? add_frame(addition, &entry)
                                            : add_stack(addition, &entry);
        if (entry.failed || texts->failed) {
            error_set(addition->err, ERROR_INPUT, "its stacks are malformed");
            addition->failed = true;
        }
    }
    save_last_page(addition, which);
}

bool symbol_tables_add(struct symbol_tables *tables, struct database *database, struct symbol_owner owner,
                       struct slice symbols, struct stack_numbers *numbers, struct error *err) {
    assert(!sqlite3_get_autocommit(database->db));
    struct addition addition = {
        .table = table_of(tables, database, owner, err), .database = database, .err = err};
    if (!addition.table) return false;
    struct column_reader sections = {0};
    addition.failed = !column_reader_unpack(&sections, symbols, COLUMNS_ALL, err);
    if (addition.failed && err->kind == ERROR_DAMAGED)
        err->kind = ERROR_INPUT; /* The file is not at fault. */
    for (enum symbol_section section = 0; section < SECTION_COUNT; section++)
        add_section(&addition, section, &sections.columns[section]);
    recount(tables, addition.table,
            (struct symbol_usage){addition.table->numbers.count, addition.table->file_bytes});

    numbers->table = addition.table->id;
    numbers->stored.items = addition.numbers[SECTION_STACKS].items;
    numbers->stored.count = numbers->stored.capacity = addition.numbers[SECTION_STACKS].count;
    VECTOR_FREE(&addition.numbers[SECTION_FUNCTIONS]);
    VECTOR_FREE(&addition.numbers[SECTION_FRAMES]);
    buffer_free(&addition.scratch);
    column_reader_free(&sections);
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
            PARAMETERS(value_int(symbol_page_id(id, 0, 0)), value_int(symbol_page_id(id, SECTION_COUNT, 0)));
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
