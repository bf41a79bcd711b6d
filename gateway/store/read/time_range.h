/* store/read/time_range.h: from when to when a service has data. */
#pragma once

#include "store/format/block.h"
#include "store/read/reader_state.h"

/* Start both as EXTENT_EMPTY. */
struct time_range {
    struct extent plausible; /* See plausible_time.h. */
    struct extent stated;
};

bool time_range_add(struct time_range *range, struct store_reader *reader, const struct source *source,
                    enum block_kind kind, struct error *err);

/* The plausible times; or, for a service whose clock is always wrong, all that it stated. */
struct extent time_range_result(const struct time_range *range);
