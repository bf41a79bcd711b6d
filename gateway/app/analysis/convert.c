/* `profgate convert`: writes the selected samples of recordings. */
#include "app/analysis/output.h"
#include "app/analysis/page_findings.h"
#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/recordings/file_dataset.h"
#include "app/recordings/span_file.h"
#include "base/text.h"

#include <inttypes.h>

static const char usage[] =
    "Usage: profgate convert FILE... [--format F] [-o OUT] [options]\n\n"
    "FILE is JFR, pprof, OTLP profiles, collapsed stacks or `perf script` text; plain, gzip, zstd,\n"
    "lz4 or zip. It may be a JFR repository folder, or - for stdin. Several inputs merge.\n"
    "A time such as 90s, with no sign, counts from the start of the first input.\n";

struct conversion {
    struct export_command output;
    struct file_dataset files;
    const char *spans_output;
    struct selected_profile profile;
    struct buffer spans, findings;
};

/* `--attribute` named an event's field before it selected samples, and a field's name has no equals sign. */
static bool parse_field_or_test(struct argument argument) {
    struct conversion *conversion = argument.field;
    if (strchr(argument_string(argument), '=')) {
        argument.field = &conversion->output.selection;
        return selection_parse_attribute(argument);
    }
    argument.field = &conversion->files.event_fields;
    return parse_strings(argument);
}

static const struct parameter own_parameters[] = {
    {"attribute", "FIELD", parse_field_or_test,
     .help = "with --event: keeps this field on its samples (pprof, otlp)"},
    {"spans-out", "FILE", parse_string, offsetof(struct conversion, spans_output),
     .help = "with --spans: writes those spans, and their inferred spans"},
    {0},
};

static bool check_flags(struct conversion *conversion, struct command_line *line) {
    struct file_dataset *files = &conversion->files;
    files->inputs = line->operands;
    files->input_count = line->operand_count;
    const char *fault = file_dataset_check(files, &conversion->output.selection);
    if (fault) return command_line_refuse(line, "%s", fault);
    if (files->event.weight && conversion->output.options.encoding.counts)
        return command_line_refuse(line, "give --weight or --count, not both");
    if (conversion->spans_output && !files->spans_path)
        return command_line_refuse(line, "--spans-out needs --spans");
    return output_prepare(&conversion->output, line, TIME_AFTER_START);
}

/* OTLP JSON has room for the spans, on the lines after the profiles. */
static enum exit_code write_spans(struct conversion *conversion) {
    const struct offline_correlation *correlation = &conversion->files.correlation;
    bool is_wanted =
        conversion->spans_output || conversion->output.options.encoding.format == OUTPUT_OTLP_JSON;
    struct error err;
    if (is_wanted && !span_file_write(correlation->traces, &conversion->spans, &err))
        return console_fail(&err, EXIT_NOTHING_USABLE);
    console_say("%" PRIu64 " real spans gave %" PRIu64 " inferred spans%s", correlation->real_spans,
                correlation->inferred_spans, is_wanted ? "" : "; --spans-out FILE writes them");
    return conversion->spans_output ? console_deliver(conversion->spans_output, &conversion->spans)
                                    : EXIT_ALL_READ;
}

static enum exit_code explain_emptiness(struct file_dataset *files, const struct selection *selection) {
    enum exit_code code = EXIT_NOTHING_USABLE;
    if (!files->loader.batches && files->dataset.damage) return code;
    VECTOR_EACH(type, &selection->types)
        if (!contents_have_type(&files->contents, *type) && !output_check_type(*type))
            code = EXIT_WRONG_USAGE;
    console_say("no sample matches; `profgate inspect` shows all that the input holds");
    console_say_lower_bounds(files->dataset.lower_bounds & selection_named_kinds(selection));
    contents_explain(&files->contents, selection_tests_ids(selection) || selection_tests_requests(selection));
    if (selection->endpoint.size && !files->spans_path)
        console_say("--spans FILE gives requests their names");
    if (selection->service.size)
        console_say("an input with no resource is of " UNNAMED_SERVICE ", unless --resource names one");
    return code;
}

static void mention_caveats(const struct conversion *conversion) {
    const struct collection *collection = &conversion->files.collection;
    if (collection->late.missed)
        console_say(
            "%zu spans began more than %s of samples before they ended, so their first samples have no link",
            collection->late.missed, size_text(LATE_LABELS_MOST_BYTES).text);
    if (collection->replaced_snapshots &&
        (collection->selection.kinds || !holds_one_profile(conversion->output.options.encoding.format)))
        console_say("live objects are those of the last snapshot; --to chooses one of the %zu before it",
                    collection->replaced_snapshots);
    if (collection->resources_differ && !conversion->files.resource)
        console_say("the inputs' resources differ, so the output has none; --resource sets one");
}

static const char *title_of_inputs(struct file_dataset *files) {
    const char *slash = strrchr(files->inputs[0], '/'),
               *first = slash && slash[1] ? slash + 1 : files->inputs[0];
    if (files->input_count == 1) return first;
    return arena_printf(&files->dataset.arena, "%s and %zu more", first, files->input_count - 1);
}

static enum exit_code convert(struct conversion *conversion) {
    struct file_dataset *files = &conversion->files;
    struct dataset *dataset = &files->dataset;
    struct export_command *output = &conversion->output;
    struct error err;
    if (!file_dataset_open(files, &err) ||
        !dataset->ops->read_profile(dataset, &output->selection, export_needs(&output->options),
                                    &conversion->profile, &err))
        return console_fail(&err, files->is_event_wrong ? EXIT_WRONG_USAGE : EXIT_NOTHING_USABLE);
    enum exit_code code = files->correlation.shard ? write_spans(conversion) : EXIT_ALL_READ;
    if (code != EXIT_ALL_READ) return code;
    if (!batch_sample_rows(conversion->profile.batch)) return explain_emptiness(files, &output->selection);
    mention_caveats(conversion);
    if (!output->options.encoding.title.data)
        output->options.encoding.title = slice_of(title_of_inputs(files));
    /* Other formats hold too little to repay a second reading. */
    if (output->options.encoding.format == OUTPUT_HTML && files->has_seen_jfr) {
        page_findings_write(files, &conversion->findings);
        if (conversion->findings.failed)
            return console_fail(&(struct error){.text = "out of memory"}, EXIT_NOTHING_USABLE);
        output->options.encoding.findings = buffer_slice(&conversion->findings);
    }
    code = output_write(output, &conversion->profile,
                        conversion->spans_output ? SLICE("") : buffer_slice(&conversion->spans));
    return code == EXIT_ALL_READ && dataset->damage ? EXIT_DAMAGED : code;
}

int convert_command(int argc, char **argv) {
    struct conversion conversion = {.output.selection = SELECTION_ALL};
    const struct parameter_group groups[] = {
        {"Output", output_parameters, &conversion.output},
        {NULL, export_parameters, &conversion.output.options},
        {"How to read", file_dataset_parameters, &conversion.files},
        {NULL, own_parameters, &conversion},
        {"Which samples", selection_parameters, &conversion.output.selection},
        {0}};
    struct command_line line = {usage, groups, .epilogue = SELECTION_EPILOGUE};
    if (command_line_parse(&line, argc, argv) && check_flags(&conversion, &line))
        line.exit_code = convert(&conversion);
    batch_release(conversion.profile.batch);
    file_dataset_free(&conversion.files);
    selection_free(&conversion.output.selection);
    buffer_free(&conversion.spans);
    buffer_free(&conversion.findings);
    return (int)line.exit_code;
}
