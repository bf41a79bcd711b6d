#include "model/dictionary.h"

#include "base/hash.h"
#include "base/text.h"

#include <inttypes.h>

const char *frame_kind_name(enum frame_kind kind) {
    static const char *const names[FRAME_KIND_COUNT] = {"unknown",  "java",    "interpreted", "c1",
                                                        "compiled", "inlined", "java_native", "native",
                                                        "cpp",      "kernel"};
    return names[kind];
}

static bool run_table_init(struct run_table *table) {
    return VECTOR_PUSH(&table->runs, (struct run){0}) && VECTOR_RESERVE(&table->members, 1);
}

static void run_table_free(struct run_table *table) {
    VECTOR_FREE(&table->runs);
    VECTOR_FREE(&table->members);
    index_free(&table->index);
}

static size_t run_table_bytes(const struct run_table *table) {
    return VECTOR_BYTES(&table->runs) + VECTOR_BYTES(&table->members) + index_bytes(&table->index);
}

#define EACH_TABLE(action)                                                                                   \
    action(strings, string_index) action(functions, function_index) action(mappings, mapping_index)          \
        action(locations, location_index) action(threads, thread_index) action(links, link_index)            \
            action(attributes, attribute_index)

bool dictionary_init(struct dictionary *dictionary) {
    *dictionary = (struct dictionary){0};
#define ADD_EMPTY_ENTRY(table, index)                                                                        \
    if (!VECTOR_PUSH(&dictionary->table, (__typeof__(*dictionary->table.items)){0})) return false;
    EACH_TABLE(ADD_EMPTY_ENTRY)
    dictionary->strings.items[0] = SLICE("");
    return run_table_init(&dictionary->stacks) && run_table_init(&dictionary->attribute_lists);
}

void dictionary_free(struct dictionary *dictionary) {
#define FREE_TABLE(table, index)                                                                             \
    VECTOR_FREE(&dictionary->table);                                                                         \
    index_free(&dictionary->index);
    EACH_TABLE(FREE_TABLE)
    VECTOR_FREE(&dictionary->first_function_by_name.list);
    VECTOR_FREE(&dictionary->first_location_by_function.list);
    run_table_free(&dictionary->stacks);
    run_table_free(&dictionary->attribute_lists);
    arena_free(&dictionary->arena);
}

size_t dictionary_bytes(const struct dictionary *dictionary) {
    size_t bytes = dictionary->arena.size + VECTOR_BYTES(&dictionary->first_function_by_name.list) +
                   VECTOR_BYTES(&dictionary->first_location_by_function.list);
#define ADD_BYTES(table, index) bytes += VECTOR_BYTES(&dictionary->table) + index_bytes(&dictionary->index);
    EACH_TABLE(ADD_BYTES)
    return bytes + run_table_bytes(&dictionary->stacks) + run_table_bytes(&dictionary->attribute_lists);
}

static NEVER_INLINE bool grow_firsts(struct firsts *firsts, size_t count) {
    if (count <= firsts->list.count) return true;
    size_t extra = count - firsts->list.count;
    if (!VECTOR_RESERVE(&firsts->list, extra)) return false;
    memset(firsts->list.items + firsts->list.count, 0, extra * sizeof(uint32_t));
    firsts->list.count = count;
    return true;
}

void dictionary_expect(struct dictionary *dictionary, size_t functions, size_t stacks, size_t frames) {
    size_t strings = functions + functions / 8 + 64, locations = 2 * functions;
    dictionary->failed |= !(
        VECTOR_RESERVE(&dictionary->strings, strings) && index_reserve(&dictionary->string_index, strings) &&
        VECTOR_RESERVE(&dictionary->functions, functions + 4) &&
        grow_firsts(&dictionary->first_function_by_name, dictionary->strings.capacity) &&
        grow_firsts(&dictionary->first_location_by_function, dictionary->functions.capacity) &&
        VECTOR_RESERVE(&dictionary->locations, locations) &&
        index_reserve(&dictionary->location_index, functions) &&
        VECTOR_RESERVE(&dictionary->stacks.runs, stacks) &&
        index_reserve(&dictionary->stacks.index, stacks) &&
        VECTOR_RESERVE(&dictionary->stacks.members, frames));
}

static uint32_t fail(struct dictionary *dictionary) {
    dictionary->failed = true;
    return 0;
}

static ALWAYS_INLINE struct index_slot *string_slot(const struct dictionary *dictionary, struct slice text,
                                                    uint32_t hash) {
    struct index_slot *slot;
    INDEX_PROBE(&dictionary->string_index, hash, slot) {
        if (slot->hash == hash && slice_equal(dictionary->strings.items[slot->item], text)) break;
    }
    return slot;
}

uint32_t dictionary_find_string(const struct dictionary *dictionary, struct slice text) {
    return dictionary->string_index.count ? string_slot(dictionary, text, (uint32_t)hash_bytes(text))->item
                                          : 0;
}

uint32_t dictionary_add_valid_string(struct dictionary *dictionary, struct slice text) {
    if (!index_reserve(&dictionary->string_index, 1)) return fail(dictionary);
    uint32_t hash = (uint32_t)hash_bytes(text), added = (uint32_t)dictionary->strings.count;
    struct index_slot *slot = string_slot(dictionary, text, hash);
    if (slot->item) return slot->item;
    struct slice copy = arena_copy(&dictionary->arena, text);
    if (!copy.data || !VECTOR_PUSH(&dictionary->strings, copy)) return fail(dictionary);
    index_fill(&dictionary->string_index, slot, hash, added);
    return added;
}

uint32_t dictionary_add_string(struct dictionary *dictionary, struct slice text) {
    if (!text.size) return 0;
    if (LIKELY(utf8_is_valid(text))) return dictionary_add_valid_string(dictionary, text);
    struct buffer repaired = {0};
    utf8_append_repaired(&repaired, text);
    uint32_t string =
        repaired.failed ? fail(dictionary) : dictionary_add_valid_string(dictionary, buffer_slice(&repaired));
    buffer_free(&repaired);
    return string;
}

/* The table must have room for one more entry. */
static ALWAYS_INLINE uint32_t add_entry(struct index *index, void *items, size_t *count, const void *entry,
                                        size_t size, uint32_t hash) {
    uint8_t *table = items;
    if (memcmp(table, entry, size) == 0) return 0;
    struct index_slot *slot;
    INDEX_PROBE(index, hash, slot) {
        if (slot->hash == hash && memcmp(table + slot->item * size, entry, size) == 0) return slot->item;
    }
    memcpy(table + *count * size, entry, size);
    index_fill(index, slot, hash, (uint32_t)*count);
    return (uint32_t)(*count)++;
}

/* The entry comes by value, since it may lie in the table that is about to grow. */
#define DEFINE_ADD(type, table)                                                                              \
    static uint32_t add_hashed_##type(struct dictionary *dictionary, struct type entry) {                    \
        if (!index_reserve(&dictionary->type##_index, 1) || !VECTOR_RESERVE(&dictionary->table, 1))          \
            return fail(dictionary);                                                                         \
        return add_entry(&dictionary->type##_index, dictionary->table.items, &dictionary->table.count,       \
                         &entry, sizeof entry, (uint32_t)hash_bytes(slice_from(&entry, sizeof entry)));      \
    }

DEFINE_ADD(function, functions)
DEFINE_ADD(mapping, mappings)
DEFINE_ADD(thread, threads)
DEFINE_ADD(link, links)

uint32_t dictionary_add_mapping(struct dictionary *dictionary, const struct mapping *mapping) {
    return add_hashed_mapping(dictionary, *mapping);
}

uint32_t dictionary_add_thread(struct dictionary *dictionary, const struct thread *thread) {
    return add_hashed_thread(dictionary, *thread);
}

uint32_t dictionary_add_link(struct dictionary *dictionary, const struct link *link) {
    return add_hashed_link(dictionary, *link);
}

void dictionary_prefetch_link(const struct dictionary *dictionary, const struct link *link) {
    index_prefetch(&dictionary->link_index, (uint32_t)hash_bytes(slice_from(link, sizeof *link)));
}

/* Grows with the table whose entries it is indexed by. NULL when memory runs out. */
static ALWAYS_INLINE uint32_t *first_of(struct firsts *firsts, uint32_t owner, size_t owner_capacity) {
    if (UNLIKELY(owner >= firsts->list.count) && !grow_firsts(firsts, MAX(owner_capacity, (size_t)owner + 1)))
        return NULL;
    return &firsts->list.items[owner];
}

/* This and add_location() go field by field, which keeps the entry in registers. */
static ALWAYS_INLINE uint32_t add_function(struct dictionary *dictionary, struct function entry) {
    uint32_t *first = first_of(&dictionary->first_function_by_name, entry.name, dictionary->strings.capacity);
    if (!first || !VECTOR_RESERVE(&dictionary->functions, 1)) return fail(dictionary);
    if (!*first && entry.name) {
        dictionary->functions.items[dictionary->functions.count] = entry;
        return *first = (uint32_t)dictionary->functions.count++;
    }
    const struct function *known = &dictionary->functions.items[*first];
    bool is_same = known->class_size == entry.class_size && known->system_name == entry.system_name &&
                   known->file == entry.file && known->start_line == entry.start_line;
    return is_same ? *first : add_hashed_function(dictionary, entry);
}

uint32_t dictionary_add_function(struct dictionary *dictionary, const struct function *function) {
    return add_function(dictionary, *function);
}

/* The name is put together where it will stay if it is new, in whole blocks: copies of exact sizes cost a
 * wrong guess of the processor each. */
uint32_t dictionary_add_method(struct dictionary *dictionary, struct slice class_name, struct slice method) {
    const size_t block = DICTIONARY_NAME_PADDING;
    struct slice name = slice_from(dictionary->arena.at, class_name.size + 1 + method.size);
    if (UNLIKELY(class_name.size + 1 + block >= arena_room(&dictionary->arena))) return 0;
    if (!index_reserve(&dictionary->string_index, 1) || !VECTOR_RESERVE(&dictionary->strings, 1))
        return fail(dictionary);
    uint8_t *room = dictionary->arena.at;
    for (size_t at = 0; at < class_name.size; at += block) memcpy(room + at, class_name.data + at, block);
    room[class_name.size] = '.';
    memcpy(room + class_name.size + 1, method.data, block);
    uint32_t hash = (uint32_t)hash_bytes(name);
    struct index_slot *slot = string_slot(dictionary, name, hash);
    if (!slot->item) {
        arena_alloc(&dictionary->arena, name.size);
        index_fill(&dictionary->string_index, slot, hash, (uint32_t)dictionary->strings.count);
        dictionary->strings.items[dictionary->strings.count++] = name;
    }
    return add_function(dictionary,
                        (struct function){.name = slot->item, .class_size = (uint32_t)class_name.size});
}

static ALWAYS_INLINE bool same_location(const struct location *a, struct location b) {
    return !((a->address ^ b.address) | (a->function ^ b.function) | (a->mapping ^ b.mapping) |
             (a->attributes ^ b.attributes) | (uint32_t)(a->line ^ b.line) | (a->kind ^ b.kind) |
             (a->continues ^ b.continues));
}

static ALWAYS_INLINE uint32_t hash_location(struct location entry) {
    uint64_t rest = (uint64_t)entry.mapping << 32 | entry.kind << 1 | entry.continues;
    if (entry.address || entry.attributes) rest = hash_pair(hash_pair(rest, entry.address), entry.attributes);
    return (uint32_t)hash_pair((uint64_t)entry.function << 32 | (uint32_t)entry.line, rest);
}

static ALWAYS_INLINE uint32_t add_location(struct dictionary *dictionary, struct location entry) {
    uint32_t *first =
        first_of(&dictionary->first_location_by_function, entry.function, dictionary->functions.capacity);
    if (!first || !VECTOR_RESERVE(&dictionary->locations, 1)) return fail(dictionary);
    struct location *all = dictionary->locations.items;
    const uint32_t added = (uint32_t)dictionary->locations.count;
    if (!*first && entry.function) {
        *first = added;
    } else {
        if (same_location(&all[*first], entry)) return *first;
        if (!index_reserve(&dictionary->location_index, 1)) return fail(dictionary);
        uint32_t hash = hash_location(entry);
        struct index_slot *slot;
        INDEX_PROBE(&dictionary->location_index, hash, slot) {
            if (slot->hash == hash && same_location(&all[slot->item], entry)) return slot->item;
        }
        index_fill(&dictionary->location_index, slot, hash, added);
    }
    all[dictionary->locations.count++] = entry;
    return added;
}

uint32_t dictionary_add_location(struct dictionary *dictionary, const struct location *location) {
    dictionary->has_inlined_chains |= location->continues != 0;
    return add_location(dictionary, *location);
}

uint32_t dictionary_add_line(struct dictionary *dictionary, uint32_t function, uint32_t mapping, int32_t line,
                             enum frame_kind kind) {
    return add_location(
        dictionary, (struct location){.function = function, .mapping = mapping, .line = line, .kind = kind});
}

uint32_t dictionary_add_attribute(struct dictionary *dictionary, struct slice key, struct value value,
                                  struct slice unit) {
    struct attribute attribute = {.key = dictionary_add_string(dictionary, key),
                                  .unit = dictionary_add_string(dictionary, unit),
                                  .value = value};
    if (value.kind == VALUE_STRING) {
        attribute.string = dictionary_add_string(dictionary, value.text);
        attribute.value.text = dictionary_string(dictionary, attribute.string);
    }
    if (!attribute.key) return 0;
    if (!index_reserve(&dictionary->attribute_index, 1)) return fail(dictionary);
    uint64_t content = value.kind == VALUE_STRING ? attribute.string : value_hash(value);
    uint32_t hash = (uint32_t)hash_pair((uint64_t)attribute.key << 32 | attribute.unit, content);
    struct index_slot *slot;
    INDEX_PROBE(&dictionary->attribute_index, hash, slot) {
        const struct attribute *known = &dictionary->attributes.items[slot->item];
        if (slot->hash == hash && known->key == attribute.key && known->unit == attribute.unit &&
            value_equal(known->value, attribute.value))
            return slot->item;
    }
    if (value.kind == VALUE_ENCODED) attribute.value.text = arena_copy(&dictionary->arena, value.text);
    if (dictionary->arena.failed || !VECTOR_PUSH(&dictionary->attributes, attribute)) return fail(dictionary);
    index_fill(&dictionary->attribute_index, slot, hash, (uint32_t)dictionary->attributes.count - 1);
    return slot->item;
}

static uint32_t add_run(struct dictionary *dictionary, struct run_table *table, const uint32_t *members,
                        size_t count) {
    if (!count) return 0;
    if (!index_reserve(&table->index, 1) || count > UINT32_MAX - table->members.count)
        return fail(dictionary);
    size_t size = count * sizeof *members;
    uint32_t hash = (uint32_t)hash_bytes(slice_from(members, size));
    struct index_slot *slot;
    INDEX_PROBE(&table->index, hash, slot) {
        if (slot->hash != hash) continue;
        struct indices known = run_table_get(table, slot->item);
        if (known.count == count && memcmp(known.items, members, size) == 0) return slot->item;
    }
    /* Part of a run that is here already needs no copy, and must not be read after the table has moved. */
    size_t first = ((uintptr_t)members - (uintptr_t)table->members.items) / sizeof *members;
    if (first >= table->members.count) {
        first = table->members.count;
        if (!VECTOR_RESERVE(&table->members, count)) return fail(dictionary);
        memcpy(table->members.items + first, members, size);
        table->members.count += count;
    }
    if (!VECTOR_PUSH(&table->runs, (struct run){(uint32_t)first, (uint32_t)count})) return fail(dictionary);
    index_fill(&table->index, slot, hash, (uint32_t)table->runs.count - 1);
    return slot->item;
}

uint32_t dictionary_add_stack(struct dictionary *dictionary, const uint32_t *locations, size_t depth) {
    return add_run(dictionary, &dictionary->stacks, locations, depth);
}

uint32_t dictionary_add_frame(struct dictionary *dictionary, struct slice name, int32_t line,
                              enum frame_kind kind) {
    struct function function = {.name = dictionary_add_string(dictionary, name)};
    if (frame_kind_is_java(kind)) {
        size_t dot = slice_find_last(dictionary_string(dictionary, function.name), '.');
        if (dot != SLICE_NOT_FOUND) function.class_size = (uint32_t)dot;
    }
    struct location location = {
        .function = dictionary_add_function(dictionary, &function), .line = line, .kind = kind};
    return dictionary_add_location(dictionary, &location);
}

/* Sorted by key, so that equal lists have equal members. */
struct list_draft {
    uint32_t members[DICTIONARY_MOST_LIST_ATTRIBUTES];
    size_t count;
};

static void draft_add(const struct dictionary *dictionary, struct list_draft *draft, struct indices added) {
    const struct attribute *table = dictionary->attributes.items;
    for (size_t i = 0; i < added.count; i++) {
        uint32_t attribute = added.items[i], key = table[attribute].key;
        size_t at = draft->count;
        while (at && table[draft->members[at - 1]].key > key) at--;
        if (at && table[draft->members[at - 1]].key == key) {
            draft->members[at - 1] = attribute;
        } else if (attribute && draft->count < COUNT_OF(draft->members)) {
            memmove(&draft->members[at + 1], &draft->members[at], (draft->count++ - at) * sizeof(uint32_t));
            draft->members[at] = attribute;
        }
    }
}

static uint32_t add_list_of(struct dictionary *dictionary, struct indices first, struct indices second) {
    struct list_draft draft;
    draft.count = 0;
    draft_add(dictionary, &draft, first);
    draft_add(dictionary, &draft, second);
    return add_run(dictionary, &dictionary->attribute_lists, draft.members, draft.count);
}

uint32_t dictionary_add_attribute_list(struct dictionary *dictionary, const uint32_t *attributes,
                                       size_t count) {
    return add_list_of(dictionary, (struct indices){attributes, count}, (struct indices){0});
}

uint32_t dictionary_list_with(struct dictionary *dictionary, uint32_t list, uint32_t attribute) {
    return add_list_of(dictionary, dictionary_attribute_list(dictionary, list),
                       (struct indices){&attribute, 1});
}

uint32_t dictionary_join_full_lists(struct dictionary *dictionary, uint32_t list, uint32_t overriding_list) {
    return add_list_of(dictionary, dictionary_attribute_list(dictionary, list),
                       dictionary_attribute_list(dictionary, overriding_list));
}

const struct value *dictionary_list_get(const struct dictionary *dictionary, uint32_t list,
                                        struct slice key) {
    struct indices members = dictionary_attribute_list(dictionary, list);
    for (size_t i = 0; i < members.count; i++) {
        const struct attribute *attribute = &dictionary->attributes.items[members.items[i]];
        if (slice_equal(dictionary_string(dictionary, attribute->key), key)) return &attribute->value;
    }
    return NULL;
}

void dictionary_append_frame_name(const struct dictionary *dictionary, uint32_t location,
                                  struct buffer *out) {
    struct slice name = dictionary_name_at(dictionary, location);
    const struct location *place = &dictionary->locations.items[location];
    if (name.size || !place->address) {
        buffer_append(out, name.size ? name : SLICE(FRAME_NAME_UNKNOWN));
        return;
    }
    struct slice file = dictionary_string(dictionary, dictionary->mappings.items[place->mapping].file);
    size_t slash = slice_find_last(file, '/');
    buffer_append(out, slash == SLICE_NOT_FOUND ? file : slice_skip(file, slash + 1));
    buffer_printf(out, "%s0x%" PRIx64, file.size ? "+" : "", place->address);
}

bool id_parse(struct slice text, uint8_t *id, size_t size, struct error *err) {
    return (hex_decode(text, id, size) && !id_is_zero(id, size)) ||
           error_set(err, ERROR_INPUT, "\"%.*s\" is not an ID; it needs %zu hexadecimal digits, not all zero",
                     SLICE_ARGS(text), 2 * size);
}
