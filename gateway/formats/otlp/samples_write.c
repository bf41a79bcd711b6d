#include "formats/otlp/samples_write.h"

enum { PROFILE_SAMPLE = 2 };
enum { SAMPLE_STACK = 1, SAMPLE_ATTRIBUTES, SAMPLE_LINK, SAMPLE_VALUES, SAMPLE_TIMESTAMPS };

/* In a pprof. A sample's own bytes include the labels of its thread, and a link has its IDs as hex. */
enum { PPROF_FRAME_BYTES = 2, PPROF_LABEL_BYTES = 8, PPROF_SAMPLE_BYTES = 28, PPROF_LINK_BYTES = 40 };

#define ROWS_A_STACK_WHEN_IDLE 16

/* With times, a group's `count` is that of its rows, and its `value` the bytes of their values as varints.
 * Once the group is written, they become the offsets in the output of its next timestamp and value. */
struct grouped_rows {
    struct sample_rows rows;
    struct groups groups;
    uint32_t *group_of; /* By row. */
    int64_t first_ns, last_ns;
    bool has_one_value; /* All rows weigh the same, as samples of time do. */
    bool has_batches;   /* Some row is several samples over a span of time. */
};

static bool gather(struct grouped_rows *grouped) {
    if (!grouped->group_of || !groups_expect(&grouped->groups, grouped->rows.count)) return false;
    int64_t first_ns = INT64_MAX, last_ns = INT64_MIN;
    uint32_t *group_of = grouped->group_of;
    int64_t differences = 0, batched = 0;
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
        batched |= sample->count > 1 && sample->span_ns > 0;
    }
    grouped->first_ns = first_ns;
    grouped->last_ns = last_ns;
    grouped->has_one_value = !differences;
    grouped->has_batches = batched;
    return true;
}

/* All but the values and the timestamps. */
static ALWAYS_INLINE uint8_t *put_sample_head(struct otlp_encoder *encoder, struct group_key key,
                                              uint8_t *at) {
    at = wire_put_small_number(at, SAMPLE_STACK, number_of(&encoder->stacks, key.stack));
    at = otlp_encoder_put_attributes(encoder, at, SAMPLE_ATTRIBUTES, key.attributes, key.thread);
    /* Protobuf joins the parts of a repeated field. */
    if (encoder->service) {
        at = wire_open_short(at, SAMPLE_ATTRIBUTES);
        at = wire_close_short(at, wire_put_varint(at, encoder->service));
    }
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

/* How rows that stand for several samples are written. */
struct spreading {
    bool with_values;
    int64_t samples_a_part;
    uint32_t *first_row, *next_row; /* Chain each group's rows, by position plus 1. */
};

/* With no values, each sample needs its timestamp, also where all have the same. */
static int64_t parts_of(const struct spreading *spreading, const struct sample *row) {
    if (!spreading->with_values) return row->value;
    return row->count > 1 && row->span_ns > 0 ? (row->count - 1) / spreading->samples_a_part + 1 : 1;
}

static void write_spread_values(const struct sample *row, int64_t parts, struct buffer *out) {
    uint8_t *at = buffer_reserve(out, (size_t)parts * WIRE_LONGEST_VARINT);
    if (!at) return;
    int64_t share = row->value / parts;
    at = wire_put_varint(at, (uint64_t)(share + row->value % parts));
    uint8_t encoded[WIRE_LONGEST_VARINT] = {0};
    size_t size = (size_t)(wire_put_varint(encoded, (uint64_t)share) - encoded);
    for (int64_t i = 1; i < parts; i++, at += size) memcpy(at, encoded, sizeof encoded);
    buffer_end_at(out, at);
}

/* Gives the last of them. */
static int64_t write_spread_times(const struct sample *row, int64_t parts, struct buffer *out) {
    uint8_t *at = buffer_reserve(out, (size_t)parts * sizeof(int64_t));
    if (!at) return 0;
    int64_t first_ns = row->time_ns, time_ns = first_ns;
    int64_t span_ns = clamped_add(first_ns, MAX(row->span_ns, 0)) - first_ns;
    int64_t step_ns = parts > 1 ? span_ns / (parts - 1) : 0;
    for (int64_t i = 0; i < parts; i++) {
        time_ns = first_ns + i * step_ns;
        at = mempcpy(at, &time_ns, sizeof time_ns);
    }
    buffer_end_at(out, at);
    return time_ns;
}

static void write_spread_group(struct otlp_encoder *encoder, struct grouped_rows *grouped,
                               const struct spreading *spreading, size_t group, struct buffer *out) {
    const struct sample *rows = grouped->rows.items;
    struct group_key key = grouped->groups.list.items[group].key;
    size_t sample = wire_begin(out, PROFILE_SAMPLE);
    uint8_t *at = reserve_sample(encoder, key, 0, out);
    if (!at) return;
    buffer_end_at(out, put_sample_head(encoder, key, at));
    if (spreading->with_values) {
        size_t values = wire_begin(out, SAMPLE_VALUES);
        for (uint32_t row = spreading->first_row[group]; row; row = spreading->next_row[row - 1])
            write_spread_values(&rows[row - 1], parts_of(spreading, &rows[row - 1]), out);
        wire_end(out, values);
    }
    size_t times = wire_begin(out, SAMPLE_TIMESTAMPS);
    for (uint32_t row = spreading->first_row[group]; row; row = spreading->next_row[row - 1]) {
        int64_t last_ns = write_spread_times(&rows[row - 1], parts_of(spreading, &rows[row - 1]), out);
        grouped->last_ns = MAX(grouped->last_ns, last_ns);
    }
    wire_end(out, times);
    wire_end(out, sample);
}

static void write_spread(struct otlp_encoder *encoder, struct grouped_rows *grouped, bool with_values,
                         struct buffer *out) {
    struct spreading spreading = {.with_values = with_values,
                                  .first_row =
                                      ARENA_NEW(&encoder->arena, uint32_t, grouped->groups.list.count),
                                  .next_row = ARENA_NEW(&encoder->arena, uint32_t, grouped->rows.count)};
    if (!spreading.first_row || !spreading.next_row) return;
    int64_t samples = 0;
    for (size_t i = grouped->rows.count; i-- > 0;) {
        uint32_t *first = &spreading.first_row[grouped->group_of[i]];
        spreading.next_row[i] = *first;
        *first = (uint32_t)i + 1;
        samples = clamped_add(samples, MAX(grouped->rows.items[i].count, 0));
    }
    spreading.samples_a_part = samples / OTLP_MOST_SPREAD_SAMPLES + 1;
    for (size_t group = 0; group < grouped->groups.list.count; group++)
        write_spread_group(encoder, grouped, &spreading, group, out);
}

static size_t bytes_as_pprof(const struct dictionary *dictionary, const struct groups *groups) {
    size_t bytes = 0;
    VECTOR_EACH(group, &groups->list) {
        bytes += PPROF_SAMPLE_BYTES +
                 PPROF_FRAME_BYTES * dictionary_stack(dictionary, group->key.stack).count +
                 PPROF_LABEL_BYTES * dictionary_attribute_list(dictionary, group->key.attributes).count +
                 (group->key.link ? PPROF_LINK_BYTES : 0);
    }
    return bytes;
}

/* Gives whether it wrote timestamps. */
static bool write_groups(struct otlp_encoder *encoder, struct grouped_rows *grouped, bool counts_cpu_samples,
                         struct buffer *out) {
    bool is_timed = grouped->first_ns > 0;
    bool weigh_one = counts_cpu_samples && grouped->has_one_value && grouped->rows.items[0].value == 1;
    if (!is_timed || (encoder->shape == OTLP_PROFILE_SUMS && !weigh_one)) {
        write_sums(encoder, grouped, out);
        return false;
    }
    if (encoder->shape != OTLP_PROFILE_TIMESTAMPS)
        write_spread(encoder, grouped, false, out);
    else if (grouped->has_batches)
        write_spread(encoder, grouped, true, out);
    else
        write_timed(encoder, grouped, out);
    return true;
}

bool otlp_samples_write(struct otlp_encoder *encoder, struct sample_rows rows, bool counts_cpu_samples,
                        struct buffer *out, struct written_samples *written) {
    struct grouped_rows grouped = {.rows = rows, .group_of = malloc(rows.count * sizeof(uint32_t))};
    if (rows.count > dictionary_stack_count(encoder->dictionary) * ROWS_A_STACK_WHEN_IDLE)
        grouped.groups.by_thread = ARENA_NEW(&encoder->arena, uint32_t, encoder->dictionary->threads.count);
    bool ok = gather(&grouped);
    if (ok) {
        bool has_timestamps = write_groups(encoder, &grouped, counts_cpu_samples, out);
        *written = (struct written_samples){.count = grouped.groups.list.count,
                                            .first_ns = grouped.first_ns,
                                            .last_ns = grouped.last_ns,
                                            .has_timestamps = has_timestamps};
        if (encoder->shape == OTLP_PROFILE_SUMS)
            written->pprof_bytes = bytes_as_pprof(encoder->dictionary, &grouped.groups);
    }
    groups_free(&grouped.groups);
    free(grouped.group_of);
    return ok;
}
