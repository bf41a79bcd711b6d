#include "formats/otlp/profiles_write.h"

#include "base/clock.h"
#include "formats/otlp/samples_write.h"

enum { REQUEST_RESOURCE_PROFILES = 1, REQUEST_DICTIONARY };
enum { RESOURCE_SCOPE_PROFILES = 2 };
enum { SCOPE_SCOPE = 1, SCOPE_PROFILE };
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_TIME = 3,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_ATTRIBUTES = 11
};
enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT };

/* Pyroscope's defaults. Its burst size is 2 MiB, and our reckoning of a pprof's size is rough. */
#define PYROSCOPE_MOST_SAMPLES 16000
#define PYROSCOPE_MOST_BYTES (1.5 * MIB)

struct otlp_profiles_writer {
    struct otlp_encoder encoder;
    const struct batch *batch;
    const struct otlp_profiles_options *options;
    struct buffer *out;
    size_t profiles, most_samples, pprof_bytes; /* Of what has been written. */
};

static void write_value_type(struct otlp_encoder *encoder, uint32_t number, uint32_t name, uint32_t unit,
                             struct buffer *out) {
    size_t start = wire_begin(out, number);
    if (name) wire_write_varint(out, VALUE_TYPE_NAME, otlp_encoder_string(encoder, name));
    if (unit) wire_write_varint(out, VALUE_TYPE_UNIT, otlp_encoder_string(encoder, unit));
    wire_end(out, start);
}

static void write_window(const struct otlp_profiles_writer *writer, const struct profile *profile,
                         const struct written_samples *samples, bool is_continued) {
    int64_t start_ns = profile->start_ns, end_ns = profile->end_ns;
    /* Timestamps must lie inside the window, and a wait may have begun before its chunk. */
    if (samples->has_timestamps || (start_ns <= 0 && samples->first_ns > 0)) {
        if (start_ns <= 0 || samples->first_ns < start_ns) start_ns = samples->first_ns;
        end_ns = MAX(end_ns, clamped_add(samples->last_ns, 1));
    }
    /* Pyroscope keeps one profile for each series and millisecond. */
    if (is_continued && writer->options->shape == OTLP_PROFILE_SUMS && start_ns > 0)
        start_ns -= (int64_t)writer->options->piece * NS_PER_MS;
    if (start_ns > 0) wire_write_fixed64(writer->out, PROFILE_TIME, (uint64_t)start_ns);
    if (end_ns > start_ns)
        wire_write_varint(writer->out, PROFILE_DURATION, (uint64_t)clamped_subtract(end_ns, start_ns));
}

/* Pyroscope names a profile after its period type, and refuses one that has no period, unless it is off_cpu.
 */
static void write_assumed_period(struct otlp_profiles_writer *writer, const struct profile *profile) {
    const struct profile_type *type = &profile->type;
    struct otlp_encoder *encoder = &writer->encoder;
    if (type->period_type && type->period_type == type->type && type->period_unit == type->unit) {
        /* Readers divide a value by such a period, to count its samples. */
        int64_t mean = profile_total(profile) / MAX(profile_count(profile), 1);
        write_value_type(encoder, PROFILE_PERIOD_TYPE, type->period_type, type->period_unit, writer->out);
        wire_write_varint(writer->out, PROFILE_PERIOD, (uint64_t)MAX(mean, 1));
        return;
    }
    /* It would multiply counts of samples by a period of CPU time. */
    if (type->period_type && !slice_is(dictionary_string(encoder->dictionary, type->type), "samples")) {
        write_value_type(encoder, PROFILE_PERIOD_TYPE, type->period_type, type->period_unit, writer->out);
    } else {
        size_t start = wire_begin(writer->out, PROFILE_PERIOD_TYPE);
        wire_write_varint(writer->out, VALUE_TYPE_NAME, otlp_encoder_string(encoder, type->type));
        wire_write_varint(writer->out, VALUE_TYPE_UNIT, otlp_encoder_own_string(encoder, OWN_PERIOD_UNIT));
        wire_end(writer->out, start);
    }
    wire_write_varint(writer->out, PROFILE_PERIOD, OTLP_ASSUMED_PERIOD);
}

static void write_period(struct otlp_profiles_writer *writer, const struct profile *profile) {
    const struct profile_type *type = &profile->type;
    bool is_off_cpu = slice_is(dictionary_string(writer->encoder.dictionary, type->type), "off_cpu");
    if (writer->options->shape == OTLP_PROFILE_SUMS && !(profile->period && type->period_type) && !is_off_cpu)
        return write_assumed_period(writer, profile);
    if (type->period_type || type->period_unit)
        write_value_type(&writer->encoder, PROFILE_PERIOD_TYPE, type->period_type, type->period_unit,
                         writer->out);
    if (profile->period) wire_write_varint(writer->out, PROFILE_PERIOD, (uint64_t)profile->period);
}

static bool write_profile(struct otlp_profiles_writer *writer, const struct profile *profile,
                          struct sample_rows rows) {
    struct otlp_encoder *encoder = &writer->encoder;
    struct buffer *out = writer->out;
    size_t start = wire_begin_large(out, SCOPE_PROFILE);
    write_value_type(encoder, PROFILE_SAMPLE_TYPE, profile->type.type, profile->type.unit, out);
    struct written_samples samples;
    if (!otlp_samples_write(encoder, rows, otlp_counts_cpu_samples(writer->batch, profile), out, &samples))
        return false;
    write_window(writer, profile, &samples, rows.items != profile->samples.items);
    write_period(writer, profile);
    otlp_encoder_write_profile_attributes(encoder, PROFILE_ATTRIBUTES, profile->type.attributes,
                                          profile_is_lower_bound(writer->batch, profile), out);
    wire_end_large(out, start);
    writer->profiles++;
    writer->most_samples = MAX(writer->most_samples, samples.count);
    writer->pprof_bytes += samples.pprof_bytes;
    return true;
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

static bool write_scopes(struct otlp_profiles_writer *writer) {
    const struct batch *batch = writer->batch;
    struct buffer *out = writer->out;
    struct sample_range range = writer->options->rows;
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
        if (!write_profile(writer, profile, rows)) return false;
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

/* Pyroscope makes a pprof of each profile, with the symbols that it uses. Few symbols are in more than two.
 */
static double pyroscope_load(const struct otlp_profiles_writer *writer, size_t table_bytes) {
    size_t bytes = writer->pprof_bytes + MIN(writer->profiles, 2) * table_bytes;
    return MAX((double)writer->most_samples / PYROSCOPE_MOST_SAMPLES, (double)bytes / PYROSCOPE_MOST_BYTES);
}

bool otlp_profiles_write_shaped(const struct resource *resource, const struct batch *batch,
                                const struct otlp_profiles_options *options, struct buffer *out, double *load,
                                struct error *err) {
    struct otlp_profiles_writer writer = {.batch = batch, .options = options, .out = out};
    bool ok = otlp_encoder_init(&writer.encoder, &batch->dictionary, options->shape);
    *load = 0;
    if (ok) {
        if (options->rows.count == SIZE_MAX) buffer_reserve(out, likely_size(batch));
        size_t start = wire_begin_large(out, REQUEST_RESOURCE_PROFILES);
        otlp_resource_write(out, resource);
        /* A Collector moves the resource's strings into the string table, where Pyroscope does not look. It
         * does read a sample's service. */
        if (options->shape == OTLP_PROFILE_SUMS)
            otlp_encoder_name_service(&writer.encoder, resource_text(resource, "service.name"));
        ok = write_scopes(&writer);
        wire_end_large(out, start);
        size_t before_tables = out->size;
        start = wire_begin_large(out, REQUEST_DICTIONARY);
        otlp_encoder_write_tables(&writer.encoder, out);
        wire_end_large(out, start);
        if (options->shape == OTLP_PROFILE_SUMS) *load = pyroscope_load(&writer, out->size - before_tables);
    }
    return (otlp_encoder_finish(&writer.encoder) && ok && !out->failed) || error_no_memory(err);
}

bool otlp_profiles_write(const struct resource *resource, const struct batch *batch, struct sample_range rows,
                         struct buffer *out, struct error *err) {
    struct otlp_profiles_options options = {.rows = rows, .shape = OTLP_PROFILE_TIMESTAMPS};
    return otlp_profiles_write_shaped(resource, batch, &options, out, &(double){0}, err);
}
