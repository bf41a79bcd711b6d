/* store/embedded/writer_state.h: what the writer's files share. */
#pragma once

#include "store/embedded/symbol_tables.h"
#include "store/embedded/writer.h"

struct store_writer {
    const char *path, *source;
    struct store_retention retention;
    struct database database; /* Closed after a replacement of the file that failed. */
    struct symbol_tables symbols;
    int64_t data_version; /* Another connection's commit changes it. */
    bool owes_checkpoint; /* Only then does a file that has shrunk get shorter. */
};

bool writer_begin(struct store_writer *writer, struct error *err);
bool writer_end(struct store_writer *writer, bool ok, struct error *err); /* Commits, or rolls back. */

bool retention_apply(struct store_writer *writer, int64_t now_ns, struct store_upkeep *upkeep,
                     struct error *err);

/* Opens the file, and replaces it if it is damaged. `known_damage` may be NULL. */
bool recovery_open(struct store_writer *writer, const struct error *known_damage, struct error *err);
