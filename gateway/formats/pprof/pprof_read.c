#include "formats/pprof/pprof_read.h"

#include "base/map.h"
#include "base/text.h"
#include "formats/common/indexed.h"
#include "model/units.h"

enum {
    SAMPLE_TYPES = 1,
    SAMPLES,
    MAPPINGS,
    LOCATIONS,
    FUNCTIONS,
    STRINGS,
    TIME = 9,
    DURATION,
    PERIOD_TYPE,
    PERIOD,
    COMMENTS
};
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABELS };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER, LABEL_UNIT };
enum { MAPPING_START = 2, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_BUILD_ID };
enum { LOCATION_MAPPING = 2, LOCATION_ADDRESS, LOCATION_LINES };
enum { FUNCTION_NAME = 2, FIELD_NUMBERS = PERIOD + 1 };

#define BUILD_ID_KEY "process.executable.build_id.gnu"

/* Entries are named by an ID of the writer's choice. */
struct id_table {
    struct indexed_table table;
    struct map positions; /* From 1. */
};

struct pprof_column {
    struct profile_type type;
    struct profile *profile; /* NULL for the counts of another column. */
    int counted_by;          /* A column, or -1. */
    bool is_counts;
    int64_t factor; /* From its own unit to that of its profile. */
    int64_t value_per_count;
};

struct pprof_reader {
    struct indexed_reading base; /* First, so that callbacks can get back here. */
    struct id_table mappings, locations, functions;
    struct map text_labels; /* From a key and a text to an attribute. */
    struct pprof_column columns[PPROF_MOST_SAMPLE_TYPES];
    int column_count;
};

/* A message's varint fields, by number. */
struct numbers {
    uint64_t of[FIELD_NUMBERS];
};

static struct numbers numbers_in(struct indexed_reading *reading, struct slice message) {
    struct numbers numbers = {0};
    struct cursor in = cursor_over(message);
    for (struct wire_field field; wire_next(&in, &field);)
        if ((field.tag & 7) == WIRE_VARINT && field.tag >> 3 < FIELD_NUMBERS)
            numbers.of[field.tag >> 3] = field.value;
    indexed_end(reading, &in);
    return numbers;
}

static void add_entry(struct pprof_reader *reader, struct id_table *ids, struct slice bytes) {
    uint64_t id = numbers_in(&reader->base, bytes).of[1];
    if (!id || map_get(&ids->positions, id))
        indexed_fail(&reader->base, "a mapping, location or function has no ID of its own");
    indexed_add_entry(&reader->base, &ids->table, bytes);
    reader->base.no_memory |= !reader->base.fault && !map_put(&ids->positions, id, ids->table.entries.count);
}

static uint32_t resolve(struct pprof_reader *reader, struct id_table *ids, uint64_t id,
                        uint32_t (*read)(struct indexed_reading *reading, struct slice bytes)) {
    uint64_t position = map_get(&ids->positions, id);
    if (!position) return indexed_fail(&reader->base, "it names a location or function that is not there");
    return indexed_resolve(&reader->base, &ids->table, position - 1, read);
}

static uint32_t read_function(struct indexed_reading *reading, struct slice bytes) {
    return indexed_function(reading, bytes, FUNCTION_NAME);
}

static uint32_t function_of(struct indexed_reading *reading, uint64_t id) {
    struct pprof_reader *reader = (struct pprof_reader *)reading;
    return id ? resolve(reader, &reader->functions, id, read_function) : 0;
}

static uint32_t read_mapping(struct indexed_reading *reading, struct slice bytes) {
    struct dictionary *dictionary = &reading->batch->dictionary;
    struct numbers fields = numbers_in(reading, bytes);
    struct mapping mapping = {.start = fields.of[MAPPING_START],
                              .limit = fields.of[MAPPING_LIMIT],
                              .file_offset = fields.of[MAPPING_OFFSET],
                              .file = indexed_string(reading, fields.of[MAPPING_FILE])};
    struct slice build_id = indexed_text(reading, fields.of[MAPPING_BUILD_ID]);
    if (build_id.size) {
        uint32_t attribute =
            dictionary_add_attribute(dictionary, SLICE(BUILD_ID_KEY), value_string(build_id), SLICE(""));
        mapping.attributes = dictionary_list_with(dictionary, 0, attribute);
    }
    return dictionary_add_mapping(dictionary, &mapping);
}

static uint32_t read_location(struct indexed_reading *reading, struct slice bytes) {
    struct pprof_reader *reader = (struct pprof_reader *)reading;
    struct numbers fields = numbers_in(reading, bytes);
    struct location place = {.address = fields.of[LOCATION_ADDRESS]};
    /* The pprof tool lets a missing mapping pass, so writers have come to rely on that. */
    if (map_get(&reader->mappings.positions, fields.of[LOCATION_MAPPING]))
        place.mapping = resolve(reader, &reader->mappings, fields.of[LOCATION_MAPPING], read_mapping);
    return indexed_lines(reading, bytes, LOCATION_LINES, place, function_of);
}

static uint32_t read_label(struct pprof_reader *reader, struct slice bytes) {
    struct indexed_reading *reading = &reader->base;
    struct numbers fields = numbers_in(reading, bytes);
    uint64_t key = fields.of[LABEL_KEY], text = fields.of[LABEL_TEXT];
    bool is_text = text || !(fields.of[LABEL_NUMBER] || fields.of[LABEL_UNIT]);
    uint32_t known =
        is_text && (key | text) <= UINT32_MAX ? (uint32_t)map_get(&reader->text_labels, key << 32 | text) : 0;
    if (known) return known;
    struct value value =
        is_text ? value_string(indexed_text(reading, text)) : value_int((int64_t)fields.of[LABEL_NUMBER]);
    uint32_t attribute =
        dictionary_add_attribute(&reading->batch->dictionary, indexed_text(reading, key), value,
                                 indexed_text(reading, is_text ? 0 : fields.of[LABEL_UNIT]));
    reading->no_memory |= is_text && attribute && !map_put(&reader->text_labels, key << 32 | text, attribute);
    return attribute;
}

/* A label that holds no ID stays a label. */
static bool take_id(struct indexed_reading *reading, struct indexed_labels *labels, struct slice key,
                    uint8_t *id, size_t size) {
    const struct attribute *label = indexed_take_label(reading, labels, key, VALUE_STRING);
    if (!label) return false;
    if (hex_decode(label->value.text, id, size)) return true;
    memset(id, 0, size);
    indexed_add_label(reading, labels, (uint32_t)(label - reading->batch->dictionary.attributes.items));
    return false;
}

static uint32_t take_link(struct indexed_reading *reading, struct indexed_labels *labels) {
    struct link link = {0};
    if (!take_id(reading, labels, SLICE("span_id"), link.span_id, SPAN_ID_SIZE) &&
        !take_id(reading, labels, SLICE("profile_id"), link.span_id, SPAN_ID_SIZE))
        return 0;
    take_id(reading, labels, SLICE("trace_id"), link.trace_id, TRACE_ID_SIZE);
    reading->batch->labels = LABELS_COMPLETE;
    return dictionary_add_link(&reading->batch->dictionary, &link);
}

static void add_rows(struct pprof_reader *reader, struct sample sample, const int64_t *values) {
    for (int i = 0; i < reader->column_count; i++) {
        const struct pprof_column *column = &reader->columns[i];
        int64_t counted = column->counted_by < 0 ? 0 : MAX(0, values[column->counted_by]);
        if (!column->profile || (!values[i] && !counted)) continue;
        sample.value = clamped_multiply(values[i], column->factor);
        sample.count =
            column->counted_by < 0 ? indexed_count(sample.value, column->value_per_count) : counted;
        indexed_add_sample(&reader->base, column->profile, sample);
    }
}

static void read_sample(struct pprof_reader *reader, struct slice bytes) {
    struct indexed_reading *reading = &reader->base;
    struct indexed_labels labels;
    int64_t values[PPROF_MOST_SAMPLE_TYPES] = {0};
    size_t value_count = labels.count = 0;
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(SAMPLE_LABELS, WIRE_BYTES))
            indexed_add_label(reading, &labels, read_label(reader, field.bytes));
        if (field.tag >> 3 > SAMPLE_VALUES) continue;
        struct cursor numbers = indexed_numbers(&field);
        while (cursor_left(&numbers)) {
            uint64_t number = wire_varint(&numbers);
            if (field.tag >> 3 == SAMPLE_LOCATIONS)
                indexed_push_frames(reading, resolve(reader, &reader->locations, number, read_location));
            else
                values[value_count++ % PPROF_MOST_SAMPLE_TYPES] = (int64_t)number;
        }
        indexed_end(reading, &numbers);
    }
    indexed_end(reading, &in);
    if (value_count != (size_t)reader->column_count)
        indexed_fail(reading, "a sample does not have one value for each sample type");
    struct sample sample = {.stack = indexed_take_stack(reading)};
    sample.link = take_link(reading, &labels);
    sample.thread = indexed_take_thread(reading, &labels);
    sample.attributes = indexed_list(reading, &labels);
    add_rows(reader, sample, values);
}

static bool string_is(const struct pprof_reader *reader, uint32_t string, const char *text) {
    return slice_is(dictionary_string(&reader->base.batch->dictionary, string), text);
}

/* Pyroscope calls both kinds of waiting `delay`. Go's own profiles of that name have another period type, and
 * stay as they are. */
static void name_delay(struct pprof_reader *reader, struct profile_type *type) {
    if (!string_is(reader, type->type, "delay") || !string_is(reader, type->unit, "nanoseconds")) return;
    for (enum profile_kind kind = PROFILE_LOCK; kind <= PROFILE_PARK; kind++) {
        const struct profile_kind_info *info = profile_kind_info(kind);
        if (string_is(reader, type->period_type ? type->period_type : type->family, info->family))
            type->type = dictionary_add_string(&reader->base.batch->dictionary, slice_of(info->type));
    }
}

static void pair_with_counts(struct pprof_reader *reader, struct pprof_column *column) {
    const char *count_type = profile_kind_info(column->type.kind)->count_type;
    /* In Pyroscope this column is a profile type of its own, which must come out again. */
    if (column->type.family && strcmp(count_type, "samples") == 0) return;
    for (int i = 0; *count_type && i < reader->column_count; i++) {
        struct pprof_column *other = &reader->columns[i];
        if (other == column || other->is_counts || !string_is(reader, other->type.type, count_type) ||
            !string_is(reader, other->type.unit, "count"))
            continue;
        column->counted_by = i;
        other->is_counts = true;
        return;
    }
}

static void add_profiles(struct pprof_reader *reader, int64_t period) {
    struct pprof_column *columns = reader->columns, *end = columns + reader->column_count;
    for (struct pprof_column *column = columns; column < end; column++) {
        struct profile_type *type = &column->type;
        name_delay(reader, type);
        type->kind = indexed_kind(&reader->base, type);
        if (type->kind == PROFILE_OTHER && !type->family && column == columns + 1 && end == columns + 2 &&
            string_is(reader, columns->type.type, "samples") && string_is(reader, type->unit, "count"))
            type->kind = PROFILE_CPU_COUNTER;
        pair_with_counts(reader, column);
    }
    for (struct pprof_column *column = columns; column < end; column++) {
        column->profile = column->is_counts ? NULL : batch_add_profile(reader->base.batch, column->type);
        if (!column->profile) continue;
        column->profile->period = MAX(0, period);
        column->value_per_count = indexed_value_per_count(&reader->base, column->profile);
    }
}

static void index_tables(struct pprof_reader *reader, struct slice bytes) {
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; !reader->base.fault && wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(MAPPINGS, WIRE_BYTES)) add_entry(reader, &reader->mappings, field.bytes);
        if (field.tag == WIRE_TAG(LOCATIONS, WIRE_BYTES)) add_entry(reader, &reader->locations, field.bytes);
        if (field.tag == WIRE_TAG(FUNCTIONS, WIRE_BYTES)) add_entry(reader, &reader->functions, field.bytes);
        if (field.tag != WIRE_TAG(STRINGS, WIRE_BYTES)) continue;
        if (!reader->base.strings.entries.count && field.bytes.size)
            indexed_fail(&reader->base, "its first string is not empty");
        indexed_add_entry(&reader->base, &reader->base.strings, field.bytes);
    }
    indexed_end(&reader->base, &in);
}

static void read_header(struct pprof_reader *reader, struct slice bytes,
                        const struct pprof_read_options *options) {
    _Static_assert(PPROF_MOST_SAMPLE_TYPES == 32, "a message names the limit");
    struct indexed_reading *reading = &reader->base;
    struct batch *batch = reading->batch;
    struct profile_type shared = {.family = dictionary_add_string(&batch->dictionary, options->family)};
    struct slice measures[PPROF_MOST_SAMPLE_TYPES];
    int count = 0, times = 0;
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; !reading->fault && wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(TIME, WIRE_VARINT) && field.value && times++)
            indexed_fail(reading, "it is two profiles, joined; give them one at a time");
        if (field.tag == WIRE_TAG(PERIOD_TYPE, WIRE_BYTES))
            indexed_measure(reading, field.bytes, &shared.period_type, &shared.period_unit);
        if (field.tag != WIRE_TAG(SAMPLE_TYPES, WIRE_BYTES)) continue;
        if (count < PPROF_MOST_SAMPLE_TYPES)
            measures[count++] = field.bytes;
        else
            indexed_fail(reading, "it has more sample types than the limit of 32");
    }
    if (!count) indexed_fail(reading, "it has no sample type");
    /* Pyroscope's type IDs hold the units, so what is relayed for it keeps its own. */
    bool keeps_units = options->family.size;
    int64_t period_factor = keeps_units ? 1 : unit_make_base(&batch->dictionary, &shared.period_unit);
    for (int i = 0; i < count; i++) {
        struct pprof_column *column = &reader->columns[reader->column_count++];
        *column = (struct pprof_column){.type = shared, .counted_by = -1};
        indexed_measure(reading, measures[i], &column->type.type, &column->type.unit);
        column->factor = keeps_units ? 1 : unit_make_base(&batch->dictionary, &column->type.unit);
    }
    struct numbers fields = numbers_in(reading, bytes);
    int64_t time_ns = (int64_t)fields.of[TIME], duration_ns = MAX(0, (int64_t)fields.of[DURATION]);
    batch->start_ns = time_ns > 0 ? time_ns : options->start_ns;
    batch->end_ns = time_ns > 0 || duration_ns ? clamped_add(batch->start_ns, duration_ns) : options->end_ns;
    add_profiles(reader, clamped_multiply((int64_t)fields.of[PERIOD], period_factor));
}

/* Our writer marks a lower bound with a comment, which is about the file's one profile. */
static void read_comments(struct indexed_reading *reading, const struct wire_field *field) {
    struct cursor positions = indexed_numbers(field);
    while (cursor_left(&positions) && !reading->fault) {
        struct slice comment = indexed_text(reading, wire_varint(&positions));
        if (slice_find(comment, SLICE(" is a lower bound: ")) == SLICE_NOT_FOUND) continue;
        VECTOR_EACH(profile, &reading->batch->profiles) {
            enum profile_kind kind = (*profile)->type.kind;
            if (kind != PROFILE_CPU_COUNTER && kind != PROFILE_OTHER)
                reading->batch->lower_bounds |= PROFILE_KIND_BIT(kind);
        }
    }
}

static void free_table(struct id_table *ids) {
    VECTOR_FREE(&ids->table.entries);
    map_free(&ids->positions);
}

bool pprof_read(struct slice bytes, const struct pprof_read_options *options, struct batch **batch,
                struct error *err) {
    static const struct pprof_read_options defaults;
    struct pprof_reader reader = {0};
    indexed_init(&reader.base, bytes.size);
    if (indexed_new_batch(&reader.base)) {
        index_tables(&reader, bytes);
        read_header(&reader, bytes, options ? options : &defaults);
    }
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; !reader.base.fault && wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(SAMPLES, WIRE_BYTES)) read_sample(&reader, field.bytes);
        if (field.tag >> 3 == COMMENTS) read_comments(&reader.base, &field);
    }
    bool ok = indexed_check(&reader.base, err) || error_wrap(err, "cannot read the pprof");
    *batch = ok ? batch_retain(reader.base.batch) : NULL;
    indexed_free(&reader.base);
    free_table(&reader.mappings);
    free_table(&reader.locations);
    free_table(&reader.functions);
    map_free(&reader.text_labels);
    return ok;
}

bool pprof_looks_like(struct slice bytes) {
    size_t types = 0, strings = 0;
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        types += field.tag == WIRE_TAG(SAMPLE_TYPES, WIRE_BYTES);
        if (field.tag == WIRE_TAG(STRINGS, WIRE_BYTES) && !strings++ && field.bytes.size) return false;
    }
    return !in.failed && types && strings;
}
