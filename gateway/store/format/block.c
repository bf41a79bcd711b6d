#include "store/format/block.h"

#include "store/format/redaction.h"
#include "store/read/reader.h"

bool parcel_read(struct slice parcel, struct parcel_fields *fields) {
    *fields = (struct parcel_fields){0};
    struct cursor in = cursor_over(parcel);
    for (struct wire_field field; wire_next(&in, &field);) {
        uint32_t number = field.tag >> 3;
        if (number >= PARCEL_FIELD_COUNT) continue;
        fields->numbers[number] = (int64_t)field.value;
        fields->bytes[number] = field.bytes;
    }
    return !in.failed;
}

void parcel_put_source(struct buffer *out, enum block_kind kind, const struct resource *resource) {
    struct slice service = resource_text(resource, "service.name");
    wire_write_varint(out, PARCEL_KIND, kind);
    wire_write_bytes(out, PARCEL_SERVICE, service.size ? service : SLICE(STORE_UNNAMED_SERVICE));
    size_t start = wire_begin(out, PARCEL_RESOURCE);
    redaction_write(out, resource);
    wire_end(out, start);
}

void parcel_put_extent(struct buffer *out, struct extent extent) {
    wire_write_fixed64(out, PARCEL_START, (uint64_t)extent.start_ns);
    wire_write_fixed64(out, PARCEL_END, (uint64_t)extent.end_ns);
}

bool parcel_put_columns(struct buffer *out, enum parcel_field field, struct column_writer *columns,
                        struct error *err) {
    size_t start = wire_begin(out, field);
    bool ok = column_writer_pack(columns, out, err);
    wire_end(out, start);
    return ok;
}
