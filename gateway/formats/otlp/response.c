#include "formats/otlp/response.h"

#include "base/text.h"
#include "formats/otlp/attributes.h"

#define RETRY_INFO_TYPE "/google.rpc.RetryInfo"

/* Strict decoders refuse a message with bad UTF-8, and an error's text may quote the input. */
static void write_text(struct buffer *out, uint32_t number, struct slice text) {
    if (!text.size) return;
    size_t start = wire_begin(out, number);
    utf8_append_repaired(out, text);
    wire_end(out, start);
}

/* The last varint of that number. Leaves `value` as it is if there is none. */
static bool read_number(struct slice message, uint32_t number, int64_t *value) {
    struct cursor in = cursor_over(message);
    for (struct wire_field field; wire_next(&in, &field);)
        if (field.tag == WIRE_TAG(number, WIRE_VARINT)) *value = (int64_t)field.value;
    return !in.failed;
}

void otlp_response_write(struct buffer *out, int64_t rejected, struct slice message) {
    if (!rejected && !message.size) return;
    size_t partial = wire_begin(out, 1);
    if (rejected) wire_write_varint(out, 1, (uint64_t)rejected);
    write_text(out, 2, message);
    wire_end(out, partial);
}

bool otlp_response_read(struct slice response, int64_t *rejected, struct slice *message) {
    struct slice partial = otlp_field_bytes(response, 1);
    int64_t unused;
    *rejected = 0;
    *message = otlp_field_bytes(partial, 2);
    return read_number(response, 1, &unused) && read_number(partial, 1, rejected);
}

void otlp_status_write(struct buffer *out, const struct otlp_status *status) {
    if (status->code) wire_write_varint(out, 1, (uint64_t)status->code);
    write_text(out, 2, status->message);
    if (!status->has_retry_delay) return;
    size_t detail = wire_begin(out, 3);
    wire_write_bytes(out, 1, SLICE("type.googleapis.com" RETRY_INFO_TYPE));
    size_t info = wire_begin(out, 2);
    size_t delay = wire_begin(out, 1);
    wire_write_varint(out, 1, (uint64_t)(status->retry_delay_ns / NS_PER_S));
    wire_write_varint(out, 2, (uint64_t)(status->retry_delay_ns % NS_PER_S));
    wire_end(out, delay);
    wire_end(out, info);
    wire_end(out, detail);
}

static bool read_detail(struct slice detail, struct otlp_status *status) {
    if (!slice_ends_with(otlp_field_bytes(detail, 1), SLICE(RETRY_INFO_TYPE))) return true;
    struct slice delay = otlp_field_bytes(otlp_field_bytes(detail, 2), 1);
    int64_t seconds = 0, ns = 0;
    if (!read_number(delay, 1, &seconds) || !read_number(delay, 2, &ns)) return false;
    status->has_retry_delay = true;
    status->retry_delay_ns = MAX(0, clamped_add(clamped_multiply(seconds, NS_PER_S), ns));
    return true;
}

bool otlp_status_read(struct slice bytes, struct otlp_status *status) {
    *status = (struct otlp_status){0};
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(1, WIRE_VARINT)) status->code = (int32_t)field.value;
        if (field.tag == WIRE_TAG(2, WIRE_BYTES)) status->message = field.bytes;
        if (field.tag == WIRE_TAG(3, WIRE_BYTES) && !read_detail(field.bytes, status)) return false;
    }
    return !in.failed;
}
