#include "store/read/reader.h"

#include "store/read/dataset_ops.h"

#include <unistd.h>

/* A query reads most pages once, so 512 KiB of cache serve as well as more. */
#define READER_PRAGMAS "PRAGMA cache_size = -512"

static bool begin_reading(struct database *database, const char *path, struct error *err) {
    if (access(path, R_OK)) return error_errno(err, "cannot read");
    if (!database_inspect(database, path, &store_format, err) ||
        !database_execute(database, READER_PRAGMAS, err))
        return false;
    return !database->is_foreign ||
           error_set(err, ERROR_INPUT, "it is not a profgate store; name the `path` of a store exporter");
}

struct store_reader *store_reader_open(const char *path, struct store_limits limits, struct error *err) {
    static const struct dataset_ops ops = {reader_read_profile, reader_walk_requests, reader_read_trace,
                                           reader_find_trace};
    struct store_reader *reader = malloc(sizeof *reader);
    if (!reader) {
        error_no_memory(err);
        return NULL;
    }
    if (!limits.most_rows) limits.most_rows = STORE_MOST_PROFILE_ROWS;
    bool is_being_salvaged = !access(store_path_with(path, STORE_SALVAGE_SUFFIX).text, F_OK);
    *reader = (struct store_reader){.dataset = {&ops, .damage = is_being_salvaged}, .limits = limits};
    int64_t has_rollups;
    if (begin_reading(&reader->database, path, err) &&
        reader_ask(reader, HAS_ROLLUPS, NULL, &has_rollups, err)) {
        reader->has_rollups = has_rollups;
        return reader;
    }
    error_wrap(err, "%s", path);
    store_reader_close(reader);
    return NULL;
}

void store_reader_close(struct store_reader *reader) {
    if (!reader) return;
    database_close(&reader->database);
    VECTOR_EACH(resource, &reader->resources) resource_release(*resource);
    VECTOR_FREE(&reader->resources);
    map_free(&reader->sources);
    column_reader_free(&reader->blob);
    arena_free(&reader->dataset.arena);
    free(reader);
}

struct dataset *store_dataset(struct store_reader *reader) {
    return &reader->dataset;
}
