#include "formats/otlp/profiles_read.h"

#include "formats/otlp/attributes.h"
#include "formats/otlp/profiles_shape.h"
#include "formats/otlp/shape.h"
#include "formats/otlp/tables.h"
#include "formats/otlp/traces.h"
#include "model/units.h"

#define FIRST_TAG                                                                                            \
    WIRE_TAG(1, WIRE_BYTES) /* A request's groups, a group's resource, and the scope itself.                 \
                             */
#define SECOND_TAG                                                                                           \
    WIRE_TAG(2, WIRE_BYTES) /* The dictionary, a group's scopes, their profiles, and samples. */

enum { RESOURCE_ATTRIBUTES = 1, SCOPE_ATTRIBUTES = 3, SAMPLE_STACK = 1, SAMPLE_TIMESTAMPS = 5 };
enum { PROFILE_TIME = 3, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD, PROFILE_ATTRIBUTES = 11 };

static const struct sample_numbers {
    uint32_t attributes, link, values;
} sample_numbers[] = {[OTLP_NUMBERING_CURRENT] = {2, 3, 4}, [OTLP_NUMBERING_OLDER] = {3, 4, 2}};

struct otlp_profiles_reader {
    struct otlp_tables tables;
    struct numbering_guess guess;
    struct buffer expanded;
    VECTOR(int64_t) values, times; /* Of the sample being read. */
    struct slice service;          /* Of the resource being read. */
    bool keeps_units;
    size_t rejected;
    struct error first_fault;
};

static void read_values(struct otlp_profiles_reader *reader, const struct wire_field *field) {
    struct cursor in = indexed_numbers(field);
    while (cursor_left(&in)) {
        int64_t value = (int64_t)wire_varint(&in);
        reader->tables.base.no_memory |= !VECTOR_PUSH(&reader->values, value);
    }
    indexed_end(&reader->tables.base, &in);
}

static void read_times(struct otlp_profiles_reader *reader, const struct wire_field *field) {
    struct cursor in =
        cursor_over((field->tag & 7) == WIRE_FIXED64 ? slice_from(&field->value, 8) : field->bytes);
    while (cursor_left(&in)) {
        uint64_t time_ns = cursor_little_endian(&in, 8);
        reader->tables.base.no_memory |= !VECTOR_PUSH(&reader->times, (int64_t)MIN(time_ns, INT64_MAX));
    }
    indexed_end(&reader->tables.base, &in);
}

/* One row for each timestamp; with none, one for all the values. */
static void add_rows(struct otlp_profiles_reader *reader, struct profile *profile, struct sample row,
                     int64_t value_per_count) {
    struct indexed_reading *reading = &reader->tables.base;
    size_t values = reader->values.count, times = reader->times.count;
    if (!values && !times) indexed_fail(reading, "a sample has neither values nor timestamps");
    if (values && times && values != times)
        indexed_fail(reading, "a sample's values and timestamps differ in number");
    for (size_t i = 0; !reading->fault && i < times; i++) {
        row.time_ns = reader->times.items[i];
        row.value = values ? reader->values.items[i] : 1;
        row.count = indexed_count(row.value, value_per_count);
        indexed_add_sample(reading, profile, row);
    }
    if (times) return;
    VECTOR_EACH(value, &reader->values) {
        row.value = clamped_add(row.value, *value);
        row.count = clamped_add(row.count, indexed_count(*value, value_per_count));
    }
    indexed_add_sample(reading, profile, row);
}

/* Our own writer may repeat the resource's service on each sample. */
static void drop_repeated_service(struct otlp_profiles_reader *reader, struct indexed_labels *labels) {
    struct indexed_reading *reading = &reader->tables.base;
    const struct attribute *service =
        indexed_take_label(reading, labels, SLICE("service.name"), VALUE_STRING);
    if (service && !slice_equal(service->value.text, reader->service))
        indexed_add_label(reading, labels, (uint32_t)(service - reading->batch->dictionary.attributes.items));
}

static void read_sample(struct otlp_profiles_reader *reader, struct slice bytes, struct profile *profile,
                        int64_t value_per_count) {
    struct otlp_tables *tables = &reader->tables;
    const struct sample_numbers *numbers = &sample_numbers[reader->guess.numbering];
    struct sample row = {0};
    struct indexed_labels labels;
    labels.count = reader->values.count = reader->times.count = 0;
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        uint32_t number = field.tag >> 3;
        if ((number == SAMPLE_STACK || number == numbers->link) && (field.tag & 7) != WIRE_VARINT)
            cursor_fail(&in);
        if (number == SAMPLE_STACK) row.stack = otlp_tables_stack(tables, field.value);
        if (number == numbers->attributes) otlp_tables_labels(tables, &field, &labels);
        if (number == numbers->link) row.link = otlp_tables_link(tables, field.value);
        if (number == numbers->values) read_values(reader, &field);
        if (number == SAMPLE_TIMESTAMPS) read_times(reader, &field);
    }
    indexed_end(&tables->base, &in);
    if (row.link) tables->base.batch->labels = LABELS_COMPLETE;
    row.thread = indexed_take_thread(&tables->base, &labels);
    if (!profile->type.scope) drop_repeated_service(reader, &labels);
    row.attributes = indexed_list(&tables->base, &labels);
    add_rows(reader, profile, row, value_per_count);
}

/* Takes back the period type that our own writer gave a profile that had none. */
static void forget_assumed_period(const struct dictionary *dictionary, struct profile *heading) {
    struct profile_type *type = &heading->type;
    if (heading->period != OTLP_ASSUMED_PERIOD || type->period_type != type->type ||
        !slice_is(dictionary_string(dictionary, type->period_unit), OTLP_ASSUMED_PERIOD_UNIT))
        return;
    heading->period = 0;
    type->period_type = type->period_unit = 0;
}

/* All but the samples. */
static struct profile read_heading(struct otlp_profiles_reader *reader, struct slice bytes, uint32_t scope,
                                   bool *is_lower_bound) {
    struct indexed_reading *reading = &reader->tables.base;
    struct profile heading = {.type.scope = scope};
    struct profile_type *type = &heading.type;
    int64_t duration_ns = 0;
    struct indexed_labels labels;
    labels.count = 0;
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        int64_t number = (int64_t)MIN(field.value, INT64_MAX);
        if (field.tag == FIRST_TAG) indexed_measure(reading, field.bytes, &type->type, &type->unit);
        if (field.tag == WIRE_TAG(PROFILE_PERIOD_TYPE, WIRE_BYTES))
            indexed_measure(reading, field.bytes, &type->period_type, &type->period_unit);
        if (field.tag >> 3 == PROFILE_TIME) heading.start_ns = number;
        if (field.tag >> 3 == PROFILE_DURATION) duration_ns = number;
        if (field.tag >> 3 == PROFILE_PERIOD) heading.period = MAX(0, (int64_t)field.value);
        if (field.tag >> 3 == (uint32_t)PROFILE_ATTRIBUTES + reader->guess.before_1_9)
            otlp_tables_labels(&reader->tables, &field, &labels);
    }
    indexed_end(reading, &in);
    heading.end_ns = clamped_add(heading.start_ns, duration_ns);
    type->kind = indexed_kind(reading, type);
    forget_assumed_period(&reading->batch->dictionary, &heading);
    const struct attribute *bound =
        indexed_take_label(reading, &labels, SLICE(ATTRIBUTE_LOWER_BOUND), VALUE_BOOL);
    *is_lower_bound = bound && bound->value.integer;
    type->attributes = indexed_list(reading, &labels);
    return heading;
}

/* False if the whole request must fail. */
static bool reject_if_faulty(struct otlp_profiles_reader *reader, size_t profiles, struct error *err) {
    if (indexed_check(&reader->tables.base, err)) return true;
    if (err->kind != ERROR_INPUT) return false;
    if (!reader->rejected) reader->first_fault = *err;
    reader->rejected += profiles;
    reader->tables.base.fault = NULL;
    return true;
}

static bool read_profile(struct otlp_profiles_reader *reader, struct slice bytes, uint32_t scope,
                         struct error *err) {
    struct indexed_reading *reading = &reader->tables.base;
    _Static_assert(OTLP_MOST_PROFILES == 1024, "the message names the limit");
    if (reading->batch->profiles.count == OTLP_MOST_PROFILES)
        indexed_fail(reading, "one resource has more profiles than the limit of 1024");
    bool is_lower_bound;
    struct profile draft = read_heading(reader, bytes, scope, &is_lower_bound);
    int64_t value_per_count = indexed_value_per_count(reading, &draft);
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; !reading->fault && wire_next(&in, &field);)
        if (field.tag == SECOND_TAG) read_sample(reader, field.bytes, &draft, value_per_count);
    bool keep = !reading->fault && draft.samples.count &&
                indexed_spend(reading, sizeof draft + VECTOR_BYTES(&draft.samples) -
                                           draft.samples.count * sizeof(struct sample));
    struct profile *profile = keep ? batch_add_profile(reading->batch, draft.type) : NULL;
    if (profile) {
        *profile = draft;
        if (!reader->keeps_units) profile_use_base_units(&reading->batch->dictionary, profile);
        if (is_lower_bound) reading->batch->lower_bounds |= PROFILE_KIND_BIT(profile->type.kind);
        batch_widen_window(reading->batch, draft.start_ns, draft.end_ns);
    } else {
        VECTOR_FREE(&draft.samples);
    }
    return reject_if_faulty(reader, 1, err);
}

static size_t count_members(struct indexed_reading *reading, struct slice message, int levels) {
    size_t count = 0;
    struct cursor in = cursor_over(message);
    for (struct wire_field field; wire_next(&in, &field);)
        if (field.tag == SECOND_TAG)
            count += levels > 1 ? count_members(reading, field.bytes, levels - 1) : 1;
    indexed_end(reading, &in);
    return count;
}

static bool read_scope(struct otlp_profiles_reader *reader, struct slice bytes, struct error *err) {
    struct indexed_reading *reading = &reader->tables.base;
    const char *fault = otlp_shape_fault(SHAPE_SCOPE_GROUP, bytes);
    reader->expanded.size = 0;
    if (fault)
        indexed_fail(reading, fault);
    else
        otlp_tables_expand(&reader->tables, otlp_field_bytes(bytes, 1), SCOPE_ATTRIBUTES, &reader->expanded);
    if (reading->fault) return reject_if_faulty(reader, count_members(reading, bytes, 1), err);

    struct value encoded = {.kind = VALUE_ENCODED, .text = buffer_slice(&reader->expanded)};
    bool is_ours = slice_is(otlp_scope_name(bytes), "profgate");
    uint32_t scope =
        is_ours ? 0
                : dictionary_add_attribute(&reading->batch->dictionary, SLICE("scope"), encoded, SLICE(""));
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);)
        if (field.tag == SECOND_TAG && !read_profile(reader, field.bytes, scope, err)) return false;
    return true;
}

/* NULL after a fault, which the reading keeps. */
static struct resource *read_resource(struct otlp_profiles_reader *reader, struct slice group) {
    struct indexed_reading *reading = &reader->tables.base;
    struct buffer *plain = &reader->expanded;
    plain->size = 0;
    struct cursor in = cursor_over(group);
    for (struct wire_field field; wire_next(&in, &field);) {
        const char *fault = field.tag == FIRST_TAG ? otlp_shape_fault(SHAPE_RESOURCE, field.bytes) : NULL;
        if (fault) {
            indexed_fail(reading, fault);
        } else if (field.tag == FIRST_TAG) {
            size_t start = wire_begin(plain, 1);
            otlp_tables_expand(&reader->tables, field.bytes, RESOURCE_ATTRIBUTES, plain);
            wire_end(plain, start);
        } else if (field.tag != SECOND_TAG) {
            buffer_append(plain, field.whole);
        }
    }
    struct error why;
    struct resource *resource = reading->fault ? NULL : otlp_resource_read(buffer_slice(plain), &why);
    reading->no_memory |= plain->failed || (!resource && !reading->fault && why.kind == ERROR_SYSTEM);
    if (!resource)
        indexed_fail(reading, "its resource is malformed, or has more attributes than the limit of 1024");
    _Static_assert(RESOURCE_MOST_ATTRIBUTES == 1024, "the message names the limit");
    return resource;
}

static bool read_group(struct otlp_profiles_reader *reader, struct slice group,
                       struct otlp_profiles *profiles, struct error *err) {
    struct indexed_reading *reading = &reader->tables.base;
    size_t count = count_members(reading, group, 2);
    if (reading->fault || !count) return indexed_check(reading, err);
    if (!reading->strings.entries.count)
        return error_set(
            err, ERROR_INPUT,
            "it has no dictionary, as in OTLP 1.6 or older; upgrade the sender to OTLP 1.8 or later");
    struct resource *resource = read_resource(reader, group);
    if (!resource) return reject_if_faulty(reader, count, err);

    reader->service = resource_text(resource, "service.name");
    bool ok = indexed_new_batch(reading);
    struct cursor in = cursor_over(group);
    for (struct wire_field field; ok && wire_next(&in, &field);)
        if (field.tag == SECOND_TAG) ok = read_scope(reader, field.bytes, err);
    if (ok && reading->batch->profiles.count) {
        if (VECTOR_PUSH(&profiles->parts, (struct resource_profiles){resource, reading->batch})) {
            resource_retain(resource);
            batch_retain(reading->batch);
        } else {
            reading->no_memory = true;
        }
    }
    ok = indexed_check(reading, err);
    resource_release(resource);
    batch_release(reading->batch);
    reading->batch = NULL;
    return ok;
}

static void drop_parts_from(struct otlp_profiles *profiles, size_t first) {
    while (profiles->parts.count > first) {
        struct resource_profiles *part = &profiles->parts.items[--profiles->parts.count];
        resource_release(part->resource);
        batch_release(part->batch);
    }
}

static bool read_dictionary(struct otlp_profiles_reader *reader, struct slice request, struct error *err) {
    size_t groups = 0, dictionaries = 0;
    struct cursor in = cursor_over(request);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag >> 3 <= 2 && (field.tag & 7) != WIRE_BYTES) cursor_fail(&in);
        groups += field.tag == FIRST_TAG;
        if (field.tag == SECOND_TAG && !dictionaries++) otlp_tables_index(&reader->tables, field.bytes);
    }
    indexed_end(&reader->tables.base, &in);
    if (dictionaries > 1)
        indexed_fail(&reader->tables.base, "it is several requests, joined; give them one at a time");
    if (groups > OTLP_MOST_RESOURCES)
        return error_set(err, ERROR_TOO_LARGE,
                         "it has more resources than the limit of %d; send smaller batches",
                         OTLP_MOST_RESOURCES);
    return indexed_check(&reader->tables.base, err);
}

bool otlp_profiles_read(struct slice request, enum otlp_numbering when_ambiguous,
                        struct otlp_profiles *profiles, struct error *err) {
    struct otlp_profiles_reader reader = {.keeps_units = profiles->keeps_units};
    size_t first = profiles->parts.count;
    indexed_init(&reader.tables.base, request.size);
    bool ok = read_dictionary(&reader, request, err) &&
              otlp_numbering_of(request, reader.tables.attributes.entries.count,
                                reader.tables.links.entries.count, when_ambiguous, &reader.guess, err);
    struct cursor in = cursor_over(request);
    for (struct wire_field field; ok && wire_next(&in, &field);)
        if (field.tag == FIRST_TAG) ok = read_group(&reader, field.bytes, profiles, err);
    otlp_tables_free(&reader.tables);
    buffer_free(&reader.expanded);
    VECTOR_FREE(&reader.values);
    VECTOR_FREE(&reader.times);
    if (!ok) {
        drop_parts_from(profiles, first);
        return error_wrap(err, "cannot read the OTLP profiles request");
    }
    profiles->numbering = reader.guess.numbering;
    profiles->ambiguous = reader.guess.ambiguous;
    profiles->rejected += reader.rejected;
    return !reader.rejected || error_set(err, ERROR_DAMAGED, "%zu profile%s rejected: %s", reader.rejected,
                                         reader.rejected == 1 ? " was" : "s were", reader.first_fault.text);
}

void otlp_profiles_free(struct otlp_profiles *profiles) {
    drop_parts_from(profiles, 0);
    VECTOR_FREE(&profiles->parts);
    *profiles = (struct otlp_profiles){0};
}
