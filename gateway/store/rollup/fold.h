/* store/rollup/fold.h: makes a roll-up's table small, and keeps its totals exact.
 *
 * Each minute is folded by itself. Its lightest labels lose all but their endpoint. Then each light stack is
 * cut back, frame by frame from its leaf, until it has met enough others to be worth a row. That row ends in
 * the frame ROLLUP_FOLDED_FRAME, so no method gets time of its own that it did not have. Requests lose
 * precision in their durations instead. A minute that is small enough loses nothing. */
#pragma once

#include "store/format/rollup_table.h"

/* Leaves the rows sorted, with the like ones added up, and about `most_rows` at most in each minute. */
bool rollup_fold(struct rollup_space *space, struct rollup_table *table, size_t most_rows, struct error *err);

/* An hour's totals and its minutes, as they are stored. Zero it. */
struct rollup_blobs {
    struct buffer totals, minutes;
};

/* Folds both tables as far as `level` says, and further while the blobs take more than `most_bytes`. */
bool rollup_pack(struct rollup_space *space, struct rollup_table *totals, struct rollup_table *minutes,
                 int level, size_t most_bytes, struct rollup_blobs *blobs, struct error *err);
void rollup_blobs_free(struct rollup_blobs *blobs);
