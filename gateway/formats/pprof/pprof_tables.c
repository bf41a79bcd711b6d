#include "base/text.h"
#include "formats/pprof/pprof_encoder.h"

enum { PROFILE_MAPPING = 3, PROFILE_LOCATION = 4, PROFILE_FUNCTION = 5, PROFILE_STRING = 6 };
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_FILE,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE, FUNCTION_START_LINE };

/* Readers take the first mapping for the program, and some need one on every location. This one is empty. */
#define OWN_MAPPING 1
#define ROOM_FOR_AN_ENTRY ((size_t)64)
#define ENTRIES_AT_ONCE 512

struct tables {
    struct pprof_encoder *encoder;
    struct numbering functions, mappings;
    bool *lacks_symbols; /* By mapping in the dictionary. */
};

static ALWAYS_INLINE uint8_t *put_line(uint8_t *at, uint32_t function, int32_t number) {
    uint8_t *line = wire_open_short(at, LOCATION_LINE);
    at = wire_put_small_number(line, LINE_FUNCTION, function);
    return wire_close_short(line, wire_put_small_number(at, LINE_NUMBER, (uint64_t)(int64_t)number));
}

static NEVER_INLINE void write_location(struct tables *tables, uint32_t id, struct indices chain) {
    struct buffer *out = tables->encoder->out;
    const struct location *all = tables->encoder->dictionary->locations.items, *first = &all[chain.items[0]];
    size_t start = chain.count > 1 ? wire_begin(out, PROFILE_LOCATION) : 0;
    uint8_t *body = buffer_reserve(out, ROOM_FOR_AN_ENTRY * chain.count);
    if (!body) return;
    if (chain.count == 1) body = wire_open_short(body, PROFILE_LOCATION);
    uint8_t *at = wire_put_number(body, LOCATION_ID, id);
    at = wire_put_number(at, LOCATION_MAPPING, OWN_MAPPING + number_of(&tables->mappings, first->mapping));
    at = wire_put_number(at, LOCATION_ADDRESS, first->address);
    for (size_t i = 0; i < chain.count; i++) {
        const struct location *location = &all[chain.items[i]];
        if (location->function)
            at = put_line(at, number_of(&tables->functions, location->function), location->line);
    }
    if (!first->function) tables->lacks_symbols[first->mapping] = true;
    buffer_end_at(out, chain.count == 1 ? wire_close_short(body, at) : at);
    if (chain.count > 1) wire_end(out, start);
}

/* Writes locations from `id` on for as long as each is one line of a function, as all from JFR are. Gives the
 * ID of the first that it left. */
static uint32_t write_plain_locations(struct tables *tables, uint32_t id) {
    const struct location_numbering *numbering = &tables->encoder->locations;
    const struct location *all = tables->encoder->dictionary->locations.items;
    const uint32_t *firsts = numbering->firsts, last = MIN(numbering->count, id + ENTRIES_AT_ONCE);
    uint8_t *at = firsts ? buffer_reserve(tables->encoder->out, ROOM_FOR_AN_ENTRY * (last - id + 1)) : NULL;
    if (!at) return id;
    struct numbering functions = tables->functions;
    for (; id <= last; id++) {
        const struct location *location = &all[firsts[id]];
        if (UNLIKELY(location->address || !location->function)) break;
        uint8_t *body = wire_open_short(at, PROFILE_LOCATION);
        at = wire_put_small_number(body, LOCATION_ID, id);
        at = wire_put_number(at, LOCATION_MAPPING,
                             OWN_MAPPING +
                                 (location->mapping ? number_of(&tables->mappings, location->mapping) : 0));
        at = wire_close_short(body, put_line(at, number_of(&functions, location->function), location->line));
    }
    tables->functions = functions;
    buffer_end_at(tables->encoder->out, at);
    return id;
}

static void write_locations(struct tables *tables) {
    const struct location_numbering *numbering = &tables->encoder->locations;
    for (uint32_t id = pprof_reserved_locations(tables->encoder) + 1; id <= numbering->count; id++) {
        id = write_plain_locations(tables, id);
        if (id <= numbering->count) write_location(tables, id, location_chain(numbering, id));
    }
}

static ALWAYS_INLINE void write_function(struct pprof_encoder *encoder, uint32_t id, uint32_t name,
                                         const struct function *function) {
    uint8_t *body = buffer_reserve(encoder->out, ROOM_FOR_AN_ENTRY);
    if (!body) return;
    body = wire_open_short(body, PROFILE_FUNCTION);
    uint8_t *at = wire_put_number(wire_put_number(body, FUNCTION_ID, id), FUNCTION_NAME, name);
    if (UNLIKELY(function->system_name | function->file | (uint32_t)function->start_line)) {
        at = wire_put_number(at, FUNCTION_SYSTEM_NAME, pprof_string(encoder, function->system_name));
        at = wire_put_number(at, FUNCTION_FILE, pprof_string(encoder, function->file));
        at = wire_put_number(at, FUNCTION_START_LINE, (uint64_t)(int64_t)function->start_line);
    }
    buffer_end_at(encoder->out, wire_close_short(body, at));
}

static void write_functions(struct tables *tables) {
    struct pprof_encoder *encoder = tables->encoder;
    const struct dictionary *dictionary = encoder->dictionary;
    const bool slashed_packages = encoder->options->slashed_packages;
    encoder->arena.failed |=
        !VECTOR_RESERVE(&encoder->strings, tables->functions.count + tables->mappings.count);
    for (uint32_t id = 1; id <= tables->functions.count; id++) {
        const struct function *function = &dictionary->functions.items[tables->functions.indices[id]];
        uint32_t name = slashed_packages && function->class_size
                            ? pprof_new_string(encoder, dictionary_string(dictionary, function->name),
                                               function->class_size)
                            : pprof_string(encoder, function->name);
        write_function(encoder, id, name, function);
    }
}

static void write_marker(struct tables *tables) {
    struct pprof_encoder *encoder = tables->encoder;
    uint32_t function = tables->functions.count + 1;
    write_function(encoder, function, pprof_new_string(encoder, SLICE(FRAME_NAME_TRUNCATED), 0),
                   &(struct function){0});
    uint8_t *body = buffer_reserve(encoder->out, ROOM_FOR_AN_ENTRY);
    if (!body) return;
    body = wire_open_short(body, PROFILE_LOCATION);
    uint8_t *at = wire_put_number(wire_put_number(body, LOCATION_ID, PPROF_MARKER_LOCATION), LOCATION_MAPPING,
                                  OWN_MAPPING);
    buffer_end_at(encoder->out, wire_close_short(body, put_line(at, function, 0)));
}

static struct slice build_id_of(const struct dictionary *dictionary, const struct mapping *mapping) {
    static const char *const keys[] = {"process.executable.build_id.gnu", "process.executable.build_id.go",
                                       "process.executable.build_id.htlhash"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct value *id = dictionary_list_get(dictionary, mapping->attributes, slice_of(keys[i]));
        if (id && id->kind == VALUE_STRING) return id->text;
    }
    return SLICE("");
}

static void write_mapping(struct tables *tables, uint32_t id, uint32_t index) {
    struct pprof_encoder *encoder = tables->encoder;
    const struct mapping *mapping = &encoder->dictionary->mappings.items[index];
    struct slice build_id = build_id_of(encoder->dictionary, mapping);
    uint8_t *body = buffer_reserve(encoder->out, ROOM_FOR_AN_ENTRY);
    if (!body) return;
    body = wire_open_short(body, PROFILE_MAPPING);
    uint8_t *at = wire_put_number(wire_put_number(body, MAPPING_ID, id), MAPPING_START, mapping->start);
    at = wire_put_number(wire_put_number(at, MAPPING_LIMIT, mapping->limit), MAPPING_OFFSET,
                         mapping->file_offset);
    at = wire_put_number(at, MAPPING_FILE, pprof_string(encoder, mapping->file));
    at = wire_put_number(at, MAPPING_BUILD_ID, build_id.size ? pprof_new_string(encoder, build_id, 0) : 0);
    at = wire_put_number(at, MAPPING_HAS_FUNCTIONS, !tables->lacks_symbols[index]);
    buffer_end_at(encoder->out, wire_close_short(body, at));
}

static void write_strings(struct pprof_encoder *encoder) {
    size_t size = 0;
    VECTOR_EACH(string, &encoder->strings) size += 1 + WIRE_LONGEST_VARINT + string->text.size;
    uint8_t *at = buffer_reserve(encoder->out, size);
    if (!at) return;
    VECTOR_EACH(string, &encoder->strings) {
        const struct slice text = string->text;
        at = wire_put_header(at, PROFILE_STRING, text.size);
        text_copy_replacing(at, text, string->slashed, '.', '/');
        at += text.size;
    }
    buffer_end_at(encoder->out, at);
}

void pprof_write_tables(struct pprof_encoder *encoder) {
    const struct dictionary *dictionary = encoder->dictionary;
    struct tables tables = {.encoder = encoder,
                            .lacks_symbols = ARENA_NEW(&encoder->arena, bool, dictionary->mappings.count)};
    if (!tables.lacks_symbols ||
        !numbering_init(&tables.functions, &encoder->arena, dictionary->functions.count) ||
        !numbering_init(&tables.mappings, &encoder->arena, dictionary->mappings.count))
        return;
    write_locations(&tables);
    write_functions(&tables);
    if (encoder->cut_a_stack) write_marker(&tables);
    write_mapping(&tables, OWN_MAPPING, 0);
    for (uint32_t i = 1; i <= tables.mappings.count; i++)
        write_mapping(&tables, OWN_MAPPING + i, tables.mappings.indices[i]);
    write_strings(encoder);
}
