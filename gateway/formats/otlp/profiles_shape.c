#include "formats/otlp/profiles_shape.h"

#include "base/clock.h"
#include "model/merge.h"

#define USUAL_PERIOD_NS (10 * NS_PER_MS)

static bool string_is(const struct batch *batch, uint32_t string, const char *text) {
    return slice_is(dictionary_string(&batch->dictionary, string), text);
}

bool otlp_counts_cpu_samples(const struct batch *batch, const struct profile *profile) {
    const struct profile_type *type = &profile->type;
    return profile->period > 0 && string_is(batch, type->type, "samples") &&
           string_is(batch, type->unit, "count") && string_is(batch, type->period_type, "cpu") &&
           string_is(batch, type->period_unit, "nanoseconds");
}

/* What a value of 1 stands for, or 0 for a profile that is to be left out. A pprof may have CPU time twice,
 * as counts and as nanoseconds. */
static int64_t cpu_ns_per_value(const struct batch *batch, const struct profile *profile, bool has_cpu_time) {
    if (profile->type.kind == PROFILE_CPU) return 1;
    return !has_cpu_time && otlp_counts_cpu_samples(batch, profile) ? profile->period : 0;
}

/* Elastic keeps only a whole frequency, so the period must divide a second. */
static int64_t whole_period(int64_t period_ns) {
    return NS_PER_S / MAX((NS_PER_S + period_ns / 2) / period_ns, 1);
}

/* What is left of a row's time goes to the next row. A row with no time is spread over the window. */
static void count_periods(struct profile *profile, int64_t ns_per_value, int64_t period_ns) {
    int64_t left_ns = period_ns / 2;
    size_t kept = 0;
    VECTOR_EACH(each, &profile->samples) {
        struct sample row = *each;
        left_ns += MAX(row.value, 0) * ns_per_value;
        row.value = row.count = left_ns / period_ns;
        left_ns %= period_ns;
        if (row.time_ns <= 0) {
            row.time_ns = profile->start_ns > 0 ? profile->start_ns : clock_epoch_ns();
            row.span_ns =
                profile->start_ns > 0 ? MAX(clamped_subtract(profile->end_ns, profile->start_ns) - 1, 0) : 0;
        }
        if (row.count) profile->samples.items[kept++] = row;
    }
    profile->samples.count = kept;
    profile->period = period_ns;
}

static void name_counts(struct batch *batch, struct profile_type *type) {
    struct profile_type cpu = batch_profile_type(batch, PROFILE_CPU);
    type->type = dictionary_add_string(&batch->dictionary, SLICE("samples"));
    type->unit = dictionary_add_string(&batch->dictionary, SLICE("count"));
    type->period_type = cpu.period_type;
    type->period_unit = cpu.period_unit;
}

struct batch *otlp_batch_for_elastic(const struct batch *batch, size_t *other_rows, struct error *err) {
    const struct profile *timed = batch_find_profile(batch, PROFILE_CPU);
    bool has_cpu_time = timed && timed->samples.count;
    int64_t total_ns = 0;
    VECTOR_EACH(profile, &batch->profiles) {
        int64_t scale = cpu_ns_per_value(batch, *profile, has_cpu_time);
        for (size_t i = 0; scale && i < (*profile)->samples.count; i++)
            total_ns =
                clamped_add(total_ns, clamped_multiply(MAX((*profile)->samples.items[i].value, 0), scale));
    }
    int64_t least_period_ns = total_ns / OTLP_MOST_ELASTIC_SAMPLES;
    if (least_period_ns > NS_PER_S) {
        error_set(
            err, ERROR_INPUT,
            "it has more than %d seconds of CPU time, too much for the elastic shape; send shorter profiles",
            OTLP_MOST_ELASTIC_SAMPLES);
        return NULL;
    }
    struct batch *copy = batch_copy(batch);
    if (!copy) {
        error_no_memory(err);
        return NULL;
    }
    *other_rows = 0;
    VECTOR_EACH(each, &copy->profiles) {
        struct profile *profile = *each;
        int64_t scale = cpu_ns_per_value(copy, profile, has_cpu_time);
        if (!scale) {
            *other_rows += profile->samples.count;
            profile->samples.count = 0;
            continue;
        }
        bool has_period = profile->period > 0 && string_is(copy, profile->type.period_unit, "nanoseconds");
        int64_t period_ns =
            MAX(has_period ? MIN(profile->period, NS_PER_S) : USUAL_PERIOD_NS, least_period_ns);
        count_periods(profile, scale, whole_period(period_ns));
        name_counts(copy, &profile->type);
    }
    if (batch_check(copy, err)) return copy;
    batch_release(copy);
    return NULL;
}
