/* store/read/reader_state.h: what the reader's files share. */
#pragma once

#include "store/format/columns.h"
#include "store/format/format.h"
#include "store/format/key_index.h"
#include "store/read/reader.h"

struct source {
    int64_t id;
    struct slice tenant, service;
    struct resource *resource;
};

struct store_reader {
    struct database database;
    struct arena arena; /* For answers. */
    struct store_limits limits;
    struct map sources; /* By ID, those that were read. */
    VECTOR(struct resource *) resources;
    struct column_reader blob; /* For one at a time. */
    size_t damage;
    uint32_t lower_bounds; /* Of the kinds that the scans so far have selected. */
};

bool reader_may_go_on(const struct store_reader *reader, struct error *err); /* Asked between blocks. */

/* Between these two, statements share one snapshot and one lock. Keep that short: the log grows meanwhile. */
bool reader_begin(struct store_reader *reader, struct error *err);
void reader_end(struct store_reader *reader);

/* After a failure: counts damage and gives true, so that the rest is still read. */
bool reader_tolerates(struct store_reader *reader, const struct error *err);

/* Ends the rows of a walk that is `ok` so far, and tolerates damage in them. */
bool reader_end_rows(struct store_reader *reader, struct rows *rows, bool ok);

void *reader_keep(struct store_reader *reader, const void *items, size_t size); /* A copy in the arena. */
bool reader_check(const struct store_reader *reader, struct error *err);        /* That the arena held out. */
struct resource *reader_own(struct store_reader *reader,
                            struct resource *resource); /* NULL: out of memory. */

/* `*source` is NULL if it is lost. */
bool reader_source(struct store_reader *reader, int64_t id, const struct source **source, struct error *err);

struct sources {
    VECTOR(const struct source *) list; /* By service. */
};

/* Of the filter's tenant and service. */
bool reader_sources(struct store_reader *reader, const struct store_filter *filter, struct sources *sources,
                    struct error *err);

/* Those that also have the filter's attributes, as far as resources have such keys. */
bool reader_matching_sources(struct store_reader *reader, const struct store_filter *filter,
                             struct sources *sources, struct error *err);

static inline int64_t filter_from(const struct store_filter *filter) {
    return filter->from_ns ? filter->from_ns : INT64_MIN;
}

static inline int64_t filter_to(const struct store_filter *filter) {
    return filter->to_ns ? filter->to_ns : INT64_MAX;
}

static inline bool filter_has_time(const struct store_filter *filter, int64_t time_ns) {
    return time_ns >= filter_from(filter) && time_ns < filter_to(filter);
}

/* Adds the blocks that have any of the keys, as key_index_find() does. */
bool reader_find_keys(struct store_reader *reader, struct keys *keys, struct row_ids *blocks,
                      struct error *err);

/* Adds the IDs of a source's blocks that overlap the filter's times. */
bool reader_blocks(struct store_reader *reader, const struct source *source, enum block_kind kind,
                   const struct store_filter *filter, struct row_ids *blocks, struct error *err);

struct block {
    int64_t id;
    const struct source *source;
    int64_t stored_ns;
    struct slice blob; /* Until the visitor returns. */
};

struct block_walk {
    struct slice tenant; /* Blocks of another, or of another kind, are passed over. */
    enum block_kind kind;
    bool wants_body; /* Else the summary. */
    bool (*visit)(void *context, const struct block *block, struct error *err);
    void *context;
};

/* Damage in a block ends only that block. */
bool reader_walk(struct store_reader *reader, const struct row_ids *blocks, struct block_walk walk,
                 struct error *err);

struct text_list {
    VECTOR(struct slice) list;
};

/* Sorts and frees the list, whose texts must outlast the answer. */
struct store_texts reader_keep_texts(struct store_reader *reader, struct text_list *texts);
