/* store/format/format.h: the layout of the embedded store. Every number here is stored: a change needs a
 * new STORE_VERSION, and a file of that version in tests/stores. store/store.h has the overview. Each enum
 * lists the columns of one kind of blob (columns.h). "Near X" is a difference from X. */
#pragma once

#include "base/clock.h"
#include "model/batch.h"
#include "sqlite/database.h"

/* A file of version 1 is one of these, with no SUMMARY_LOWER_BOUNDS and no roll-ups. */
#define STORE_VERSION 2

#define STORE_PAGE_SIZE 4096

extern const struct database_format store_format;

/* A block is what arrived together from one source, which is a resource of a tenant. */
enum block_kind { BLOCK_CHUNK = 1, BLOCK_SPANS = 2 };

/* A profile's ID is its block's, and then its number in the block. */
#define PROFILE_NUMBER_BITS 16

/* sources.resource: an OTLP ResourceSpans with no spans. */
enum { RESOURCE_BYTES };

/* series.type: the kind, 1 if redundant, then as texts the type, unit, period type, period unit and family,
 * the count of attributes and those, and the scope as an attribute. An attribute is its key,
 * unit and value. */
enum { TYPE_BYTES };

/* A chunk's blocks.summary. Its profiles refer to the entries by number, from 1. */
enum {
    SUMMARY_ATTRIBUTES,
    SUMMARY_LISTS,   /* Each a count, and numbers of attributes. */
    SUMMARY_THREADS, /* The Java and the native ID, each near the last, and 1 if virtual. */
    SUMMARY_THREAD_NAMES,
    SUMMARY_MEMORY,       /* The fields of a struct jvm_memory, each near the last. */
    SUMMARY_PAUSES,       /* The start near the last, the end near that, the name and the cause. */
    SUMMARY_LOSSES,       /* Lost samples, lost activations, and 1 if the intervals were guessed. */
    SUMMARY_LOWER_BOUNDS, /* The batch's `lower_bounds`, or nothing. */
};

#define MEMORY_FIELDS 7
_Static_assert(sizeof(struct jvm_memory) == MEMORY_FIELDS * sizeof(int64_t),
               "a new field needs a new column");

/* A chunk's blocks.body: its links. */
enum {
    LINK_UNSAMPLED,  /* 0 or 1. */
    LINK_REFERENCES, /* To the trace, the span and the root. */
    LINK_IDS,
    LINK_OUTER, /* Near its own number: the link that was active around it on its thread, or itself. */
};

/* A profile's samples fall into groups of one stack and one attribute list, numbered by first use from 0. */

/* profiles.stacks: each group's stack on SECTION_STACKS. */
enum { GROUP_STACKS };

/* profiles.totals. */
enum {
    TOTALS_HEAD, /* The period, the window's start and end, and the usual value of one sample. */
    TOTALS_LISTS,
    TOTALS_COUNTS,
    TOTALS_VALUES, /* Near the count times the usual value. */
};

/* profiles.samples, by thread. */
enum {
    SAMPLE_GROUPS,  /* 0 for a new one, 1 for the last sample's, or 2 more than its number. */
    SAMPLE_THREADS, /* Near the last. So are times and links. */
    SAMPLE_TIMES,
    SAMPLE_SPANS,
    SAMPLE_COUNTS,
    SAMPLE_VALUES, /* As TOTALS_VALUES. */
    SAMPLE_LINKS,
};

/* The blocks.summary of spans: their local roots again. */
enum {
    REQUEST_NAMES,        /* Each once. */
    REQUEST_NAME_NUMBERS, /* From 0, times 2, plus 1 if it failed. */
    REQUEST_STARTS,       /* Near the last. */
    REQUEST_DURATIONS,
    REQUEST_SPAN_IDS,
};

/* The blocks.body of spans. */
enum {
    SPAN_SCOPES,
    SPAN_SCOPE_NUMBERS, /* From 0. */
    SPAN_REFERENCES,    /* To the trace, the span and the parent. */
    SPAN_IDS,
    SPAN_STARTS, /* Near the last. */
    SPAN_ENDS,   /* Near the start. */
    SPAN_FIELDS, /* A text: the span's other OTLP fields, as they came. */
};

/* A service's symbol table has three sections of entries, numbered from 1. */
enum symbol_section {
    SECTION_FUNCTIONS, /* The name, its class's size, the system name, the file and the start line. */
    /* The function, kind, line, 1 if it continues, address and attributes; then, if it has a mapping, the
     * start, limit, offset, file and attributes of that. */
    SECTION_FRAMES,
    SECTION_STACKS, /* The stack that it goes on from, or 0, and up to STACK_STEP more frames, root first. */
    SECTION_COUNT,
};

#define STACK_STEP 8
#define PAGE_ENTRIES 256
#define SECTION_MOST_ENTRIES (UINT32_C(1) << 28)

/* symbols.entries: a page of texts. */
enum { PAGE_TEXTS };

static inline int64_t symbol_page_id(int64_t table, enum symbol_section section, uint32_t page) {
    return (int64_t)((uint64_t)table << 24 | (uint64_t)section << 20 | page);
}

/* A roll-up has at most an hour of one series, or of a source's requests, for which `series` is 0. Its source
 * has only the attributes that JVMs share. `stored_ns` is that of its last block. */
#define ROLLUP_SCHEMA                                                                                        \
    "CREATE TABLE IF NOT EXISTS rollups (id INTEGER PRIMARY KEY AUTOINCREMENT, source INT, series INT,"      \
    "  start_ns INT, end_ns INT, first_block INT, last_block INT, stored_ns INT, level INT, bytes INT,"      \
    "  totals BLOB, minutes BLOB);"                                                                          \
    "CREATE INDEX IF NOT EXISTS rollups_by_time"                                                             \
    "  ON rollups (source, series, end_ns, start_ns, first_block, level);"                                   \
    "CREATE INDEX IF NOT EXISTS rollups_by_level ON rollups (level, stored_ns, bytes);"                      \
    "CREATE TABLE IF NOT EXISTS kept_requests (id INTEGER PRIMARY KEY AUTOINCREMENT, source INT, trace INT," \
    "  span INT, endpoint INT, failed INT, start_ns INT, duration_ns INT, stored_ns INT, bytes INT,"         \
    "  root BLOB, blocks BLOB);"                                                                             \
    "CREATE INDEX IF NOT EXISTS kept_by_time"                                                                \
    "  ON kept_requests (source, start_ns, endpoint, failed, duration_ns, bytes);"                           \
    "CREATE INDEX IF NOT EXISTS kept_by_trace ON kept_requests (trace, source);"                             \
    "CREATE INDEX IF NOT EXISTS kept_by_span ON kept_requests (span, source);"                               \
    "CREATE TABLE IF NOT EXISTS rollup_progress"                                                             \
    "  (id INTEGER PRIMARY KEY, rolled_block INT, deleted_until_ns INT)"
#define HAS_ROLLUPS "SELECT count(*) FROM sqlite_master WHERE name = 'rollup_progress'"

#define ROLLUP_MINUTE_NS (60 * NS_PER_S)
#define ROLLUP_HOUR_NS (60 * ROLLUP_MINUTE_NS)
#define ROLLUP_FOLDED_FRAME "[rolled up]"

/* rollups.level. An open one may still be merged with others of its hour. Each level has half the rows. */
enum { ROLLUP_OPEN, ROLLUP_SEALED, ROLLUP_COARSEST = 7 };

/* rollups.totals has the whole hour, and rollups.minutes has the same by minute, with fewer stacks. Their
 * entries are numbered from 1. */
enum {
    ROLLUP_HEAD,        /* The period, and the `lower_bounds` of the chunks. */
    ROLLUP_FRAMES,      /* The kind and the name. */
    ROLLUP_PARENTS,     /* For each node of the tree of stacks, how many nodes earlier its parent is. */
    ROLLUP_NODE_FRAMES, /* For each node. */
    ROLLUP_LISTS,       /* Each a count, and those attributes. */
    ROLLUP_POOLS,       /* Their names. */
    ROLLUP_MINUTES,     /* For each row, since 1970, near the last. The other columns go by rows too. */
    ROLLUP_ROW_POOLS,
    ROLLUP_ROW_LISTS,
    ROLLUP_ROW_NODES, /* Near the last. */
    ROLLUP_COUNTS,
    ROLLUP_VALUES,
};

/* kept_requests.root is the OTLP Span. kept_requests.blocks has texts, which are as block.h encodes them. */
enum { KEPT_BLOCKS };

static inline int64_t usual_value_of(int64_t count, int64_t usual) {
    return (int64_t)((uint64_t)count * (uint64_t)usual);
}

_Static_assert(PROFILE_LIVE == 5 && PROFILE_OTHER == 17 && FRAME_KERNEL == 9,
               "these numbers are stored: add new kinds at the end");
