/* exporters/cutter.h: cuts a run of items into pieces that each fit a backend's limits.
 * A piece's size is known only once it is written, so one that is too large is written again with fewer
 * items. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Zero it, and set the first four. */
struct cutter {
    /* Appends items as one whole piece. It may raise `*load`, the share of the limits that the piece takes,
     * for a limit besides its size. */
    bool (*write)(const void *source, size_t first, size_t count, struct buffer *out, double *load,
                  struct error *err);
    const void *source;
    size_t total;
    size_t most_bytes;

    /* Optional. Unless all the items fit in one piece, the piece that starts at `first` ends here at the
     * latest. */
    size_t (*part_end)(const void *source, size_t first);

    size_t next;  /* The first item of the next piece. */
    size_t guess; /* How many items the next piece may take; 0 for all. */
};

/* Replaces what `piece` holds. A single item makes a piece even if it does not fit. So do all the
 * items that are left, if what each piece repeats nearly fills the limit: cutting would multiply it. */
bool cutter_next(struct cutter *cutter, struct buffer *piece, size_t *count, struct error *err);
