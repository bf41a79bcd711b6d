#include "formats/jfr/describe.h"
#include "formats/jfr/names.h"
#include "formats/jfr/varint.h"
#include "formats/otlp/profiles_write.h"
#include "formats/pprof/pprof_write.h"
#include "unit.h"

static void varint_reads_any_width_and_notices_a_cut(void **state) {
    (void)state;
    static const struct {
        const char *name, *bytes;
        size_t size;
        uint64_t value;
        bool failed;
    } cases[] = {
        {"padded", "\x85\x80\x00", 3, 5, false},
        {"with room for a word", "\xac\x02\xff\xff\xff\xff\xff\xff\xff", 9, 300, false},
        {"eight bytes", "\xff\xff\xff\xff\xff\xff\xff\x7f\xff", 9, (UINT64_C(1) << 56) - 1, false},
        {"nine bytes", "\xff\xff\xff\xff\xff\xff\xff\xff\xff", 9, UINT64_MAX, false},
        {"cut short", "\x80", 1, 0, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cursor in = cursor_over(slice_from(cases[i].bytes, cases[i].size));
        if (jfr_varint(&in) != cases[i].value || in.failed != cases[i].failed) fail_msg("%s", cases[i].name);
    }
}

static void fast_varint_paths_agree_with_the_bytewise_one(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        uint8_t bytes[400];
        uint64_t long_share = random_below(&seed, 100), count = random_below(&seed, 200);
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)(random_below(&seed, 128) | (random_below(&seed, 100) < long_share) << 7);
        assert_int_equal(continuations(bytes), continuations_by_words(bytes));
        struct cursor slow = cursor_over(slice_from(bytes, random_below(&seed, sizeof bytes))), words = slow,
                      blocks = slow;
        for (uint64_t i = 1; i <= count; i++) {
            assert_int_equal(jfr_varint_bytewise(&slow), jfr_varint(&words));
            size_t size = i <= 8 && !slow.failed ? jfr_short_run_size(bytes, i) : 0;
            if (size) assert_ptr_equal(bytes + size, slow.at);
        }
        jfr_skip_varints(&blocks, count);
        assert_true(blocks.at == slow.at && words.at == slow.at && blocks.failed == slow.failed);
    }
}

static void generated_names_lose_what_differs_from_run_to_run(void **state) {
    (void)state;
    static const struct {
        size_t (*tidy)(uint8_t *, size_t);
        const char *written, *expected;
    } cases[] = {
        {name_of_generated_class, "a.B$$Lambda$1311.0x000000080155b708", "a.B$$Lambda"},
        {name_of_generated_class, "a.B$$Lambda$1650+0x000000010103c6f8.1234", "a.B$$Lambda"},
        {name_of_generated_class, "a.B$$Lambda$35.973576304", "a.B$$Lambda"},
        {name_of_generated_class, "a.B$$Lambda.0x0000000038070298", "a.B$$Lambda"},
        {name_of_generated_class, "java.lang.invoke.LambdaForm$DMH.0x0000000801574c00",
         "java.lang.invoke.LambdaForm$DMH"},
        {name_of_generated_class, "jdk.internal.reflect.GeneratedMethodAccessor26",
         "jdk.internal.reflect.GeneratedMethodAccessor"},
        {name_of_generated_class, "jdk.proxy2.$Proxy131", "jdk.proxy.$Proxy"},
        {name_of_generated_class, "a.B$$EnhancerBySpringCGLIB$$5f3e1c2a", "a.B$$EnhancerBySpringCGLIB"},
        {name_of_generated_class, "a.B$HibernateProxy$kQx1ZpTz", "a.B$HibernateProxy"},
        {name_of_generated_class, "a.B_$$_jvst9a2_0", "a.B_$$_jvst"},
        {name_of_generated_class, "scala.Iterator$$anon$3", "scala.Iterator$$anon$3"},
        {name_of_generated_class, "a.v2.Sha256", "a.v2.Sha256"},
        {name_of_generated_class, "a.FieldAccessor2", "a.FieldAccessor2"},
        {name_of_temporary_library, "/tmp/libzstd-jni-1.5.1-16931311898282279136.so (deleted)",
         "libzstd-jni-1.5.1-_.so"},
        {name_of_temporary_library, "snappy-1.1.8-6fb9393a-3093-4706-a7e4-837efe01d078-libsnappyjava.so",
         "snappy-1.1.8-_-libsnappyjava.so"},
        {name_of_temporary_library, "/usr/lib/x86_64-linux-gnu/libc-2.31.so",
         "/usr/lib/x86_64-linux-gnu/libc-2.31.so"},
        {name_of_temporary_library, "hash_deadbeef00", "hash_deadbeef00"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer name = {0};
        buffer_text(&name, cases[i].written);
        assert_text(slice_from(name.data, cases[i].tidy(name.data, name.size)), cases[i].expected);
        buffer_free(&name);
    }
}

struct outcome {
    bool clean;
    size_t chunks, rows;
};

static void encode_all(const struct batch *batch) {
    struct buffer out = {0};
    struct error err;
    const struct pprof_options options = {.rows = SAMPLE_RANGE_ALL,
                                          .threads = true,
                                          .attributes = true,
                                          .links = true,
                                          .slashed_packages = true};
    assert_ok(otlp_profiles_write(NULL, batch, SAMPLE_RANGE_ALL, &out, &err), &err);
    VECTOR_EACH(profile, &batch->profiles)
        assert_ok(pprof_write(batch, *profile, &options, &out, NULL, &err), &err);
    buffer_free(&out);
}

/* From a block of exactly its size, so that ASan sees a read past the end. */
static struct outcome read_all(struct jfr_reader *reader, struct slice recording, bool thorough) {
    uint8_t *copy = malloc(MAX(recording.size, (size_t)1));
    assert_non_null(copy);
    struct jfr_walk walk = {.rest = slice_from(memcpy(copy, recording.data, recording.size), recording.size)};
    struct jfr_history history = {0};
    struct outcome outcome = {0};
    struct error err;
    for (struct slice chunk; jfr_walk_next(&walk, &chunk);) {
        struct batch *batch = NULL;
        struct jfr_description description = {0};
        if (thorough && !jfr_read(reader, &(struct jfr_options){.kinds = PROFILE_KINDS_ALL}, &history, chunk,
                                  &batch, &err))
            jfr_walk_reject(&walk, &err);
        if (thorough) jfr_describe(reader, chunk, &description, &err);
        if (batch) encode_all(batch);
        outcome.rows += batch ? batch_sample_rows(batch) : 0;
        jfr_description_free(&description);
        batch_release(batch);
    }
    outcome.clean = jfr_walk_finish(&walk, &err);
    outcome.chunks = walk.chunks;
    assert_true(outcome.clean || err.text[0]);
    jfr_history_free(&history);
    free(copy);
    return outcome;
}

static struct slice first_chunk(const struct buffer *recording) {
    struct jfr_walk walk = {.rest = buffer_slice(recording)};
    struct slice chunk;
    assert_true(jfr_walk_next(&walk, &chunk));
    return chunk;
}

static void a_cut_at_any_offset_keeps_the_whole_chunks_and_is_noticed(void **state) {
    (void)state;
    struct buffer recording = load_recording("ap45-memfd-corrupt");
    size_t first = first_chunk(&recording).size;
    for (size_t size = 0; size < 2 * first; size++) {
        struct outcome outcome = read_all(NULL, slice_head(buffer_slice(&recording), size), false);
        assert_int_equal(outcome.chunks, size >= first);
        assert_int_equal(outcome.clean, size == first);
    }
    buffer_free(&recording);
}

/* JFR_TEST_EVERY_BYTE=1 tries each byte in turn, which takes minutes under ASan. */
static void a_changed_byte_never_crashes_or_hangs(void **state) {
    (void)state;
    static const char *const names[] = {"ap45-unicode", "ap45-native", "ap45-spans", "jdk8-profile",
                                        "jdk25-cputime"};
    struct jfr_reader *reader = jfr_reader_new();
    uint64_t seed = 3;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct buffer recording = load_recording(names[i]);
        struct slice chunk = first_chunk(&recording);
        bool every_byte = getenv("JFR_TEST_EVERY_BYTE");
        size_t noticed = 0, rounds = every_byte ? chunk.size : JFR_HEADER_SIZE + 12000000 / chunk.size;
        struct outcome intact = read_all(reader, chunk, true);
        assert_true(intact.clean && intact.rows);
        for (size_t round = 0; round < rounds; round++) {
            uint8_t *byte =
                        &recording
                             .data[every_byte || round < JFR_HEADER_SIZE ? round
                                                                         : random_below(&seed, chunk.size)],
                    was = *byte;
            *byte ^= round % 2 ? 0x80 : (uint8_t)(1 + random_below(&seed, 255));
            noticed += !read_all(reader, chunk, true).clean;
            *byte = was;
        }
        assert_in_range(noticed, 1, rounds - 1);
        assert_int_equal(read_all(reader, chunk, true).rows, intact.rows);
        buffer_free(&recording);
    }
    jfr_reader_free(reader);
}

static void each_limit_refuses_just_above_and_names_its_setting(void **state) {
    (void)state;
    struct buffer recording = load_recording("ap45-unicode");
    struct jfr_reader *reader = jfr_reader_new();
    struct jfr_history history = {0};
    struct batch *batch;
    struct error err;
    assert_ok(jfr_read(reader,
                       &(struct jfr_options){
                           .kinds = JFR_DEFAULT_KINDS, .max_metadata_depth = 5, .max_stack_depth = 3},
                       &history, first_chunk(&recording), &batch, &err),
              &err);
    size_t cut = 0;
    for (uint32_t stack = 1; stack < dictionary_stack_count(&batch->dictionary); stack++) {
        struct indices frames = dictionary_stack(&batch->dictionary, stack);
        assert_in_range(frames.count, 1, 4);
        if (frames.count == 4 && ++cut)
            assert_text(dictionary_name_at(&batch->dictionary, frames.items[3]), FRAME_NAME_TRUNCATED);
    }
    assert_true(cut > 0);
    batch_release(batch);
    assert_false(jfr_read(reader, &(struct jfr_options){.max_metadata_depth = 4}, &history,
                          first_chunk(&recording), &batch, &err));
    assert_contains(err.text, "max_metadata_depth");
    assert_false(jfr_read(reader, &(struct jfr_options){.max_pool_entries = 50}, &history,
                          first_chunk(&recording), &batch, &err));
    assert_contains(err.text, "max_pool_entries");
    assert_null(batch);
    jfr_history_free(&history);
    jfr_reader_free(reader);
    buffer_free(&recording);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(varint_reads_any_width_and_notices_a_cut),
        cmocka_unit_test(fast_varint_paths_agree_with_the_bytewise_one),
        cmocka_unit_test(generated_names_lose_what_differs_from_run_to_run),
        cmocka_unit_test(a_cut_at_any_offset_keeps_the_whole_chunks_and_is_noticed),
        cmocka_unit_test(a_changed_byte_never_crashes_or_hangs),
        cmocka_unit_test(each_limit_refuses_just_above_and_names_its_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
