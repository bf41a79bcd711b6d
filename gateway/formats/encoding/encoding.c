#include "formats/encoding/encoding.h"

#include "base/compression.h"
#include "formats/html/html_write.h"
#include "formats/nflx/nflx_write.h"
#include "formats/otlp/json.h"
#include "formats/otlp/profiles_write.h"
#include "formats/pprof/pprof_write.h"
#include "model/merge.h"

#include <stdio.h>

bool output_format_parse(const char *text, enum output_format *format, struct error *err) {
    static const char *const names[] = {"collapsed", "pprof", "otlp", "otlp-json", "nflx", "html"};
    for (*format = 0; *format < COUNT_OF(names); (*format)++)
        if (strcmp(text, names[*format]) == 0) return true;
    return error_set(err, ERROR_INPUT,
                     "unknown format \"%s\"; use collapsed, pprof, otlp, otlp-json, nflx or html", text);
}

unsigned output_format_keeps(enum output_format format, const struct collapsed_options *frames) {
    switch (format) {
    case OUTPUT_COLLAPSED:
        return (frames->threads ? KEEP_THREADS : 0) | (frames->classes ? KEEP_ATTRIBUTES : 0);
    case OUTPUT_PPROF: return KEEP_THREADS | KEEP_LINKS | KEEP_ATTRIBUTES;
    case OUTPUT_NFLX: return KEEP_TIMES | KEEP_THREADS;
    case OUTPUT_HTML: return KEEP_TIMES | KEEP_THREADS | KEEP_ATTRIBUTES;
    default: return KEEP_ALL;
    }
}

/* Profiles add up only under one name. `cpu` selects any counter, but each has its own name here, except
 * plain samples, which stand for CPU time. */
static struct slice distinct_name(const struct batch *batch, const struct profile *profile) {
    struct slice type = dictionary_string(&batch->dictionary, profile->type.type);
    bool is_counter = profile->type.kind == PROFILE_CPU_COUNTER && !slice_is(type, "samples");
    return is_counter ? type : profile_name(batch, profile);
}

/* The lowest is the usual choice: by kind, and among counters by how near they are to CPU time. */
static unsigned rank_of(const struct batch *batch, const struct profile *profile) {
    enum { PLAIN_SAMPLES, CYCLES, ANY, RANKS_A_KIND };
    struct slice name = distinct_name(batch, profile);
    bool is_cycles = slice_starts_with(name, SLICE("cycles")) || slice_starts_with(name, SLICE("cpu-cycles"));
    return profile->type.kind * RANKS_A_KIND + (slice_is(name, "cpu") ? PLAIN_SAMPLES
                                                : is_cycles           ? CYCLES
                                                                      : ANY);
}

struct slice encoding_keep_usual_among(struct batch *batch, profile_test *is_rival, const void *context,
                                       struct buffer *others) {
    const struct profile *usual = NULL;
    VECTOR_EACH(profile, &batch->profiles) {
        if (!(*profile)->samples.count || (is_rival && !is_rival(context, batch, *profile))) continue;
        if (!usual || rank_of(batch, *profile) < rank_of(batch, usual)) usual = *profile;
    }
    if (!usual) return (struct slice){0};
    VECTOR_EACH(profile, &batch->profiles) {
        struct slice name = distinct_name(batch, *profile);
        if (!(*profile)->samples.count || slice_equal(name, distinct_name(batch, usual))) continue;
        if (is_rival && !is_rival(context, batch, *profile)) continue;
        (*profile)->samples.count = 0;
        char listed[128];
        snprintf(listed, sizeof listed, " %.*s,", SLICE_ARGS(slice_head(name, 100)));
        if (!strstr(buffer_terminate(others), listed)) buffer_text(others, listed);
    }
    return distinct_name(batch, usual);
}

static void use_counts(struct batch *batch, struct profile *profile) {
    struct dictionary *dictionary = &batch->dictionary;
    struct slice name = slice_of(profile_kind_info(profile->type.kind)->count_type);
    VECTOR_EACH(sample, &profile->samples) sample->value = sample->count;
    /* Several kinds call their counts the same, and must stay apart. */
    if (!name.size || slice_is(name, "samples") || slice_is(name, "contentions"))
        name = slice_of(arena_printf(&dictionary->arena, "%.*s_samples",
                                     SLICE_ARGS(dictionary_string(dictionary, profile->type.type))));
    profile->type.kind = PROFILE_OTHER;
    profile->type.type = dictionary_add_string(dictionary, name);
    profile->type.unit = dictionary_add_string(dictionary, SLICE("count"));
}

/* Allocations inside and outside a TLAB, say, make one profile. NULL after an error. */
static struct profile *join_profiles(const struct encoding *options, struct batch *batch, struct error *err) {
    struct dictionary *dictionary = &batch->dictionary;
    struct profile *joined = NULL;
    VECTOR_EACH(each, &batch->profiles) {
        struct profile *profile = *each;
        if (!profile->samples.count) continue;
        if (!joined) joined = profile;
        if (joined == profile) continue;
        bool is_io = joined->type.kind >= PROFILE_SOCKET_READ && profile->type.kind >= PROFILE_SOCKET_READ &&
                     joined->type.kind <= PROFILE_FILE_WRITE && profile->type.kind <= PROFILE_FILE_WRITE;
        bool is_same = profile->type.type == joined->type.type;
        if ((!is_same && !is_io &&
             !slice_equal(distinct_name(batch, profile), distinct_name(batch, joined))) ||
            (profile->type.unit != joined->type.unit && !options->counts)) {
            error_set(err, ERROR_INPUT,
                      "this format holds one profile, and %.*s cannot be added to %.*s; give one of them as "
                      "--type, or use otlp or html",
                      SLICE_ARGS(dictionary_string(dictionary, profile->type.type)),
                      SLICE_ARGS(dictionary_string(dictionary, joined->type.type)));
            return NULL;
        }
        VECTOR_EACH(sample, &profile->samples) batch_add_sample(batch, joined, *sample);
        joined->start_ns = MIN(joined->start_ns, profile->start_ns);
        joined->end_ns = MAX(joined->end_ns, profile->end_ns);
        if (is_same) continue;
        joined->type.type = dictionary_add_string(dictionary, is_io ? SLICE("io")
                                                              : slice_is(profile_name(batch, joined), "alloc")
                                                                  ? SLICE("alloc_space")
                                                                  : profile_name(batch, joined));
    }
    if (!joined) error_set(err, ERROR_INPUT, "there are no samples");
    return joined;
}

static bool encode_pprof(const struct batch *batch, const struct profile *profile, struct buffer *out,
                         struct error *err) {
    struct pprof_options options = {
        .rows = SAMPLE_RANGE_ALL, .threads = true, .attributes = true, .links = true};
    struct slice type = dictionary_string(&batch->dictionary, profile->type.type);
    if (slice_is(type, "alloc_space") && profile->type.kind != PROFILE_OTHER) {
        options.count_type = "alloc_objects";
        options.value_type = "alloc_space";
    }
    if (slice_is(type, "io") && profile->type.kind != PROFILE_OTHER) {
        options.count_type = "operations";
        options.value_type = "io";
    }
    struct buffer plain = {0};
    bool ok = pprof_write(batch, profile, &options, &plain, NULL, err) &&
              compression_pack(COMPRESSION_GZIP, buffer_slice(&plain), out, err);
    buffer_free(&plain);
    return ok;
}

static bool encode_one(const struct encoding *options, struct batch *batch, struct buffer *out,
                       struct error *err) {
    struct profile *profile = join_profiles(options, batch, err);
    if (!profile) return false;
    if (options->counts) use_counts(batch, profile);
    if (!batch_check(batch, err)) return false;
    if (options->format == OUTPUT_PPROF) return encode_pprof(batch, profile, out, err);
    if (options->format == OUTPUT_NFLX) return nflx_write(batch, profile, options->frames.lines, out, err);
    return collapsed_write(batch, profile, &options->frames, out, err);
}

static bool encode_otlp_json(const struct resource *resource, const struct batch *batch, struct buffer *out,
                             struct error *err) {
    struct buffer request = {0};
    bool ok = otlp_profiles_write(resource, batch, SAMPLE_RANGE_ALL, &request, err) &&
              otlp_to_json(OTLP_PROFILES_REQUEST, buffer_slice(&request), out, err);
    buffer_byte(out, '\n');
    buffer_free(&request);
    return ok && (!out->failed || error_no_memory(err));
}

bool encoding_write(const struct encoding *options, struct batch *batch, const struct resource *resource,
                    struct buffer *out, struct error *err) {
    if (holds_one_profile(options->format)) return encode_one(options, batch, out, err);
    VECTOR_EACH(profile, &batch->profiles) {
        if (options->counts) use_counts(batch, *profile);
    }
    if (!batch_check(batch, err)) return false;
    if (options->format == OUTPUT_OTLP)
        return otlp_profiles_write(resource, batch, SAMPLE_RANGE_ALL, out, err);
    if (options->format == OUTPUT_OTLP_JSON) return encode_otlp_json(resource, batch, out, err);
    struct html_options page = {options->page, options->title, options->frames.lines, options->findings};
    return html_write(batch, &page, out, err);
}
