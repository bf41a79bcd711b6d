#include "formats/jfr/root_path.h"

#include "base/text.h"
#include "formats/jfr/metadata.h"
#include "model/batch.h"

#define MOST_REFERRERS 512 /* The JDK writes 200 at most. It also ends a cycle. */
#define SHOWN_REFERRERS 4  /* Those nearest to the root say most. */
#define LONGEST_NAME 200
#define CLASS_DESCRIPTION SLICE("Class Name: ")

/* A field of a value in a pool, as jfr_field_text() takes it. `field` is NULL if there is none. */
struct pooled_field {
    const struct jfr_field *field;
    uint64_t raw;
};

/* Follows a key, and gives the field of that name in the value that it leads to. */
static struct pooled_field follow(struct jfr_chunk *chunk, struct pooled_field key, const char *name) {
    if (!key.field || key.field->shape != SHAPE_KEY || !key.field->type || chunk->text_budget < 0)
        return (struct pooled_field){0};
    const struct jfr_type *type = key.field->type;
    const struct pool_table table = jfr_pool_table(jfr_pool_of(chunk, type));
    uint32_t offset = jfr_pool_find(&table, key.raw)->offset;
    const struct jfr_field *wanted = offset ? jfr_field_named(type, name) : NULL;
    if (!wanted) return (struct pooled_field){0};
    struct cursor in = jfr_chunk_cursor(chunk, offset);
    for (const struct jfr_field *field = type->fields; field < wanted; field++) jfr_skip_field(&in, field);
    uint64_t raw = (uint64_t)(in.at - chunk->bytes.data);
    chunk->text_budget -= (int64_t)(raw - offset) + (wanted - type->fields) + 1;
    if (wanted->shape == SHAPE_KEY) raw = jfr_varint(&in);
    return in.failed ? (struct pooled_field){0} : (struct pooled_field){wanted, raw};
}

static struct slice text_of(struct jfr_chunk *chunk, struct pooled_field value) {
    return value.field ? utf8_head(jfr_field_text(chunk, value.field, value.raw), LONGEST_NAME) : SLICE("");
}

/* As in `java.util.ArrayList.elementData`. A static field is one of its class's own object. */
static void append_referrer(struct resolver *resolver, struct pooled_field reference, struct buffer *path) {
    struct jfr_chunk *chunk = resolver->chunk;
    struct pooled_field object = follow(chunk, reference, "object");
    struct slice description = text_of(chunk, follow(chunk, object, "description"));
    if (slice_starts_with(description, CLASS_DESCRIPTION)) {
        buffer_append(path, slice_skip(description, CLASS_DESCRIPTION.size));
    } else {
        struct slice class_name = text_of(chunk, follow(chunk, object, "type"));
        if (class_name.size) buffer_append(path, resolve_class_text(resolver, class_name));
    }
    struct slice field = text_of(chunk, follow(chunk, follow(chunk, reference, "field"), "name"));
    if (field.size) buffer_printf(path, ".%.*s", SLICE_ARGS(field));
}

static bool is_static_field(struct jfr_chunk *chunk, struct pooled_field reference) {
    struct pooled_field description = follow(chunk, follow(chunk, reference, "object"), "description");
    return slice_starts_with(text_of(chunk, description), CLASS_DESCRIPTION);
}

uint32_t root_path_add(struct resolver *resolver, const struct jfr_field *field, uint64_t key,
                       uint32_t list) {
    struct jfr_chunk *chunk = resolver->chunk;
    struct pooled_field references[MOST_REFERRERS], object = {field, key};
    size_t count = 0;
    while (count < MOST_REFERRERS) {
        struct pooled_field reference = follow(chunk, object, "referrer");
        object = follow(chunk, reference, "object");
        if (!object.field) break;
        references[count++] = reference;
        /* What lies beyond is its class loader. */
        if (is_static_field(chunk, reference)) break;
    }
    if (!count) return list;
    struct buffer path = {0};
    for (size_t i = 0; i < MIN(count, SHOWN_REFERRERS); i++) {
        if (i) buffer_text(&path, " > ");
        append_referrer(resolver, references[count - 1 - i], &path);
    }
    struct dictionary *dictionary = resolver->dictionary;
    uint32_t attribute = dictionary_add_attribute(dictionary, SLICE(ATTRIBUTE_OBJECT_ROOT_PATH),
                                                  value_string(buffer_slice(&path)), SLICE(""));
    dictionary->failed |= path.failed;
    buffer_free(&path);
    return dictionary_list_with(dictionary, list, attribute);
}
