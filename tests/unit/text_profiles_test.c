/* The readers of collapsed stacks and of `perf script`. */
#include "unit.h"

#include "formats/collapsed/collapsed_read.h"
#include "formats/common/lines.h"
#include "formats/perf/perf_read.h"

/* A line for each sample: `[type thread#id@time] root;leaf/kind value`. */
static struct buffer describe(const struct batch *batch, bool with_source) {
    const struct dictionary *dictionary = &batch->dictionary;
    struct buffer out = {0};
    VECTOR_EACH(profile, &batch->profiles)
        VECTOR_EACH(sample, &(*profile)->samples) {
            const struct thread *thread = &dictionary->threads.items[sample->thread];
            if (with_source)
                buffer_printf(&out, "[%.*s %.*s#%lld@%lld] ",
                              SLICE_ARGS(dictionary_string(dictionary, (*profile)->type.type)),
                              SLICE_ARGS(dictionary_string(dictionary, thread->name)),
                              (long long)thread->os_id, (long long)sample->time_ns);
            struct indices stack = dictionary_stack(dictionary, sample->stack);
            for (size_t i = stack.count; i--;) {
                const struct location *location = &dictionary->locations.items[stack.items[i]];
                buffer_append(&out, dictionary_name_at(dictionary, stack.items[i]));
                if (location->line) buffer_printf(&out, ":%d", location->line);
                if (location->kind) buffer_printf(&out, "/%c", "?J01jinNCk"[location->kind]);
                buffer_text(&out, i ? ";" : " ");
            }
            buffer_printf(&out, "%lld\n", (long long)sample->value);
        }
    return out;
}

static void expect(const char *name, struct batch *batch, bool with_source, const char *expected) {
    struct buffer actual = describe(batch, with_source);
    if (strcmp(buffer_terminate(&actual), expected) != 0)
        fail_msg("%s:\n%s", name, buffer_terminate(&actual));
    buffer_free(&actual);
    batch_release(batch);
}

static void collapsed_reads_what_tools_write(void **state) {
    (void)state;
    const struct {
        const char *name;
        struct slice text;
        const char *expected;
    } cases[] = {
        {"plain", SLICE("a;b 3\na 1"), "a;b 3\na 1\n"},
        {"spaces in names", SLICE("GC Thread 1;f(int, int) 7\n"), "GC Thread 1;f(int, int) 7\n"},
        {"kinds", SLICE("a_[0];b_[1];c_[j];d_[i];e_[k] 1\n"), "a/0;b/1;c/j;d/i;e/k 1\n"},
        {"Windows",
         SLICE("\xef\xbb\xbf"
               "a\t2 \r\n\r\nb 1\r\n"),
         "a 2\nb 1\n"},
        {"CR alone", SLICE("a 2\rb 1\r"), "a 2\nb 1\n"},
        {"UTF-16",
         SLICE("\xff\xfe\x3d\xd8\x25\xdd \0"
               "2\0\r\0\n\0"),
         "\xf0\x9f\x94\xa5 2\n"},
        {"comments and zeros", SLICE("# made in 2026\na 0\nb 1\n"), "b 1\n"},
        {"fractions", SLICE("a 2.6\nb 1e+06\n"), "a 3\nb 1000000\n"},
        {"no stack", SLICE("a; 1\n 4\n[no stack] 5\n"), "a 1\n4\n5\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct batch *batch = batch_new();
        struct error err;
        if (!collapsed_sniff(cases[i].text) || perf_sniff(cases[i].text))
            fail_msg("%s: sniffed", cases[i].name);
        assert_ok(collapsed_read(cases[i].text, NULL, batch, &err), &err);
        expect(cases[i].name, batch, false, cases[i].expected);
    }
}

static void collapsed_numbers_mean_what_the_caller_says(void **state) {
    (void)state;
    struct batch *batch = batch_new();
    struct error err;
    struct collapsed_meaning timed = {.type = batch_profile_type(batch, PROFILE_CPU), .period = 10};
    struct collapsed_meaning bytes = {.type = batch_profile_type(batch, PROFILE_LIVE)};
    struct collapsed_meaning lines = {.type = timed.type, .period = 10, .unnumbered = true};
    assert_ok(collapsed_read(SLICE("a 3"), &timed, batch, &err), &err);
    assert_ok(collapsed_read(SLICE("a 3"), &bytes, batch, &err), &err);
    assert_ok(collapsed_read(SLICE("a 3"), &lines, batch, &err), &err);
    assert_int_equal(profile_count(batch->profiles.items[0]), 3);
    expect("meanings", batch, false, "a 30\na 3\na 3 10\n");
}

static void collapsed_keeps_good_lines_and_names_the_first_bad_one(void **state) {
    (void)state;
    struct batch *batch = batch_new();
    struct error err;
    assert_false(
        collapsed_read(SLICE("a 1\nb;\x1b\nc -2\nd 99999999999999999999\ne 5\n"), NULL, batch, &err));
    assert_int_equal(err.kind, ERROR_DAMAGED);
    assert_contains(err.text, "line 2 (\"b;\\x1b\")");
    assert_contains(err.text, "3 lines were left out");
    assert_false(collapsed_read(SLICE("only prose\n"), NULL, batch, &err));
    assert_int_equal(err.kind, ERROR_INPUT);
    expect("good lines", batch, false, "a 1\ne 5\n");
}

static void too_deep_a_stack_keeps_its_leaf_end(void **state) {
    (void)state;
    struct buffer text = {0};
    for (int i = 0; i < LINES_DEEPEST_STACK + 10; i++) buffer_text(&text, "f;");
    buffer_text(&text, "leaf 1");
    struct batch *batch = batch_new();
    struct error err;
    assert_ok(collapsed_read(buffer_slice(&text), NULL, batch, &err), &err);
    struct indices stack =
        dictionary_stack(&batch->dictionary, batch->profiles.items[0]->samples.items[0].stack);
    assert_int_equal(stack.count, LINES_DEEPEST_STACK);
    assert_text(dictionary_name_at(&batch->dictionary, stack.items[0]), "leaf");
    assert_text(dictionary_name_at(&batch->dictionary, stack.items[stack.count - 1]), FRAME_NAME_TRUNCATED);
    batch_release(batch);
    buffer_free(&text);
}

static void other_formats_are_not_taken_for_text(void **state) {
    (void)state;
    const struct slice others[] = {SLICE(""), SLICE("FLR\0\0\2\0\1 5\n"), SLICE("\n\x04\x08\x01\x10\x02 1\n"),
                                   SLICE("{\n  \"resourceProfiles\": 1\n}"), SLICE("Some prose.\n")};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (collapsed_sniff(others[i]) || perf_sniff(others[i])) fail_msg("case %zu", i);
}

static const struct {
    const char *name, *text, *expected;
} perf_cases[] = {
    {"default",
     "# ========\n#\nspin 7  1.5:   10 cpu-clock:ppp: \n\tffffffff81ee9329 read_zero+0x49 "
     "([kernel.kallsyms])\n"
     "\t  1188 ns::f(int) const+0x2f (/a b/x.so (deleted))\n\t  12 [unknown] (/lib/libc.so.6)\n"
     "\t  0 [unknown] ([unknown])\n\n",
     "[cpu spin#7@1500000000] [unknown];[libc.so.6]/N;ns::f(int) const/C;read_zero/k 10\n"},
    {"pid, cpu and a name with numbers", "pool 1 2 5/6 [003] 2.000000001: 9 cycles:u:\n\t1 f (x)\n",
     "[cycles pool 1 2#6@2000000001] f/N 9\n"},
    {"no period", "java 5 [000] 2.0: cpu-clock:\n\t1 f (x)\n", "[samples java#5@2000000000] f/N 1\n"},
    {"no call graph",
     "     cc1 5 2.0: 3 task-clock:  55e9 f+0x2 (x)\n      dd 6 3.0: 4 task-clock:  55e9 g (x)\n",
     "[cpu cc1#5@2000000000] f/N 3\n[cpu dd#6@3000000000] g/N 4\n"},
    {"tracepoint", "a 5 [001] 2.0: sched:sched_switch: prev_comm=a ==> next_pid=0\n\t1 f (x)\n",
     "[sched:sched_switch a#5@2000000000] f/N 1\n"},
    {"few fields", "spin 32051 \n\t  1188 inner\n\t  1263 main\n\n",
     "[samples spin#32051@0] main/N;inner/N 1\n"},
    {"no headings", "\n\t1 f (x)\n\n\n\t2 g (x)\n", "[samples #0@0] f/N 1\n[samples #0@0] g/N 1\n"},
    {"data address", "a 5 2.0: 1 page-faults:  7f00  55e9 f (x)\n", "[page-faults a#5@2000000000] f/N 1\n"},
    {"no time", "spin 5 100 cpu_core/cycles/P:\n\t1 f (x)\n", "[cycles spin#5@0] f/N 100\n"},
    {"source lines", "a 5 2.0: 1 cycles:\n\t1 f (x)\n  spin.c:7\n\t2 g (x)\n  x[2]\n",
     "[cycles a#5@2000000000] g/N;f:7/N 1\n"},
    {"records and an ended thread", "a 5 1.0: PERF_RECORD_COMM exec: a:5/5\n:-1 -1 [000] 2.0: 1 cycles:\n\n",
     "[cycles :-1#0@2000000000] 1\n"},
    {"reference time",
     "# reference time: 2026-01-01 00:00:00.5 = 1767225600.5 (TOD) = 10.5 (monotonic)\na 5 11.0: 1 cycles:\n",
     "[cycles a#5@1767225601000000000] 1\n"},
    {"tabs turned into spaces", "a 5 2.0: 1 cycles:\r\n        1 f (x)\r\n",
     "[cycles a#5@2000000000] f/N 1\n"},
    {"Java names",
     "a 5 2.0: 1 cycles:\n\t1 Lp/A;::f->Lp/B;::g+0x1 (/tmp/perf-5.map)\n\t2 int p.C.h(int, p.D) "
     "(/tmp/perf-5.map)\n"
     "\t3 Interpreter (/tmp/perf-5.map)\n\t4 StubRoutines (1) (/tmp/perf-5.map)\n",
     "[cycles a#5@2000000000] StubRoutines (1)/N;Interpreter/0;p.C.h/j;p.A.f/j;p.B.g/i 1\n"},
};

static void perf_reads_each_variant(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(perf_cases); i++) {
        struct batch *batch = batch_new();
        struct error err;
        if (!perf_sniff(slice_of(perf_cases[i].text))) fail_msg("%s: not sniffed", perf_cases[i].name);
        assert_ok(perf_read(slice_of(perf_cases[i].text), NULL, 0, batch, &err), &err);
        expect(perf_cases[i].name, batch, true, perf_cases[i].expected);
    }
}

static void perf_maps_name_their_own_process_and_later_lines_win(void **state) {
    (void)state;
    struct slice script =
        SLICE("a 5 2.0: 1 cycles:\n\t100 [unknown] (/tmp/perf-5.map)\n\t110 [unknown] (/tmp/perf-5.map)\n"
              "\t120 [unknown] (/tmp/perf-5.map)\n\t200 [unknown] (/tmp/perf-5.map)\n"
              "\t100 [unknown] (/lib/x.so)\n\nb 6 3.0: 1 cycles:\n\t100 [unknown] (/tmp/perf-6.map)\n");
    struct perf_map_file map = {"maps/perf-5.map", SLICE("108 4 gone\n0x100 0x100 old code\n110 10 new\n")};
    struct batch *batch = batch_new();
    struct error err;
    assert_ok(perf_read(script, &map, 1, batch, &err), &err);
    expect("own", batch, false, "[x.so]/N;[unknown];old code/N;new/N;old code/N 1\n[unknown] 1\n");

    map = (struct perf_map_file){"perf-1.map", SLICE("oops\n100 1 any\n")};
    batch = batch_new();
    assert_false(perf_read(script, &map, 1, batch, &err));
    assert_int_equal(err.kind, ERROR_DAMAGED);
    assert_contains(err.text, "perf-1.map: line 1");
    expect("from a container", batch, false, "[x.so]/N;[unknown];[unknown];[unknown];any/N 1\nany/N 1\n");
}

static void perf_keeps_samples_beside_bad_lines_and_counts_lost_ones(void **state) {
    (void)state;
    struct batch *batch = batch_new();
    struct error err;
    assert_false(perf_read(SLICE("a 5 2.0: 1 cycles:\n\t1 f (x)\nWarning: no symbols\n\tzz\n\t2 g (x)\n\n"
                                 "a 5 2.5: PERF_RECORD_LOST lost 12\n"),
                           NULL, 0, batch, &err));
    assert_int_equal(err.kind, ERROR_DAMAGED);
    assert_contains(err.text, "line 3");
    assert_int_equal(batch->lost_samples, 12);
    expect("damaged", batch, false, "g/N;[unknown];f/N 1\n");
}

static void changed_and_cut_text_gives_a_profile_or_an_error(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 4000; round++) {
        const char *original = perf_cases[random_below(&seed, COUNT_OF(perf_cases))].text;
        size_t size = 1 + random_below(&seed, strlen(original));
        uint8_t *bytes = memcpy(malloc(size), original, size);
        for (int i = 0; i < 3; i++)
            bytes[random_below(&seed, size)] = (uint8_t) " \t\n\r:;/()[].->L9\xff"[random_below(&seed, 18)];
        struct slice text = slice_from(bytes, size);
        struct perf_map_file map = {"map", SLICE("0 ffff La;b->c->->\n")};
        struct batch *batch = batch_new();
        struct error err;
        if (!perf_read(text, &map, 1, batch, &err)) assert_contains(err.text, "line ");
        if (!collapsed_read(text, NULL, batch, &err)) assert_contains(err.text, "line ");
        batch_release(batch);
        free(bytes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(collapsed_reads_what_tools_write),
        cmocka_unit_test(collapsed_numbers_mean_what_the_caller_says),
        cmocka_unit_test(collapsed_keeps_good_lines_and_names_the_first_bad_one),
        cmocka_unit_test(too_deep_a_stack_keeps_its_leaf_end),
        cmocka_unit_test(other_formats_are_not_taken_for_text),
        cmocka_unit_test(perf_reads_each_variant),
        cmocka_unit_test(perf_maps_name_their_own_process_and_later_lines_win),
        cmocka_unit_test(perf_keeps_samples_beside_bad_lines_and_counts_lost_ones),
        cmocka_unit_test(changed_and_cut_text_gives_a_profile_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
