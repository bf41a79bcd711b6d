#include "settings/describe.h"
#include "unit.h"

struct rule {
    const char *name;
    struct setting_scalar value;
};

struct listener {
    const char *endpoint;
    int64_t limit;
};

struct example {
    struct listener inlined, *grpc, *http;
    struct setting_list rules;
    struct setting_map headers;
    struct setting_strings kinds;
    double ratio;
};

static bool validate_listener(void *settings, struct arena *arena, struct error *err) {
    (void)arena;
    return ((struct listener *)settings)->limit != 13 || error_set(err, ERROR_INPUT, "limit: not that one");
}

static const struct setting listener_rows[] = {
    {.key = "endpoint",
     .type = SETTING_STRING,
     .offset = offsetof(struct listener, endpoint),
     .preset = "a:1"},
    {.key = "limit",
     .type = SETTING_SIZE,
     .offset = offsetof(struct listener, limit),
     .preset = "1KiB",
     .max = MIB},
    {0},
};
static const struct setting_group listener_group = {listener_rows, sizeof(struct listener),
                                                    validate_listener};

static const struct setting rule_rows[] = {
    {.key = "name", .type = SETTING_STRING, .offset = offsetof(struct rule, name), .required = true},
    {.key = "value", .type = SETTING_SCALAR, .offset = offsetof(struct rule, value)},
    {0},
};
static const struct setting_group rule_group = {rule_rows, sizeof(struct rule), NULL};

static const struct setting rows[] = {
    {.type = SETTING_INLINE, .offset = offsetof(struct example, inlined), .group = &listener_group},
    {.key = "grpc",
     .type = SETTING_SECTION,
     .offset = offsetof(struct example, grpc),
     .group = &listener_group,
     .preset = "{endpoint: 'b:2'}"},
    {.key = "http",
     .type = SETTING_SECTION,
     .offset = offsetof(struct example, http),
     .group = &listener_group},
    {.key = "rules",
     .type = SETTING_GROUP_LIST,
     .offset = offsetof(struct example, rules),
     .group = &rule_group},
    {.key = "headers", .type = SETTING_MAP, .offset = offsetof(struct example, headers), .secret = true},
    {.key = "kinds",
     .type = SETTING_STRINGS,
     .offset = offsetof(struct example, kinds),
     .preset = "[cpu]",
     .choices = (const char *const[]){"cpu", "wall", NULL}},
    {.key = "ratio", .type = SETTING_DOUBLE, .offset = offsetof(struct example, ratio), .max = 1},
    {0},
};
static const struct setting_group group = {rows, sizeof(struct example), NULL};

static struct arena arena;

static struct example parse(const char *yaml) {
    struct example example;
    struct error err;
    assert_ok(settings_from_text(&group, yaml, &arena, &example, &err), &err);
    return example;
}

static void a_section_exists_once_it_is_named_and_takes_its_rows_presets(void **state) {
    (void)state;
    struct example example = parse("grpc:\nlimit: 2k");
    assert_null(example.http);
    assert_string_equal(example.grpc->endpoint, "b:2");
    assert_int_equal(example.grpc->limit, 1024);
    assert_string_equal(example.inlined.endpoint, "a:1");
    assert_int_equal(example.inlined.limit, 2048);
    assert_int_equal(example.kinds.count, 1);
    assert_int_equal(parse("kinds: []").kinds.count, 0);
}

static void a_scalar_has_the_type_that_it_was_written_with(void **state) {
    (void)state;
    static const struct {
        const char *text;
        unsigned kind;
    } cases[] = {{"12", SCALAR_INT},     {"'12'", SCALAR_STRING},  {"007", SCALAR_STRING},
                 {"0.5", SCALAR_DOUBLE}, {"1.2.3", SCALAR_STRING}, {"12e345", SCALAR_STRING},
                 {"true", SCALAR_BOOL},  {"no", SCALAR_STRING},    {"~", SCALAR_ABSENT}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct rule *rule =
            parse(arena_printf(&arena, "rules: [{name: n, value: %s}]", cases[i].text)).rules.items;
        if (rule->value.kind != cases[i].kind) fail_msg("%s", cases[i].text);
    }
}

static void errors_point_at_their_line(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"http:\n  endpoint: x\n  limit: 13", "settings:3: http: limit: not that one"},
        {"limit: 2MiB", "settings:1: limit: expected at most 1MiB"},
        {"ratio: 1.01", "ratio: expected at most 1"},
        {"ratio: nan", "ratio: expected a number"},
        {"rules:\n- name: a\n- value: 1", "settings:3: rules[1]: \"name\" is required"},
        {"kinds: [cpu,\n  wal]", "settings:2: kinds: unknown value \"wal\"; did you mean \"wall\"?"},
        {"headers: [{name: a}]", "expected {name: ..., value: ...}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        assert_false(settings_from_text(&group, cases[i][0], &arena, &(struct example){0}, &err));
        assert_contains(err.text, cases[i][1]);
    }
}

static void written_settings_read_back_the_same(void **state) {
    (void)state;
    struct example first = parse(
        "{endpoint: \"a \\\"b\\\"\\n\\\\ é\", http: {limit: 1025}, ratio: 0.1, kinds: [WALL, cpu],"
        " rules: [{name: 'null', value: '1'}, {name: '-', value: 1.50}], headers: [{name: k, value: v}]}");
    struct buffer written = {0}, again = {0};
    settings_write_yaml(&written, &group, &first, 0, false);
    struct example second = parse(buffer_terminate(&written));
    settings_write_yaml(&again, &group, &second, 0, false);
    assert_text(buffer_slice(&again), buffer_terminate(&written));
    assert_string_equal(second.inlined.endpoint, "a \"b\"\n\\ é");
    assert_string_equal(second.headers.items[0].value, "v");
    assert_int_equal(((const struct rule *)second.rules.items)->value.kind, SCALAR_STRING);
    buffer_free(&written);
    buffer_free(&again);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_section_exists_once_it_is_named_and_takes_its_rows_presets),
        cmocka_unit_test(a_scalar_has_the_type_that_it_was_written_with),
        cmocka_unit_test(errors_point_at_their_line),
        cmocka_unit_test(written_settings_read_back_the_same),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failures;
}
