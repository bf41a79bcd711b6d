/* store/store.h: an overview of the embedded store, with the names of its files and its limits.
 *
 * The store keeps profiles and spans in one SQLite file with a write-ahead log. Its unit is the block: one
 * chunk's profiles, or one batch of spans, from one source (a resource of a tenant). Blocks are numbered in
 * the order of their arrival, never change, and are deleted oldest first.
 *
 *     format/    The stored layout (format.h), and the encoding and decoding of blocks.
 *     write/     Adds blocks, deletes old ones, and keeps the files within their limit.
 *     rollup/    Adds blocks up by minute, and copies the slowest and the failed requests.
 *     read/      Finds and decodes blocks for the query layer, which decides what a selection means.
 *     salvage/   Copies what can be read of a damaged file into a new one.
 *
 * Roll-ups. A minute or two after they arrive, blocks are added up into pieces: one for each hour and type of
 * the JVMs that share a version. The pieces of an hour are merged, and sealed once no more come. A block is
 * deleted for room only after that has been done for it, so the totals outlive it. When roll-ups take more
 * than their share, the oldest lose rare stacks, and at last are deleted. read/rollups.h says which form is
 * read.
 *
 * States. A block is encoded by a worker, waits in the exporter's queue, is committed in one transaction, and
 * is deleted by retention. A writer is in one of three states:
 *
 *     open       It adds blocks. It first deletes old ones if the new one would not fit.
 *     salvaging  SQLite found a page damaged. The file has STORE_SALVAGE_SUFFIX now, and is copied into a
 *                new one in steps. New blocks wait in the queue. A restart needs only that name to go on.
 *     closed     A new file could not be opened. Each later call tries again.
 *
 * Costs. Adding a block is one transaction and one fsync, and writes about the block's own size. A query by
 * time reads one row for each profile in its range, and only the totals by stack unless it tests or keeps
 * times, threads or links. A query by ID reads the key index, at one row for each 256 blocks in the store,
 * and then only the blocks that it names. A reader's memory follows the distinct samples that it selects.
 *
 * Threads. Any worker encodes blocks, with no lock. Each writer belongs to its exporter's one sender thread,
 * and two writers may share a file during a reload. Each reader has its own connection and belongs to one
 * thread, in the gateway or in another process.
 *
 * Locks. The store has no mutex. The order of its file locks is the salvage's lock on the damaged file, which
 * is only ever tried, and then SQLite's write lock. A reader takes only SQLite's read lock, and so waits for
 * no writer. But the log cannot start over while a reader keeps its snapshot, and the writer then waits (see
 * write/space.c). So a reader gives its snapshot up every few milliseconds, and holds none between calls. */
#pragma once

#include "base/slice.h"

#include <limits.h>
#include <stdatomic.h>

/* These follow the store's path, for a damaged file while it is salvaged, and afterwards. */
#define STORE_SALVAGE_SUFFIX ".salvaging"
#define STORE_DAMAGED_SUFFIX ".damaged"

#define STORE_SMALLEST_SIZE ((int64_t)MIB)

/* 0 for no limit. The size is that of all the store's files. Age counts from a block's arrival, so that old
 * recordings can be loaded. */
struct store_retention {
    int64_t max_age_ns, max_size;
    bool rolls_up;
};

/* A writer keeps these up to date, and any thread may read them. */
struct store_figures {
    /* They were deleted for max_age, max_size and the disk. */
    _Atomic int64_t aged_blocks, displaced_blocks, blocks_for_disk;
    _Atomic int64_t duplicate_blocks, deleted_rollups;
    _Atomic int64_t file_size, limit; /* They cover all the files, as last measured. */
};

/* A reader inside the gateway has limits. What is zero is no limit. */
struct store_limits {
    int64_t deadline_ns; /* It is monotonic. Past it, or once cancelled, an answer is ERROR_RETRYABLE. */
    const atomic_bool *cancelled;
    size_t most_rows; /* It limits a profile, in place of STORE_MOST_PROFILE_ROWS. */
};

struct store_texts {
    const struct slice *items; /* They are sorted, and each is there once. */
    size_t count;
};

struct store_path {
    char text[PATH_MAX];
};

struct store_path store_path_with(const char *path, const char *suffix);
int64_t store_file_size(const char *path, const char *suffix); /* It is 0 if there is no such file. */
