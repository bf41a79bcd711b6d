/* store/read/rollups.h: chooses between roll-ups and blocks for an answer, and reads the roll-ups.
 *
 * Blocks are rolled up a minute or two after they arrive, so most data is there in both forms. An answer
 * takes each sample from exactly one. It draws a boundary at a whole minute, not before the end of what was
 * deleted:
 *
 *                            before the boundary     from the boundary on
 *     a block that is rolled up      the roll-up             the block
 *     a newer block                  the block               the block
 *
 * If nothing that it selects was deleted, it reads only blocks. If most of it was, the boundary lies at the
 * end of time, which is much faster. */
#pragma once

#include "store/format/rollup_table.h"
#include "store/read/reader_state.h"

struct rollup_progress {
    int64_t rolled_block;     /* It and all before it are rolled up. */
    int64_t deleted_until_ns; /* The latest time in any block that was deleted to make room, or 0. */
};

bool rollup_progress_read(struct database *database, struct rollup_progress *progress, struct error *err);

struct rollup_plan {
    int64_t boundary_ns; /* It is INT64_MIN if no roll-up is read. */
    int64_t rolled_block;
};

#define ROLLUP_PLAN_NONE ((struct rollup_plan){INT64_MIN, 0})

/* With `wants_detail`, blocks are read wherever they are whole. This also sets the dataset's
 * `rolled_up_until_ns`, even for a selection that roll-ups cannot answer. */
bool rollups_plan(struct store_reader *reader, const struct selection *selection, bool wants_detail,
                  struct rollup_plan *plan, struct error *err);

/* The time from which a block's own data counts. */
static inline int64_t rollup_plan_from(const struct rollup_plan *plan, int64_t block) {
    return block <= plan->rolled_block ? plan->boundary_ns : INT64_MIN;
}

struct rollup_series {
    const struct store_source *source;
    int64_t id; /* It is 0 for the source's requests. */
    const void *owner;
};

struct rollup_walk {
    const struct selection *selection;
    struct rollup_plan *plan; /* Its `rolled_block` is renewed, so read the blocks afterwards. */
    struct rollup_space *space;
    bool by_minute; /* Otherwise a row's time may be the start of its hour's data. */
    VECTOR(struct rollup_series) series;
    /* The table has the rows within the selection's times, and lasts until this returns. It may be changed.
     * This must not use the reader. */
    bool (*visit)(void *context, const struct rollup_series *series, struct rollup_table *table,
                  struct extent extent, struct error *err);
    void *context;
};

bool rollups_walk(struct store_reader *reader, const struct rollup_walk *walk, struct error *err);

/* Gives the visitor of dataset_ops.walk_requests the rolled-up requests of these sources. */
bool rollups_walk_requests(struct store_reader *reader, const struct selection *selection,
                           const struct sources *sources, struct rollup_plan *plan, bool by_minute,
                           struct request_visitor visitor, struct error *err);
