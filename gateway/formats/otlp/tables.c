#include "formats/otlp/tables.h"

#include "formats/otlp/attributes.h"
#include "formats/otlp/profiles_shape.h"
#include "formats/otlp/shape.h"

enum { ANY_STRING = 1, ANY_ARRAY = 5, ANY_MAP = 6, ANY_STRING_POSITION = 8 };
enum { ATTRIBUTE_KEY = 1, ATTRIBUTE_VALUE = 2, ATTRIBUTE_KEY_POSITION = 3, ATTRIBUTE_UNIT = 3 };
enum { MAPPING_START = 1, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_ATTRIBUTES };
enum { LOCATION_MAPPING = 1, LOCATION_ADDRESS, LOCATION_LINES, LOCATION_ATTRIBUTES };

static struct indexed_table *table_numbered(struct otlp_tables *tables, uint32_t number) {
    struct indexed_table *all[] = {&tables->mappings, &tables->locations,    &tables->functions,
                                   &tables->links,    &tables->base.strings, &tables->attributes,
                                   &tables->stacks};
    return number - 1 < COUNT_OF(all) ? all[number - 1] : NULL;
}

void otlp_tables_index(struct otlp_tables *tables, struct slice dictionary) {
    struct cursor in = cursor_over(dictionary);
    for (struct wire_field field; !tables->base.fault && wire_next(&in, &field);) {
        struct indexed_table *table = table_numbered(tables, field.tag >> 3);
        if (table && (field.tag & 7) != WIRE_BYTES) cursor_fail(&in);
        if (table) indexed_add_entry(&tables->base, table, field.bytes);
    }
    indexed_end(&tables->base, &in);
}

void otlp_tables_free(struct otlp_tables *tables) {
    struct indexed_table *table;
    for (uint32_t number = 1; (table = table_numbered(tables, number)); number++)
        VECTOR_FREE(&table->entries);
    buffer_free(&tables->value);
    indexed_free(&tables->base);
}

static void expand_value(struct otlp_tables *tables, struct slice value, struct buffer *out);

/* Copies a message's fields, passing those of `number` through `expand`. */
static void
expand_members(struct otlp_tables *tables, struct slice message, uint32_t number, struct buffer *out,
               void (*expand)(struct otlp_tables *tables, struct slice member, struct buffer *out)) {
    struct cursor in = cursor_over(message);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(number, WIRE_BYTES)) {
            size_t start = wire_begin(out, number);
            expand(tables, field.bytes, out);
            wire_end(out, start);
        } else {
            buffer_append(out, field.whole);
        }
    }
}

static void expand_attribute(struct otlp_tables *tables, struct slice attribute, struct buffer *out) {
    struct cursor in = cursor_over(attribute);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag != WIRE_TAG(ATTRIBUTE_KEY_POSITION, WIRE_VARINT))
            expand_members(tables, field.whole, ATTRIBUTE_VALUE, out, expand_value);
        else if (field.value)
            wire_write_bytes(out, ATTRIBUTE_KEY, indexed_text(&tables->base, field.value));
    }
}

static void expand_value(struct otlp_tables *tables, struct slice value, struct buffer *out) {
    struct cursor in = cursor_over(value);
    for (struct wire_field field; wire_next(&in, &field);) {
        uint32_t number = field.tag >> 3;
        if (number == ANY_STRING_POSITION) {
            wire_write_bytes(out, ANY_STRING, indexed_text(&tables->base, field.value));
        } else if (number == ANY_ARRAY || number == ANY_MAP) {
            size_t start = wire_begin(out, number);
            expand_members(tables, field.bytes, 1, out, number == ANY_MAP ? expand_attribute : expand_value);
            wire_end(out, start);
        } else {
            buffer_append(out, field.whole);
        }
    }
}

void otlp_tables_expand(struct otlp_tables *tables, struct slice message, uint32_t number,
                        struct buffer *out) {
    expand_members(tables, message, number, out, expand_attribute);
    tables->base.no_memory |= out->failed;
}

static uint32_t read_attribute(struct indexed_reading *reading, struct slice bytes) {
    struct otlp_tables *tables = (struct otlp_tables *)reading;
    struct slice key = {0}, unit = {0}, any_value = {0};
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(ATTRIBUTE_KEY, WIRE_VARINT)) key = indexed_text(reading, field.value);
        if (field.tag == WIRE_TAG(ATTRIBUTE_VALUE, WIRE_BYTES)) any_value = field.bytes;
        if (field.tag == WIRE_TAG(ATTRIBUTE_UNIT, WIRE_VARINT)) unit = indexed_text(reading, field.value);
    }
    indexed_end(reading, &in);
    const char *fault = otlp_shape_fault(SHAPE_ANY_VALUE, any_value);
    if (fault) return indexed_fail(reading, fault);
    tables->value.size = 0;
    expand_value(tables, any_value, &tables->value);
    reading->no_memory |= tables->value.failed;
    struct value value;
    otlp_value_read(buffer_slice(&tables->value), &value);
    return dictionary_add_attribute(&reading->batch->dictionary, key, value, unit);
}

void otlp_tables_labels(struct otlp_tables *tables, const struct wire_field *positions,
                        struct indexed_labels *labels) {
    struct cursor in = indexed_numbers(positions);
    while (cursor_left(&in))
        indexed_add_label(
            &tables->base, labels,
            indexed_resolve(&tables->base, &tables->attributes, wire_varint(&in), read_attribute));
    indexed_end(&tables->base, &in);
}

static uint32_t read_mapping(struct indexed_reading *reading, struct slice bytes) {
    struct mapping mapping = {0};
    struct indexed_labels labels;
    labels.count = 0;
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(MAPPING_START, WIRE_VARINT)) mapping.start = field.value;
        if (field.tag == WIRE_TAG(MAPPING_LIMIT, WIRE_VARINT)) mapping.limit = field.value;
        if (field.tag == WIRE_TAG(MAPPING_OFFSET, WIRE_VARINT)) mapping.file_offset = field.value;
        if (field.tag == WIRE_TAG(MAPPING_FILE, WIRE_VARINT))
            mapping.file = indexed_string(reading, field.value);
        if (field.tag >> 3 == MAPPING_ATTRIBUTES)
            otlp_tables_labels((struct otlp_tables *)reading, &field, &labels);
    }
    indexed_end(reading, &in);
    /* One that we made up says nothing, and must not reach a pprof. */
    const struct attribute *id = indexed_take_label(reading, &labels, SLICE(OTLP_BUILD_ID_KEY), VALUE_STRING);
    if (id && !slice_starts_with(id->value.text, SLICE(OTLP_ASSUMED_BUILD_ID)))
        indexed_add_label(reading, &labels, (uint32_t)(id - reading->batch->dictionary.attributes.items));
    mapping.attributes = indexed_list(reading, &labels);
    return dictionary_add_mapping(&reading->batch->dictionary, &mapping);
}

static uint32_t read_function(struct indexed_reading *reading, struct slice bytes) {
    return indexed_function(reading, bytes, 1);
}

static uint32_t function_of(struct indexed_reading *reading, uint64_t position) {
    return indexed_resolve(reading, &((struct otlp_tables *)reading)->functions, position, read_function);
}

/* A frame type that we have no kind for, such as `cpython`, stays a label. */
static enum frame_kind take_frame_kind(struct indexed_reading *reading, struct indexed_labels *labels) {
    const struct attribute *exact =
        indexed_take_label(reading, labels, SLICE(OTLP_FRAME_KIND_KEY), VALUE_STRING);
    const struct attribute *coarse =
        indexed_take_label(reading, labels, SLICE(OTLP_FRAME_TYPE_KEY), VALUE_STRING);
    for (enum frame_kind kind = FRAME_JAVA; exact && kind < FRAME_KIND_COUNT; kind++)
        if (slice_is(exact->value.text, frame_kind_name(kind))) return kind;
    if (!coarse) return FRAME_UNKNOWN;
    if (slice_is(coarse->value.text, "jvm")) return FRAME_JAVA;
    if (slice_is(coarse->value.text, "native")) return FRAME_NATIVE;
    if (slice_is(coarse->value.text, "kernel")) return FRAME_KERNEL;
    indexed_add_label(reading, labels, (uint32_t)(coarse - reading->batch->dictionary.attributes.items));
    return FRAME_UNKNOWN;
}

static uint32_t read_location(struct indexed_reading *reading, struct slice bytes) {
    struct otlp_tables *tables = (struct otlp_tables *)reading;
    struct location place = {0};
    struct indexed_labels labels;
    labels.count = 0;
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(LOCATION_MAPPING, WIRE_VARINT))
            place.mapping = indexed_resolve(reading, &tables->mappings, field.value, read_mapping);
        if (field.tag == WIRE_TAG(LOCATION_ADDRESS, WIRE_VARINT)) place.address = field.value;
        if (field.tag >> 3 == LOCATION_ATTRIBUTES) otlp_tables_labels(tables, &field, &labels);
    }
    indexed_end(reading, &in);
    place.kind = take_frame_kind(reading, &labels);
    place.attributes = indexed_list(reading, &labels);
    return indexed_lines(reading, bytes, LOCATION_LINES, place, function_of);
}

static uint32_t read_stack(struct indexed_reading *reading, struct slice bytes) {
    struct otlp_tables *tables = (struct otlp_tables *)reading;
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag >> 3 != 1) continue;
        struct cursor positions = indexed_numbers(&field);
        while (cursor_left(&positions) && !reading->fault)
            indexed_push_frames(reading, indexed_resolve(reading, &tables->locations, wire_varint(&positions),
                                                         read_location));
        indexed_end(reading, &positions);
    }
    indexed_end(reading, &in);
    return indexed_take_stack(reading);
}

uint32_t otlp_tables_stack(struct otlp_tables *tables, uint64_t position) {
    return indexed_resolve(&tables->base, &tables->stacks, position, read_stack);
}

static uint32_t read_link(struct indexed_reading *reading, struct slice bytes) {
    struct slice trace_id = otlp_field_bytes(bytes, 1), span_id = otlp_field_bytes(bytes, 2);
    if ((trace_id.size && trace_id.size != TRACE_ID_SIZE) || (span_id.size && span_id.size != SPAN_ID_SIZE))
        return indexed_fail(reading, "a link's trace ID is not 16 bytes long, or its span ID not 8");
    struct link link = {0};
    if (trace_id.size) memcpy(link.trace_id, trace_id.data, TRACE_ID_SIZE);
    if (span_id.size) memcpy(link.span_id, span_id.data, SPAN_ID_SIZE);
    return dictionary_add_link(&reading->batch->dictionary, &link);
}

uint32_t otlp_tables_link(struct otlp_tables *tables, uint64_t position) {
    return indexed_resolve(&tables->base, &tables->links, position, read_link);
}
