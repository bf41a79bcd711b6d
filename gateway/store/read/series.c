#include "store/read/series.h"

#include "model/snapshot.h"
#include "store/format/entries.h"

static bool read_type(struct column_reader *blob, struct slice bytes, struct dictionary *dictionary,
                      struct store_series *series, struct error *err) {
    if (!column_reader_unpack(blob, bytes, COLUMNS_ALL, err)) return false;
    series->type = entry_import_type(&blob->columns[TYPE_BYTES], dictionary, &series->is_redundant);
    series->is_snapshot = profile_type_is_snapshot(dictionary, series->type);
    return column_reader_check(blob, err);
}

/* Most JVMs have the same types, so another series can stand in for one whose own is damaged. */
static bool read_equal_type(struct store_reader *reader, int64_t digest, struct dictionary *dictionary,
                            struct store_series *series, struct error *err) {
    struct rows rows = rows_begin(&reader->database, "SELECT type FROM series WHERE digest = ?",
                                  PARAMETERS(value_int(digest)), err);
    bool is_found = false;
    while (!is_found && rows_next(&rows))
        is_found = read_type(&reader->blob, rows_bytes(&rows, 0), dictionary, series, err);
    rows_end(&rows);
    return is_found;
}

bool series_of_source(struct store_reader *reader, const struct store_source *source,
                      struct dictionary *dictionary, struct series_list *series, struct error *err) {
    if (!reader_may_go_on(reader, err)) return false;
    struct rows rows =
        rows_begin(&reader->database, "SELECT id, type, digest FROM series WHERE source = ? ORDER BY id",
                   PARAMETERS(value_int(source->id)), err);
    bool ok = true;
    while (ok && rows_next(&rows)) {
        struct store_series next = {.id = rows_number(&rows, 0), .source = source};
        bool has_type = read_type(&reader->blob, rows_bytes(&rows, 1), dictionary, &next, err) ||
                        read_equal_type(reader, rows_number(&rows, 2), dictionary, &next, err);
        ok = has_type ? VECTOR_PUSH(&series->list, next) || error_no_memory(err)
                      : reader_tolerates(reader, err);
    }
    return reader_end_rows(reader, &rows, ok);
}
