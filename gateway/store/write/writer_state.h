/* store/write/writer_state.h: what the writer's files share. */
#pragma once

#include "store/write/symbol_tables.h"
#include "store/write/writer.h"

#include <limits.h>

struct store_writer {
    const char *path, *source;
    struct store_retention retention;
    struct database database; /* Closed after a replacement of the file that failed. */
    struct symbol_tables symbols;
    int64_t data_version; /* Another connection's commit changes it. */

    int64_t largest_bytes;     /* That the store's files have taken since the writer opened. */
    int64_t log_bytes;         /* Written to the log since it last started over. */
    int64_t blocked_log_bytes; /* `log_bytes` when a reader last kept it from starting over, or 0. */
    bool owes_checkpoint;      /* Only then does a file that has shrunk get shorter. */
    bool has_logged_small_disk;

    bool must_salvage;       /* Nothing is added or deleted until that is done. */
    struct salvage *salvage; /* NULL before its first step. */

    int64_t next_source_to_redact; /* INT64_MAX once all were looked at. */
};

bool writer_begin(struct store_writer *writer, struct error *err);
bool writer_end(struct store_writer *writer, bool ok, struct error *err); /* Commits, or rolls back. */

/* space.c */

/* All in bytes. */
struct space {
    int64_t size, free; /* Of the database once its log is applied, and the unused pages among that. */
    int64_t damaged;    /* A damaged file that is kept after its salvage. */
    int64_t files;      /* The database, the log, the log's index and that file, as they are on disk. */
    int64_t limit;      /* Of `files`: max_size, or less on a small disk. */
    int64_t log_share;  /* The part of the limit that is set apart for the log. */
    int64_t data_share; /* The part for `size` and `damaged`. */
    int64_t log_room;   /* What the log can hold on this disk now. */
    bool is_disk_limit;
};

struct store_path {
    char text[PATH_MAX];
};

struct store_path store_path_with(const char *path, const char *suffix);
int64_t store_file_size(const char *path, const char *suffix); /* 0 if there is no such file. */

void space_set_up(struct store_writer *writer); /* For each new connection. */
bool space_measure(struct store_writer *writer, struct space *space, struct error *err);

/* Before a commit: gives the database's file its new size, so that no full disk can keep the log
 * out of it. */
bool space_allocate(struct store_writer *writer, struct error *err);

/* Before a transaction that writes about `bytes`. ERROR_RETRYABLE if a reader keeps the log full. */
bool space_reserve_log(struct store_writer *writer, const struct space *space, int64_t bytes,
                       struct error *err);

/* Moves the log into the database, durably. ERROR_RETRYABLE if a reader is in the way. */
bool space_checkpoint(struct store_writer *writer, const struct space *space, struct error *err);

/* Gives the log's file back where that is due. It waits for no reader. */
void space_trim_log(struct store_writer *writer, const struct space *space);

/* retention.c */

/* What a block that is about to be added needs, in bytes. */
struct demand {
    int64_t data, log;
};

/* Does one bounded step, and adds to `upkeep`. */
bool retention_step(struct store_writer *writer, int64_t now_ns, struct demand demand,
                    struct store_upkeep *upkeep, struct error *err);

/* recovery.c */

/* Opens the file, and replaces it if it is damaged. `known_damage` may be NULL. */
bool recovery_open(struct store_writer *writer, const struct error *known_damage, struct error *err);

/* Does one bounded step of the salvage, and clears `must_salvage` after the last. */
bool recovery_step(struct store_writer *writer, struct error *err);
