#include "app/analysis/output.h"

#include "app/cli/console.h"
#include "base/file.h"
#include "viewer/viewer.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static void append_title(const struct convert_options *options, struct buffer *title) {
    if (options->title || !options->input_count) return buffer_text(title, options->title);
    const char *slash = strrchr(options->inputs[0], '/');
    buffer_text(title, slash && slash[1] ? slash + 1 : options->inputs[0]);
    if (options->input_count > 1) buffer_printf(title, " and %zu more", options->input_count - 1);
}

/* `--type cpu` stands for one measure: CPU time, or else a counter. A counter that is named itself stays. */
static bool stands_for_cpu(const void *context, const struct batch *batch, const struct profile *profile) {
    const struct convert_options *options = context;
    if (profile->type.kind != PROFILE_CPU_COUNTER) return profile->type.kind == PROFILE_CPU;
    VECTOR_EACH(type, &options->types)
        if (slice_equal(*type, dictionary_string(&batch->dictionary, profile->type.type))) return false;
    return true;
}

static void choose_profile(const struct convert_options *options, struct batch *batch) {
    struct buffer others = {0};
    struct slice name = {0};
    if (options->kinds & PROFILE_KIND_BIT(PROFILE_CPU_COUNTER))
        name = encoding_keep_usual_among(batch, stands_for_cpu, options, &others);
    else if (holds_one_profile(options->format) && !options->kinds && !options->types.count)
        name = encoding_keep_usual_profile(batch, &others);
    if (others.size)
        console_say("writing the %.*s profile; --type chooses another:%.*s", SLICE_ARGS(name),
                    SLICE_ARGS(slice_head(buffer_slice(&others), others.size - 1)));
    buffer_free(&others);
}

static uint32_t kinds_in(const struct batch *batch) {
    uint32_t kinds = 0;
    VECTOR_EACH(profile, &batch->profiles)
        if ((*profile)->samples.count) kinds |= PROFILE_KIND_BIT((*profile)->type.kind);
    return kinds;
}

bool output_encode(const struct convert_options *options, struct batch *batch,
                   const struct resource *resource, struct buffer *out, struct error *err) {
    choose_profile(options, batch);
    console_say_lower_bounds(batch->lower_bounds & (options->kinds | kinds_in(batch)));
    struct buffer title = {0};
    append_title(options, &title);
    struct encoding encoding = {options->format, options->counts, options->frames, viewer_page(),
                                buffer_slice(&title)};
    bool ok = encoding_write(&encoding, batch, resource, out, err);
    buffer_free(&title);
    return ok;
}

bool output_deliver(const char *path, struct slice bytes, struct error *err) {
    /* A file size limit must fail the write, and not end the process beside a draft. */
    signal(SIGXFSZ, SIG_IGN);
    if (path) return file_replace(path, bytes, 0666, err);
    /* A reader such as `head` may leave early. */
    return file_write_all(STDOUT_FILENO, bytes, err) || errno == EPIPE || error_wrap(err, "stdout");
}
