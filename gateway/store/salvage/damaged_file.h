/* store/salvage/damaged_file.h: a damaged store that is read once, table by table, and gives its disk space
 * back on the way.
 *
 * SQLite does not say where a row lies, so its reads of the file are watched. A scan reads a leaf page, then
 * the overflow pages of that leaf's rows, then the next leaf. Once a row has come from a later leaf, all
 * those pages are spent, and holes can be punched in their place. A later scan meets a hole as one more bad
 * page. */
#pragma once

#include "base/vector.h"
#include "sqlite/database.h"
#include "store/salvage/interior_pages.h"

/* It must not move while it is open. */
struct damaged_file {
    sqlite3_io_methods methods; /* First, so that SQLite's pointer to them leads to the rest. */
    const sqlite3_io_methods *real_methods;
    struct database database;
    struct interior_pages interior_pages;
    int fd;                  /* It takes the lock, and punches the holes. */
    sqlite3_file *sound;     /* If not NULL, the file whose first page stands in for this one's. */
    VECTOR(int64_t) offsets; /* Of the leaf and overflow pages that were read, in that order. */
    size_t last_leaf, spent; /* Positions in `offsets`. */
};

/* `sound` is a new store, whose header and schema serve if the file's own are lost. ERROR_RETRYABLE if
 * another writer has the file open. After a failure there is nothing to close. */
bool damaged_file_open(struct damaged_file *file, const char *path, struct database *sound,
                       struct error *err);
void damaged_file_close(struct damaged_file *file);

void damaged_file_note_row(struct damaged_file *file);  /* A scan has given a row. */
void damaged_file_note_jump(struct damaged_file *file); /* The next read does not continue that scan. */

/* Frees the pages that are spent. */
bool damaged_file_release_pages(struct damaged_file *file, struct error *err);
