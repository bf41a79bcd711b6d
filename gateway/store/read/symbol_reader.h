/* store/read/symbol_reader.h: brings one symbol table's stacks into a dictionary, reading only the pages
 * that they need. What is lost to damage becomes [unknown], so that totals stay whole. */
#pragma once

#include "store/read/reader_state.h"

struct symbol_page;

/* Zero it, and set the first four. */
struct symbol_reader {
    struct store_reader *reader;
    struct dictionary *dictionary;
    struct error *err; /* It is written when `failed` is set. */
    int64_t table;
    bool failed;
    struct arena arena;
    VECTOR(struct symbol_page *) pages[SECTION_COUNT];
    VECTOR(uint32_t) frames;
    VECTOR(struct passed_step) steps;
};

uint32_t symbol_reader_stack(struct symbol_reader *symbols, uint32_t stored);
void symbol_reader_free(struct symbol_reader *symbols);
