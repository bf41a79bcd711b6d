/* A store's reader ends at its deadline, also where it would read no block, and holds no lock when idle. */
#include "unit.h"

#include "store/format/block.h"
#include "store/read/reader.h"
#include "store/read/reader_state.h"
#include "store/write/writer.h"

#include <stdio.h>
#include <unistd.h>

static void store_an_empty_chunk(const char *path) {
    struct error err;
    struct buffer encoded = {0};
    struct batch *batch = batch_new();
    struct resource *resource = resource_new();
    struct store_writer *writer = store_writer_open(path, (struct store_retention){0}, "store", &err);
    assert_ok(writer, &err);
    assert_ok(block_encode_batch(resource, batch, 1, &encoded, &err), &err);
    assert_ok(store_writer_add(writer, SLICE(""), buffer_slice(&encoded), 1, &err), &err);
    store_writer_close(writer);
    resource_release(resource);
    batch_release(batch);
    buffer_free(&encoded);
}

#define FOLDER_TEMPLATE "/tmp/profgate-store-XXXXXX"
#define PATH_SIZE 64

static void make_store(char *folder, char path[PATH_SIZE]) {
    assert_non_null(mkdtemp(folder));
    snprintf(path, PATH_SIZE, "%s/store.db", folder);
    store_an_empty_chunk(path);
}

static void remove_store(const char *folder) {
    char path[64];
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        snprintf(path, sizeof path, "%s/store.db%s", folder, suffixes[i]);
        unlink(path);
    }
    assert_int_equal(rmdir(folder), 0);
}

static void searches_for_keys_sources_and_profiles_end_at_the_deadline(void **state) {
    (void)state;
    char folder[] = FOLDER_TEMPLATE, path[PATH_SIZE];
    make_store(folder, path);
    struct error err;
    struct store_reader *reader = store_reader_open(path, (struct store_limits){.deadline_ns = 1}, &err);
    assert_ok(reader, &err);
    struct dataset *dataset = store_dataset(reader);

    const uint8_t trace_id[TRACE_ID_SIZE] = {1};
    assert_false(dataset_trace(dataset, SLICE(""), &(struct trace){.id = trace_id}, &err));
    assert_contains(err.text, "took too long");
    struct sources sources = {0};
    assert_false(reader_sources(reader, &SELECTION_ALL, &sources, &err));
    struct selected_profile profile;
    assert_false(
        dataset->ops->read_profile(dataset, &SELECTION_ALL, (struct profile_options){0}, &profile, &err));
    assert_int_equal(err.kind, ERROR_RETRYABLE);

    store_reader_close(reader);
    remove_store(folder);
}

/* A command may block on its output for ever, and the writer's log must not wait for that. */
static void a_reader_keeps_no_snapshot_between_answers(void **state) {
    (void)state;
    char folder[] = FOLDER_TEMPLATE, path[PATH_SIZE];
    make_store(folder, path);
    struct error err;
    struct store_reader *reader = store_reader_open(path, (struct store_limits){0}, &err);
    assert_ok(reader, &err);
    struct dataset *dataset = store_dataset(reader);

    struct selected_profile profile;
    assert_ok(
        dataset->ops->read_profile(dataset, &SELECTION_ALL, (struct profile_options){0}, &profile, &err),
        &err);
    assert_true(sqlite3_get_autocommit(reader->database.db));
    const struct store_service *services;
    size_t count;
    assert_ok(store_services(reader, &SELECTION_ALL, &services, &count, &err), &err);
    assert_true(sqlite3_get_autocommit(reader->database.db));
    const struct endpoint_summary *endpoints;
    assert_ok(dataset_endpoints(dataset, &SELECTION_ALL, &endpoints, &count, &err), &err);
    assert_true(sqlite3_get_autocommit(reader->database.db));

    batch_release(profile.batch);
    store_reader_close(reader);
    remove_store(folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(searches_for_keys_sources_and_profiles_end_at_the_deadline),
        cmocka_unit_test(a_reader_keeps_no_snapshot_between_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
