/* The resource functions of formats/otlp/attributes.h. */
#include "formats/otlp/attributes.h"
#include "formats/otlp/shape.h"

enum { GROUP_RESOURCE = 1, GROUP_SCOPES = 2, GROUP_SCHEMA_URL = 3, RESOURCE_ATTRIBUTES = 1 };

/* Unknown fields from around the Resource wait in its `other_fields`, under numbers that protobuf lets no
 * schema use. */
enum {
    KEPT_FROM_GROUP = 19000,
    KEPT_FROM_REQUEST = 19001,
    KEPT_FROM_ATTRIBUTE = 19002, /* A KeyValue: the key, and the unknown fields in place of the value. */
};

static bool is_kept_here(uint32_t tag) {
    return tag >> 3 >= KEPT_FROM_GROUP && tag >> 3 <= KEPT_FROM_ATTRIBUTE;
}

static void keep_attribute_fields(struct slice key, struct slice key_value, struct buffer *others) {
    struct buffer unknown = {0};
    struct cursor in = cursor_over(key_value);
    for (struct wire_field field; wire_next(&in, &field);)
        if (field.tag >> 3 > 3) buffer_append(&unknown, field.whole);
    if (unknown.size) {
        size_t kept = wire_begin(others, KEPT_FROM_ATTRIBUTE);
        wire_write_bytes(others, 1, key);
        wire_write_bytes(others, 2, buffer_slice(&unknown));
        wire_end(others, kept);
    }
    others->failed |= unknown.failed;
    buffer_free(&unknown);
}

static bool read_fields(struct slice message, struct resource *resource, size_t *seen, struct buffer *others,
                        struct error *err) {
    const char *fault = otlp_shape_fault(SHAPE_RESOURCE, message);
    if (fault) return error_set(err, ERROR_INPUT, "in the resource, %s", fault);
    struct cursor in = cursor_over(message);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag != WIRE_TAG(RESOURCE_ATTRIBUTES, WIRE_BYTES)) {
            if (!is_kept_here(field.tag)) buffer_append(others, field.whole);
            continue;
        }
        if (++*seen > RESOURCE_MOST_ATTRIBUTES)
            return error_set(err, ERROR_TOO_LARGE, "the resource has more attributes than the limit of %d",
                             RESOURCE_MOST_ATTRIBUTES);
        struct slice key;
        struct value value;
        otlp_attribute_read(field.bytes, &key, &value);
        if (!resource_set(resource, key, value)) return error_no_memory(err);
        keep_attribute_fields(key, field.bytes, others);
    }
    return true;
}

struct resource *otlp_resource_read(struct slice group, struct error *err) {
    struct resource *resource = resource_new();
    struct buffer others = {0};
    struct slice schema_url = {0};
    size_t seen = 0;
    bool ok = resource || error_no_memory(err);
    struct cursor in = cursor_over(group);
    for (struct wire_field field; ok && wire_next(&in, &field);) {
        if (field.tag >> 3 > GROUP_SCHEMA_URL)
            wire_write_bytes(&others, KEPT_FROM_GROUP, field.whole);
        else if ((field.tag & 7) != WIRE_BYTES)
            cursor_fail(&in);
        else if (field.tag >> 3 == GROUP_RESOURCE)
            ok = read_fields(field.bytes, resource, &seen, &others, err);
        else if (field.tag >> 3 == GROUP_SCHEMA_URL)
            schema_url = field.bytes;
    }
    if (ok && in.failed)
        ok = error_set(err, ERROR_INPUT, "the protobuf around the resource is malformed or cut short");
    if (ok && resource) {
        resource->schema_url = arena_copy(&resource->arena, schema_url);
        resource->other_fields = arena_copy(&resource->arena, buffer_slice(&others));
        if (others.failed || resource->arena.failed) ok = error_no_memory(err);
    }
    buffer_free(&others);
    if (ok) return resource;
    resource_release(resource);
    return NULL;
}

static void write_attribute(struct buffer *out, const struct resource_attribute *attribute,
                            struct slice kept) {
    size_t start = wire_begin(out, RESOURCE_ATTRIBUTES);
    wire_write_bytes(out, 1, attribute->key);
    otlp_value_write(out, 2, attribute->value);
    struct cursor in = cursor_over(kept);
    for (struct wire_field field; wire_next(&in, &field);)
        if (slice_equal(otlp_field_bytes(field.bytes, 1), attribute->key))
            buffer_append(out, otlp_field_bytes(field.bytes, 2));
    wire_end(out, start);
}

void otlp_resource_write(struct buffer *out, const struct resource *resource) {
    if (!resource) return;
    struct buffer own = {0}, of_attributes = {0}, of_group = {0};
    struct cursor in = cursor_over(resource->other_fields);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (!is_kept_here(field.tag)) buffer_append(&own, field.whole);
        if (field.tag >> 3 == KEPT_FROM_ATTRIBUTE) buffer_append(&of_attributes, field.whole);
        if (field.tag >> 3 == KEPT_FROM_GROUP) buffer_append(&of_group, field.bytes);
    }
    size_t start = wire_begin(out, GROUP_RESOURCE);
    VECTOR_EACH(attribute, &resource->attributes)
        write_attribute(out, attribute, buffer_slice(&of_attributes));
    buffer_append(out, buffer_slice(&own));
    wire_end(out, start);
    if (resource->schema_url.size) wire_write_bytes(out, GROUP_SCHEMA_URL, resource->schema_url);
    buffer_append(out, buffer_slice(&of_group));
    out->failed |= own.failed || of_attributes.failed || of_group.failed;
    buffer_free(&own);
    buffer_free(&of_attributes);
    buffer_free(&of_group);
}

bool otlp_resource_keep_request_fields(struct resource *resource, struct slice fields) {
    struct buffer others = {0};
    buffer_append(&others, resource->other_fields);
    wire_write_bytes(&others, KEPT_FROM_REQUEST, fields);
    resource->other_fields = arena_copy(&resource->arena, buffer_slice(&others));
    bool ok = !others.failed && !resource->arena.failed;
    buffer_free(&others);
    return ok;
}

struct slice otlp_resource_request_fields(const struct resource *resource) {
    return resource ? otlp_field_bytes(resource->other_fields, KEPT_FROM_REQUEST) : (struct slice){0};
}
