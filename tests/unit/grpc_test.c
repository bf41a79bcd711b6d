#include "unit.h"

#include "base/clock.h"
#include "net/grpc.h"

static void status_keeps_its_retry_delay(void **state) {
    (void)state;
    struct buffer bytes = {0};
    grpc_status_write(&bytes, &(struct grpc_status){GRPC_UNAVAILABLE, SLICE("full"), true, 1500 * NS_PER_MS});
    /* As Python's google.rpc classes encode it. */
    assert_true(
        slice_equal(buffer_slice(&bytes), SLICE("\x08\x0e\x12\x04"
                                                "full\x1a\x36\x0a\x28type.googleapis.com/google.rpc.RetryInfo"
                                                "\x12\x0a\x0a\x08\x08\x01\x10\x80\xca\xb5\xee\x01")));
    struct grpc_status read;
    assert_true(grpc_status_read(buffer_slice(&bytes), &read));
    assert_int_equal(read.code, GRPC_UNAVAILABLE);
    assert_text(read.message, "full");
    assert_true(read.has_retry_info);
    assert_int_equal(read.retry_delay_ns, 1500 * NS_PER_MS);
    assert_false(grpc_status_read(slice_head(buffer_slice(&bytes), bytes.size - 1), &read));
    buffer_free(&bytes);
}

static void prefix_and_unframe_agree(void **state) {
    (void)state;
    static uint8_t body[GRPC_PREFIX_SIZE + 0x010203];
    grpc_put_prefix(body, true, 0x010203);
    assert_memory_equal(body, "\x01\x00\x01\x02\x03", GRPC_PREFIX_SIZE);
    struct slice message;
    bool compressed = false;
    struct error err;
    assert_ok(grpc_unframe(slice_from(body, sizeof body), &message, &compressed, &err), &err);
    assert_true(compressed);
    assert_ptr_equal(message.data, body + GRPC_PREFIX_SIZE);
    assert_false(grpc_unframe(SLICE("\x80\0\0\0\0"), &message, &compressed, &err));
    assert_contains(err.text, "flag 128");
}

static void message_cannot_break_out_of_its_header(void **state) {
    (void)state;
    struct buffer out = {0};
    grpc_message_encode(&out, SLICE(" 100% ä\r\nx: y\n"));
    assert_text(buffer_slice(&out), "100%25 %C3%A4%0D%0Ax: y");
    buffer_free(&out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(status_keeps_its_retry_delay),
        cmocka_unit_test(prefix_and_unframe_agree),
        cmocka_unit_test(message_cannot_break_out_of_its_header),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
