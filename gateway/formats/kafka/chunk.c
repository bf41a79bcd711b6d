#include "formats/kafka/chunk.h"

#include "formats/otlp/attributes.h"

enum chunk_field { RESOURCE = 1, CHUNK, LABEL_SNAPSHOT, FIRST_CHUNK, RESUME_OFFSET, RESUME_NS, IS_GROWING };

bool kafka_chunk_write(const struct resource *resource, struct slice chunk, const struct jfr_options *options,
                       struct buffer *out, struct error *err) {
    size_t start = wire_begin(out, RESOURCE);
    otlp_resource_write(out, resource);
    wire_end(out, start);
    wire_write_bytes(out, CHUNK, chunk);
    if (options->label_snapshot.size) wire_write_bytes(out, LABEL_SNAPSHOT, options->label_snapshot);
    if (options->first_chunk.size) wire_write_bytes(out, FIRST_CHUNK, options->first_chunk);
    if (options->resume_offset) wire_write_varint(out, RESUME_OFFSET, options->resume_offset);
    if (options->resume_ns) wire_write_varint(out, RESUME_NS, (uint64_t)options->resume_ns);
    if (options->is_growing) wire_write_varint(out, IS_GROWING, 1);
    return !out->failed || error_no_memory(err);
}

struct resource *kafka_chunk_read(struct slice value, struct slice *chunk, struct jfr_options *options,
                                  struct error *err) {
    struct slice resource = {0};
    *chunk = (struct slice){0};
    struct cursor in = cursor_over(value);
    for (struct wire_field field; wire_next(&in, &field);) {
        switch (field.tag) {
        case WIRE_TAG(RESOURCE, WIRE_BYTES): resource = field.bytes; break;
        case WIRE_TAG(CHUNK, WIRE_BYTES): *chunk = field.bytes; break;
        case WIRE_TAG(LABEL_SNAPSHOT, WIRE_BYTES): options->label_snapshot = field.bytes; break;
        case WIRE_TAG(FIRST_CHUNK, WIRE_BYTES): options->first_chunk = field.bytes; break;
        case WIRE_TAG(RESUME_OFFSET, WIRE_VARINT): options->resume_offset = field.value; break;
        case WIRE_TAG(RESUME_NS, WIRE_VARINT): options->resume_ns = (int64_t)field.value; break;
        case WIRE_TAG(IS_GROWING, WIRE_VARINT): options->is_growing = field.value; break;
        default: break;
        }
    }
    if (!in.failed && chunk->size) return otlp_resource_read(resource, err);
    error_set(err, ERROR_INPUT,
              "its value is not a chunk as profgate's exporter writes one, or is cut short");
    return NULL;
}
