#include "app/analysis/output.h"

#include "app/cli/console.h"
#include "base/clock.h"
#include "viewer/viewer.h"

#include <inttypes.h>
#include <unistd.h>

const struct parameter output_parameters[] = {
    {"output", "OUT", parse_string, offsetof(struct export_command, path),
     "instead of stdout; written whole or not at all", .letter = 'o'},
    {0},
};

static enum output_format format_by_ending(const char *path) {
    for (enum output_format format = 0; format < COUNT_OF(export_file_types); format++) {
        const char *const *endings = export_file_types[format].endings;
        for (size_t i = 0; i < COUNT_OF(export_file_types->endings) && endings[i]; i++)
            if (slice_ends_with(slice_of(path), slice_of(endings[i]))) return format;
    }
    return OUTPUT_COLLAPSED;
}

bool output_prepare(struct export_command *output, struct command_line *line,
                    enum time_origin unsigned_origin) {
    if (!selection_resolve(&output->selection, unsigned_origin, clock_epoch_ns()))
        return command_line_refuse(line, "--from must be earlier than --to");
    if (slice_is(slice_of(output->path), "-")) output->path = NULL;
    if (!output->options.has_format) output->options.encoding.format = format_by_ending(output->path);
    enum output_format format = output->options.encoding.format;
    bool is_binary = format == OUTPUT_PPROF || format == OUTPUT_OTLP || format == OUTPUT_NFLX;
    return !is_binary || output->path || !isatty(STDOUT_FILENO) ||
           command_line_refuse(line, "this format is binary; write it to a file with -o, or pipe it");
}

static void mention_caveats(const struct export_command *output, const struct selected_profile *profile) {
    const struct batch *batch = profile->batch;
    if (batch->intervals_guessed && !output->options.encoding.counts)
        console_say("a chunk does not give its sampling interval, so the recorder's default was taken; "
                    "put the recording's first chunk in front of it, or use --count");
    if (batch->lost_samples)
        console_say("%" PRId64 " samples or events were lost in the recorder, and are in no total",
                    batch->lost_samples);
    if (batch->lost_activations)
        console_say("the agent dropped %" PRId64 " span labels", batch->lost_activations);
    if (profile->dropped_labels)
        console_say(
            "threads, spans and attributes were left out, since they made more than %d distinct samples; "
            "the totals are exact. Select less, or use otlp",
            QUERY_MOST_LABELLED_ROWS);
    uint32_t kinds = selection_named_kinds(&output->selection);
    VECTOR_EACH(written, &batch->profiles)
        if ((*written)->samples.count) kinds |= PROFILE_KIND_BIT((*written)->type.kind);
    console_say_lower_bounds(batch->lower_bounds & kinds);
}

enum exit_code output_write(struct export_command *output, const struct selected_profile *profile,
                            struct slice trailer) {
    struct buffer others = {0}, out = {0};
    struct slice chosen =
        export_choose_profile(&output->options, &output->selection, profile->batch, &others);
    if (others.size)
        console_say("writing the %.*s profile; --type chooses another:%.*s", SLICE_ARGS(chosen),
                    SLICE_ARGS(slice_head(buffer_slice(&others), others.size - 1)));
    mention_caveats(output, profile);
    output->options.encoding.page = viewer_page();
    struct error err;
    enum exit_code code;
    if (encoding_write(&output->options.encoding, profile->batch, profile->resource, &out, &err)) {
        buffer_append(&out, trailer);
        code = console_deliver(output->path, &out);
    } else {
        code = console_fail(&err, err.kind == ERROR_INPUT ? EXIT_WRONG_USAGE : EXIT_NOTHING_USABLE);
    }
    buffer_free(&others);
    buffer_free(&out);
    return code;
}

bool output_check_type(struct slice name) {
    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        if (name.size && slice_is(name, profile_kind_info(kind)->type)) return true;
    console_say("unknown type \"%.*s\"; use a sample type of the data, or one of " PROFILE_KIND_NAMES,
                SLICE_ARGS(name));
    return false;
}
