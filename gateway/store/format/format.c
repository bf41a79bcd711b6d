#include "store/format/format.h"

/* In a row, what is read most comes first: SQLite reads no further than it is asked. */
const struct database_format store_format = {
    .name = "store",
    .application_id = 0x70677374, /* "pgst" */
    .version = STORE_VERSION,
    .page_size = STORE_PAGE_SIZE,
    .schema =
        "CREATE TABLE sources (id INTEGER PRIMARY KEY, tenant BLOB, service BLOB, digest INT, resource BLOB);"
        "CREATE INDEX sources_by_name ON sources (tenant, service, digest);"
        "CREATE TABLE blocks (id INTEGER PRIMARY KEY AUTOINCREMENT, source INT, kind INT, start_ns INT,"
        "  end_ns INT, stored_ns INT, digest INT, summary BLOB, body BLOB);"
        "CREATE INDEX blocks_by_time ON blocks (source, kind, end_ns, start_ns);"
        "CREATE TABLE series (id INTEGER PRIMARY KEY, source INT, digest INT, type BLOB);"
        "CREATE INDEX series_by_source ON series (source, digest);"
        "CREATE TABLE profiles (id INTEGER PRIMARY KEY, series INT, start_ns INT, end_ns INT, symbol_table "
        "INT,"
        "  stacks BLOB, totals BLOB, samples BLOB);"
        "CREATE INDEX profiles_by_time ON profiles (series, end_ns, start_ns);"
        "CREATE TABLE symbol_tables (id INTEGER PRIMARY KEY AUTOINCREMENT, tenant BLOB, service BLOB,"
        "  is_open INT, first_block INT, last_block INT);"
        "CREATE TABLE symbols (id INTEGER PRIMARY KEY, entries BLOB);"
        "CREATE TABLE recent_keys (id INTEGER PRIMARY KEY, keys BLOB);"
        "CREATE TABLE sorted_keys (id INTEGER PRIMARY KEY, keys BLOB);" ROLLUP_SCHEMA,
    .pragmas = "PRAGMA synchronous = NORMAL", /* Many commits share one store_writer_sync(). */
    .most_checked_bytes = 256 * MIB,
    .when_foreign = ERROR_INPUT,
};
