#include "app/analysis/convert_options.h"

#include "base/text.h"

#include <unistd.h>

/* clang-format off */
const char convert_help[] =
    "Usage: profgate convert FILE... [--format F] [-o OUT] [options]\n"
    "\n"
    "FILE is JFR, pprof, OTLP profiles, collapsed stacks or `perf script` text; plain, gzip, zstd,\n"
    "lz4 or zip. It may be a JFR repository folder, or - for stdin. Several inputs merge.\n"
    "\n"
    "Output\n"
    "  -f, --format F       collapsed, pprof, otlp, otlp-json, nflx or html; by default OUT's ending\n"
    "                       decides, else collapsed\n"
    "  -o, --output OUT     instead of stdout; written whole or not at all\n"
    "  --count              sample counts instead of weights\n"
    "  --raw-names          keep per-run suffixes (lambdas, proxies) and mangled C++ names\n"
    "  --lines              line numbers in frame names (collapsed, nflx, html)\n"
    "  --threads, --classes, --kinds\n"
    "                       in collapsed stacks: the thread as root, the allocated, locked or thrown\n"
    "                       class as leaf, the frame's kind as a suffix such as _[j]\n"
    "  --resource KEY=TEXT  a resource attribute (otlp, otlp-json)\n"
    "  --title TEXT         the page's title (html)\n"
    "\n"
    "What to read\n"
    "  -t, --type T[,T]     cpu, wall, alloc, live, lock, park, native-alloc, native-live, native-lock,\n"
    "                       exception, socket-read, socket-write, file-read, file-write, socket, file,\n"
    "                       io, or a sample type that `profgate inspect` lists\n"
    "  --event NAME         any JFR event with a stack, counted\n"
    "  --weight FIELD       ... or weighed by this field\n"
    "  --attribute FIELD    ... with this field on its samples (pprof, otlp)\n"
    "  --min-size SIZE      native-live: only allocations at least this large, such as 1MiB\n"
    "  --labels FILE        pyroscope-java's label snapshot for the recording\n"
    "  --perf-map FILE      names for JIT frames in `perf script` text\n"
    "  --spans FILE         OTLP JSON lines of traces, to correlate with the recording\n"
    "  --spans-out FILE     where those go, with their inferred spans\n"
    "\n"
    "Which samples (repeat an option for \"any of these\")\n"
    "  --from T, --to T     2026-01-31T12:00:00Z, seconds or ms since 1970, or 90s after the start\n"
    "  --thread P           by name, or by Java or native ID\n"
    "  --trace ID, --span ID\n"
    "  --slower-than D      only inside spans that took at least this long, such as 500ms\n"
    "  --include P          only stacks with such a frame\n"
    "  --exclude P          no stacks with such a frame\n"
    "A pattern P matches any part of a name; with a * in it, the whole name.\n"
    "\n"
    "Exit codes: 0 all read, 1 nothing usable, 2 wrong usage, 3 damaged input (the good part is written).\n";
/* clang-format on */

enum flag {
    FLAG_COUNT = 256,
    FLAG_RAW_NAMES,
    FLAG_LINES,
    FLAG_THREADS,
    FLAG_CLASSES,
    FLAG_KINDS,
    FLAG_RESOURCE,
    FLAG_TITLE,
    FLAG_EVENT,
    FLAG_WEIGHT,
    FLAG_ATTRIBUTE,
    FLAG_MIN_SIZE,
    FLAG_LABELS,
    FLAG_PERF_MAP,
    FLAG_SPANS,
    FLAG_SPANS_OUT,
    FLAG_FROM,
    FLAG_TO,
    FLAG_THREAD,
    FLAG_TRACE,
    FLAG_SPAN,
    FLAG_SLOWER_THAN,
    FLAG_INCLUDE,
    FLAG_EXCLUDE
};

#define SWITCH(name, flag)                                                                                   \
    { name, no_argument, NULL, flag }
#define VALUED(name, flag)                                                                                   \
    { name, required_argument, NULL, flag }

static const struct option flags[] = {
    SWITCH("help", 'h'),
    VALUED("format", 'f'),
    VALUED("output", 'o'),
    VALUED("type", 't'),
    SWITCH("count", FLAG_COUNT),
    SWITCH("raw-names", FLAG_RAW_NAMES),
    SWITCH("lines", FLAG_LINES),
    SWITCH("threads", FLAG_THREADS),
    SWITCH("classes", FLAG_CLASSES),
    SWITCH("kinds", FLAG_KINDS),
    VALUED("resource", FLAG_RESOURCE),
    VALUED("title", FLAG_TITLE),
    VALUED("event", FLAG_EVENT),
    VALUED("weight", FLAG_WEIGHT),
    VALUED("attribute", FLAG_ATTRIBUTE),
    VALUED("min-size", FLAG_MIN_SIZE),
    VALUED("labels", FLAG_LABELS),
    VALUED("perf-map", FLAG_PERF_MAP),
    VALUED("spans", FLAG_SPANS),
    VALUED("spans-out", FLAG_SPANS_OUT),
    VALUED("from", FLAG_FROM),
    VALUED("to", FLAG_TO),
    VALUED("thread", FLAG_THREAD),
    VALUED("trace", FLAG_TRACE),
    VALUED("span", FLAG_SPAN),
    VALUED("slower-than", FLAG_SLOWER_THAN),
    VALUED("include", FLAG_INCLUDE),
    VALUED("exclude", FLAG_EXCLUDE),
    {0},
};

static enum output_format format_by_ending(const char *path) {
    static const struct {
        const char *ending;
        enum output_format format;
    } endings[] = {{".html", OUTPUT_HTML},       {".pprof", OUTPUT_PPROF},    {".pb.gz", OUTPUT_PPROF},
                   {".otlp", OUTPUT_OTLP},       {".json", OUTPUT_OTLP_JSON}, {".nflx", OUTPUT_NFLX},
                   {".nflxprofile", OUTPUT_NFLX}};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (slice_ends_with(slice_of(path), slice_of(endings[i].ending))) return endings[i].format;
    return OUTPUT_COLLAPSED;
}

static bool parse_types(struct slice list, struct convert_options *options, struct error *err) {
    if (!list.size) return error_set(err, ERROR_INPUT, "it needs one of " PROFILE_KIND_NAMES);
    while (list.size) {
        struct slice name = slice_trim(slice_split(&list, ','));
        options->kinds |= profile_kinds_named(name);
        if (!profile_kinds_named(name) && !VECTOR_PUSH(&options->types, name)) return error_no_memory(err);
    }
    return true;
}

static bool parse_moment(struct slice text, struct moment *moment, struct error *err) {
    *moment = (struct moment){.is_set = true};
    if (text_parse_instant(text, &moment->ns)) return true;
    moment->is_relative = true;
    return (duration_parse(text, &moment->ns) && moment->ns >= 0) ||
           error_set(err, ERROR_INPUT,
                     "\"%.*s\" is not a time; write 2026-01-31T12:00:00Z, seconds since 1970, or a time "
                     "after the start with its unit, such as 90s",
                     SLICE_ARGS(text));
}

static bool parse_resource(struct slice text, struct convert_options *options, struct error *err) {
    if (slice_find(slice_skip(text, 1), SLICE("=")) == SLICE_NOT_FOUND)
        return error_set(err, ERROR_INPUT, "write KEY=TEXT, such as service.name=shop");
    if (!options->resource) options->resource = resource_new();
    struct slice key = slice_split(&text, '=');
    return (options->resource && resource_set(options->resource, key, value_string(text))) ||
           error_no_memory(err);
}

static bool parse_selector(int flag, struct slice text, struct convert_options *options, struct error *err) {
    struct selection *selection = &options->selection;
    struct link link = {0};
    switch (flag) {
    case FLAG_FROM: return parse_moment(text, &options->from, err);
    case FLAG_TO: return parse_moment(text, &options->to, err);
    case FLAG_THREAD: return VECTOR_PUSH(&selection->threads.list, text) || error_no_memory(err);
    case FLAG_TRACE:
        return id_parse(text, link.trace_id, TRACE_ID_SIZE, err) &&
               (VECTOR_PUSH(&selection->traces, link) || error_no_memory(err));
    case FLAG_SPAN:
        return id_parse(text, link.span_id, SPAN_ID_SIZE, err) &&
               (VECTOR_PUSH(&selection->spans, link) || error_no_memory(err));
    case FLAG_SLOWER_THAN:
        return (duration_parse(text, &selection->slower_than_ns) && selection->slower_than_ns > 0) ||
               error_set(err, ERROR_INPUT,
                         "\"%.*s\" is not a duration above 0; write one with its unit, such as 500ms",
                         SLICE_ARGS(text));
    default:
        return patterns_add_frame(&options->arena,
                                  flag == FLAG_INCLUDE ? &selection->includes : &selection->excludes, text) ||
               error_no_memory(err);
    }
}

static bool parse_flag(int flag, const char *text, struct convert_options *options, struct error *err) {
    switch (flag) {
    case 'h': options->wants_help = true; break;
    case 'f': return output_format_parse(text, &options->format, err);
    case 'o': options->output = slice_is(slice_of(text), "-") ? NULL : text; break;
    case 't': return parse_types(slice_of(text), options, err);
    case FLAG_COUNT: options->counts = true; break;
    case FLAG_RAW_NAMES: options->raw_names = true; break;
    case FLAG_LINES: options->frames.lines = true; break;
    case FLAG_THREADS: options->frames.threads = true; break;
    case FLAG_CLASSES: options->frames.classes = true; break;
    case FLAG_KINDS: options->frames.kinds = true; break;
    case FLAG_RESOURCE: return parse_resource(slice_of(text), options, err);
    case FLAG_TITLE: options->title = text; break;
    case FLAG_EVENT:
        if (options->event.name)
            return error_set(err, ERROR_INPUT, "give it once; convert other events in another run");
        options->event.name = text;
        break;
    case FLAG_WEIGHT: options->event.weight = text; break;
    case FLAG_ATTRIBUTE:
        if (options->event.attribute_count == JFR_MOST_EVENT_ATTRIBUTES)
            return error_set(err, ERROR_INPUT, "the limit is %d fields", JFR_MOST_EVENT_ATTRIBUTES);
        options->event_attributes[options->event.attribute_count++] = text;
        break;
    case FLAG_MIN_SIZE:
        return text_parse_size(slice_of(text), &options->leak_floor) ||
               error_set(err, ERROR_INPUT, "\"%s\" is not a size; write 4096 or 1MiB", text);
    case FLAG_LABELS: options->label_snapshot = text; break;
    case FLAG_PERF_MAP: return VECTOR_PUSH(&options->perf_maps, text) || error_no_memory(err);
    case FLAG_SPANS: options->spans = text; break;
    case FLAG_SPANS_OUT: options->spans_output = text; break;
    default: return parse_selector(flag, slice_of(text), options, err);
    }
    return true;
}

static const char *flag_name(const struct option *known, int flag) {
    const struct option *option = known;
    while (option->name && option->val != flag) option++;
    return option->name ? option->name : "";
}

static bool refuse_unknown(const struct option *known, const char *argument, struct error *err) {
    struct slice rest = slice_of(argument + strspn(argument, "-")), name = slice_split(&rest, '=');
    const struct option *nearest = known;
    for (const struct option *option = known; option->name; option++)
        if (text_distance(name, slice_of(option->name)) < text_distance(name, slice_of(nearest->name)))
            nearest = option;
    return error_set(err, ERROR_INPUT, "unknown option %s; did you mean --%s?", argument, nearest->name);
}

static bool check_combination(const struct convert_options *options, struct error *err) {
    const struct jfr_event_choice *event = &options->event;
    const char *fault = NULL;
    if (!options->input_count) {
        fault = "name a file to convert, or - for stdin";
    } else if (event->name && (options->kinds || options->types.count)) {
        fault = "give --type or --event, not both";
    } else if (!event->name && (event->weight || event->attribute_count)) {
        fault = "--weight and --attribute name fields of an event, so they need --event";
    } else if (event->weight && options->counts) {
        fault = "give --weight or --count, not both";
    } else if (options->leak_floor && !(options->kinds & PROFILE_KIND_BIT(PROFILE_NATIVE_LIVE))) {
        fault = "--min-size needs --type native-live";
    } else if (options->spans_output && !options->spans) {
        fault = "--spans-out needs --spans";
    } else if (options->from.is_set && options->to.is_set &&
               options->from.is_relative == options->to.is_relative && options->from.ns >= options->to.ns) {
        fault = "--from must be earlier than --to";
    }
    return !fault || error_set(err, ERROR_INPUT, "%s", fault);
}

static bool check_output(const struct convert_options *options, struct error *err) {
    bool is_binary =
        options->format == OUTPUT_PPROF || options->format == OUTPUT_OTLP || options->format == OUTPUT_NFLX;
    return !is_binary || options->output || !isatty(STDOUT_FILENO) ||
           error_set(err, ERROR_INPUT, "this format is binary; write it to a file with -o, or pipe it");
}

static bool parse_flags(int argc, char **argv, const struct option *known,
                        const struct command_flags *command, struct convert_options *options,
                        struct error *err) {
    bool has_format = false;
    optind = 0;
    for (int flag; (flag = getopt_long(argc, argv, ":hf:o:t:", known, NULL)) != -1;) {
        if (flag == '?') return refuse_unknown(known, argv[optind - 1], err);
        if (flag == ':') return error_set(err, ERROR_INPUT, "%s needs a value", argv[optind - 1]);
        if (!(command && flag >= OWN_FLAGS ? command->take(command->context, flag, optarg, err)
                                           : parse_flag(flag, optarg, options, err)))
            return error_wrap(err, "--%s", flag_name(known, flag));
        has_format |= flag == 'f';
    }
    if (!has_format) options->format = format_by_ending(options->output);
    options->inputs = argv + optind;
    options->input_count = (size_t)(argc - optind);
    return true;
}

bool convert_options_parse(int argc, char **argv, struct convert_options *options, struct error *err) {
    *options = (struct convert_options){.event.attributes = options->event_attributes};
    return parse_flags(argc, argv, flags, NULL, options, err) &&
           (options->wants_help || (check_combination(options, err) && check_output(options, err)));
}

bool convert_options_parse_for(int argc, char **argv, const struct command_flags *command,
                               struct convert_options *options, struct error *err) {
    *options = (struct convert_options){0};
    size_t count = 0;
    while (command->own[count].name) count++;
    struct option *known = ARENA_NEW(&options->arena, struct option, count + COUNT_OF(flags));
    if (!known) return error_no_memory(err);
    memcpy(known, command->own, count * sizeof *known);
    for (const struct option *option = flags; option->name; option++)
        for (const char *const *name = command->borrowed; *name; name++)
            if (!strcmp(*name, option->name)) known[count++] = *option;
    return parse_flags(argc, argv, known, command, options, err) &&
           (options->wants_help || check_output(options, err));
}

void convert_options_free(struct convert_options *options) {
    VECTOR_FREE(&options->types);
    VECTOR_FREE(&options->perf_maps);
    selection_free(&options->selection);
    resource_release(options->resource);
    arena_free(&options->arena);
}
