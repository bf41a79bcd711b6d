#include "formats/otlp/profiles_encoder.h"

#include "base/hash.h"
#include "formats/otlp/profiles_shape.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    TABLE_MAPPINGS = 1,
    TABLE_LOCATIONS,
    TABLE_FUNCTIONS,
    TABLE_LINKS,
    TABLE_STRINGS,
    TABLE_ATTRIBUTES,
    TABLE_STACKS
};
enum { MAPPING_START = 1, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_ATTRIBUTES };
enum { LOCATION_MAPPING = 1, LOCATION_ADDRESS, LOCATION_LINE, LOCATION_ATTRIBUTES };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_NAME = 1, FUNCTION_SYSTEM_NAME, FUNCTION_FILE, FUNCTION_START_LINE };
enum { LINK_TRACE_ID = 1, LINK_SPAN_ID };
enum { ATTRIBUTE_KEY = 1, ATTRIBUTE_VALUE, ATTRIBUTE_UNIT };
enum { STACK_LOCATIONS = 1 };

#define ROOM_FOR_AN_ENTRY ((size_t)64)
#define ENTRIES_AT_ONCE 512

bool otlp_encoder_init(struct otlp_encoder *encoder, const struct dictionary *dictionary,
                       enum otlp_profile_shape shape) {
    *encoder = (struct otlp_encoder){.dictionary = dictionary, .shape = shape};
    struct arena *arena = &encoder->arena;
    encoder->string_numbers = ARENA_NEW(arena, uint32_t, dictionary->strings.count);
    encoder->thread_name_numbers = ARENA_NEW(arena, uint32_t, dictionary->strings.count);
    encoder->attribute_numbers = ARENA_NEW(arena, uint32_t, dictionary->attributes.count);
    encoder->thread_numbers = arena_zeroed(arena, dictionary->threads.count, sizeof *encoder->thread_numbers);
    encoder->ready_threads = ARENA_NEW(arena, ready_bytes, dictionary->threads.count);
    encoder->ready_lists = ARENA_NEW(arena, ready_bytes, dictionary->attribute_lists.runs.count);
    wire_write_bytes(&encoder->attributes, TABLE_ATTRIBUTES, SLICE(""));
    return numbering_init(&encoder->stacks, arena, dictionary_stack_count(dictionary)) &&
           numbering_init(&encoder->links, arena, dictionary->links.count) &&
           numbering_init(&encoder->functions, arena, dictionary->functions.count) &&
           numbering_init(&encoder->mappings, arena, dictionary->mappings.count) &&
           location_numbering_init(&encoder->locations, arena, dictionary, 0) &&
           VECTOR_RESERVE(&encoder->strings, dictionary->strings.count + OWN_KEY_COUNT) &&
           VECTOR_PUSH(&encoder->strings, SLICE("")) && !arena->failed;
}

bool otlp_encoder_finish(struct otlp_encoder *encoder) {
    bool ok = !encoder->arena.failed && !encoder->attributes.failed && !encoder->locations.failed;
    location_numbering_free(&encoder->locations);
    VECTOR_FREE(&encoder->strings);
    buffer_free(&encoder->attributes);
    arena_free(&encoder->arena);
    return ok;
}

/* Room for all was reserved at the start. */
static uint32_t new_string(struct otlp_encoder *encoder, struct slice text) {
    encoder->strings.items[encoder->strings.count] = text;
    return (uint32_t)encoder->strings.count++;
}

static ALWAYS_INLINE uint32_t number_string(struct otlp_encoder *encoder, uint32_t string) {
    uint32_t *number = &encoder->string_numbers[string];
    if (string && !*number) *number = new_string(encoder, dictionary_string(encoder->dictionary, string));
    return *number;
}

uint32_t otlp_encoder_string(struct otlp_encoder *encoder, uint32_t string) {
    return number_string(encoder, string);
}

static uint32_t new_attribute(struct otlp_encoder *encoder, uint32_t key, struct value value, uint32_t unit) {
    size_t start = wire_begin(&encoder->attributes, TABLE_ATTRIBUTES);
    wire_write_varint(&encoder->attributes, ATTRIBUTE_KEY, key);
    otlp_value_write(&encoder->attributes, ATTRIBUTE_VALUE, value);
    if (unit) wire_write_varint(&encoder->attributes, ATTRIBUTE_UNIT, unit);
    wire_end(&encoder->attributes, start);
    return ++encoder->attribute_count;
}

uint32_t otlp_encoder_own_string(struct otlp_encoder *encoder, enum otlp_own_key key) {
    static const char *const names[OWN_KEY_COUNT] = {
        ATTRIBUTE_THREAD_NAME, ATTRIBUTE_THREAD_ID, OTLP_FRAME_TYPE_KEY,      OTLP_FRAME_KIND_KEY,
        ATTRIBUTE_LOWER_BOUND, OTLP_BUILD_ID_KEY,   OTLP_ASSUMED_PERIOD_UNIT, "service.name"};
    if (!encoder->own_keys[key]) {
        uint32_t known = dictionary_find_string(encoder->dictionary, slice_of(names[key]));
        encoder->own_keys[key] =
            known ? otlp_encoder_string(encoder, known) : new_string(encoder, slice_of(names[key]));
    }
    return encoder->own_keys[key];
}

static uint32_t new_own_attribute(struct otlp_encoder *encoder, enum otlp_own_key key, struct value value) {
    return new_attribute(encoder, otlp_encoder_own_string(encoder, key), value, 0);
}

static uint8_t *put_list(struct otlp_encoder *encoder, uint8_t *at, uint32_t list) {
    struct indices members = dictionary_attribute_list(encoder->dictionary, list);
    for (size_t i = 0; i < members.count; i++) {
        uint32_t *number = &encoder->attribute_numbers[members.items[i]];
        if (!*number) {
            const struct attribute *attribute = &encoder->dictionary->attributes.items[members.items[i]];
            uint32_t key = otlp_encoder_string(encoder, attribute->key);
            *number =
                new_attribute(encoder, key, attribute->value, otlp_encoder_string(encoder, attribute->unit));
        }
        at = wire_put_varint(at, *number);
    }
    return at;
}

static uint8_t *put_pair(uint8_t *at, const uint32_t numbers[2]) {
    if (numbers[0]) at = wire_put_varint(at, numbers[0]);
    return numbers[1] ? wire_put_varint(at, numbers[1]) : at;
}

static const uint32_t *thread_attributes(struct otlp_encoder *encoder, uint32_t index) {
    uint32_t *numbers = encoder->thread_numbers[index];
    if (!index || numbers[0] || numbers[1]) return numbers;
    const struct thread *thread = &encoder->dictionary->threads.items[index];
    uint32_t *name = &encoder->thread_name_numbers[thread->name];
    if (thread->name && !*name)
        *name = new_own_attribute(encoder, OWN_THREAD_NAME,
                                  value_string(dictionary_string(encoder->dictionary, thread->name)));
    /* Spans name a thread by its Java ID. */
    int64_t id = thread->java_id ? thread->java_id : thread->os_id;
    numbers[0] = *name;
    numbers[1] = id ? new_own_attribute(encoder, OWN_THREAD_ID, value_int(id)) : 0;
    return numbers;
}

/* 0 if there are none, or too many. */
static ready_bytes ready_from(const uint8_t *start, const uint8_t *end) {
    size_t size = (size_t)(end - start);
    if (size >= sizeof(ready_bytes)) return 0;
    ready_bytes bytes = (ready_bytes)size << 56;
    for (size_t i = 0; i < size; i++) bytes |= (ready_bytes)start[i] << 8 * i;
    return bytes;
}

/* `ready_own`, if not NULL, gets the bytes of `own`. */
static uint8_t *put_attributes(struct otlp_encoder *encoder, uint8_t *at, uint32_t number, uint32_t list,
                               const uint32_t own[2], ready_bytes *ready_own) {
    if (!list && !own[0] && !own[1]) return at;
    struct sized_field field = open_sized_field(at, number, 0);
    uint8_t *middle = put_pair(field.content, own), *end = put_list(encoder, middle, list);
    if (ready_own) *ready_own = ready_from(field.content, middle);
    encoder->ready_lists[list] = ready_from(middle, end);
    return close_sized_field(field, end);
}

uint8_t *otlp_encoder_put_new_attributes(struct otlp_encoder *encoder, uint8_t *at, uint32_t number,
                                         uint32_t list, uint32_t thread) {
    return put_attributes(encoder, at, number, list, thread_attributes(encoder, thread),
                          &encoder->ready_threads[thread]);
}

void otlp_encoder_name_service(struct otlp_encoder *encoder, struct slice name) {
    if (name.size && !dictionary_find_string(encoder->dictionary, SLICE("service.name")))
        encoder->service = new_own_attribute(encoder, OWN_SERVICE, value_string(name));
}

void otlp_encoder_write_profile_attributes(struct otlp_encoder *encoder, uint32_t number, uint32_t list,
                                           bool is_lower_bound, struct buffer *out) {
    if (is_lower_bound && !encoder->lower_bound)
        encoder->lower_bound = new_own_attribute(encoder, OWN_LOWER_BOUND, value_bool(true));
    const uint32_t own[2] = {is_lower_bound ? encoder->lower_bound : 0};
    uint8_t *at = buffer_reserve(out, otlp_attributes_room(encoder, list));
    if (at) buffer_end_at(out, put_attributes(encoder, at, number, list, own, NULL));
}

static void write_stacks(struct otlp_encoder *encoder, struct buffer *out) {
    wire_write_bytes(out, TABLE_STACKS, SLICE(""));
    for (uint32_t number = 1; number <= encoder->stacks.count; number++) {
        struct indices frames = dictionary_stack(encoder->dictionary, encoder->stacks.indices[number]);
        uint8_t *at = buffer_reserve(out, 5 * frames.count + ROOM_FOR_AN_ENTRY);
        if (!at) return;
        size_t likely_size = frames.count + frames.count / 2;
        struct sized_field stack = open_sized_field(at, TABLE_STACKS, likely_size + 2),
                           locations = open_sized_field(stack.content, STACK_LOCATIONS, likely_size);
        at = location_numbering_put(&encoder->locations, frames, locations.content);
        buffer_end_at(out, close_sized_field(stack, close_sized_field(locations, at)));
    }
}

/* Each kind's pair of attributes, made at its first use. */
struct kind_attributes {
    uint32_t by_kind[FRAME_KIND_COUNT][2];
    uint32_t by_type[4];
    ready_bytes fields[FRAME_KIND_COUNT]; /* The whole field, of a location with no other attributes. */
};

static const uint32_t *attributes_of_kind(struct otlp_encoder *encoder, struct kind_attributes *known,
                                          enum frame_kind kind) {
    static const char *const types[] = {"jvm", "native", "kernel", "unknown"};
    uint32_t *numbers = known->by_kind[kind];
    /* Elastic refuses a profile that has a frame with no type. */
    if (LIKELY(numbers[0]) || (kind == FRAME_UNKNOWN && encoder->shape != OTLP_PROFILE_ELASTIC))
        return numbers;
    size_t type = frame_kind_is_java(kind) ? 0 : kind == FRAME_KERNEL ? 2 : kind == FRAME_UNKNOWN ? 3 : 1;
    if (!known->by_type[type])
        known->by_type[type] =
            new_own_attribute(encoder, OWN_FRAME_TYPE, value_string(slice_of(types[type])));
    numbers[0] = known->by_type[type];
    if (kind != FRAME_JAVA && kind != FRAME_NATIVE && kind != FRAME_KERNEL && kind != FRAME_UNKNOWN)
        numbers[1] =
            new_own_attribute(encoder, OWN_FRAME_KIND, value_string(slice_of(frame_kind_name(kind))));
    return numbers;
}

static ALWAYS_INLINE uint8_t *put_line(uint8_t *at, uint32_t function, int32_t number) {
    uint8_t *line = wire_open_short(at, LOCATION_LINE);
    at = wire_put_small_number(line, LINE_FUNCTION, function);
    return wire_close_short(line, wire_put_small_number(at, LINE_NUMBER, (uint64_t)(int64_t)number));
}

static NEVER_INLINE void write_location(struct otlp_encoder *encoder, struct kind_attributes *kinds,
                                        struct indices chain, struct buffer *out) {
    const struct location *all = encoder->dictionary->locations.items, *first = &all[chain.items[0]];
    bool is_short = chain.count == 1 && !first->attributes;
    size_t start = is_short ? 0 : wire_begin(out, TABLE_LOCATIONS);
    uint8_t *body = buffer_reserve(out, ROOM_FOR_AN_ENTRY * chain.count +
                                            otlp_attributes_room(encoder, first->attributes));
    if (!body) return;
    if (is_short) body = wire_open_short(body, TABLE_LOCATIONS);
    uint8_t *at = wire_put_number(body, LOCATION_MAPPING, number_of(&encoder->mappings, first->mapping));
    at = wire_put_number(at, LOCATION_ADDRESS, first->address);
    for (size_t i = 0; i < chain.count; i++) {
        const struct location *location = &all[chain.items[i]];
        if (location->function || location->line)
            at = put_line(at, number_of(&encoder->functions, location->function), location->line);
    }
    /* The sender's own frame type, such as `go`, says more than ours. */
    bool has_type = first->attributes &&
                    dictionary_list_get(encoder->dictionary, first->attributes, SLICE(OTLP_FRAME_TYPE_KEY));
    static const uint32_t none[2];
    uint8_t *attributes = at;
    at = put_attributes(encoder, at, LOCATION_ATTRIBUTES, first->attributes,
                        has_type ? none : attributes_of_kind(encoder, kinds, first->kind), NULL);
    if (!first->attributes) kinds->fields[first->kind] = ready_from(attributes, at);
    buffer_end_at(out, is_short ? wire_close_short(body, at) : at);
    if (!is_short) wire_end(out, start);
}

/* Writes locations from `number` on for as long as each is one line of a function, of a kind that has been
 * written before. Gives the number of the first that it left. */
static uint32_t write_plain_locations(struct otlp_encoder *encoder, const struct kind_attributes *kinds,
                                      uint32_t number, struct buffer *out) {
    const struct location *all = encoder->dictionary->locations.items;
    const uint32_t *firsts = encoder->locations.firsts,
                   last = MIN(encoder->locations.count, number + ENTRIES_AT_ONCE);
    uint8_t *at = firsts ? buffer_reserve(out, ROOM_FOR_AN_ENTRY * (last - number + 1)) : NULL;
    if (!at) return number;
    struct numbering functions = encoder->functions;
    for (; number <= last; number++) {
        const struct location *location = &all[firsts[number]];
        ready_bytes attributes = kinds->fields[location->kind];
        if (UNLIKELY(location->address || location->attributes || !location->function || !attributes)) break;
        uint8_t *body = at = wire_open_short(at, TABLE_LOCATIONS);
        if (location->mapping)
            at = wire_put_number(at, LOCATION_MAPPING, number_of(&encoder->mappings, location->mapping));
        at = put_line(at, number_of(&functions, location->function), location->line);
        at = wire_close_short(body, put_ready(at, attributes));
    }
    encoder->functions = functions;
    buffer_end_at(out, at);
    return number;
}

static void write_locations(struct otlp_encoder *encoder, struct buffer *out) {
    struct kind_attributes kinds = {0};
    wire_write_bytes(out, TABLE_LOCATIONS, SLICE(""));
    for (uint32_t number = 1; number <= encoder->locations.count; number++) {
        number = write_plain_locations(encoder, &kinds, number, out);
        if (number <= encoder->locations.count)
            write_location(encoder, &kinds, location_chain(&encoder->locations, number), out);
    }
}

static void write_functions(struct otlp_encoder *encoder, struct buffer *out) {
    uint8_t *at = buffer_reserve(out, (encoder->functions.count + (size_t)1) * (ROOM_FOR_AN_ENTRY / 2));
    if (!at) return;
    at = wire_put_header(at, TABLE_FUNCTIONS, 0);
    for (uint32_t number = 1; number <= encoder->functions.count; number++) {
        const struct function *function =
            &encoder->dictionary->functions.items[encoder->functions.indices[number]];
        uint8_t *body = wire_open_short(at, TABLE_FUNCTIONS);
        at = wire_put_number(body, FUNCTION_NAME, number_string(encoder, function->name));
        if (UNLIKELY(function->system_name | function->file | (uint32_t)function->start_line)) {
            at = wire_put_number(at, FUNCTION_SYSTEM_NAME,
                                 otlp_encoder_string(encoder, function->system_name));
            at = wire_put_number(at, FUNCTION_FILE, otlp_encoder_string(encoder, function->file));
            at = wire_put_number(at, FUNCTION_START_LINE, (uint64_t)(int64_t)function->start_line);
        }
        wire_close_short(body, at);
    }
    buffer_end_at(out, at);
}

/* Gives an attribute, or 0 if the mapping has an ID of its own. It is never an htlhash: Elastic tells frames
 * apart by that and their address, and those from JFR have none. */
static uint32_t assumed_build_id(struct otlp_encoder *encoder, const struct mapping *mapping) {
    const struct dictionary *dictionary = encoder->dictionary;
    struct indices members = dictionary_attribute_list(dictionary, mapping->attributes);
    for (size_t i = 0; i < members.count; i++) {
        struct slice key = dictionary_string(dictionary, dictionary->attributes.items[members.items[i]].key);
        if (slice_starts_with(key, SLICE("process.executable.build_id."))) return 0;
    }
    char id[sizeof OTLP_ASSUMED_BUILD_ID + 2 * sizeof(uint64_t)];
    snprintf(id, sizeof id, OTLP_ASSUMED_BUILD_ID "%016" PRIx64,
             hash_stable(dictionary_string(dictionary, mapping->file), 0));
    return new_own_attribute(encoder, OWN_BUILD_ID, value_string(slice_of(id)));
}

static void write_mappings(struct otlp_encoder *encoder, struct buffer *out) {
    for (uint32_t number = 0; number <= encoder->mappings.count; number++) {
        const struct mapping *mapping =
            &encoder->dictionary->mappings.items[number ? encoder->mappings.indices[number] : 0];
        size_t start = wire_begin(out, TABLE_MAPPINGS);
        uint8_t *at =
            buffer_reserve(out, ROOM_FOR_AN_ENTRY + otlp_attributes_room(encoder, mapping->attributes));
        if (!at) return;
        at = wire_put_number(wire_put_number(at, MAPPING_START, mapping->start), MAPPING_LIMIT,
                             mapping->limit);
        at = wire_put_number(at, MAPPING_OFFSET, mapping->file_offset);
        at = wire_put_number(at, MAPPING_FILE, otlp_encoder_string(encoder, mapping->file));
        const uint32_t own[2] = {number ? assumed_build_id(encoder, mapping) : 0};
        buffer_end_at(out, put_attributes(encoder, at, MAPPING_ATTRIBUTES, mapping->attributes, own, NULL));
        wire_end(out, start);
    }
}

/* Entry 0 is written with zero IDs of full size, as the protocol asks. */
static void write_links(struct otlp_encoder *encoder, struct buffer *out) {
    uint8_t *at = buffer_reserve(out, (encoder->links.count + (size_t)1) * (ROOM_FOR_AN_ENTRY / 2));
    if (!at) return;
    for (uint32_t number = 0; number <= encoder->links.count; number++) {
        const struct link *link =
            &encoder->dictionary->links.items[number ? encoder->links.indices[number] : 0];
        uint8_t *body = wire_open_short(at, TABLE_LINKS);
        at = wire_put_bytes(body, LINK_TRACE_ID, slice_from(link->trace_id, TRACE_ID_SIZE));
        at =
            wire_close_short(body, wire_put_bytes(at, LINK_SPAN_ID, slice_from(link->span_id, SPAN_ID_SIZE)));
    }
    buffer_end_at(out, at);
}

static void write_strings(struct otlp_encoder *encoder, struct buffer *out) {
    size_t size = 0;
    VECTOR_EACH(text, &encoder->strings) size += 1 + WIRE_LONGEST_VARINT + text->size;
    uint8_t *at = buffer_reserve(out, size);
    if (!at) return;
    VECTOR_EACH(text, &encoder->strings) at = wire_put_bytes(at, TABLE_STRINGS, *text);
    buffer_end_at(out, at);
}

/* Each table numbers entries of those after it. */
void otlp_encoder_write_tables(struct otlp_encoder *encoder, struct buffer *out) {
    write_stacks(encoder, out);
    write_locations(encoder, out);
    write_functions(encoder, out);
    write_mappings(encoder, out);
    write_links(encoder, out);
    buffer_append(out, buffer_slice(&encoder->attributes));
    write_strings(encoder, out);
}
