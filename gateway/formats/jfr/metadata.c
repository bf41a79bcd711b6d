#include "formats/jfr/metadata.h"

#include "base/text.h"
#include "base/vector.h"
#include "formats/jfr/value.h"

#define LARGEST_METADATA (16 * MIB)
#define DEEPEST_ELEMENT 256 /* Whatever the setting says, since elements are read by recursion. */
#define MOST_FIELDS 4096
#define MOST_TYPES 32768 /* A JDK declares about 300, with 1,500 fields. */
#define MOST_FIELDS_IN_ALL 262144
#define LONGEST_NAME ((size_t)1024)

/* The strings that mean something here. Each string is looked at once, not at each of its uses. */
enum word {
    WORD_OTHER,
    WORD_CLASS,
    WORD_FIELD,
    WORD_ANNOTATION,
    WORD_ID,
    WORD_NAME,
    WORD_SUPER_TYPE,
    WORD_CONSTANT_POOL,
    WORD_DIMENSION,
    WORD_VALUE,
    WORD_COUNT
};

struct annotation {
    size_t field;
    uint64_t type_id;
    struct slice value;
};

struct parser {
    struct cursor in;
    struct jfr_metadata *metadata;
    struct arena scratch;
    struct slice *strings;
    uint8_t *words;
    size_t string_count, max_depth;
    VECTOR(struct jfr_type) types;
    VECTOR(struct jfr_field) fields;
    VECTOR(struct annotation) annotations;
    bool out_of_memory;
};

static enum word word_of(struct slice text) {
    const struct slice words[WORD_COUNT] = {
        SLICE(""),     SLICE("class"),     SLICE("field"),        SLICE("annotation"), SLICE("id"),
        SLICE("name"), SLICE("superType"), SLICE("constantPool"), SLICE("dimension"),  SLICE("value")};
    for (enum word word = WORD_CLASS; word < WORD_COUNT; word++)
        if (slice_equal(text, words[word])) return word;
    return WORD_OTHER;
}

static void read_strings(struct parser *parser) {
    uint64_t count = jfr_varint(&parser->in);
    if (count > cursor_left(&parser->in)) cursor_fail(&parser->in);
    parser->string_count = parser->in.failed ? 0 : count;
    parser->strings = ARENA_NEW(&parser->scratch, struct slice, parser->string_count + 1);
    parser->words = ARENA_NEW(&parser->scratch, uint8_t, parser->string_count + 1);
    for (size_t i = 0; !parser->scratch.failed && i < parser->string_count; i++) {
        uint8_t kind = cursor_u8(&parser->in);
        parser->strings[i] =
            slice_head(jfr_decode_string(&parser->in, kind, &parser->metadata->arena), LONGEST_NAME);
        parser->words[i] = (uint8_t)word_of(parser->strings[i]);
    }
}

/* A bad index fails the cursor and gives the empty string after the last. */
static size_t read_index(struct parser *parser) {
    uint64_t index = jfr_varint(&parser->in);
    if (index < parser->string_count) return index;
    cursor_fail(&parser->in);
    return parser->string_count;
}

static uint64_t read_id(struct parser *parser, struct slice text) {
    int64_t id = 0;
    if (!text_parse_integer(text, &id)) cursor_fail(&parser->in);
    return (uint64_t)id;
}

static struct slice modern_name(struct arena *arena, struct slice name) {
    const struct slice types = SLICE("com.oracle.jfr.types."), events = SLICE("com.oracle.jdk.");
    if (slice_starts_with(name, events)) return slice_skip(name, strlen("com.oracle."));
    if (!slice_starts_with(name, types)) return name;
    return slice_of(arena_printf(arena, "jdk.types.%.*s", SLICE_ARGS(slice_skip(name, types.size))));
}

static enum jfr_shape shape_named(struct slice name) {
    static const char *const names[] = {"long",  "int",    "short",           "char", "byte", "boolean",
                                        "float", "double", "java.lang.String"};
    for (enum jfr_shape shape = 0; shape < COUNT_OF(names); shape++)
        if (slice_is(name, names[shape])) return shape;
    return SHAPE_STRUCT;
}

static bool add_type(struct parser *parser, const struct slice *attributes) {
    struct jfr_type type = {.id = read_id(parser, attributes[WORD_ID]),
                            .name = modern_name(&parser->metadata->arena, attributes[WORD_NAME]),
                            .number = (uint32_t)parser->types.count,
                            .shape = shape_named(attributes[WORD_NAME]),
                            .is_event = slice_is(attributes[WORD_SUPER_TYPE], "jdk.jfr.Event")};
    return VECTOR_PUSH(&parser->types, type);
}

static bool add_field(struct parser *parser, const struct slice *attributes) {
    bool is_array = attributes[WORD_DIMENSION].size && !slice_is(attributes[WORD_DIMENSION], "0");
    bool is_key = attributes[WORD_CONSTANT_POOL].size && !slice_is(attributes[WORD_CONSTANT_POOL], "false");
    struct jfr_field field = {.name = attributes[WORD_NAME],
                              .type_id = read_id(parser, attributes[WORD_CLASS]),
                              .shape = is_array ? SHAPE_ARRAY : SHAPE_STRUCT,
                              .item_shape = is_key ? SHAPE_KEY : SHAPE_STRUCT};
    if (!VECTOR_PUSH(&parser->fields, field)) return false;
    if (++parser->types.items[parser->types.count - 1].field_count > MOST_FIELDS) cursor_fail(&parser->in);
    return true;
}

static bool declares_too_much(const struct parser *parser) {
    return parser->types.count > MOST_TYPES || parser->fields.count > MOST_FIELDS_IN_ALL;
}

static bool add_annotation(struct parser *parser, const struct slice *attributes) {
    struct annotation annotation = {parser->fields.count - 1, read_id(parser, attributes[WORD_CLASS]),
                                    attributes[WORD_VALUE]};
    return VECTOR_PUSH(&parser->annotations, annotation);
}

/* NOLINTNEXTLINE(misc-no-recursion): `max_depth` bounds it. */
static void read_element(struct parser *parser, enum word parent, size_t depth) {
    parser->metadata->depth = MAX(parser->metadata->depth, depth);
    if (depth > parser->max_depth) cursor_fail(&parser->in);
    enum word name = parser->words[read_index(parser)];
    struct slice attributes[WORD_COUNT] = {0};
    for (uint64_t left = jfr_small_varint(&parser->in); left && !parser->in.failed; left--) {
        enum word key = parser->words[read_index(parser)];
        attributes[key] = parser->strings[read_index(parser)];
    }
    bool ok = true;
    if (name == WORD_CLASS && depth == 3) {
        ok = add_type(parser, attributes);
    } else if (name == WORD_FIELD && parent == WORD_CLASS) {
        ok = add_field(parser, attributes);
    } else if (name == WORD_ANNOTATION && parent == WORD_FIELD) {
        ok = add_annotation(parser, attributes);
    } else {
        name = WORD_OTHER;
    }
    parser->out_of_memory |= !ok;
    if (!ok || declares_too_much(parser)) cursor_fail(&parser->in);
    for (uint64_t left = jfr_small_varint(&parser->in); left && !parser->in.failed; left--)
        read_element(parser, name, depth + 1);
}

static int64_t time_unit_named(struct slice name) {
    static const struct {
        const char *prefix;
        int64_t ns;
    } units[] = {{"TICKS", JFR_UNIT_TICKS},
                 {"MICROSECONDS", NS_PER_US},
                 {"MILLISECONDS", NS_PER_MS},
                 {"SECONDS", NS_PER_S}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (slice_starts_with(name, slice_of(units[i].prefix))) return units[i].ns;
    return 1;
}

static void annotate(struct jfr_field *field, struct slice annotation, struct slice value) {
    if (slice_is(annotation, "jdk.jfr.Timespan")) field->time_unit_ns = time_unit_named(value);
    if (slice_is(annotation, "jdk.jfr.Timestamp")) {
        field->is_timestamp = true;
        field->time_unit_ns = value.size ? time_unit_named(value) : NS_PER_MS;
    }
    field->is_unsigned |= slice_is(annotation, "jdk.jfr.Unsigned");
    field->is_bytes |= slice_is(annotation, "jdk.jfr.DataAmount") && !slice_is(value, "BITS");
}

static void *keep(struct arena *arena, const void *items, size_t size) {
    void *copy = arena_alloc(arena, size);
    return copy && size ? memcpy(copy, items, size) : copy;
}

/* Types come in any order, so fields meet theirs only now. */
static bool link_types(struct parser *parser) {
    struct jfr_metadata *metadata = parser->metadata;
    metadata->types =
        keep(&metadata->arena, parser->types.items, parser->types.count * sizeof(struct jfr_type));
    struct jfr_field *fields =
        keep(&metadata->arena, parser->fields.items, parser->fields.count * sizeof *fields);
    if (!metadata->types || !fields) return false;
    metadata->type_count = parser->types.count;
    for (size_t i = 0, first = 0; i < metadata->type_count; first += metadata->types[i++].field_count) {
        struct jfr_type *type = &metadata->types[i];
        type->fields = fields + first;
        if (type->shape == SHAPE_STRING) metadata->string_type = type;
        uint64_t name = hash_bytes(type->name);
        if (!map_get(&metadata->by_name, name) && !map_put_pointer(&metadata->by_name, name, type))
            return false;
        if (type->id < JFR_DIRECT_TYPE_IDS) {
            metadata->by_small_id[type->id] = type;
        } else if (!map_put_pointer(&metadata->by_large_id, type->id, type)) {
            return false;
        }
    }
    for (struct jfr_field *field = fields; field < fields + parser->fields.count; field++) {
        field->type = jfr_type_by_id(metadata, field->type_id);
        if (field->type && field->item_shape != SHAPE_KEY) field->item_shape = field->type->shape;
        if (field->shape != SHAPE_ARRAY) field->shape = field->item_shape;
    }
    VECTOR_EACH(annotation, &parser->annotations) {
        const struct jfr_type *type = jfr_type_by_id(metadata, annotation->type_id);
        if (type) annotate(&fields[annotation->field], type->name, annotation->value);
    }
    return jfr_compile_skips(metadata);
}

static enum jfr_producer producer_of(const struct jfr_metadata *metadata) {
    if (jfr_type_named(metadata, SLICE("datadog.MethodSample"))) return PRODUCER_DATADOG;
    /* Every JDK gives a thread its group, and async-profiler never has. */
    const struct jfr_type *thread = jfr_type_named(metadata, SLICE("java.lang.Thread"));
    return thread && jfr_field_named(thread, "group") ? PRODUCER_JDK : PRODUCER_ASYNC_PROFILER;
}

static bool parse(struct parser *parser, struct slice source, struct error *err) {
    struct jfr_metadata *metadata = parser->metadata;
    metadata->source = arena_copy(&metadata->arena, source);
    parser->in = cursor_over(metadata->source);
    read_strings(parser);
    if (!parser->scratch.failed) read_element(parser, WORD_OTHER, 1);
    if (parser->out_of_memory || parser->scratch.failed || metadata->arena.failed)
        return error_no_memory(err);
    if (metadata->depth > parser->max_depth)
        return error_set(err, ERROR_TOO_LARGE,
                         "the chunk's metadata nests deeper than %zu levels (max_metadata_depth)",
                         parser->max_depth);
    if (declares_too_much(parser))
        return error_set(err, ERROR_TOO_LARGE,
                         "the chunk's metadata is past the limit of %d types, or of %d fields", MOST_TYPES,
                         MOST_FIELDS_IN_ALL);
    if (parser->in.failed) return error_set(err, ERROR_INPUT, "the chunk's metadata is corrupt");
    if (!link_types(parser)) return error_no_memory(err);
    metadata->producer = producer_of(metadata);
    return true;
}

struct jfr_metadata *jfr_metadata_parse(struct slice source, size_t max_depth, struct error *err) {
    if (source.size > LARGEST_METADATA) {
        error_set(err, ERROR_TOO_LARGE, "the chunk's metadata is past the limit of %s",
                  size_text(LARGEST_METADATA).text);
        return NULL;
    }
    struct parser parser = {.metadata = calloc(1, sizeof(struct jfr_metadata)),
                            .max_depth = MIN(max_depth, (size_t)DEEPEST_ELEMENT)};
    bool ok = parser.metadata ? parse(&parser, source, err) : error_no_memory(err);
    arena_free(&parser.scratch);
    VECTOR_FREE(&parser.types);
    VECTOR_FREE(&parser.fields);
    VECTOR_FREE(&parser.annotations);
    if (ok) return parser.metadata;
    jfr_metadata_free(parser.metadata);
    return NULL;
}

void jfr_metadata_free(struct jfr_metadata *metadata) {
    if (!metadata) return;
    map_free(&metadata->by_large_id);
    map_free(&metadata->by_name);
    arena_free(&metadata->arena);
    free(metadata);
}

struct jfr_type *jfr_type_named(const struct jfr_metadata *metadata, struct slice name) {
    if (slice_starts_with(name, SLICE("com.oracle.jdk."))) name = slice_skip(name, strlen("com.oracle."));
    struct jfr_type *type = map_get_pointer(&metadata->by_name, hash_bytes(name));
    return type && slice_equal(type->name, name) ? type : NULL;
}

const struct jfr_field *jfr_field_named(const struct jfr_type *type, const char *name) {
    struct slice wanted = slice_of(name);
    for (size_t i = 0; name && i < type->field_count; i++)
        if (slice_equal(type->fields[i].name, wanted)) return &type->fields[i];
    return NULL;
}
