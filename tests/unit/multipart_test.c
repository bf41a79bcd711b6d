#include "unit.h"

#include "receivers/pyroscope/multipart.h"

#include <stdlib.h>

#define FORM                                                                                                 \
    "preamble\r\n--b\r\nContent-Type: x\r\ncontent-disposition: form-data; filename=\"name=x;\"; "           \
    "name=\"jfr\"\r\n\r\n"                                                                                   \
    "a--b\r\n\r\n\0z\r\n--b \r\nContent-Disposition: form-data; name=labels\r\n\r\n\r\n--b--\r\nepilogue"

static void parts_keep_their_bytes(void **state) {
    (void)state;
    struct form form;
    struct error err;
    assert_ok(multipart_read(SLICE(FORM), SLICE("b"), &form, &err), &err);
    assert_int_equal(form.count, 2);
    assert_true(slice_equal(*form_field(&form, "jfr"), SLICE("a--b\r\n\r\n\0z")));
    assert_int_equal(form_field(&form, "labels")->size, 0);
    assert_null(form_field(&form, "x"));
}

static void every_cut_is_noticed(void **state) {
    (void)state;
    for (size_t size = 1; size < sizeof FORM - sizeof "\r\nepilogue"; size++) {
        uint8_t *exact = malloc(size); /* So that ASan sees a read past the cut. */
        assert_non_null(exact);
        memcpy(exact, FORM, size);
        struct form form;
        struct error err;
        bool ok = multipart_read(slice_from(exact, size), SLICE("b"), &form, &err);
        free(exact);
        if (ok) fail_msg("cut at %zu", size);
    }
}

static void parts_are_limited(void **state) {
    (void)state;
    for (int count = MULTIPART_MOST_PARTS; count <= MULTIPART_MOST_PARTS + 1; count++) {
        struct buffer body = {0};
        for (int i = 0; i < count; i++) buffer_text(&body, "--b\r\n\r\nx\r\n");
        buffer_text(&body, "--b--");
        struct form form;
        struct error err;
        assert_int_equal(multipart_read(buffer_slice(&body), SLICE("b"), &form, &err),
                         count == MULTIPART_MOST_PARTS);
        buffer_free(&body);
    }
}

static void boundary_may_be_quoted(void **state) {
    (void)state;
    struct slice boundary;
    struct error err;
    assert_ok(
        multipart_boundary(SLICE("multipart/form-data; charset=utf-8; Boundary=\"a;b c\""), &boundary, &err),
        &err);
    assert_text(boundary, "a;b c");
    assert_false(multipart_boundary(SLICE("multipart/form-data; boundary="), &boundary, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_keep_their_bytes),
        cmocka_unit_test(every_cut_is_noticed),
        cmocka_unit_test(parts_are_limited),
        cmocka_unit_test(boundary_may_be_quoted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
