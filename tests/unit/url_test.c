#include "net/client/header_list.h"
#include "net/client/url.h"
#include "unit.h"

static void addresses_are_read_as_users_write_them(void **state) {
    (void)state;
    static const struct {
        const char *text, *host;
        int port;
        enum url_scheme scheme;
    } cases[] = {
        {"collector:4317", "collector", 4317, URL_NO_SCHEME},
        {"dns:///collector.svc:4317", "collector.svc", 4317, URL_NO_SCHEME},
        {"[::1]:4317", "::1", 4317, URL_NO_SCHEME},
        {"http://collector:4317/", "collector", 4317, URL_HTTP},
        {"HTTPS://example.test", "example.test", 443, URL_HTTPS},
        {"http://[::1]", "::1", 80, URL_HTTP},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct url url;
        struct error err;
        assert_ok(url_parse_grpc(cases[i].text, &url, &err), &err);
        if (strcmp(url.host, cases[i].host) != 0 || url.port != cases[i].port ||
            url.scheme != cases[i].scheme)
            fail_msg("%s", cases[i].text);
    }
}

static void a_wrong_address_is_refused_with_its_cure_and_without_its_password(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"collector", "port is missing"},
        {"", "host name is missing"},
        {":4317", "host name is missing"},
        {"::1:4317", "brackets"},
        {"[::1", "brackets"},
        {"[::1]4317", "brackets"},
        {"collector:0", "1 to 65535"},
        {"collector:65536", "1 to 65535"},
        {"collector:4318/v1/traces", "otlp_http"},
        {"unix:///run/otel.sock", "scheme"},
        {"a b:1", "spaces"},
        {"https://me:hunter2@collector", "use auth"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        if (url_parse_grpc(cases[i][0], &(struct url){0}, &err)) fail_msg("%s", cases[i][0]);
        assert_contains(err.text, cases[i][1]);
        assert_null(strstr(err.text, "hunter2"));
    }
}

static void a_path_joins_the_base_before_its_query(void **state) {
    (void)state;
    struct arena arena = {0};
    struct url url;
    struct error err;
    assert_string_equal(url_join("http://a:1", "/v1", &arena, &url, &err), "http://a:1/v1");
    assert_string_equal(url_join("http://a/otlp//?k=v#x", "/v1", &arena, &url, &err), "http://a/otlp/v1?k=v");
    assert_null(url_join("a:1", "/v1", &arena, &url, &err));
    arena_free(&arena);
}

static void no_text_can_break_a_header(void **state) {
    (void)state;
    struct header_list list = {0};
    struct error err;
    assert_false(header_list_set(&list, SLICE("x"), SLICE("a\r\nHost: b"), &err));
    assert_false(header_list_set(&list, SLICE("x"), SLICE("a\0b"), &err));
    assert_false(header_list_set(&list, SLICE("x: y"), SLICE("a"), &err));
    assert_false(header_list_set(&list, SLICE(":path"), SLICE("/"), &err));
    assert_false(header_list_set(&list, SLICE("Content-Length"), SLICE("1"), &err));
    assert_ok(header_list_set(&list, SLICE("X-Key"), SLICE("old"), &err), &err);
    assert_ok(header_list_set(&list, SLICE("x-KEY"), SLICE("from a file\n"), &err), &err);
    assert_int_equal(list.lines.count, 1);
    assert_string_equal(header_list_get(&list, "x-key"), "from a file");
    header_list_free(&list);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_are_read_as_users_write_them),
        cmocka_unit_test(a_wrong_address_is_refused_with_its_cure_and_without_its_password),
        cmocka_unit_test(a_path_joins_the_base_before_its_query),
        cmocka_unit_test(no_text_can_break_a_header),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
