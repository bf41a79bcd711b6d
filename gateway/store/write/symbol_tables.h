/* store/write/symbol_tables.h: stores each function, frame and stack of a service once.
 *
 * A table only grows, and is deleted whole with the last block that uses it. So that this day comes, it is
 * closed when its first block is deleted, when the open tables grow too large, or when it turns out damaged;
 * the service then starts another. Everything here works inside the writer's transaction. After a rollback,
 * forget the tables. */
#pragma once

#include "store/format/columns.h"
#include "store/format/format.h"

struct symbol_usage {
    size_t entries, file_bytes;
};

/* A zeroed one has nothing loaded. */
struct symbol_tables {
    const char *log_source;
    struct map loaded;         /* Its keys are hashes of the tenant and the service. */
    struct symbol_usage usage; /* The loaded tables use this much. */
    int64_t checked_page;      /* The ID of the one that symbol_tables_check() read last. */
    int64_t next_check_ns;
};

struct stack_numbers {
    int64_t table;
    VECTOR(uint32_t) stored; /* By a stack's number in the encoded block, its number in the table. */
};

struct symbol_owner {
    struct slice tenant, service;
    int64_t block;
};

/* `symbols` is a FIELD_SYMBOLS. */
bool symbol_tables_add(struct symbol_tables *tables, struct database *database, struct symbol_owner owner,
                       struct slice symbols, struct stack_numbers *numbers, struct error *err);

/* Closes the largest tables until the rest use at most that. */
bool symbol_tables_limit(struct symbol_tables *tables, struct database *database, struct symbol_usage most,
                         struct error *err);

/* The blocks before `block` are gone. */
bool symbol_tables_expire(struct symbol_tables *tables, struct database *database, int64_t block,
                          struct error *err);

/* When it is due, reads the next pages of the open tables, in a circle. Otherwise new profiles would go on
 * using a page that was damaged after its table was loaded. It needs no transaction. */
bool symbol_tables_check(struct symbol_tables *tables, struct database *database, struct error *err);

void symbol_tables_forget(struct symbol_tables *tables);
