/* store/read/series.h: a series is all of one source's profiles of one type. */
#pragma once

#include "store/read/reader_state.h"

struct store_series {
    int64_t id;
    const struct store_source *source;
    struct profile_type type;
    bool is_redundant, is_snapshot;
};

struct series_list {
    VECTOR(struct store_series) list;
};

/* Adds the source's, with their strings in `dictionary`. */
bool series_of_source(struct store_reader *reader, const struct store_source *source,
                      struct dictionary *dictionary, struct series_list *series, struct error *err);
