#include "query/export.h"

static bool parse_format(struct argument argument) {
    struct export_options *options = argument.field;
    options->has_format = true;
    return output_format_parse(argument_string(argument), &options->encoding.format, argument.err);
}

#define AT(field) offsetof(struct export_options, field)

const struct parameter export_parameters[] = {
    {"format", "F", parse_format, 0,
     "collapsed, pprof, otlp, otlp-json, nflx or html; by default OUT's ending decides, else collapsed",
     .letter = 'f', .topic = EXPORTS_FILE},
    {"count", NULL, parse_switch, AT(encoding.counts), "sample counts instead of weights",
     .topic = EXPORTS_COUNTS},
    {"lines", NULL, parse_switch, AT(encoding.frames.lines),
     "line numbers in frame names (collapsed, nflx, html)", .topic = EXPORTS_LINES},
    {"threads", NULL, parse_switch, AT(encoding.frames.threads), "the thread as root (collapsed)",
     .topic = EXPORTS_FILE},
    {"classes", NULL, parse_switch, AT(encoding.frames.classes),
     "the allocated, locked or thrown class as leaf (collapsed)", .topic = EXPORTS_FILE},
    {"kinds", NULL, parse_switch, AT(encoding.frames.kinds),
     "the frame's kind as a suffix such as _[j] (collapsed)", .topic = EXPORTS_FILE},
    {"no-labels", NULL, parse_switch, AT(no_labels),
     "without threads, spans and attributes, which is much faster", .topic = EXPORTS_FILE},
    {"title", "TEXT", parse_slice, AT(encoding.title), "the page's title (html)", .topic = EXPORTS_FILE},
    {0},
};

const struct export_file_type export_file_types[] = {
    [OUTPUT_COLLAPSED] = {"text/plain; charset=utf-8", {".txt"}},
    [OUTPUT_PPROF] = {"application/octet-stream", {".pprof", ".pb.gz"}},
    [OUTPUT_OTLP] = {"application/x-protobuf", {".otlp"}},
    [OUTPUT_OTLP_JSON] = {"application/json", {".json"}},
    [OUTPUT_NFLX] = {"application/octet-stream", {".nflxprofile", ".nflx"}},
    [OUTPUT_HTML] = {"text/html; charset=utf-8", {".html"}},
};

struct profile_options export_needs(const struct export_options *options) {
    unsigned keep = output_format_keeps(options->encoding.format, &options->encoding.frames);
    if (options->no_labels) keep &= KEEP_TIMES;
    return (struct profile_options){keep,
                                    .may_drop_labels = keep && options->encoding.format == OUTPUT_PPROF};
}

/* The type `cpu` stands for one measure: CPU time, or else a counter. A counter that is named itself stays.
 */
static bool stands_for_cpu(const void *context, const struct batch *batch, const struct profile *profile) {
    const struct selection *selection = context;
    if (profile->type.kind != PROFILE_CPU_COUNTER) return profile->type.kind == PROFILE_CPU;
    VECTOR_EACH(type, &selection->types)
        if (slice_equal(*type, dictionary_string(&batch->dictionary, profile->type.type))) return false;
    return true;
}

struct slice export_choose_profile(const struct export_options *options, const struct selection *selection,
                                   struct batch *batch, struct buffer *others) {
    if (selection->kinds & PROFILE_KIND_BIT(PROFILE_CPU_COUNTER))
        return encoding_keep_usual_among(batch, stands_for_cpu, selection, others);
    if (holds_one_profile(options->encoding.format) && !selection->type_text.size)
        return encoding_keep_usual_among(batch, NULL, NULL, others);
    return (struct slice){0};
}
