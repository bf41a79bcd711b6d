/* store/read/reader_state.h: what the reader's files share. */
#pragma once

#include "query/dataset.h"
#include "store/format/format.h"
#include "store/format/key_index.h"
#include "store/store.h"

struct store_source {
    int64_t id;
    struct slice tenant, service;
    struct resource *resource;
};

struct store_reader {
    struct dataset dataset;
    struct database database;
    struct store_limits limits;
    bool has_rollups; /* A file that no gateway of this release has opened lacks their tables. */
    bool prefers_rollups;
    int64_t snapshot_until_ns; /* It is 0 while no transaction is open. */
    struct map sources;        /* It maps IDs to the sources that were read. */
    VECTOR(struct resource *) resources;
    struct column_reader blob; /* It holds one blob at a time. */
};

static inline struct store_reader *reader_of(struct dataset *dataset) {
    return (struct store_reader *)dataset;
}

/* Ask this between blocks. It checks the limits, and takes or renews the snapshot that the statements up to
 * the next call share. */
bool reader_may_go_on(struct store_reader *reader, struct error *err);

/* Ends an answer that is `ok` so far: gives the snapshot up, and checks that the arena held out. */
bool reader_finish(struct store_reader *reader, bool ok, struct error *err);

/* After a failure: counts damage and gives true, so that the rest is still read. */
bool reader_tolerates(struct store_reader *reader, const struct error *err);

/* Ends the rows of a walk that is `ok` so far, and tolerates damage in them. */
bool reader_end_rows(struct store_reader *reader, struct rows *rows, bool ok);

/* Both give NULL when memory runs out. The first copies into the arena, and the second takes the reference.
 */
void *reader_keep(struct store_reader *reader, const void *items, size_t size);
struct resource *reader_own(struct store_reader *reader, struct resource *resource);

/* `*source` is NULL if it is lost. */
bool reader_find_source(struct store_reader *reader, int64_t id, const struct store_source **source,
                        struct error *err);

struct sources {
    VECTOR(const struct store_source *) list; /* They are sorted by service. */
};

/* Adds the sources of the selection's tenant and service. */
bool reader_sources(struct store_reader *reader, const struct selection *selection, struct sources *sources,
                    struct error *err);

/* Adds the sources that pass matcher_has_resource() too. */
bool reader_matching_sources(struct store_reader *reader, const struct selection *selection,
                             struct sources *sources, struct error *err);

/* Frees the keys, and gives the blocks that have any of them, as key_index_find() does. */
bool reader_find_keys(struct store_reader *reader, struct keys keys, struct row_ids *blocks,
                      struct error *err);

/* The parameters of a statement about an owner's rows that overlap the selection's times. */
#define IN_TIME(owner, kind, selection)                                                                      \
    PARAMETERS(value_int(owner), value_int(kind), value_int((selection)->from.ns),                           \
               value_int((selection)->to.ns))
#define BLOCKS_IN_TIME "blocks WHERE source = ?1 AND kind = ?2 AND end_ns >= ?3 AND start_ns < ?4"
#define ROLLUPS_IN_TIME "rollups WHERE source = ?1 AND end_ns >= ?3 AND start_ns < ?4"
#define PROFILES_IN_TIME "profiles WHERE end_ns >= ?3 AND start_ns < ?4"

/* This is database_ask(), but damage is counted and gives 0. */
bool reader_ask(struct store_reader *reader, const char *sql, const struct value *parameters, int64_t *answer,
                struct error *err);

/* Gives the ID of the last of a source's blocks that overlap the selection's times, or 0. */
bool reader_last_block(struct store_reader *reader, int64_t source, enum block_kind kind,
                       const struct selection *selection, int64_t *id, struct error *err);

/* Says whether a series has a roll-up within the selection's times. 0 stands for the source's requests, and
 * -1 for anything of it. */
bool reader_has_rollup(struct store_reader *reader, int64_t source, int64_t series,
                       const struct selection *selection, bool *has_one, struct error *err);

/* Adds the IDs of a source's blocks that overlap the selection's times. */
bool reader_blocks(struct store_reader *reader, const struct store_source *source, enum block_kind kind,
                   const struct selection *selection, struct row_ids *blocks, struct error *err);

struct block {
    int64_t id;
    const struct store_source *source;
    int64_t stored_ns;
    struct slice blob; /* It lasts until the visitor returns. */
};

struct block_walk {
    struct slice tenant; /* Blocks of another, or of another kind, are passed over. */
    enum block_kind kind;
    bool wants_body; /* Otherwise the visitor gets the summary. */
    bool (*visit)(void *context, const struct block *block, struct error *err);
    void *context;
};

/* Damage in a block ends only that block. */
bool reader_visit_block(struct store_reader *reader, int64_t id, struct block_walk walk, struct error *err);
bool reader_walk(struct store_reader *reader, const struct row_ids *blocks, struct block_walk walk,
                 struct error *err);

struct text_list {
    VECTOR(struct slice) list;
};

/* Sorts and frees the list, whose texts must outlast the answer. */
struct store_texts reader_keep_texts(struct store_reader *reader, struct text_list *texts);
