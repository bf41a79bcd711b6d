#include "store/read/symbol_reader.h"

#include "store/format/entries.h"

/* An entry's index in the dictionary. A stack that was only passed through is the root end of a longer one.
 */
struct imported {
    uint32_t index;
    uint32_t root_frames; /* It is 0 for the whole stack. */
};

struct symbol_page {
    struct imported imported[PAGE_ENTRIES];
    const uint8_t *bytes;
    uint32_t starts[PAGE_ENTRIES + 1];
};

struct passed_step {
    struct imported *imported;
    size_t frames_below;
};

static bool fill_page(struct symbol_reader *symbols, struct symbol_page *page, struct slice blob) {
    struct column_reader *columns = &symbols->reader->blob;
    if (!column_reader_unpack(columns, blob, COLUMNS_ALL, symbols->err)) return false;
    struct cursor *texts = &columns->columns[PAGE_TEXTS];
    uint8_t *bytes = arena_alloc(&symbols->arena, cursor_left(texts) + 1);
    if (!bytes) return error_no_memory(symbols->err);
    page->bytes = bytes;
    for (size_t i = 0; i < PAGE_ENTRIES; i++) {
        struct slice text = cursor_left(texts) ? column_text(texts) : (struct slice){0};
        if (text.size) memcpy(bytes + page->starts[i], text.data, text.size);
        page->starts[i + 1] = page->starts[i] + (uint32_t)text.size;
    }
    return true;
}

/* A page that is lost has empty entries. NULL after a failure. */
static struct symbol_page *read_page(struct symbol_reader *symbols, enum symbol_section section,
                                     uint32_t number) {
    struct symbol_page *page = symbols->failed ? NULL : ARENA_NEW(&symbols->arena, struct symbol_page, 1);
    bool has_room = page;
    while (has_room && symbols->pages[section].count <= number)
        has_room = VECTOR_PUSH(&symbols->pages[section], NULL);
    if (!has_room) {
        if (!symbols->failed) error_no_memory(symbols->err);
        symbols->failed = true;
        return NULL;
    }
    struct rows rows =
        rows_begin(&symbols->reader->database, "SELECT entries FROM symbols WHERE id = ?",
                   PARAMETERS(value_int(symbol_page_id(symbols->table, section, number))), symbols->err);
    bool ok = rows_next(&rows) ? fill_page(symbols, page, rows_bytes(&rows, 0))
                               : !rows.failed && columns_fail(symbols->err);
    rows_end(&rows);
    symbols->failed = !ok && !reader_tolerates(symbols->reader, symbols->err);
    return symbols->pages[section].items[number] = page;
}

static ALWAYS_INLINE struct symbol_page *page_of(struct symbol_reader *symbols, enum symbol_section section,
                                                 uint32_t stored) {
    uint32_t number = (stored - 1) / PAGE_ENTRIES;
    struct symbol_page *page =
        number < symbols->pages[section].count ? symbols->pages[section].items[number] : NULL;
    return LIKELY(page) ? page : read_page(symbols, section, number);
}

static struct imported *imported_of(struct symbol_page *page, uint32_t stored) {
    return &page->imported[(stored - 1) % PAGE_ENTRIES];
}

static struct cursor entry_of(const struct symbol_page *page, uint32_t stored) {
    const uint32_t *start = &page->starts[(stored - 1) % PAGE_ENTRIES];
    return cursor_over(start[0] == start[1] ? (struct slice){0}
                                            : slice_from(page->bytes + start[0], start[1] - start[0]));
}

static uint32_t import_function(struct symbol_reader *symbols, uint32_t stored) {
    struct symbol_page *page = stored ? page_of(symbols, SECTION_FUNCTIONS, stored) : NULL;
    if (!page) return 0;
    struct imported *imported = imported_of(page, stored);
    struct cursor entry = entry_of(page, stored);
    if (!imported->index) imported->index = entry_import_function(&entry, symbols->dictionary);
    return imported->index;
}

static uint32_t import_frame(struct symbol_reader *symbols, uint32_t stored) {
    struct symbol_page *page = stored ? page_of(symbols, SECTION_FRAMES, stored) : NULL;
    if (!page) return 0;
    struct imported *imported = imported_of(page, stored);
    if (LIKELY(imported->index)) return imported->index;
    struct cursor entry = entry_of(page, stored);
    uint32_t function = import_function(symbols, column_below(&entry, SECTION_MOST_ENTRIES));
    return imported->index = entry_import_frame(&entry, symbols->dictionary, function);
}

/* Adds the step's frames, leaf first, and gives the stack that it goes on from. */
static uint32_t read_step(struct symbol_reader *symbols, struct cursor entry, uint32_t stored) {
    uint32_t parent = column_below(&entry, stored), frames[STACK_STEP];
    size_t count = 0;
    do frames[count++] = import_frame(symbols, column_below(&entry, SECTION_MOST_ENTRIES));
    while (count < STACK_STEP && cursor_left(&entry));
    while (count) symbols->frames.items[symbols->frames.count++] = frames[--count];
    return parent;
}

static bool add_known_root(struct symbol_reader *symbols, struct imported known) {
    struct indices frames = dictionary_stack(symbols->dictionary, known.index);
    size_t count = known.root_frames ? known.root_frames : frames.count;
    if (!VECTOR_RESERVE(&symbols->frames, count)) return false;
    memcpy(symbols->frames.items + symbols->frames.count, frames.items + frames.count - count,
           count * sizeof(uint32_t));
    symbols->frames.count += count;
    return true;
}

static uint32_t import_new_stack(struct symbol_reader *symbols, uint32_t stored, struct imported *own) {
    bool ok = true;
    symbols->frames.count = symbols->steps.count = 0;
    for (struct symbol_page *page; ok && stored && (page = page_of(symbols, SECTION_STACKS, stored));) {
        struct imported *imported = imported_of(page, stored);
        if (imported->index) {
            ok = add_known_root(symbols, *imported);
            break;
        }
        ok = VECTOR_RESERVE(&symbols->frames, STACK_STEP) &&
             VECTOR_PUSH(&symbols->steps, (struct passed_step){imported, symbols->frames.count});
        if (ok) stored = read_step(symbols, entry_of(page, stored), stored);
    }
    symbols->dictionary->failed |= !ok;
    uint32_t stack = dictionary_add_stack(symbols->dictionary, symbols->frames.items, symbols->frames.count);
    VECTOR_EACH(step, &symbols->steps)
        *step->imported = (struct imported){stack, (uint32_t)(symbols->frames.count - step->frames_below)};
    *own = (struct imported){stack, 0};
    return stack;
}

uint32_t symbol_reader_stack(struct symbol_reader *symbols, uint32_t stored) {
    struct symbol_page *page = stored ? page_of(symbols, SECTION_STACKS, stored) : NULL;
    if (!page) return 0;
    struct imported *imported = imported_of(page, stored);
    return LIKELY(imported->index && !imported->root_frames) ? imported->index
                                                             : import_new_stack(symbols, stored, imported);
}

void symbol_reader_free(struct symbol_reader *symbols) {
    for (size_t i = 0; i < SECTION_COUNT; i++) VECTOR_FREE(&symbols->pages[i]);
    VECTOR_FREE(&symbols->frames);
    VECTOR_FREE(&symbols->steps);
    arena_free(&symbols->arena);
}
