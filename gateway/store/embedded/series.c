#include "store/embedded/series.h"

#include "model/snapshot.h"
#include "store/embedded/entries.h"

static bool read_type(struct column_reader *blob, struct slice bytes, struct dictionary *dictionary,
                      struct series *series, struct error *err) {
    if (!column_reader_unpack(blob, bytes, COLUMNS_ALL, err)) return false;
    series->type = entry_import_type(&blob->columns[TYPE_BYTES], dictionary, &series->is_redundant);
    series->is_snapshot = profile_type_is_snapshot(dictionary, series->type);
    return column_reader_check(blob, err);
}

bool series_of_source(struct store_reader *reader, const struct source *source, struct dictionary *dictionary,
                      struct series_list *series, struct error *err) {
    if (!reader_may_go_on(reader, err)) return false;
    struct rows rows =
        rows_begin(&reader->database, "SELECT id, type FROM series WHERE source = ? ORDER BY id",
                   PARAMETERS(value_int(source->id)), err);
    bool ok = true;
    while (ok && rows_next(&rows)) {
        struct series next = {.id = rows_number(&rows, 0), .source = source};
        ok = read_type(&reader->blob, rows_bytes(&rows, 1), dictionary, &next, err)
                 ? VECTOR_PUSH(&series->list, next) || error_no_memory(err)
                 : reader_tolerates(reader, err);
    }
    return reader_end_rows(reader, &rows, ok);
}
