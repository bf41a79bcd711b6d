/* store/write/writer.h: adds to the embedded store, and keeps it within its limits.
 * One thread at a time for each writer. Several may share a file, as two do during a reload.
 * Errors: ERROR_INPUT and ERROR_TOO_LARGE are for good; after any other, a later try may work. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#define STORE_SMALLEST_SIZE ((int64_t)MIB)

/* 0 for no limit. The size is that of all the store's files. Age counts from a block's arrival, so that old
 * recordings can be loaded. */
struct store_retention {
    int64_t max_age_ns, max_size;
};

struct store_writer;

/* Makes the file and its folder. Whenever the file turns out damaged, it is set aside and logged under
 * `source`, and what can be read of it goes into a new one. Both texts must outlast the writer. NULL on
 * failure. */
struct store_writer *store_writer_open(const char *path, struct store_retention retention, const char *source,
                                       struct error *err);
void store_writer_close(struct store_writer *writer); /* Accepts NULL. */

/* The functions below add to the counts, and set the rest. */
struct store_upkeep {
    int64_t aged_blocks, displaced_blocks, blocks_for_disk; /* Deleted for max_age, max_size and the disk. */
    int64_t duplicate_blocks;
    int64_t file_size, limit; /* Of all the files. 0 if they were not measured. */
    bool is_behind;           /* There is more to do. */
};

/* Makes room for a parcel (parcel.h) and commits it, unless the same data is there already. */
bool store_writer_add(struct store_writer *writer, struct slice tenant, struct slice parcel, int64_t now_ns,
                      struct store_upkeep *upkeep, struct error *err);

/* One short step of salvaging, deleting what is past the limits, or giving the space back. Cheap when there
 * is nothing to do. */
bool store_writer_poll(struct store_writer *writer, int64_t now_ns, struct store_upkeep *upkeep,
                       struct error *err);
