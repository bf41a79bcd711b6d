#include "net/grpc.h"

#include "base/clock.h"
#include "base/wire.h"

#define RETRY_INFO_TYPE "type.googleapis.com/google.rpc.RetryInfo"

const char *grpc_code_name(enum grpc_code code) {
    static const char *const names[] = {
        "ok",        "canceled",        "unknown",           "invalid_argument",   "deadline_exceeded",
        "not_found", "already_exists",  "permission_denied", "resource_exhausted", "failed_precondition",
        "aborted",   "out_of_range",    "unimplemented",     "internal",           "unavailable",
        "data_loss", "unauthenticated",
    };
    return names[(size_t)code < COUNT_OF(names) ? code : GRPC_UNKNOWN];
}

enum grpc_code grpc_code_for_http(int status) {
    switch (status) {
    case 200: return GRPC_OK;
    case 400:
    case 422: return GRPC_INVALID_ARGUMENT;
    case 401: return GRPC_UNAUTHENTICATED;
    case 403: return GRPC_PERMISSION_DENIED;
    case 404:
    case 405:
    case 415: return GRPC_UNIMPLEMENTED;
    case 413:
    case 431: return GRPC_RESOURCE_EXHAUSTED;
    case 429:
    case 503: return GRPC_UNAVAILABLE;
    default: return GRPC_INTERNAL;
    }
}

void grpc_put_prefix(uint8_t prefix[GRPC_PREFIX_SIZE], bool compressed, size_t message_size) {
    prefix[0] = compressed;
    for (size_t i = 1; i < GRPC_PREFIX_SIZE; i++) prefix[i] = (uint8_t)(message_size >> (32 - 8 * i));
}

bool grpc_unframe(struct slice body, struct slice *message, bool *compressed, struct error *err) {
    struct cursor in = cursor_over(body);
    uint8_t flag = cursor_u8(&in);
    size_t size = cursor_big_endian(&in, 4), left = cursor_left(&in);
    if (in.failed) return error_set(err, ERROR_INPUT, "the gRPC call holds no message");
    if (flag > 1) return error_set(err, ERROR_INPUT, "the gRPC message has the unknown flag %u", flag);
    if (left < size)
        return error_set(err, ERROR_INPUT, "the gRPC message has %zu of its %zu bytes", left, size);
    if (left > size) return error_set(err, ERROR_INPUT, "the gRPC call holds more than one message");
    *message = cursor_take(&in, size);
    *compressed = flag;
    return true;
}

void grpc_status_write(struct buffer *out, const struct grpc_status *status) {
    wire_write_varint(out, 1, status->code);
    wire_write_bytes(out, 2, status->message);
    if (!status->has_retry_info) return;
    size_t any = wire_begin(out, 3);
    wire_write_bytes(out, 1, SLICE(RETRY_INFO_TYPE));
    size_t info = wire_begin(out, 2), delay = wire_begin(out, 1);
    wire_write_varint(out, 1, (uint64_t)(status->retry_delay_ns / NS_PER_S));
    wire_write_varint(out, 2, (uint64_t)(status->retry_delay_ns % NS_PER_S));
    wire_end(out, delay);
    wire_end(out, info);
    wire_end(out, any);
}

/* Zeroed if the message lacks it. */
static struct wire_field field_of(struct slice message, uint32_t tag) {
    struct cursor in = cursor_over(message);
    for (struct wire_field field; wire_next(&in, &field);)
        if (field.tag == tag) return field;
    return (struct wire_field){0};
}

static void read_detail(struct slice any, struct grpc_status *status) {
    if (!slice_ends_with(field_of(any, WIRE_TAG(1, WIRE_BYTES)).bytes, SLICE("/google.rpc.RetryInfo")))
        return;
    struct slice info = field_of(any, WIRE_TAG(2, WIRE_BYTES)).bytes;
    struct slice delay = field_of(info, WIRE_TAG(1, WIRE_BYTES)).bytes;
    int64_t seconds = (int64_t)field_of(delay, WIRE_TAG(1, WIRE_VARINT)).value;
    int64_t nanos = (int64_t)field_of(delay, WIRE_TAG(2, WIRE_VARINT)).value;
    status->has_retry_info = true;
    status->retry_delay_ns = MAX(clamped_add(clamped_multiply(seconds, NS_PER_S), nanos), 0);
}

bool grpc_status_read(struct slice bytes, struct grpc_status *status) {
    *status = (struct grpc_status){0};
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(1, WIRE_VARINT))
            status->code = field.value <= GRPC_UNAUTHENTICATED ? (enum grpc_code)field.value : GRPC_UNKNOWN;
        if (field.tag == WIRE_TAG(2, WIRE_BYTES)) status->message = field.bytes;
        if (field.tag == WIRE_TAG(3, WIRE_BYTES)) read_detail(field.bytes, status);
    }
    return !in.failed;
}

void grpc_message_encode(struct buffer *out, struct slice text) {
    text = slice_trim(text);
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte < ' ' || byte > '~' || byte == '%')
            buffer_printf(out, "%%%02X", byte);
        else
            buffer_byte(out, byte);
    }
}
