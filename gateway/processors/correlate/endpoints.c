#include "processors/correlate/endpoints.h"

#include "base/clock.h"
#include "base/text.h"
#include "formats/otlp/span.h"

#define LONGEST_VALUE 256
#define OTHER_NUMBER UINT16_MAX
#define OTHER_VALUE "[other]"

/* Backends make a series for each value, so this also bounds how fast new ones can come. */
#define UNUSED_AGE_NS (600 * NS_PER_S)

static void forget_text(struct endpoints *endpoints, struct value value) {
    if (value.kind != VALUE_STRING) return;
    endpoints->text_bytes -= value.text.size;
    free((void *)value.text.data);
}

/* NULL if all were used lately. */
static struct endpoint_value *find_unused(struct endpoint_values *values, int64_t now_ns) {
    if (now_ns < values->full_until_ns) return NULL;
    int64_t oldest_ns = now_ns;
    VECTOR_EACH(entry, &values->list) {
        if (now_ns - entry->used_ns >= UNUSED_AGE_NS) return entry;
        oldest_ns = MIN(oldest_ns, entry->used_ns);
    }
    values->full_until_ns = oldest_ns + UNUSED_AGE_NS;
    return NULL;
}

/* A number less 1, modulo `most`, is its value's position. */
static uint16_t add_value(struct endpoints *endpoints, struct endpoint_values *values, struct value value,
                          size_t most, int64_t now_ns) {
    bool is_full = values->list.count >= most;
    struct endpoint_value *entry = is_full ? find_unused(values, now_ns) : NULL;
    if (is_full && !entry) return OTHER_NUMBER;
    if (!map_reserve(&values->places, 1) || (!is_full && !VECTOR_RESERVE(&values->list, 1))) return 0;
    if (value.kind == VALUE_STRING) {
        void *text = malloc(value.text.size);
        if (!text) return 0;
        value.text.data = memcpy(text, value.text.data, value.text.size);
        endpoints->text_bytes += value.text.size;
    }
    if (!is_full) entry = &values->list.items[values->list.count++];
    size_t place = (size_t)(entry - values->list.items) + 1, number = place;
    if (is_full) {
        map_remove(&values->places, value_hash(entry->value));
        forget_text(endpoints, entry->value);
        if (entry->number + most < OTHER_NUMBER) number = entry->number + most;
    }
    *entry = (struct endpoint_value){value, now_ns, (uint16_t)number};
    map_put(&values->places, value_hash(value), place);
    return entry->number;
}

static uint16_t number_value(struct endpoints *endpoints, size_t key, struct value value, size_t most,
                             int64_t now_ns) {
    struct endpoint_values *values = &endpoints->keys[key];
    if (value.kind == VALUE_STRING) value.text = utf8_head(value.text, LONGEST_VALUE);
    if (value.kind == VALUE_ENCODED || (value.kind == VALUE_STRING && !value.text.size)) return 0;
    uint64_t place = map_get(&values->places, value_hash(value));
    if (!place) return add_value(endpoints, values, value, most, now_ns);
    struct endpoint_value *entry = &values->list.items[place - 1];
    entry->used_ns = now_ns;
    return entry->number;
}

static struct value value_numbered(const struct endpoint_values *values, uint16_t number, size_t most) {
    const struct endpoint_value *entry =
        number == OTHER_NUMBER ? NULL : &values->list.items[(number - 1U) % most];
    return entry && entry->number == number ? entry->value : value_string(SLICE(OTHER_VALUE));
}

/* Writers put the key first, so nearly every attribute is passed over after a look at its first bytes. */
static bool may_have_key(struct slice attribute, struct slice key) {
    if (attribute.size < 2 || attribute.data[0] != WIRE_TAG(1, WIRE_BYTES) || attribute.data[1] >= 0x80)
        return true;
    return attribute.data[1] == key.size && slice_starts_with(slice_skip(attribute, 2), key);
}

static void set_key(struct endpoint_keys *keys, size_t position, struct value value) {
    keys->values[position] = value;
    keys->present |= 1U << position;
}

struct endpoint_keys endpoint_keys_of(const struct endpoint_settings *settings, struct slice span) {
    struct endpoint_keys keys = {0};
    struct slice wanted[ENDPOINT_MOST_ATTRIBUTES], key;
    if (!settings->enabled) return keys;
    for (size_t i = 0; i < settings->attributes.count; i++)
        wanted[i] = slice_of(settings->attributes.items[i]);
    struct cursor in = cursor_over(span);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(OTLP_SPAN_NAME, WIRE_BYTES)) set_key(&keys, 0, value_string(field.bytes));
        if (field.tag != WIRE_TAG(OTLP_SPAN_ATTRIBUTES, WIRE_BYTES)) continue;
        for (size_t i = 0; i < settings->attributes.count; i++) {
            struct value value;
            if (may_have_key(field.bytes, wanted[i]) && otlp_attribute_read(field.bytes, &key, &value) &&
                slice_equal(key, wanted[i]))
                set_key(&keys, i + 1, otlp_first_item(value));
        }
    }
    return keys;
}

struct endpoint_id endpoint_find(struct endpoints *endpoints, const struct endpoint_settings *settings,
                                 const struct endpoint_keys *keys, int64_t now_ns) {
    struct endpoint_id endpoint = {0};
    for (size_t key = 0; key < ENDPOINT_KEYS; key++) {
        if (keys->present & 1U << key)
            endpoint.values[key] =
                number_value(endpoints, key, keys->values[key], (size_t)settings->max_values, now_ns);
    }
    return endpoint;
}

bool endpoint_is_capped(struct endpoint_id endpoint) {
    for (size_t key = 0; key < ENDPOINT_KEYS; key++)
        if (endpoint.values[key] == OTHER_NUMBER) return true;
    return false;
}

struct slice endpoint_name(const struct endpoints *endpoints, const struct endpoint_settings *settings,
                           struct endpoint_id endpoint) {
    uint16_t number = endpoint.values[0];
    return number ? value_numbered(&endpoints->keys[0], number, (size_t)settings->max_values).text
                  : (struct slice){0};
}

uint32_t endpoint_attributes(const struct endpoints *endpoints, const struct endpoint_settings *settings,
                             struct endpoint_id endpoint, struct dictionary *dictionary) {
    uint32_t attributes[ENDPOINT_KEYS];
    size_t count = 0;
    for (size_t key = 0; key <= settings->attributes.count; key++) {
        uint16_t number = endpoint.values[key];
        if (!number) continue;
        struct slice name =
            key ? slice_of(settings->attributes.items[key - 1]) : SLICE(ENDPOINT_NAME_ATTRIBUTE);
        struct value value = value_numbered(&endpoints->keys[key], number, (size_t)settings->max_values);
        attributes[count++] = dictionary_add_attribute(dictionary, name, value, (struct slice){0});
    }
    return count ? dictionary_add_attribute_list(dictionary, attributes, count) : 0;
}

size_t endpoints_bytes(const struct endpoints *endpoints) {
    size_t bytes = endpoints->text_bytes;
    for (size_t key = 0; key < ENDPOINT_KEYS; key++)
        bytes += VECTOR_BYTES(&endpoints->keys[key].list) +
                 endpoints->keys[key].places.capacity * sizeof(struct map_entry);
    return bytes;
}

void endpoints_free(struct endpoints *endpoints) {
    for (size_t key = 0; key < ENDPOINT_KEYS; key++) {
        VECTOR_EACH(entry, &endpoints->keys[key].list) forget_text(endpoints, entry->value);
        map_free(&endpoints->keys[key].places);
        VECTOR_FREE(&endpoints->keys[key].list);
    }
}
