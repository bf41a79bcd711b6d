/* Kafka messages. The input is protobuf: field 1 is a header, as NAME=VALUE, and field 2 a value, which ends
 * its message. */
#include "targets.h"

#include "base/wire.h"
#include "formats/kafka/assembly.h"
#include "formats/kafka/chunk.h"
#include "sketch.h"

#include <stdio.h>

enum { HEADER = 1, VALUE };

static bool write_header(void *out, const char *name, struct slice value) {
    size_t start = wire_begin(out, HEADER);
    buffer_printf(out, "%s=", name);
    buffer_append(out, value);
    wire_end(out, start);
    return true;
}

static bool read_header(struct kafka_headers *headers, struct slice line) {
    char name[32];
    struct error err;
    struct slice head = slice_head(slice_split(&line, '='), sizeof name - 1);
    snprintf(name, sizeof name, "%.*s", SLICE_ARGS(head));
    return kafka_header_read(headers, name, line, &err);
}

static uint64_t read_value(struct slice value) {
    struct jfr_options options = {0};
    struct slice chunk;
    struct buffer again = {0};
    struct error err;
    struct resource *resource = kafka_chunk_read(value, &chunk, &options, &err);
    bool ok = resource && must_work(kafka_chunk_write(resource, chunk, &options, &again, &err), &err);
    resource_release(resource);
    buffer_free(&again);
    return ok ? read_recording(chunk, options) : 0;
}

static uint64_t run_kafka(struct slice input) {
    struct kafka_headers headers = {0};
    struct kafka_assembly assembly = {0};
    struct buffer whole = {0};
    bool ok = true;
    struct cursor in = cursor_over(input);
    for (struct wire_field field; ok && wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(HEADER, WIRE_BYTES)) ok = read_header(&headers, field.bytes);
        if (field.tag != WIRE_TAG(VALUE, WIRE_BYTES)) continue;
        struct kafka_part part = headers.part.count ? headers.part : (struct kafka_part){.count = 1};
        if (!assembly.count || kafka_assembly_wants(&assembly, part))
            ok = kafka_assembly_add(&assembly, part, field.bytes);
        headers = (struct kafka_headers){0};
    }
    ok = ok && kafka_assembly_is_whole(&assembly) && kafka_assembly_join(&assembly, &whole);
    uint64_t sum = ok ? read_value(buffer_slice(&whole)) : 0;
    kafka_assembly_free(&assembly);
    buffer_free(&whole);
    return sum;
}

static void seed_in_parts(struct seeds *seeds, struct slice chunk, const struct jfr_options *options,
                          uint32_t count) {
    struct resource *resource = sketch_resource("service.name=shop");
    struct buffer value = {0}, messages = {0};
    struct error err;
    must_work(kafka_chunk_write(resource, chunk, options, &value, &err), &err);
    size_t part_size = value.size / count + 1;
    for (uint32_t index = count; index--;) {
        struct kafka_headers headers = {KAFKA_JFR, SLICE("team"), {7, index, count}};
        kafka_headers_write(&headers, write_header, &messages);
        wire_write_bytes(&messages, VALUE,
                         slice_head(slice_skip(buffer_slice(&value), index * part_size), part_size));
    }
    seeds_take(seeds, messages);
    buffer_free(&value);
    resource_release(resource);
}

static void seed_kafka(struct seeds *seeds) {
    struct buffer chunk = example_chunk("../fuzz/contexts");
    struct jfr_options growing = {.first_chunk = buffer_slice(&chunk), .resume_offset = 100, .resume_ns = 1};
    seed_in_parts(seeds, buffer_slice(&chunk), &(struct jfr_options){0}, 3);
    seed_in_parts(seeds, buffer_slice(&chunk), &growing, 1);
    buffer_free(&chunk);
}

const struct target kafka_targets[] = {{"kafka", run_kafka, seed_kafka, false}, {0}};
