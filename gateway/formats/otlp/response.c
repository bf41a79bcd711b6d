#include "formats/otlp/response.h"

#include "base/text.h"
#include "formats/otlp/attributes.h"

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
