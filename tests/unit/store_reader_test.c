/* A query that is past its deadline ends, also where it would read no block. */
#include "unit.h"

#include "store/format/block.h"
#include "store/read/reader_state.h"
#include "store/write/writer.h"

#include <stdio.h>
#include <unistd.h>

static void store_an_empty_chunk(const char *path) {
    struct error err;
    struct store_upkeep upkeep = {0};
    struct buffer parcel = {0};
    struct batch *batch = batch_new();
    struct resource *resource = resource_new();
    struct store_writer *writer = store_writer_open(path, (struct store_retention){0}, "store", &err);
    assert_ok(writer, &err);
    assert_ok(store_parcel_of_batch(resource, batch, 1, &parcel, &err), &err);
    assert_ok(store_writer_add(writer, SLICE(""), buffer_slice(&parcel), 1, &upkeep, &err), &err);
    store_writer_close(writer);
    resource_release(resource);
    batch_release(batch);
    buffer_free(&parcel);
}

static void searches_for_keys_sources_and_profiles_end_at_the_deadline(void **state) {
    (void)state;
    char folder[] = "/tmp/profgate-store-XXXXXX", path[64];
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/store.db", folder);
    store_an_empty_chunk(path);
    struct error err;
    struct store_reader *reader = store_reader_open(path, &err);
    assert_ok(reader, &err);
    store_reader_limit(reader, (struct store_limits){.deadline_ns = 1});

    const uint8_t trace_id[TRACE_ID_SIZE] = {1};
    const struct store_span *spans;
    size_t count;
    assert_false(store_trace(reader, SLICE(""), trace_id, 0, &spans, &count, &err));
    assert_contains(err.text, "took too long");
    struct sources sources = {0};
    assert_false(reader_sources(reader, &(struct store_filter){0}, &sources, &err));
    struct store_profile profile;
    assert_false(store_profile(reader, &(struct store_filter){0}, 0, &profile, &err));
    assert_int_equal(err.kind, ERROR_RETRYABLE);

    store_reader_close(reader);
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        snprintf(path, sizeof path, "%s/store.db%s", folder, suffixes[i]);
        unlink(path);
    }
    assert_int_equal(rmdir(folder), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(searches_for_keys_sources_and_profiles_end_at_the_deadline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
