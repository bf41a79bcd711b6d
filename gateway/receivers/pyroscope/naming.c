#include "receivers/pyroscope/naming.h"

#include "base/text.h"
#include "base/wire.h"
#include "formats/otlp/profiles_shape.h"
#include "formats/pprof/pprof_read.h"

#include <json.h>

enum { PPROF_SAMPLE_TYPE = 1, PPROF_STRING = 6, VALUE_TYPE_NAME = 1 };

/* Many functions may share one long name or file, which joining would multiply. */
#define LONGEST_PART 512

struct name_pair {
    const char *from, *to;
};

/* For a client that sends no sample_type_config. */
static const struct name_pair usual_display_names[] = {{"samples", "cpu"},
                                                       {"goroutine", "goroutines"},
                                                       {"contentions", "mutex_count"},
                                                       {"delay", "mutex_duration"}};

/* By a part of a column's display name. The first that fits wins. */
static const struct name_pair families[] = {{"cpu", "process_cpu"}, {"alloc_", "memory"},
                                            {"inuse_", "memory"},   {"mutex_", "mutex"},
                                            {"block_", "block"},    {"goroutines", "goroutines"}};

static uint64_t name_position(struct slice value_type) {
    uint64_t position = 0;
    struct cursor in = cursor_over(value_type);
    for (struct wire_field field; wire_next(&in, &field);)
        if (field.tag == WIRE_TAG(VALUE_TYPE_NAME, WIRE_VARINT)) position = field.value;
    return position;
}

/* Whatever is malformed here, pprof_read() refuses afterwards. */
static size_t read_columns(struct slice pprof, struct slice names[PPROF_MOST_SAMPLE_TYPES]) {
    uint64_t positions[PPROF_MOST_SAMPLE_TYPES], strings = 0;
    size_t count = 0;
    struct cursor in = cursor_over(pprof);
    for (struct wire_field field; count < PPROF_MOST_SAMPLE_TYPES && wire_next(&in, &field);)
        if (field.tag == WIRE_TAG(PPROF_SAMPLE_TYPE, WIRE_BYTES))
            positions[count++] = name_position(field.bytes);
    in = cursor_over(pprof);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag != WIRE_TAG(PPROF_STRING, WIRE_BYTES)) continue;
        for (size_t i = 0; i < count; i++)
            if (positions[i] == strings) names[i] = field.bytes;
        strings++;
    }
    return count;
}

static struct slice display_name(struct slice column, json_object *config, struct arena *arena) {
    if (!config) {
        for (size_t i = 0; i < COUNT_OF(usual_display_names); i++)
            if (slice_is(column, usual_display_names[i].from)) return slice_of(usual_display_names[i].to);
        return column;
    }
    const char *key = arena_text(arena, column);
    json_object *name =
        key ? json_object_object_get(json_object_object_get(config, key), "display-name") : NULL;
    struct slice text = slice_of(json_object_get_string(name));
    return text.size ? arena_copy(arena, text) : column;
}

/* The first column with a telling name decides. With none, the last one's name is the family. */
static struct slice family_of(const struct slice *columns, size_t count, json_object *config,
                              struct arena *arena) {
    for (size_t i = 0; i < count; i++)
        if (slice_is(columns[i], "wall")) return columns[i];
    struct slice name = {0};
    for (size_t i = 0; i < count; i++) {
        name = display_name(columns[i], config, arena);
        if (slice_is(name, "space") || slice_is(name, "objects")) return SLICE("memory");
        for (size_t j = 0; j < COUNT_OF(families); j++)
            if (slice_find(name, slice_of(families[j].from)) != SLICE_NOT_FOUND)
                return slice_of(families[j].to);
    }
    return name;
}

bool naming_family(struct slice pprof, struct slice config, struct arena *arena, struct slice *family,
                   struct error *err) {
    if (config.size > NAMING_MOST_CONFIG_BYTES)
        return error_set(err, ERROR_TOO_LARGE, "sample_type_config may have %s at most",
                         size_text(NAMING_MOST_CONFIG_BYTES).text);
    const char *text = arena_text(arena, config.size ? config : SLICE("null"));
    if (!text) return error_no_memory(err);
    enum json_tokener_error fault;
    json_object *root = json_tokener_parse_verbose(text, &fault);
    bool ok = fault == json_tokener_success && (!root || json_object_is_type(root, json_type_object));
    struct slice columns[PPROF_MOST_SAMPLE_TYPES] = {0};
    if (ok) *family = family_of(columns, read_columns(pprof, columns), root, arena);
    json_object_put(root);
    if (!ok) return error_set(err, ERROR_INPUT, "sample_type_config is not a JSON object");
    return !arena->failed || error_no_memory(err);
}

/* Pyroscope leaves a Python function alone if its file's path is absolute. */
static uint32_t location_with_file(struct dictionary *dictionary, uint32_t index, bool is_python,
                                   struct buffer *name) {
    struct location location = dictionary->locations.items[index];
    struct function function = dictionary->functions.items[location.function];
    struct slice file = utf8_head(dictionary_string(dictionary, function.file), LONGEST_PART);
    if (!location.function || (is_python && slice_starts_with(file, SLICE("/")))) return index;
    name->size = 0;
    buffer_printf(name, "%.*s %.*s", SLICE_ARGS(file),
                  SLICE_ARGS(utf8_head(dictionary_string(dictionary, function.name), LONGEST_PART)));
    function.name = dictionary_add_string(dictionary, buffer_slice(name));
    function.class_size = 0;
    location.function = dictionary_add_function(dictionary, &function);
    return dictionary_add_location(dictionary, &location);
}

/* `locations` has the new location of each old one. */
static uint32_t stack_with_files(struct dictionary *dictionary, uint32_t stack, const uint32_t *locations) {
    size_t depth = dictionary_stack(dictionary, stack).count;
    uint32_t *frames = depth ? dictionary_append_frames(dictionary, depth) : NULL;
    dictionary->failed |= depth && !frames;
    if (!frames) return 0;
    const uint32_t *old = dictionary_stack(dictionary, stack).items;
    for (size_t i = 0; i < depth; i++) frames[i] = locations[old[i]];
    return dictionary_add_stack(dictionary, frames, depth);
}

void naming_add_script_files(struct batch *batch, struct slice spy) {
    bool is_python = slice_is(spy, "pyspy");
    if (!is_python && !slice_is(spy, "rbspy") && !slice_is(spy, "scripting")) return;
    struct dictionary *dictionary = &batch->dictionary;
    size_t location_count = dictionary->locations.count, stack_count = dictionary_stack_count(dictionary);
    struct arena arena = {0};
    struct buffer name = {0};
    uint32_t *locations = ARENA_NEW(&arena, uint32_t, location_count);
    uint32_t *stacks = ARENA_NEW(&arena, uint32_t, stack_count);
    if (locations && stacks) {
        for (uint32_t i = 1; i < location_count; i++)
            locations[i] = location_with_file(dictionary, i, is_python, &name);
        for (uint32_t i = 1; i < stack_count; i++) stacks[i] = stack_with_files(dictionary, i, locations);
        VECTOR_EACH(profile, &batch->profiles)
            VECTOR_EACH(sample, &(*profile)->samples) sample->stack = stacks[sample->stack];
    }
    dictionary->failed |= arena.failed || name.failed;
    buffer_free(&name);
    arena_free(&arena);
}

void naming_apply_to_otlp(struct batch *batch) {
    VECTOR_EACH(each, &batch->profiles) {
        struct profile *profile = *each;
        if (otlp_counts_cpu_samples(batch, profile)) {
            struct profile_type time = batch_profile_type(batch, PROFILE_CPU);
            profile->type.kind = time.kind;
            profile->type.type = time.type;
            profile->type.unit = time.unit;
            VECTOR_EACH(sample, &profile->samples)
                sample->value = clamped_multiply(sample->value, profile->period);
        } else if (profile->period) {
            profile->type.family = profile->type.period_type;
        }
    }
}
