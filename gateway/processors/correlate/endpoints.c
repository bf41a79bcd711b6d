#include "processors/correlate/endpoints.h"

#include "base/text.h"
#include "formats/otlp/span.h"

#define LONGEST_VALUE 256
#define OTHER_NUMBER UINT16_MAX
#define OTHER_VALUE "[other]"

static uint16_t number_value(struct endpoints *endpoints, size_t key, struct value value, size_t most) {
    struct endpoint_values *values = &endpoints->keys[key];
    if (value.kind == VALUE_STRING) value.text = utf8_head(value.text, LONGEST_VALUE);
    if (value.kind == VALUE_ENCODED || (value.kind == VALUE_STRING && !value.text.size)) return 0;
    uint64_t hash = value_hash(value), number = map_get(&values->numbers, hash);
    if (number) return (uint16_t)number;
    if (values->list.count >= most) return OTHER_NUMBER;
    if (value.kind == VALUE_STRING) value.text = arena_copy(&endpoints->arena, value.text);
    if (endpoints->arena.failed || !VECTOR_PUSH(&values->list, value)) return 0;
    map_put(&values->numbers, hash, values->list.count);
    return (uint16_t)values->list.count;
}

/* Writers put the key first, so nearly every attribute is passed over after a look at its first bytes. */
static bool may_have_key(struct slice attribute, struct slice key) {
    if (attribute.size < 2 || attribute.data[0] != WIRE_TAG(1, WIRE_BYTES) || attribute.data[1] >= 0x80)
        return true;
    return attribute.data[1] == key.size && slice_starts_with(slice_skip(attribute, 2), key);
}

struct endpoint endpoint_of_span(struct endpoints *endpoints, const struct endpoint_settings *settings,
                                 struct slice span) {
    struct endpoint endpoint = {0};
    struct slice wanted[ENDPOINT_MOST_ATTRIBUTES], key;
    size_t most = (size_t)settings->max_values;
    if (!settings->enabled) return endpoint;
    for (size_t i = 0; i < settings->attributes.count; i++)
        wanted[i] = slice_of(settings->attributes.items[i]);
    struct cursor in = cursor_over(span);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(OTLP_SPAN_NAME, WIRE_BYTES))
            endpoint.values[0] = number_value(endpoints, 0, value_string(field.bytes), most);
        for (size_t i = 0;
             field.tag == WIRE_TAG(OTLP_SPAN_ATTRIBUTES, WIRE_BYTES) && i < settings->attributes.count; i++) {
            struct value value;
            if (may_have_key(field.bytes, wanted[i]) && otlp_attribute_read(field.bytes, &key, &value) &&
                slice_equal(key, wanted[i]))
                endpoint.values[i + 1] = number_value(endpoints, i + 1, value, most);
        }
    }
    return endpoint;
}

bool endpoint_is_capped(struct endpoint endpoint) {
    for (size_t key = 0; key < ENDPOINT_KEYS; key++)
        if (endpoint.values[key] == OTHER_NUMBER) return true;
    return false;
}

uint32_t endpoint_attributes(const struct endpoints *endpoints, const struct endpoint_settings *settings,
                             struct endpoint endpoint, struct dictionary *dictionary) {
    uint32_t attributes[ENDPOINT_KEYS];
    size_t count = 0;
    for (size_t key = 0; key <= settings->attributes.count; key++) {
        uint16_t number = endpoint.values[key];
        if (!number) continue;
        struct slice name =
            key ? slice_of(settings->attributes.items[key - 1]) : SLICE(ENDPOINT_NAME_ATTRIBUTE);
        struct value value = number == OTHER_NUMBER ? value_string(SLICE(OTHER_VALUE))
                                                    : endpoints->keys[key].list.items[number - 1];
        attributes[count++] = dictionary_add_attribute(dictionary, name, value, (struct slice){0});
    }
    return count ? dictionary_add_attribute_list(dictionary, attributes, count) : 0;
}

size_t endpoints_bytes(const struct endpoints *endpoints) {
    size_t bytes = endpoints->arena.size;
    for (size_t key = 0; key < ENDPOINT_KEYS; key++)
        bytes += VECTOR_BYTES(&endpoints->keys[key].list) +
                 endpoints->keys[key].numbers.capacity * sizeof(struct map_entry);
    return bytes;
}

void endpoints_free(struct endpoints *endpoints) {
    arena_free(&endpoints->arena);
    for (size_t key = 0; key < ENDPOINT_KEYS; key++) {
        map_free(&endpoints->keys[key].numbers);
        VECTOR_FREE(&endpoints->keys[key].list);
    }
}
