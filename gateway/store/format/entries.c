#include "store/format/entries.h"

static void put_string(struct buffer *out, const struct dictionary *dictionary, uint32_t string) {
    column_put_text(out, dictionary_string(dictionary, string));
}

static uint32_t import_text(struct cursor *in, struct dictionary *dictionary) {
    return dictionary_add_string(dictionary, column_text(in));
}

void entry_put_attribute(struct buffer *out, const struct dictionary *dictionary, uint32_t attribute) {
    const struct attribute *entry = &dictionary->attributes.items[attribute];
    put_string(out, dictionary, entry->key);
    put_string(out, dictionary, entry->unit);
    column_put_value(out, entry->value);
}

static uint32_t import_one_attribute(struct cursor *in, struct dictionary *dictionary) {
    struct slice key = column_text(in);
    struct slice unit = column_text(in);
    return dictionary_add_attribute(dictionary, key, column_value(in), unit);
}

void entry_put_list(struct buffer *out, const struct dictionary *dictionary, uint32_t list) {
    struct indices members = dictionary_attribute_list(dictionary, list);
    column_put(out, members.count);
    for (size_t i = 0; i < members.count; i++) entry_put_attribute(out, dictionary, members.items[i]);
}

uint32_t entry_import_list(struct cursor *in, struct dictionary *dictionary) {
    uint32_t members[DICTIONARY_MOST_LIST_ATTRIBUTES];
    size_t count = column_below(in, COUNT_OF(members) + 1);
    for (size_t i = 0; i < count; i++) members[i] = import_one_attribute(in, dictionary);
    return count ? dictionary_add_attribute_list(dictionary, members, count) : 0;
}

void entry_put_function(struct buffer *out, const struct dictionary *dictionary, uint32_t function) {
    const struct function *entry = &dictionary->functions.items[function];
    put_string(out, dictionary, entry->name);
    column_put(out, entry->class_size);
    put_string(out, dictionary, entry->system_name);
    put_string(out, dictionary, entry->file);
    column_put_near(out, entry->start_line, 0);
}

uint32_t entry_import_function(struct cursor *in, struct dictionary *dictionary) {
    struct function function = {.name = import_text(in, dictionary)};
    function.class_size = column_below(in, MAX(dictionary_string(dictionary, function.name).size, 1));
    function.system_name = import_text(in, dictionary);
    function.file = import_text(in, dictionary);
    function.start_line = (int32_t)column_near(in, 0);
    return dictionary_add_function(dictionary, &function);
}

void entry_put_frame(struct buffer *out, const struct dictionary *dictionary, uint32_t location) {
    const struct location *entry = &dictionary->locations.items[location];
    column_put(out, entry->kind);
    column_put_near(out, entry->line, 0);
    column_put(out, entry->continues);
    column_put(out, entry->address);
    entry_put_list(out, dictionary, entry->attributes);
    if (!entry->mapping) return;
    const struct mapping *mapping = &dictionary->mappings.items[entry->mapping];
    column_put(out, mapping->start);
    column_put(out, mapping->limit);
    column_put(out, mapping->file_offset);
    put_string(out, dictionary, mapping->file);
    entry_put_list(out, dictionary, mapping->attributes);
}

uint32_t entry_import_frame(struct cursor *in, struct dictionary *dictionary, uint32_t function) {
    struct location location = {.function = function, .kind = column_below(in, FRAME_KIND_COUNT)};
    location.line = (int32_t)column_near(in, 0);
    location.continues = column_below(in, 2);
    location.address = wire_varint(in);
    location.attributes = entry_import_list(in, dictionary);
    if (cursor_left(in)) {
        struct mapping mapping = {.start = wire_varint(in)};
        mapping.limit = wire_varint(in);
        mapping.file_offset = wire_varint(in);
        mapping.file = import_text(in, dictionary);
        mapping.attributes = entry_import_list(in, dictionary);
        location.mapping = dictionary_add_mapping(dictionary, &mapping);
    }
    return dictionary_add_location(dictionary, &location);
}

void entry_put_type(struct buffer *out, const struct dictionary *dictionary, const struct profile *profile) {
    const struct profile_type *type = &profile->type;
    const uint32_t strings[] = {type->type, type->unit, type->period_type, type->period_unit, type->family};
    column_put(out, type->kind);
    column_put(out, profile->redundant);
    for (size_t i = 0; i < COUNT_OF(strings); i++) put_string(out, dictionary, strings[i]);
    entry_put_list(out, dictionary, type->attributes);
    entry_put_attribute(out, dictionary, type->scope);
}

struct profile_type entry_import_type(struct cursor *in, struct dictionary *dictionary, bool *is_redundant) {
    struct profile_type type = {.kind = column_below(in, PROFILE_KIND_COUNT)};
    uint32_t *strings[] = {&type.type, &type.unit, &type.period_type, &type.period_unit, &type.family};
    *is_redundant = column_below(in, 2);
    for (size_t i = 0; i < COUNT_OF(strings); i++) *strings[i] = import_text(in, dictionary);
    type.attributes = entry_import_list(in, dictionary);
    type.scope = import_one_attribute(in, dictionary);
    return type;
}
