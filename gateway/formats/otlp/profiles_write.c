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

#define ROOM_FOR_A_SAMPLE_HEAD (5 * DICTIONARY_MOST_LIST_ATTRIBUTES + 64)

/* Where a group's next value and timestamp go, as offsets in the output. */
struct gap {
    size_t value, timestamp;
};

struct grouped_rows {
    struct sample_rows rows;
    struct groups groups;
    uint32_t *group_of; /* By row. */
    int64_t first_ns, last_ns;
};

static bool gather(struct grouped_rows *grouped) {
    if (!grouped->group_of || !groups_expect(&grouped->groups, grouped->rows.count)) return false;
    int64_t first_ns = INT64_MAX, last_ns = INT64_MIN;
    for (size_t i = 0; i < grouped->rows.count; i++) {
        const struct sample *sample = &grouped->rows.items[i];
        struct group *group = groups_add(
            &grouped->groups,
            (struct group_key){sample->stack, sample->thread, sample->link, sample->attributes}, sample);
        if (!group) return false;
        group->rows++;
        group->value_bytes += wire_varint_size((uint64_t)sample->value);
        grouped->group_of[i] = (uint32_t)(group - grouped->groups.list.items);
        first_ns = MIN(first_ns, sample->time_ns);
        last_ns = MAX(last_ns, sample->time_ns);
    }
    grouped->first_ns = first_ns;
    grouped->last_ns = last_ns;
    return true;
}

/* With times, it leaves gaps for the values and timestamps. Without, the group's sum is its one value. */
static struct gap write_group(struct otlp_encoder *encoder, const struct group *group, bool timed,
                              struct buffer *out) {
    uint8_t head[ROOM_FOR_A_SAMPLE_HEAD];
    uint8_t *at = wire_put_number(head, SAMPLE_STACK, number_of(&encoder->stacks, group->key.stack));
    at =
        otlp_encoder_put_attributes(encoder, at, SAMPLE_ATTRIBUTES, group->key.attributes, group->key.thread);
    at = wire_put_number(at, SAMPLE_LINK, number_of(&encoder->links, group->key.link));
    size_t value_bytes = timed ? group->value_bytes : wire_varint_size((uint64_t)group->value);
    size_t head_size = (size_t)(wire_put_header(at, SAMPLE_VALUES, value_bytes) - head),
           time_bytes = group->rows * sizeof(int64_t);
    size_t size = head_size + value_bytes + (timed ? 1 + wire_varint_size(time_bytes) + time_bytes : 0);
    at = buffer_reserve(out, size + 2 * WIRE_LONGEST_VARINT);
    if (!at) return (struct gap){0};
    at = mempcpy(wire_put_header(at, PROFILE_SAMPLE, size), head, head_size);
    struct gap gap = {.value = (size_t)(at - out->data)};
    at = timed ? wire_put_header(at + value_bytes, SAMPLE_TIMESTAMPS, time_bytes)
               : wire_put_varint(at, (uint64_t)group->value);
    gap.timestamp = (size_t)(at - out->data);
    out->size = gap.timestamp + (timed ? time_bytes : 0);
    return gap;
}

static bool write_samples(struct otlp_encoder *encoder, const struct grouped_rows *grouped, bool timed,
                          struct buffer *out) {
    struct gap *gaps = malloc((grouped->groups.list.count + 1) * sizeof *gaps);
    for (size_t i = 0; gaps && i < grouped->groups.list.count; i++)
        gaps[i] = write_group(encoder, &grouped->groups.list.items[i], timed, out);
    bool ok = gaps && !out->failed;
    uint8_t *bytes = out->data;
    for (size_t i = 0; ok && timed && i < grouped->rows.count; i++) {
        const struct sample *sample = &grouped->rows.items[i];
        struct gap *gap = &gaps[grouped->group_of[i]];
        gap->value = (size_t)(wire_put_varint(bytes + gap->value, (uint64_t)sample->value) - bytes);
        memcpy(bytes + gap->timestamp, &sample->time_ns, sizeof sample->time_ns);
        gap->timestamp += sizeof sample->time_ns;
    }
    free(gaps);
    return ok;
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
    size_t start = wire_begin_large(out, SCOPE_PROFILE);
    write_value_type(encoder, PROFILE_SAMPLE_TYPE, profile->type.type, profile->type.unit, out);
    bool ok = gather(&grouped), timed = grouped.first_ns > 0;
    ok = ok && write_samples(encoder, &grouped, timed, out);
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
