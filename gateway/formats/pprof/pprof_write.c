#include "formats/pprof/pprof_write.h"

#include "base/map.h"
#include "base/text.h"
#include "formats/common/groups.h"
#include "formats/pprof/pprof_encoder.h"

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT
};
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_STRING, LABEL_NUMBER, LABEL_UNIT };
enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT };

enum own_key { KEY_THREAD_NAME, KEY_THREAD_ID, KEY_SPAN_ID, KEY_TRACE_ID, KEY_COUNT };

/* Threads, links and attribute lists each become a set of encoded labels. Equal sets get equal numbers, so
 * samples that differ only in what is not written are added up. */
struct sample_writer {
    struct pprof_encoder encoder;
    const struct batch *batch;
    bool has_counts, has_values;
    uint32_t *thread_sets, *link_sets, *list_sets; /* By index in the dictionary: the set's number plus 1. */
    VECTOR(struct slice) sets;
    struct map set_numbers, id_strings; /* By a seeded hash of their bytes, and compared on a hit. */
    struct buffer labels, text;
    uint32_t own_keys[KEY_COUNT];
};

static uint32_t own_key(struct sample_writer *writer, enum own_key key) {
    static const char *const names[KEY_COUNT] = {ATTRIBUTE_THREAD_NAME, ATTRIBUTE_THREAD_ID, "span_id",
                                                 "trace_id"};
    if (!writer->own_keys[key])
        writer->own_keys[key] = pprof_new_string(&writer->encoder, slice_of(names[key]), 0);
    return writer->own_keys[key];
}

/* For text that the dictionary does not hold. */
static uint32_t made_string(struct sample_writer *writer, struct slice text) {
    struct pprof_encoder *encoder = &writer->encoder;
    uint64_t hash = hash_bytes(text), known = map_get(&writer->id_strings, hash);
    if (known && slice_equal(encoder->strings.items[known].text, text)) return (uint32_t)known;
    uint32_t number = pprof_new_string(encoder, arena_copy(&encoder->arena, text), 0);
    encoder->arena.failed |= !number || !map_put(&writer->id_strings, hash, number);
    return number;
}

static void add_label(struct sample_writer *writer, uint32_t key, uint32_t string, int64_t number,
                      uint32_t unit) {
    uint8_t label[4 * (1 + WIRE_LONGEST_VARINT)];
    uint8_t *at = wire_put_number(wire_put_number(label, LABEL_KEY, key), LABEL_STRING, string);
    at = wire_put_number(wire_put_number(at, LABEL_NUMBER, (uint64_t)number), LABEL_UNIT, unit);
    wire_write_bytes(&writer->labels, SAMPLE_LABEL, slice_from(label, (size_t)(at - label)));
}

static void add_id_label(struct sample_writer *writer, enum own_key key, const uint8_t *id, size_t size) {
    char text[2 * TRACE_ID_SIZE + 1];
    if (id_is_zero(id, size)) return;
    hex_encode(slice_from(id, size), text);
    uint32_t name = own_key(writer, key);
    add_label(writer, name, made_string(writer, slice_from(text, 2 * size)), 0, 0);
}

/* Takes the labels added since the last call. Gives the set's number plus 1. */
static uint32_t finish_set(struct sample_writer *writer) {
    struct slice labels = buffer_slice(&writer->labels);
    writer->labels.size = 0;
    if (!labels.size) return 1;
    uint64_t hash = hash_bytes(labels), known = map_get(&writer->set_numbers, hash);
    if (known && slice_equal(writer->sets.items[known - 1], labels)) return (uint32_t)known;
    bool ok = VECTOR_PUSH(&writer->sets, arena_copy(&writer->encoder.arena, labels)) &&
              map_put(&writer->set_numbers, hash, writer->sets.count);
    writer->encoder.arena.failed |= !ok;
    return ok ? (uint32_t)writer->sets.count : 1;
}

static uint32_t label_thread(struct sample_writer *writer, uint32_t index) {
    const struct thread *thread = &writer->encoder.dictionary->threads.items[index];
    int64_t id = thread->java_id ? thread->java_id : thread->os_id;
    uint32_t name = pprof_string(&writer->encoder, thread->name);
    if (name) add_label(writer, own_key(writer, KEY_THREAD_NAME), name, 0, 0);
    if (id) add_label(writer, own_key(writer, KEY_THREAD_ID), 0, id, 0);
    return writer->thread_sets[index] = finish_set(writer);
}

static uint32_t label_link(struct sample_writer *writer, uint32_t index) {
    const struct link *link = &writer->encoder.dictionary->links.items[index];
    bool by_root = writer->encoder.options->profile_ids && !writer->batch->innermost_profile_ids &&
                   !id_is_zero(link->root_id, SPAN_ID_SIZE);
    add_id_label(writer, KEY_SPAN_ID, by_root ? link->root_id : link->span_id, SPAN_ID_SIZE);
    if (!writer->encoder.options->without_trace_ids)
        add_id_label(writer, KEY_TRACE_ID, link->trace_id, TRACE_ID_SIZE);
    return writer->link_sets[index] = finish_set(writer);
}

/* The label's key, or 0 for an attribute that is not to be written. */
static uint32_t label_key(struct sample_writer *writer, uint32_t key) {
    const struct pprof_options *options = writer->encoder.options;
    if (!options->attribute_keys) return pprof_string(&writer->encoder, key);
    for (size_t i = 0; options->attribute_keys[i]; i++) {
        if (!slice_is(dictionary_string(writer->encoder.dictionary, key), options->attribute_keys[i]))
            continue;
        return options->attribute_labels ? made_string(writer, slice_of(options->attribute_labels[i]))
                                         : pprof_string(&writer->encoder, key);
    }
    return 0;
}

static uint32_t label_list(struct sample_writer *writer, uint32_t list) {
    struct pprof_encoder *encoder = &writer->encoder;
    struct indices members = dictionary_attribute_list(encoder->dictionary, list);
    for (size_t i = 0; i < members.count; i++) {
        const struct attribute *attribute = &encoder->dictionary->attributes.items[members.items[i]];
        uint32_t key = label_key(writer, attribute->key);
        if (!key) continue;
        if (attribute->value.kind == VALUE_STRING) {
            add_label(writer, key, pprof_string(encoder, attribute->string), 0, 0);
        } else if (attribute->value.kind == VALUE_INT) {
            add_label(writer, key, 0, attribute->value.integer, pprof_string(encoder, attribute->unit));
        } else {
            writer->text.size = 0;
            value_append_text(&writer->text, attribute->value);
            add_label(writer, key, made_string(writer, buffer_slice(&writer->text)), 0, 0);
        }
    }
    return writer->list_sets[list] = finish_set(writer);
}

static bool gather(struct sample_writer *writer, struct sample_rows rows, struct groups *groups) {
    const struct pprof_options *options = writer->encoder.options;
    if (!options->threads)
        groups->by_stack =
            ARENA_NEW(&writer->encoder.arena, uint32_t, dictionary_stack_count(writer->encoder.dictionary));
    bool ok = groups_expect(groups, rows.count);
    for (size_t i = 0; ok && i < rows.count; i++) {
        const struct sample *sample = &rows.items[i];
        uint32_t thread = options->threads ? writer->thread_sets[sample->thread] : 1;
        uint32_t link = options->links ? writer->link_sets[sample->link] : 1;
        uint32_t list = options->attributes ? writer->list_sets[sample->attributes] : 1;
        if (UNLIKELY(!thread)) thread = label_thread(writer, sample->thread);
        if (UNLIKELY(!link)) link = label_link(writer, sample->link);
        if (UNLIKELY(!list)) list = label_list(writer, sample->attributes);
        ok = groups_add(groups, (struct group_key){sample->stack, thread - 1, link - 1, list - 1}, sample);
    }
    return ok;
}

static void write_sample(struct sample_writer *writer, const struct group *group) {
    struct pprof_encoder *encoder = &writer->encoder;
    struct indices frames = dictionary_stack(encoder->dictionary, group->key.stack);
    const struct slice *sets = writer->sets.items;
    size_t label_bytes =
        sets[group->key.thread].size + sets[group->key.link].size + sets[group->key.attributes].size;
    uint8_t *at = buffer_reserve(encoder->out, 5 * frames.count + label_bytes + 64);
    if (!at) return;
    bool cut = encoder->options->max_depth && frames.count > encoder->options->max_depth;
    if (cut) frames.count = encoder->options->max_depth - 1;
    encoder->cut_a_stack |= cut;
    size_t stack_bytes = frames.count + frames.count / 2;
    struct sized_field sample = open_sized_field(at, PROFILE_SAMPLE, stack_bytes + label_bytes + 8),
                       locations = open_sized_field(sample.content, SAMPLE_LOCATIONS, stack_bytes);
    at = location_numbering_put(&encoder->locations, frames, locations.content);
    if (cut) *at++ = PPROF_MARKER_LOCATION;
    uint8_t *values = wire_open_short(close_sized_field(locations, at), SAMPLE_VALUES);
    at = writer->has_counts ? wire_put_small(values, (uint64_t)group->count) : values;
    if (writer->has_values) at = wire_put_varint(at, (uint64_t)group->value);
    wire_close_short(values, at);
    const uint32_t labels[] = {group->key.thread, group->key.link, group->key.attributes};
    for (size_t i = 0; label_bytes && i < COUNT_OF(labels); i++)
        if (labels[i]) at = mempcpy(at, sets[labels[i]].data, sets[labels[i]].size);
    buffer_end_at(encoder->out, close_sized_field(sample, at));
}

static void write_value_type(struct sample_writer *writer, uint32_t number, struct slice name,
                             struct slice unit) {
    struct buffer *out = writer->encoder.out;
    size_t start = wire_begin(out, number);
    if (name.size) wire_write_varint(out, VALUE_TYPE_NAME, made_string(writer, name));
    if (unit.size) wire_write_varint(out, VALUE_TYPE_UNIT, made_string(writer, unit));
    wire_end(out, start);
}

static void write_lower_bound(struct sample_writer *writer, const struct profile *profile) {
    writer->text.size = 0;
    buffer_printf(&writer->text, "%.*s is a lower bound: %s",
                  SLICE_ARGS(profile_name(writer->batch, profile)),
                  profile_kind_lower_bound_reason(profile->type.kind));
    wire_write_varint(writer->encoder.out, PROFILE_COMMENT, made_string(writer, buffer_slice(&writer->text)));
}

static void write_heading(struct sample_writer *writer, const struct profile *profile) {
    const struct dictionary *dictionary = writer->encoder.dictionary;
    const struct pprof_options *options = writer->encoder.options;
    struct buffer *out = writer->encoder.out;
    struct slice count_type = slice_of(options->count_type), value_type = slice_of(options->value_type);
    if (!options->count_type && !options->value_type) {
        value_type = dictionary_string(dictionary, profile->type.type);
        count_type = slice_of(profile_kind_info(profile->type.kind)->count_type);
        if (slice_equal(count_type, value_type)) count_type.size = 0;
    }
    writer->has_counts = count_type.size;
    writer->has_values = value_type.size || !count_type.size;
    if (writer->has_counts) write_value_type(writer, PROFILE_SAMPLE_TYPE, count_type, SLICE("count"));
    if (writer->has_values)
        write_value_type(writer, PROFILE_SAMPLE_TYPE, value_type,
                         dictionary_string(dictionary, profile->type.unit));
    if (profile->start_ns)
        wire_write_varint(out, PROFILE_TIME,
                          (uint64_t)clamped_add(profile->start_ns, options->time_shift_ns));
    if (profile->end_ns > profile->start_ns)
        wire_write_varint(out, PROFILE_DURATION,
                          (uint64_t)clamped_subtract(profile->end_ns, profile->start_ns));
    write_value_type(writer, PROFILE_PERIOD_TYPE, dictionary_string(dictionary, profile->type.period_type),
                     dictionary_string(dictionary, profile->type.period_unit));
    if (profile->period) wire_write_varint(out, PROFILE_PERIOD, (uint64_t)profile->period);
    if (profile_is_lower_bound(writer->batch, profile)) write_lower_bound(writer, profile);
}

static bool prepare(struct sample_writer *writer) {
    struct pprof_encoder *encoder = &writer->encoder;
    const struct dictionary *dictionary = encoder->dictionary;
    encoder->string_numbers = ARENA_NEW(&encoder->arena, uint32_t, dictionary->strings.count);
    writer->thread_sets = ARENA_NEW(&encoder->arena, uint32_t, dictionary->threads.count);
    writer->link_sets = ARENA_NEW(&encoder->arena, uint32_t, dictionary->links.count);
    writer->list_sets = ARENA_NEW(&encoder->arena, uint32_t, dictionary->attribute_lists.runs.count);
    pprof_new_string(encoder, SLICE(""), 0);
    return location_numbering_init(&encoder->locations, &encoder->arena, dictionary,
                                   pprof_reserved_locations(encoder)) &&
           VECTOR_PUSH(&writer->sets, SLICE("")) && !encoder->arena.failed;
}

/* So that the output seldom moves as it grows. */
static size_t likely_size(const struct dictionary *dictionary, size_t samples) {
    return 256 + MIN(512 * samples, dictionary->arena.size + 64 * dictionary->locations.count + 96 * samples);
}

bool pprof_write(const struct batch *batch, const struct profile *profile,
                 const struct pprof_options *options, struct buffer *out, size_t *samples,
                 struct error *err) {
    struct sample_writer writer = {
        .encoder = {.dictionary = &batch->dictionary, .options = options, .out = out}, .batch = batch};
    struct pprof_encoder *encoder = &writer.encoder;
    struct groups groups = {0};
    struct sample_range range = options->rows;
    bool ok = prepare(&writer) && gather(&writer, take_rows(profile, &range), &groups);
    if (ok) {
        buffer_reserve(out, likely_size(encoder->dictionary, groups.list.count));
        write_heading(&writer, profile);
        VECTOR_EACH(group, &groups.list) write_sample(&writer, group);
        pprof_write_tables(encoder);
    }
    if (samples) *samples = groups.list.count;
    ok = ok && !out->failed && !encoder->arena.failed && !encoder->locations.failed &&
         !writer.labels.failed && !writer.text.failed;
    groups_free(&groups);
    map_free(&writer.set_numbers);
    map_free(&writer.id_strings);
    buffer_free(&writer.labels);
    buffer_free(&writer.text);
    VECTOR_FREE(&writer.sets);
    VECTOR_FREE(&encoder->strings);
    location_numbering_free(&encoder->locations);
    arena_free(&encoder->arena);
    return ok || error_no_memory(err);
}
