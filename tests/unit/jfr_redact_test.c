/* Redaction of damaged chunks. tests/integration/receivers/test_secrets.py has what it must remove. */
#include "unit.h"

#include "formats/jfr/redact.h"

#define BYTES_A_RECORDING 20000000

static const struct jfr_options options = {.kinds = JFR_DEFAULT_KINDS};

static size_t rows_in(struct jfr_reader *reader, struct slice chunk) {
    struct jfr_history history = {0};
    struct batch *batch;
    struct error err;
    jfr_read(reader, &options, &history, chunk, &batch, &err);
    size_t rows = batch ? batch_sample_rows(batch) : 0;
    batch_release(batch);
    jfr_history_free(&history);
    return rows;
}

/* Gives whether it changed the chunk. */
static bool redact_keeping_samples(struct jfr_reader *reader, uint8_t *bytes, size_t size) {
    struct jfr_redaction redaction;
    struct error err;
    size_t rows = rows_in(reader, slice_from(bytes, size));
    assert_ok(jfr_redact(reader, &options, bytes, size, &redaction, &err), &err);
    assert_in_range(rows_in(reader, slice_from(bytes, size)), rows, SIZE_MAX);
    return redaction.is_changed;
}

static void a_changed_byte_never_crashes_it_or_costs_a_readable_sample(void **state) {
    (void)state;
    static const char *const names[] = {"ap45-unicode", "ap45-native", "jdk8-profile", "jdk25-cputime"};
    struct jfr_reader *reader = jfr_reader_new();
    uint64_t seed = 5;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct buffer recording = load_recording(names[i]);
        struct slice chunk;
        assert_true(jfr_walk_next(&(struct jfr_walk){.rest = buffer_slice(&recording)}, &chunk));
        uint8_t *bytes = malloc(chunk.size);
        size_t changed = 0;
        for (size_t round = 0; round < BYTES_A_RECORDING / chunk.size; round++) {
            memcpy(bytes, chunk.data, chunk.size);
            for (size_t k = 0; k <= round % 4; k++)
                bytes[random_below(&seed, chunk.size)] ^= (uint8_t)(1 + random_below(&seed, 255));
            changed += redact_keeping_samples(reader, bytes, chunk.size);
        }
        assert_int_not_equal(changed, 0);
        free(bytes);
        buffer_free(&recording);
    }
    jfr_reader_free(reader);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_changed_byte_never_crashes_it_or_costs_a_readable_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
