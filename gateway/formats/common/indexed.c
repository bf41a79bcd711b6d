#include "formats/common/indexed.h"

#include "base/text.h"

void indexed_init(struct indexed_reading *reading, size_t input_size) {
    *reading =
        (struct indexed_reading){.allowance = INDEXED_FREE_BYTES + INDEXED_BYTES_PER_BYTE * input_size};
}

void indexed_free(struct indexed_reading *reading) {
    batch_release(reading->batch);
    VECTOR_FREE(&reading->strings.entries);
    VECTOR_FREE(&reading->frames);
    VECTOR_FREE(&reading->lines);
}

uint32_t indexed_fail(struct indexed_reading *reading, const char *fault) {
    if (!reading->fault) reading->fault = fault;
    return 0;
}

static uint32_t run_out_of_memory(struct indexed_reading *reading) {
    reading->no_memory = true;
    return indexed_fail(reading, "out of memory");
}

bool indexed_new_batch(struct indexed_reading *reading) {
    reading->batch_number++;
    reading->lines.count = 0;
    reading->batch = batch_new();
    if (!reading->batch) return run_out_of_memory(reading);
    return indexed_spend(reading, batch_bytes(reading->batch));
}

void indexed_end(struct indexed_reading *reading, const struct cursor *in) {
    if (in->failed) indexed_fail(reading, "its protobuf is malformed or cut short");
}

bool indexed_spend(struct indexed_reading *reading, size_t bytes) {
    reading->too_large |= bytes > reading->allowance;
    if (reading->too_large) return indexed_fail(reading, "too large");
    reading->allowance -= bytes;
    return true;
}

bool indexed_check(const struct indexed_reading *reading, struct error *err) {
    if (reading->no_memory || (reading->batch && reading->batch->dictionary.failed))
        return error_no_memory(err);
    if (reading->too_large)
        return error_set(
            err, ERROR_TOO_LARGE,
            "it would unfold to more than the limit of %d times its size plus %s; send smaller profiles",
            INDEXED_BYTES_PER_BYTE, size_text(INDEXED_FREE_BYTES).text);
    return !reading->fault || error_set(err, ERROR_INPUT, "%s", reading->fault);
}

void indexed_add_entry(struct indexed_reading *reading, struct indexed_table *table, struct slice bytes) {
    if (indexed_spend(reading, sizeof(struct indexed_entry)) &&
        !VECTOR_PUSH(&table->entries, (struct indexed_entry){.bytes = bytes}))
        run_out_of_memory(reading);
}

uint32_t indexed_resolve(struct indexed_reading *reading, struct indexed_table *table, uint64_t position,
                         uint32_t (*read)(struct indexed_reading *reading, struct slice bytes)) {
    if (position >= table->entries.count)
        return position ? indexed_fail(reading, "it names a table entry that is not there")
                        : read(reading, (struct slice){0});
    struct indexed_entry *entry = &table->entries.items[position];
    if (entry->batch_number == reading->batch_number) return entry->result;
    if (reading->fault || !indexed_spend(reading, entry->bytes.size + sizeof *entry)) return 0;
    entry->result = read(reading, entry->bytes);
    if (!reading->fault) entry->batch_number = reading->batch_number;
    return entry->result;
}

static uint32_t read_string(struct indexed_reading *reading, struct slice bytes) {
    return dictionary_add_string(&reading->batch->dictionary, bytes);
}

uint32_t indexed_string(struct indexed_reading *reading, uint64_t position) {
    return indexed_resolve(reading, &reading->strings, position, read_string);
}

struct slice indexed_text(struct indexed_reading *reading, uint64_t position) {
    struct slice text = {0};
    if (position < reading->strings.entries.count)
        text = reading->strings.entries.items[position].bytes;
    else if (position)
        indexed_fail(reading, "it names a string that is not there");
    return indexed_spend(reading, text.size) ? text : (struct slice){0};
}

struct cursor indexed_numbers(const struct wire_field *field) {
    if ((field->tag & 7) == WIRE_BYTES) return cursor_over(field->bytes);
    struct cursor in = cursor_over(field->whole);
    wire_varint(&in);
    if ((field->tag & 7) != WIRE_VARINT) cursor_fail(&in);
    return in;
}

static int32_t line_number(uint64_t value) {
    return value <= INT32_MAX ? (int32_t)value : 0;
}

uint32_t indexed_function(struct indexed_reading *reading, struct slice bytes, uint32_t first_number) {
    struct function function = {0};
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(first_number, WIRE_VARINT))
            function.name = indexed_string(reading, field.value);
        if (field.tag == WIRE_TAG(first_number + 1, WIRE_VARINT))
            function.system_name = indexed_string(reading, field.value);
        if (field.tag == WIRE_TAG(first_number + 2, WIRE_VARINT))
            function.file = indexed_string(reading, field.value);
        if (field.tag == WIRE_TAG(first_number + 3, WIRE_VARINT))
            function.start_line = line_number(field.value);
    }
    indexed_end(reading, &in);
    if (!function.name) function.name = function.system_name;
    if (function.system_name == function.name) function.system_name = 0;
    return dictionary_add_function(&reading->batch->dictionary, &function);
}

/* The eBPF profiler's Java names end in their parameters, which have dots too. */
static uint32_t as_java_method(struct indexed_reading *reading, uint32_t index) {
    struct dictionary *dictionary = &reading->batch->dictionary;
    struct function function = dictionary->functions.items[index];
    struct slice name = dictionary_string(dictionary, function.name);
    if (!indexed_spend(reading, name.size / 8)) return 0;
    if (slice_ends_with(name, SLICE(")"))) name = slice_head(name, slice_find_last(name, '('));
    size_t dot = slice_find_last(name, '.');
    function.class_size = dot == SLICE_NOT_FOUND ? 0 : (uint32_t)dot;
    return dictionary_add_function(dictionary, &function);
}

static void push_line(struct indexed_reading *reading, struct location place) {
    if (!indexed_spend(reading, sizeof place)) return;
    if (frame_kind_is_java(place.kind)) place.function = as_java_method(reading, place.function);
    uint32_t frame = dictionary_add_location(&reading->batch->dictionary, &place);
    if (!VECTOR_PUSH(&reading->lines, frame)) run_out_of_memory(reading);
}

uint32_t indexed_lines(struct indexed_reading *reading, struct slice location, uint32_t number,
                       struct location place,
                       uint32_t (*function_of)(struct indexed_reading *reading, uint64_t reference)) {
    size_t first = reading->lines.count;
    if (first > UINT32_MAX || !VECTOR_PUSH(&reading->lines, 0)) return run_out_of_memory(reading);
    bool pending = false;
    struct cursor lines = cursor_over(location);
    for (struct wire_field line; wire_next(&lines, &line);) {
        if (line.tag != WIRE_TAG(number, WIRE_BYTES)) continue;
        place.continues = 1;
        if (pending) push_line(reading, place);
        pending = true;
        place.function = 0;
        place.line = 0;
        struct cursor in = cursor_over(line.bytes);
        for (struct wire_field field; wire_next(&in, &field);) {
            if (field.tag == WIRE_TAG(1, WIRE_VARINT)) place.function = function_of(reading, field.value);
            if (field.tag == WIRE_TAG(2, WIRE_VARINT)) place.line = line_number(field.value);
        }
        indexed_end(reading, &in);
    }
    place.continues = 0;
    push_line(reading, place);
    reading->lines.items[first] = (uint32_t)(reading->lines.count - first - 1);
    return (uint32_t)first;
}

void indexed_push_frames(struct indexed_reading *reading, uint32_t lines) {
    if (reading->fault) return;
    const uint32_t *run = &reading->lines.items[lines];
    if (!indexed_spend(reading, run[0] * sizeof *run)) return;
    if (!VECTOR_RESERVE(&reading->frames, run[0])) {
        run_out_of_memory(reading);
        return;
    }
    for (uint32_t i = 1; i <= run[0]; i++) reading->frames.items[reading->frames.count++] = run[i];
}

uint32_t indexed_take_stack(struct indexed_reading *reading) {
    size_t depth = reading->frames.count;
    reading->frames.count = 0;
    return dictionary_add_stack(&reading->batch->dictionary, reading->frames.items, depth);
}

void indexed_add_label(struct indexed_reading *reading, struct indexed_labels *labels, uint32_t attribute) {
    _Static_assert(COUNT_OF(labels->items) == 256, "the message names the limit");
    if (labels->count == COUNT_OF(labels->items))
        indexed_fail(reading, "one item has more attributes than the limit of 256");
    else if (attribute)
        labels->items[labels->count++] = attribute;
}

const struct attribute *indexed_take_label(struct indexed_reading *reading, struct indexed_labels *labels,
                                           struct slice key, enum value_kind kind) {
    const struct dictionary *dictionary = &reading->batch->dictionary;
    for (size_t i = 0; i < labels->count; i++) {
        const struct attribute *label = &dictionary->attributes.items[labels->items[i]];
        if (label->value.kind != kind || !slice_equal(dictionary_string(dictionary, label->key), key))
            continue;
        memmove(&labels->items[i], &labels->items[i + 1], (--labels->count - i) * sizeof *labels->items);
        return label;
    }
    return NULL;
}

uint32_t indexed_take_thread(struct indexed_reading *reading, struct indexed_labels *labels) {
    const struct attribute *name =
        indexed_take_label(reading, labels, SLICE(ATTRIBUTE_THREAD_NAME), VALUE_STRING);
    const struct attribute *id = indexed_take_label(reading, labels, SLICE(ATTRIBUTE_THREAD_ID), VALUE_INT);
    struct thread thread = {.name = name ? name->string : 0, .java_id = id ? id->value.integer : 0};
    return name || id ? dictionary_add_thread(&reading->batch->dictionary, &thread) : 0;
}

uint32_t indexed_list(struct indexed_reading *reading, const struct indexed_labels *labels) {
    return dictionary_add_attribute_list(&reading->batch->dictionary, labels->items, labels->count);
}

void indexed_measure(struct indexed_reading *reading, struct slice bytes, uint32_t *type, uint32_t *unit) {
    struct cursor in = cursor_over(bytes);
    for (struct wire_field field; wire_next(&in, &field);) {
        if (field.tag == WIRE_TAG(1, WIRE_VARINT)) *type = indexed_string(reading, field.value);
        if (field.tag == WIRE_TAG(2, WIRE_VARINT)) *unit = indexed_string(reading, field.value);
    }
    indexed_end(reading, &in);
}

enum profile_kind indexed_kind(const struct indexed_reading *reading, const struct profile_type *type) {
    const struct dictionary *dictionary = &reading->batch->dictionary;
    return profile_kind_of_type(dictionary_string(dictionary, type->type),
                                dictionary_string(dictionary, type->unit));
}

int64_t indexed_value_per_count(const struct indexed_reading *reading, const struct profile *profile) {
    const struct profile_type *type = &profile->type;
    if (type->type == type->period_type && type->unit == type->period_unit && profile->period > 0)
        return profile->period;
    return slice_is(dictionary_string(&reading->batch->dictionary, type->unit), "count");
}

int64_t indexed_count(int64_t value, int64_t value_per_count) {
    return value_per_count ? MAX(1, clamped_add(value, value_per_count / 2) / value_per_count) : 1;
}

void indexed_add_sample(struct indexed_reading *reading, struct profile *profile, struct sample sample) {
    if (!reading->fault && indexed_spend(reading, sizeof sample))
        batch_add_sample(reading->batch, profile, sample);
}
