/* Runs each target on its seeds, and on the inputs in tests/fuzz/findings/TARGET that once broke it. */
#include "served.h"
#include "targets.h"
#include "unit.h"

#include "base/compression.h"
#include "base/file.h"

#include <glob.h>
#include <stdlib.h>

/* From memory of that very size, so that ASan sees a read past its end. */
static uint64_t run_on_copy(const struct target *target, struct slice bytes) {
    uint8_t *copy = malloc(MAX(1, bytes.size));
    if (!copy) abort();
    if (bytes.size) memcpy(copy, bytes.data, bytes.size);
    uint64_t result = target->run(slice_from(copy, bytes.size));
    free(copy);
    return result;
}

static void replay_seed(struct seeds *seeds, struct slice bytes) {
    if (!run_on_copy(seeds->target, bytes))
        fail_msg("%s refuses its seed %zu", seeds->target->name, seeds->count);
    seeds->count++;
    for (size_t eighths = 0; eighths < 8; eighths++)
        run_on_copy(seeds->target, slice_head(bytes, bytes.size * eighths / 8));
}

static void every_seed_is_accepted_whole_and_survived_cut(void **state) {
    (void)state;
    const struct target *target;
    for (size_t i = 0; (target = target_at(i)); i++) {
        struct seeds seeds = {.add = replay_seed, .target = target};
        target->seed(&seeds);
        assert_true(seeds.count > 0);
    }
    served_stop();
}

static const struct target *target_of_finding(const char *path) {
    struct slice rest = slice_skip(slice_of(path), strlen(TESTS_FOLDER "/fuzz/findings/")),
                 name = slice_split(&rest, '/');
    size_t i = 0;
    while (target_at(i) && !slice_is(name, target_at(i)->name)) i++;
    return target_at(i);
}

static void no_finding_comes_back(void **state) {
    (void)state;
    glob_t files = {0};
    assert_int_equal(glob(TESTS_FOLDER "/fuzz/findings/*/*.gz", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct buffer packed = {0}, input = {0};
        struct error err;
        print_message("%s\n", files.gl_pathv[i]);
        assert_ok(file_read(files.gl_pathv[i], MIB, &packed, &err) &&
                      compression_unpack(COMPRESSION_GZIP, buffer_slice(&packed), GIB, &input, &err),
                  &err);
        assert_non_null(target_of_finding(files.gl_pathv[i]));
        run_on_copy(target_of_finding(files.gl_pathv[i]), buffer_slice(&input));
        buffer_free(&packed);
        buffer_free(&input);
    }
    globfree(&files);
    served_stop();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_seed_is_accepted_whole_and_survived_cut),
        cmocka_unit_test(no_finding_comes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
