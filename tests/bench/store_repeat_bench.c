/* Repeats the roll-ups and the kept requests of a store's first hour in each of the hours before it, as
 * though their blocks had been deleted to make room. It is for week_bench.py. */
#include "unit.h"

#include "base/text.h"
#include "store/format/rollup_table.h"

#include <stdio.h>

#define FIRST_HOUR "(SELECT min(start_ns) / 3600000000000 FROM rollups) = start_ns / 3600000000000"

static void repeat_rollup(struct database *database, int64_t id, int64_t hours) {
    struct error err;
    struct dictionary dictionary;
    struct rollup_space space = {.frames = &dictionary, .labels = &dictionary};
    assert_true(dictionary_init(&dictionary));
    struct rows row = rows_begin(database, "SELECT series, minutes FROM rollups WHERE id = ?",
                                 PARAMETERS(value_int(id)), &err);
    assert_true(rows_next(&row));
    struct rollup_table minutes = {.is_of_requests = !rows_number(&row, 0)};
    assert_ok(rollup_table_decode(&space, rows_bytes(&row, 1), &minutes, &err) && rows_end(&row), &err);
    for (int64_t hour = 1; hour <= hours; hour++) {
        struct buffer blob = {0};
        VECTOR_EACH(sample, &minutes.rows) sample->time_ns -= ROLLUP_HOUR_NS;
        assert_ok(rollup_table_encode(&space, &minutes, &blob, &err), &err);
        assert_ok(
            database_run(database,
                         "INSERT INTO rollups SELECT NULL, source, series, start_ns - ?1, end_ns - ?1, 0, 0,"
                         "  stored_ns - ?1, level, bytes, totals, ?2 FROM rollups WHERE id = ?3",
                         PARAMETERS(value_int(hour * ROLLUP_HOUR_NS), value_string(buffer_slice(&blob)),
                                    value_int(id)),
                         &err),
            &err);
        buffer_free(&blob);
    }
    VECTOR_FREE(&minutes.rows);
    rollup_space_free(&space);
    dictionary_free(&dictionary);
}

static void repeat_kept_requests(struct database *database, int64_t hours) {
    struct error err;
    int64_t last;
    assert_ok(database_ask(database, "SELECT max(id) FROM kept_requests", NULL, &last, &err), &err);
    for (int64_t hour = 1; hour <= hours; hour++)
        assert_ok(database_run(
                      database,
                      "INSERT INTO kept_requests SELECT NULL, source, random(), random(), endpoint, failed,"
                      "  start_ns - ?1, duration_ns, stored_ns - ?1, bytes, root, blocks"
                      "  FROM kept_requests WHERE id <= ?2",
                      PARAMETERS(value_int(hour * ROLLUP_HOUR_NS), value_int(last)), &err),
                  &err);
}

int main(int argc, char **argv) {
    int64_t hours;
    if (argc != 3 || !text_parse_integer(slice_of(argv[2]), &hours)) {
        fputs("Usage: store_repeat_bench STORE HOURS\n", stderr);
        return 2;
    }
    struct error err;
    struct database database = {0};
    VECTOR(int64_t) ids = {0};
    assert_ok(
        database_open(&database, argv[1], &store_format, &err) &&
            database_execute(
                &database,
                "BEGIN; UPDATE rollup_progress SET deleted_until_ns = (SELECT min(start_ns) - 1 FROM blocks)",
                &err),
        &err);
    struct rows rows = rows_begin(&database, "SELECT id FROM rollups WHERE " FIRST_HOUR, NULL, &err);
    while (rows_next(&rows)) assert_true(VECTOR_PUSH(&ids, rows_number(&rows, 0)));
    assert_ok(rows_end(&rows), &err);
    VECTOR_EACH(id, &ids) repeat_rollup(&database, *id, hours);
    repeat_kept_requests(&database, hours);
    assert_ok(database_execute(&database, "COMMIT", &err), &err);
    database_close(&database);
    VECTOR_FREE(&ids);
    return 0;
}
