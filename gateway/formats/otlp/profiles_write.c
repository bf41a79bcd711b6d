#include "formats/otlp/profiles_write.h"

#include "formats/common/groups.h"
#include "formats/otlp/profiles_encoder.h"

enum { REQUEST_RESOURCE_PROFILES = 1, REQUEST_DICTIONARY };
enum { RESOURCE_SCOPE_PROFILES = 2 };
enum { SCOPE_SCOPE = 1, SCOPE_PROFILE };
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_TIME,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_ATTRIBUTES = 11
};
enum { SAMPLE_STACK = 1, SAMPLE_ATTRIBUTES, SAMPLE_LINK, SAMPLE_VALUES, SAMPLE_TIMESTAMPS };
enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT };

#define ROWS_A_STACK_WHEN_IDLE 16

/* With times, a group's `count` is that of its rows, and its `value` the bytes of their values as varints.
 * Once the group is written, they become the offsets in the output of its next timestamp and value. */
struct grouped_rows {
    struct sample_rows rows;
    struct groups groups;
    uint32_t *group_of; /* By row. */
    int64_t first_ns, last_ns;
    bool has_one_value; /* All rows weigh the same, as samples of time do. */
};

static bool gather(struct grouped_rows *grouped) {
    if (!grouped->group_of || !groups_expect(&grouped->groups, grouped->rows.count)) return false;
    int64_t first_ns = INT64_MAX, last_ns = INT64_MIN;
    uint32_t *group_of = grouped->group_of;
    int64_t differences = 0;
    for (const struct sample *sample = grouped->rows.items, *end = sample + grouped->rows.count;
         sample != end; sample++) {
        uint32_t found = groups_find(&grouped->groups, (struct group_key){sample->stack, sample->thread,
                                                                          sample->link, sample->attributes});
        if (!found) return false;
        struct group *group = &grouped->groups.list.items[found - 1];
        group->count++;
        *group_of++ = found - 1;
        differences |= sample->value ^ grouped->rows.items[0].value;
        first_ns = MIN(first_ns, sample->time_ns);
        last_ns = MAX(last_ns, sample->time_ns);
    }
    grouped->first_ns = first_ns;
    grouped->last_ns = last_ns;
    grouped->has_one_value = !differences;
    return true;
}

/* All but the values and the timestamps. */
static ALWAYS_INLINE uint8_t *put_sample_head(struct otlp_encoder *encoder, struct group_key key,
                                              uint8_t *at) {
    at = wire_put_small_number(at, SAMPLE_STACK, number_of(&encoder->stacks, key.stack));
    at = otlp_encoder_put_attributes(encoder, at, SAMPLE_ATTRIBUTES, key.attributes, key.thread);
    return key.link ? wire_put_number(at, SAMPLE_LINK, number_of(&encoder->links, key.link)) : at;
}

static uint8_t *reserve_sample(const struct otlp_encoder *encoder, struct group_key key, size_t data_size,
                               struct buffer *out) {
    return buffer_reserve(out, 64 + otlp_attributes_room(encoder, key.attributes) + data_size);
}

/* Each group's sum is its one value. */
static void write_sums(struct otlp_encoder *encoder, struct grouped_rows *grouped, struct buffer *out) {
    for (size_t i = 0; i < grouped->rows.count; i++) {
        struct group *group = &grouped->groups.list.items[grouped->group_of[i]];
        group->value = clamped_add(group->value, grouped->rows.items[i].value);
    }
    VECTOR_EACH(group, &grouped->groups.list) {
        uint8_t *at = reserve_sample(encoder, group->key, 0, out);
        if (!at) return;
        struct sized_field sample = open_sized_field(at, PROFILE_SAMPLE, 0);
        at = wire_open_short(put_sample_head(encoder, group->key, sample.content), SAMPLE_VALUES);
        at = wire_close_short(at, wire_put_varint(at, (uint64_t)group->value));
        buffer_end_at(out, close_sized_field(sample, at));
    }
}

/* Leaves a gap for the timestamps, and one for the values unless all are the varint in the word at `value`.
 */
static ALWAYS_INLINE void write_timed_group(struct otlp_encoder *encoder, struct group *group,
                                            const uint8_t *value, size_t value_size, struct buffer *out) {
    size_t value_bytes = value ? (size_t)group->count * value_size : (size_t)group->value,
           time_bytes = (size_t)group->count * sizeof(int64_t);
    size_t data_size =
        2 + wire_varint_size(value_bytes) + value_bytes + wire_varint_size(time_bytes) + time_bytes;
    uint8_t *start = reserve_sample(encoder, group->key, data_size, out);
    if (!start) return;
    /* Most need one byte for their size, so that is what is kept. */
    size_t head_size = (size_t)(put_sample_head(encoder, group->key, start + 2) - (start + 2)),
           size = head_size + data_size;
    if (size >= 128) memmove(start + 1 + wire_varint_size(size), start + 2, head_size);
    uint8_t *at =
        wire_put_header(wire_put_header(start, PROFILE_SAMPLE, size) + head_size, SAMPLE_VALUES, value_bytes);
    group->value = at - out->data;
    for (size_t i = 0; value && i < value_bytes; i += value_size) memcpy(at + i, value, sizeof(uint64_t));
    at = wire_put_header(at + value_bytes, SAMPLE_TIMESTAMPS, time_bytes);
    group->count = at - out->data;
    buffer_end_at(out, at + time_bytes);
}

static void write_timed(struct otlp_encoder *encoder, struct grouped_rows *grouped, struct buffer *out) {
    uint8_t value[WIRE_LONGEST_VARINT] = {0};
    size_t value_size = (size_t)(wire_put_varint(value, (uint64_t)grouped->rows.items[0].value) - value);
    const bool repeats_value = grouped->has_one_value && value_size <= sizeof(uint64_t);
    for (size_t i = 0; !repeats_value && i < grouped->rows.count; i++)
        grouped->groups.list.items[grouped->group_of[i]].value +=
            (int64_t)wire_varint_size((uint64_t)grouped->rows.items[i].value);
    VECTOR_EACH(group, &grouped->groups.list)
        write_timed_group(encoder, group, repeats_value ? value : NULL, value_size, out);
    if (out->failed) return;
    uint8_t *bytes = out->data;
    struct group *groups = grouped->groups.list.items;
    const uint32_t *group_of = grouped->group_of;
    for (const struct sample *sample = grouped->rows.items, *end = sample + grouped->rows.count;
         sample != end; sample++) {
        struct group *group = &groups[*group_of++];
        int64_t time_at = group->count;
        group->count += sizeof sample->time_ns;
        memcpy(bytes + time_at, &sample->time_ns, sizeof sample->time_ns);
        if (!repeats_value)
            group->value = wire_put_varint(bytes + group->value, (uint64_t)sample->value) - bytes;
    }
}

static void write_value_type(struct otlp_encoder *encoder, uint32_t number, uint32_t name, uint32_t unit,
                             struct buffer *out) {
    size_t start = wire_begin(out, number);
    if (name) wire_write_varint(out, VALUE_TYPE_NAME, otlp_encoder_string(encoder, name));
    if (unit) wire_write_varint(out, VALUE_TYPE_UNIT, otlp_encoder_string(encoder, unit));
    wire_end(out, start);
}

static bool write_profile(struct otlp_encoder *encoder, const struct profile *profile,
                          struct sample_rows rows, struct buffer *out) {
    struct grouped_rows grouped = {.rows = rows, .group_of = malloc(rows.count * sizeof(uint32_t))};
    if (rows.count > dictionary_stack_count(encoder->dictionary) * ROWS_A_STACK_WHEN_IDLE)
        grouped.groups.by_thread = ARENA_NEW(&encoder->arena, uint32_t, encoder->dictionary->threads.count);
    size_t start = wire_begin_large(out, SCOPE_PROFILE);
    write_value_type(encoder, PROFILE_SAMPLE_TYPE, profile->type.type, profile->type.unit, out);
    bool ok = gather(&grouped), timed = grouped.first_ns > 0;
    if (ok) (timed ? write_timed : write_sums)(encoder, &grouped, out);
    /* Timestamps must lie inside the window, and a wait may have begun before its chunk. */
    int64_t start_ns = timed && (profile->start_ns <= 0 || grouped.first_ns < profile->start_ns)
                           ? grouped.first_ns
                           : profile->start_ns;
    int64_t end_ns = timed ? MAX(profile->end_ns, clamped_add(grouped.last_ns, 1)) : profile->end_ns;
    if (start_ns > 0) wire_write_fixed64(out, PROFILE_TIME, (uint64_t)start_ns);
    if (end_ns > start_ns)
        wire_write_varint(out, PROFILE_DURATION, (uint64_t)clamped_subtract(end_ns, start_ns));
    if (profile->type.period_type || profile->type.period_unit)
        write_value_type(encoder, PROFILE_PERIOD_TYPE, profile->type.period_type, profile->type.period_unit,
                         out);
    if (profile->period) wire_write_varint(out, PROFILE_PERIOD, (uint64_t)profile->period);
    uint8_t *at = buffer_reserve(out, otlp_attributes_room(encoder, profile->type.attributes));
    if (at)
        buffer_end_at(
            out, otlp_encoder_put_attributes(encoder, at, PROFILE_ATTRIBUTES, profile->type.attributes, 0));
    wire_end_large(out, start);
    groups_free(&grouped.groups);
    free(grouped.group_of);
    return ok;
}

static size_t begin_scope(const struct dictionary *dictionary, uint32_t scope, struct buffer *out) {
    size_t start = wire_begin_large(out, RESOURCE_SCOPE_PROFILES);
    if (scope) {
        wire_write_bytes(out, SCOPE_SCOPE, dictionary->attributes.items[scope].value.text);
    } else {
        otlp_scope_write(out, SLICE("profgate"), SLICE(PROFGATE_VERSION));
    }
    return start;
}

static bool write_scopes(struct otlp_encoder *encoder, const struct batch *batch, struct sample_range range,
                         struct buffer *out) {
    const struct profile *previous = NULL;
    size_t scope_start = 0;
    VECTOR_EACH(each, &batch->profiles) {
        const struct profile *profile = *each;
        struct sample_rows rows = take_rows(profile, &range);
        if (!rows.count) continue;
        if (!previous || previous->type.scope != profile->type.scope) {
            if (previous) wire_end_large(out, scope_start);
            scope_start = begin_scope(&batch->dictionary, profile->type.scope, out);
        }
        if (!write_profile(encoder, profile, rows, out)) return false;
        previous = profile;
    }
    if (previous) wire_end_large(out, scope_start);
    return true;
}

/* A little too much, so that the output seldom moves as it grows. */
static size_t likely_size(const struct batch *batch) {
    const struct dictionary *dictionary = &batch->dictionary;
    return dictionary->arena.size + 2 * dictionary->stacks.members.count + 32 * dictionary->locations.count +
           24 * batch_sample_rows(batch);
}

bool otlp_profiles_write(const struct resource *resource, const struct batch *batch, struct sample_range rows,
                         struct buffer *out, struct error *err) {
    struct otlp_encoder encoder;
    bool ok = otlp_encoder_init(&encoder, &batch->dictionary);
    if (ok) {
        if (rows.count == SIZE_MAX) buffer_reserve(out, likely_size(batch));
        size_t start = wire_begin_large(out, REQUEST_RESOURCE_PROFILES);
        otlp_resource_write(out, resource);
        ok = write_scopes(&encoder, batch, rows, out);
        wire_end_large(out, start);
        start = wire_begin_large(out, REQUEST_DICTIONARY);
        otlp_encoder_write_tables(&encoder, out);
        wire_end_large(out, start);
    }
    return (otlp_encoder_finish(&encoder) && ok && !out->failed) || error_no_memory(err);
}
