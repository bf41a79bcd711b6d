/* store/format/key_index.h: finds the blocks that mention a trace or a span.
 *
 * IDs are random, so a B-tree of them would rewrite a page for each one. Instead a block's keys, which are
 * 32-bit hashes of its IDs, are appended as one row. The rows of 256 blocks are then dealt out by their keys'
 * top byte, where a block's low byte takes its place. A look-up reads the recent rows, and one row for each
 * 256 blocks. */
#pragma once

#include "sqlite/database.h"
#include "store/format/columns.h"

struct keys {
    VECTOR(uint32_t) list;
    bool failed;
};

void keys_add(struct keys *keys, const uint8_t *id, size_t size); /* Passes over an ID of zeros. */
struct slice keys_finish(struct keys *keys); /* Sorts them, leaves each once, and lends them. */

struct row_ids {
    VECTOR(int64_t) list;
};

void row_ids_sort(struct row_ids *ids); /* Leaves each once. */

/* `keys` is from keys_finish(). Blocks must come in order. */
bool key_index_add(struct database *database, int64_t block, struct slice keys, struct error *err);
/* How much more than its own keys key_index_add() will write for that block. */
bool key_index_bytes_to_sort(struct database *database, int64_t block, int64_t *bytes, struct error *err);
bool key_index_forget_before(struct database *database, int64_t block, struct error *err);

/* Zero it, and set the first group. */
struct key_search {
    struct database *database;
    bool (*may_go_on)(void *context, struct error *err); /* It is asked before each row is read. */
    void *context;
    struct keys keys; /* The search frees them. */

    struct row_ids blocks; /* The caller frees them. */
    size_t damage;         /* How many rows could not be read. */
    struct column_reader blob;
};

/* Finds the blocks that have any of the keys, in order. Some may be gone, and a few have only an equal hash.
 */
bool key_index_find(struct key_search *search, struct error *err);
