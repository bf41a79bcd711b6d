#include "base/compression.h"
#include "base/map.h"
#include "base/text.h"
#include "base/wire.h"
#include "model/labelling.h"
#include "unit.h"

#define INVALID INT64_MIN

static void numbers_durations_sizes_and_times_parse(void **state) {
    (void)state;
    static const struct {
        bool (*parse)(struct slice, int64_t *);
        const char *text;
        int64_t value;
    } cases[] = {
        {duration_parse, "1m30s", 90 * NS_PER_S},
        {duration_parse, "-1.5ms", -1500000},
        {duration_parse, "10 ms", 10 * NS_PER_MS},
        {duration_parse, "0", 0},
        {duration_parse, "10", INVALID},
        {duration_parse, "s", INVALID},
        {duration_parse, "1..2s", INVALID},
        {duration_parse, "999999999999h", INVALID},
        {text_parse_size, "512MiB", 512 * MIB},
        {text_parse_size, "1.5 kB", 1500},
        {text_parse_size, "64k", 64 * KIB},
        {text_parse_size, "3 apples", INVALID},
        {text_parse_size, "1e99", INVALID},
        {text_parse_integer, "-9223372036854775807", -INT64_MAX},
        {text_parse_integer, "9223372036854775808", INVALID},
        {text_parse_integer, "-", INVALID},
        {time_parse, "1970-01-01T01:00:01.25+01:00", 1250 * NS_PER_MS},
        {time_parse, "1970-01-02 00:00:00Z", 86400 * NS_PER_S},
        {time_parse, "1970-01-02T00:00:00 soon", INVALID},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t value;
        if ((cases[i].parse(slice_of(cases[i].text), &value) ? value : INVALID) != cases[i].value)
            fail_msg("%s", cases[i].text);
    }
}

static void patterns_match_whole_texts(void **state) {
    (void)state;
    static const struct {
        const char *text, *pattern;
        bool matches;
    } cases[] = {{"java.util.Map", "java.*", true},
                 {"javax.Map", "java.*", false},
                 {"abab", "*ab", true},
                 {"a", "a*a", false},
                 {"a-b-c", "a*b*c", true},
                 {"a-c-b", "a*b*c*", false},
                 {"", "**", true},
                 {"abc", "ab", false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (text_matches(slice_of(cases[i].text), slice_of(cases[i].pattern)) != cases[i].matches)
            fail_msg("%s", cases[i].pattern);
}

static void a_byte_is_replaced_at_any_size(void **state) {
    (void)state;
    uint64_t seed = 5;
    for (size_t round = 0; round < 2000; round++) {
        uint8_t text[40], expected[40];
        size_t size = round % sizeof text;
        for (size_t i = 0; i < sizeof text; i++) {
            text[i] = (uint8_t)("/.\xaf\0a"[random_below(&seed, 5)]);
            expected[i] = i < size && text[i] == '/' ? '.' : text[i];
        }
        text_replace_byte(text, size, '/', '.');
        assert_memory_equal(text, expected, sizeof text);
    }
}

static void a_map_agrees_with_an_array(void **state) {
    (void)state;
    uint64_t seed = 7, expected[64] = {0};
    struct map map = {0};
    for (uint64_t round = 1; round < 20000; round++) {
        uint64_t key = random_below(&seed, COUNT_OF(expected)),
                 probe = random_below(&seed, COUNT_OF(expected));
        if (round % 2) assert_true(map_put(&map, key, round));
        if (round % 2 == 0) assert_int_equal(map_remove(&map, key), expected[key]);
        expected[key] = round % 2 ? round : 0;
        assert_int_equal(map_get(&map, probe), expected[probe]);
    }
    map_free(&map);
}

static void a_nested_message_gets_its_size_whatever_was_expected(void **state) {
    (void)state;
    static const size_t sizes[] = {0, 127, 128, 16383, 16384, 3 * MIB};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        struct buffer out = {0};
        size_t size = sizes[i / 2], start = (i % 2 ? wire_begin_large : wire_begin)(&out, 9);
        for (size_t at = 0; at < size; at++) buffer_byte(&out, (uint8_t)(at + 1));
        (i % 2 ? wire_end_large : wire_end)(&out, start);
        struct cursor in = cursor_over(buffer_slice(&out));
        struct wire_field field = {0};
        assert_true(wire_next(&in, &field) && !cursor_left(&in));
        assert_true(field.tag == WIRE_TAG(9, WIRE_BYTES) && field.bytes.size == size &&
                    out.size == 1 + wire_varint_size(size) + size);
        for (size_t at = 0; at < field.bytes.size; at += 61)
            assert_int_equal(field.bytes.data[at], (uint8_t)(at + 1));
        buffer_free(&out);
    }
}

static void bytes_that_do_not_shrink_survive_packing(void **state) {
    (void)state;
    static const size_t sizes[] = {0, 1, 100, 65535, 65536, 3 * MIB};
    struct buffer noise = {0};
    for (uint64_t i = 0; noise.size < 3 * MIB; i++) buffer_byte(&noise, (uint8_t)hash_pair(i, 0));
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (enum compression kind = COMPRESSION_GZIP; kind <= COMPRESSION_ZSTD; kind++) {
            struct slice plain = slice_from(sizes[i] ? noise.data : NULL, sizes[i]);
            struct buffer packed = {0}, out = {0};
            struct error err;
            assert_ok(compression_pack(kind, plain, &packed, &err), &err);
            assert_ok(compression_unpack(kind, buffer_slice(&packed), GIB, &out, &err), &err);
            assert_true(slice_equal(buffer_slice(&out), plain));
            buffer_free(&packed);
            buffer_free(&out);
        }
    }
    buffer_free(&noise);
}

static void unpacking_stops_just_above_its_limit(void **state) {
    (void)state;
    struct buffer plain = load_recording("ap45-spans");
    for (enum compression kind = COMPRESSION_GZIP; kind <= COMPRESSION_ZSTD; kind++) {
        struct buffer packed = {0}, out = {0};
        struct error err;
        assert_ok(compression_pack(kind, buffer_slice(&plain), &packed, &err), &err);
        assert_ok(compression_unpack(kind, buffer_slice(&packed), plain.size, &out, &err), &err);
        assert_true(slice_equal(buffer_slice(&out), buffer_slice(&plain)));
        assert_false(compression_unpack(kind, buffer_slice(&packed), plain.size - 1, &out, &err));
        assert_int_equal(err.kind, ERROR_TOO_LARGE);
        assert_false(
            compression_unpack(kind, slice_head(buffer_slice(&packed), packed.size - 1), GIB, &out, &err));
        assert_int_equal(err.kind, ERROR_DAMAGED);
        buffer_free(&packed);
        buffer_free(&out);
    }
    buffer_free(&plain);
}

static uint32_t innermost_link(const struct batch *batch, uint32_t thread, int64_t time_ns) {
    const struct activation *best = NULL;
    VECTOR_EACH(each, &batch->activations) {
        if (each->thread != thread || each->start_ns > time_ns || each->end_ns < time_ns) continue;
        if (!best || each->start_ns > best->start_ns ||
            (each->start_ns == best->start_ns && each->end_ns <= best->end_ns))
            best = each;
    }
    return best ? best->link : 0;
}

static void labelling_agrees_with_a_search_of_all_activations(void **state) {
    (void)state;
    uint64_t seed = 11;
    for (int round = 0; round < 500; round++) {
        struct batch *batch = batch_new();
        struct profile *profile = batch_add_profile(batch, batch_profile_type(batch, PROFILE_WALL));
        int64_t expected[8] = {0}, found[8] = {0};
        for (int64_t id = 1; id <= 2; id++)
            dictionary_add_thread(&batch->dictionary, &(struct thread){.java_id = id});
        for (uint32_t link = 1; link < COUNT_OF(expected); link++) {
            struct activation activation = {.start_ns = (int64_t)random_below(&seed, 60),
                                            .thread = 1 + (uint32_t)random_below(&seed, 2),
                                            .link = link};
            activation.end_ns = activation.start_ns + (int64_t)random_below(&seed, 40);
            assert_true(VECTOR_PUSH(&batch->activations, activation));
        }
        for (uint32_t thread = 1; thread <= 2; thread++) {
            struct sample sample = {.time_ns = (int64_t)random_below(&seed, 30),
                                    .span_ns = (int64_t)random_below(&seed, 80),
                                    .count = 1 + (int64_t)random_below(&seed, 30),
                                    .value = 1000,
                                    .thread = thread};
            for (int64_t i = 0; i < sample.count; i++)
                expected[innermost_link(batch, thread, sample_time_at(&sample, i))]++;
            batch_add_sample(batch, profile, sample);
        }
        struct error err;
        assert_ok(batch_label_samples(batch, &err), &err);
        VECTOR_EACH(sample, &profile->samples) found[sample->link] += sample->count;
        assert_memory_equal(found, expected, sizeof found);
        assert_int_equal(profile_total(profile), 2000);
        batch_release(batch);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_durations_sizes_and_times_parse),
        cmocka_unit_test(patterns_match_whole_texts),
        cmocka_unit_test(a_byte_is_replaced_at_any_size),
        cmocka_unit_test(a_map_agrees_with_an_array),
        cmocka_unit_test(a_nested_message_gets_its_size_whatever_was_expected),
        cmocka_unit_test(bytes_that_do_not_shrink_survive_packing),
        cmocka_unit_test(unpacking_stops_just_above_its_limit),
        cmocka_unit_test(labelling_agrees_with_a_search_of_all_activations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
