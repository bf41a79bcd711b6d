#include "app/offline/output.h"

#include "app/offline/console.h"
#include "app/offline/contents.h"
#include "base/file.h"
#include "formats/html/html_write.h"
#include "formats/nflx/nflx_write.h"
#include "formats/otlp/json.h"
#include "formats/otlp/profiles_write.h"
#include "formats/pprof/pprof_write.h"
#include "viewer/viewer.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* With no --type, the first kind that is there, in the order of enum profile_kind. */
static void keep_usual_profile(struct batch *batch) {
    const struct profile *usual = NULL;
    VECTOR_EACH(profile, &batch->profiles) {
        if ((*profile)->samples.count && (!usual || (*profile)->type.kind < usual->type.kind))
            usual = *profile;
    }
    if (!usual) return;
    struct buffer others = {0};
    VECTOR_EACH(profile, &batch->profiles) {
        struct slice name = profile_name(batch, *profile);
        if (!(*profile)->samples.count || slice_equal(name, profile_name(batch, usual))) continue;
        (*profile)->samples.count = 0;
        char listed[128];
        snprintf(listed, sizeof listed, " %.*s,", SLICE_ARGS(slice_head(name, 100)));
        if (!strstr(buffer_terminate(&others), listed)) buffer_text(&others, listed);
    }
    if (others.size)
        console_say("writing the %.*s profile; --type chooses another:%.*s",
                    SLICE_ARGS(profile_name(batch, usual)),
                    SLICE_ARGS(slice_head(buffer_slice(&others), others.size - 1)));
    buffer_free(&others);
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
static struct profile *join_profiles(const struct convert_options *options, struct batch *batch,
                                     struct error *err) {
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
        if ((!is_same && !is_io && !slice_equal(profile_name(batch, profile), profile_name(batch, joined))) ||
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
    if (slice_is(type, "alloc_space") && profile->type.kind != PROFILE_OTHER)
        options.count_type = "alloc_objects", options.value_type = "alloc_space";
    if (slice_is(type, "io") && profile->type.kind != PROFILE_OTHER)
        options.count_type = "operations", options.value_type = "io";
    struct buffer plain = {0};
    bool ok = pprof_write(batch, profile, &options, &plain, NULL, err) &&
              compression_pack(COMPRESSION_GZIP, buffer_slice(&plain), out, err);
    buffer_free(&plain);
    return ok;
}

static bool encode_one(const struct convert_options *options, struct batch *batch, struct buffer *out,
                       struct error *err) {
    if (!options->kinds && !options->types.count) keep_usual_profile(batch);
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

static bool encode_html(const struct convert_options *options, const struct batch *batch, struct buffer *out,
                        struct error *err) {
    struct buffer title = {0};
    const char *slash = strrchr(options->inputs[0], '/');
    buffer_text(&title, options->title ? options->title : slash && slash[1] ? slash + 1 : options->inputs[0]);
    if (!options->title && options->input_count > 1)
        buffer_printf(&title, " and %zu more", options->input_count - 1);
    bool ok = html_write(
        batch, &(struct html_options){viewer_page(), buffer_slice(&title), options->frames.lines}, out, err);
    buffer_free(&title);
    return ok;
}

bool output_encode(const struct convert_options *options, struct batch *batch,
                   const struct resource *resource, struct buffer *out, struct error *err) {
    if (holds_one_profile(options->format)) return encode_one(options, batch, out, err);
    VECTOR_EACH(profile, &batch->profiles) {
        if (options->counts) use_counts(batch, *profile);
    }
    if (!batch_check(batch, err)) return false;
    if (options->format == OUTPUT_OTLP)
        return otlp_profiles_write(resource, batch, SAMPLE_RANGE_ALL, out, err);
    if (options->format == OUTPUT_OTLP_JSON) return encode_otlp_json(resource, batch, out, err);
    return encode_html(options, batch, out, err);
}

bool output_deliver(const char *path, struct slice bytes, struct error *err) {
    /* A file size limit must fail the write, and not end the process beside a draft. */
    signal(SIGXFSZ, SIG_IGN);
    if (path) return file_replace(path, bytes, 0666, err);
    /* A reader such as `head` may leave early. */
    return file_write_all(STDOUT_FILENO, bytes, err) || errno == EPIPE || error_wrap(err, "stdout");
}
