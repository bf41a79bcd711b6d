/* store/write/writer_state.h: what the writer's files share. writer.c calls recovery.c and retention.c,
 * writer.c and retention.c call rolling.c, and all of them call space.c and owners.c. */
#pragma once

#include "store/store.h"
#include "store/write/symbol_tables.h"

struct store_writer {
    const char *path, *source;
    struct store_retention retention;
    struct database database; /* Closed after a replacement of the file that failed. */
    struct symbol_tables symbols;
    struct store_figures figures;
    int64_t data_version; /* Another connection's commit changes it. */

    int64_t largest_bytes;     /* That the store's files have taken since the writer opened. */
    int64_t log_bytes;         /* So much was written to the log since it last started over. */
    int64_t blocked_log_bytes; /* `log_bytes` when a reader last kept it from starting over, or 0. */
    bool owes_checkpoint;      /* Only then does a file that has shrunk get shorter. */

    bool must_salvage;             /* Nothing is added or deleted until that is done. */
    struct store_salvage *salvage; /* It is NULL before its first step. */

    int64_t next_source_to_redact; /* INT64_MAX once all were looked at. */
    int64_t rolled_at_ns;          /* When rolling_step() last found nothing to do. */
};

/* owners.c. The last three work inside the writer's transaction. */

bool owners_next_block(struct database *database, int64_t *id, struct error *err);

/* Both add the row if it is not there. For a series, `*id` comes in as that of its first profile, or as 0. */
bool owners_find_source(struct database *database, struct slice tenant, struct slice service,
                        struct slice resource, int64_t *id, struct error *err);
bool owners_find_series(struct database *database, int64_t source, struct slice type, int64_t *id,
                        struct error *err);
bool owners_delete_unused(struct database *database, struct error *err);

/* space.c */

/* These begin a write transaction, and commit it or roll it back. */
bool writer_begin(struct store_writer *writer, struct error *err);
bool writer_end(struct store_writer *writer, bool ok, struct error *err);

/* All in bytes. */
struct space {
    int64_t size, free; /* Of the database once its log is applied, and the unused pages among that. */
    int64_t damaged;    /* A damaged file that is kept after its salvage. */
    int64_t files;      /* The database, the log, the log's index and that file, as they are on disk. */
    int64_t limit;      /* It limits `files` to max_size, or to less on a small disk. */
    int64_t log_share;  /* The part of the limit that is set apart for the log. */
    int64_t data_share; /* The part for `size` and `damaged`. */
    int64_t log_room;   /* What the log can hold on this disk now. */
    bool is_disk_limit;
};

void space_set_up(struct store_writer *writer); /* Call it for each new connection. */
bool space_measure(struct store_writer *writer, struct space *space, struct error *err);

/* Call it before a transaction that writes about `bytes`. It gives ERROR_RETRYABLE if a reader keeps the log
 * full. */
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

/* Does one bounded step, and says whether there is more to do. */
bool retention_step(struct store_writer *writer, int64_t now_ns, struct demand demand, bool *is_behind,
                    struct error *err);

/* rolling.c */

/* So much of the store stays free, since blocks are rolled up before they make room. */
int64_t rolling_reserve(const struct store_writer *writer, const struct space *space);

/* Does one bounded step of rolling up, merging, or deleting roll-ups for their age. */
bool rolling_step(struct store_writer *writer, int64_t now_ns, bool *is_behind, struct error *err);

/* Rolls up the next run of the blocks that were stored by `settled_ns`. */
bool rolling_roll_up(struct store_writer *writer, const struct space *space, int64_t settled_ns,
                     struct error *err);

/* In a store that is full, does one step if the roll-ups or the kept requests have more than their shares. */
bool rolling_make_room(struct store_writer *writer, const struct space *space, int64_t now_ns,
                       bool has_blocks, bool *has_worked, struct error *err);

/* Inside the transaction that deletes a block which is rolled up. */
bool rolling_note_deleted(struct database *database, int64_t end_ns, struct error *err);

/* recovery.c */

/* Opens the file, and replaces it if it is damaged. `known_damage` may be NULL. */
bool recovery_open(struct store_writer *writer, const struct error *known_damage, struct error *err);

/* Does one bounded step of the salvage, and clears `must_salvage` after the last. */
bool recovery_step(struct store_writer *writer, struct error *err);
