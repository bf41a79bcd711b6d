#include "store/format/block.h"

#include "store/format/redaction.h"

bool block_read_fields(struct slice encoded, struct block_fields *fields) {
    *fields = (struct block_fields){0};
    struct cursor in = cursor_over(encoded);
    for (struct wire_field field; wire_next(&in, &field);) {
        uint32_t number = field.tag >> 3;
        if (number >= BLOCK_FIELD_COUNT) continue;
        fields->numbers[number] = (int64_t)field.value;
        fields->bytes[number] = field.bytes;
    }
    return !in.failed;
}

void block_put_source(struct buffer *out, enum block_kind kind, const struct resource *resource) {
    wire_write_varint(out, FIELD_KIND, kind);
    wire_write_bytes(out, FIELD_SERVICE, service_of(resource));
    size_t start = wire_begin(out, FIELD_RESOURCE);
    redaction_write(out, resource);
    wire_end(out, start);
}

void block_put_extent(struct buffer *out, struct extent extent) {
    wire_write_fixed64(out, FIELD_START, (uint64_t)extent.start_ns);
    wire_write_fixed64(out, FIELD_END, (uint64_t)extent.end_ns);
}

bool block_put_columns(struct buffer *out, enum block_field field, struct column_writer *columns,
                       struct error *err) {
    size_t start = wire_begin(out, field);
    bool ok = column_writer_pack(columns, out, err);
    wire_end(out, start);
    return ok;
}
