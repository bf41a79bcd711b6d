#include "app/analysis/query_options.h"

#include "base/text.h"

/* clang-format off */
const char query_help[] =
    "Usage: profgate query --store FILE [--service NAME] [--type T] [--format F] [-o OUT] [options]\n"
    "\n"
    "Writes the samples that a store exporter has kept, as `profgate convert` would. The gateway may be running.\n"
    "\n"
    "Where\n"
    "  --store FILE         the store exporter's path\n"
    "  --tenant NAME        by default, that of senders that name none\n"
    "  --service NAME       by default, all of the tenant's\n"
    "\n"
    "Output\n"
    "  -f, --format F       collapsed, pprof, otlp, otlp-json, nflx or html; by default OUT's ending\n"
    "                       decides, else collapsed\n"
    "  -o, --output FILE    instead of stdout; written whole or not at all\n"
    "  --count              sample counts instead of weights\n"
    "  --lines              line numbers in frame names (collapsed, nflx, html)\n"
    "  --threads            the thread as root (collapsed)\n"
    "  --classes            the allocated, locked or thrown class as leaf (collapsed)\n"
    "  --kinds              the frame's kind as a suffix such as _[j] (collapsed)\n"
    "  --no-labels          without threads, spans and attributes, which is much faster (pprof)\n"
    "  --title TEXT         the page's title (html)\n"
    "\n"
    "Which samples (repeat --trace, --span, --thread, --include or one attribute's key for \"any of these\")\n"
    "  -t, --type T[,T]     cpu, wall, alloc, live, lock, park and the others of `profgate convert`\n"
    "  --from T             2026-01-31T12:00:00Z, seconds or ms since 1970, or 15m for that long ago\n"
    "  --to T               likewise; the first moment that is left out\n"
    "  --trace ID           inside that trace\n"
    "  --span ID            inside that span, real or inferred, or those under it in its JVM\n"
    "  --attribute KEY=TEXT  of the sample, its thread or its resource, such as service.version=2\n"
    "  --endpoint NAME      of requests whose local root span has that name\n"
    "  --slower-than D      of requests that took at least this long, such as 500ms\n"
    "  --faster-than D      of requests that took less\n"
    "  --thread P           by name, or by Java or native ID\n"
    "  --include P          only stacks with such a frame\n"
    "  --exclude P          no stacks with such a frame\n"
    "A pattern P matches any part of a name; with a * in it, the whole name.\n"
    "\n"
    "Exit codes: 0 all read, 1 nothing usable, 2 wrong usage, 3 damaged store (the good part is written).\n";
/* clang-format on */

enum flag {
    FLAG_STORE = OWN_FLAGS,
    FLAG_TENANT,
    FLAG_SERVICE,
    FLAG_FROM,
    FLAG_TO,
    FLAG_ATTRIBUTE,
    FLAG_ENDPOINT,
    FLAG_FASTER_THAN,
    FLAG_NO_LABELS,
};

static const struct option own_flags[] = {
    {"store", required_argument, NULL, FLAG_STORE},
    {"tenant", required_argument, NULL, FLAG_TENANT},
    {"service", required_argument, NULL, FLAG_SERVICE},
    {"from", required_argument, NULL, FLAG_FROM},
    {"to", required_argument, NULL, FLAG_TO},
    {"attribute", required_argument, NULL, FLAG_ATTRIBUTE},
    {"endpoint", required_argument, NULL, FLAG_ENDPOINT},
    {"faster-than", required_argument, NULL, FLAG_FASTER_THAN},
    {"no-labels", no_argument, NULL, FLAG_NO_LABELS},
    {0},
};

static const char *const borrowed_flags[] = {
    "help", "format", "output", "count",       "lines",  "threads", "classes", "kinds", "title",
    "type", "trace",  "span",   "slower-than", "thread", "include", "exclude", NULL};

struct parsing {
    struct query_options *options;
    int64_t now_ns;
};

static bool parse_time(struct slice text, int64_t now_ns, int64_t *ns, struct error *err) {
    if (text_parse_instant(text, ns)) return true;
    if (!duration_parse(text, ns))
        return error_set(
            err, ERROR_INPUT,
            "\"%.*s\" is not a time; write 2026-01-31T12:00:00Z, seconds since 1970, or how long "
            "ago with its unit, such as 15m",
            SLICE_ARGS(text));
    *ns = *ns < 0 ? clamped_add(now_ns, *ns) : clamped_subtract(now_ns, *ns);
    return true;
}

static bool parse_attribute(struct slice text, struct query_options *options, struct error *err) {
    size_t *count = &options->filter.attribute_count, equals = slice_find(text, SLICE("="));
    if (!equals || equals == SLICE_NOT_FOUND)
        return error_set(err, ERROR_INPUT, "write KEY=TEXT, such as service.version=2");
    if (*count == STORE_MOST_MATCHES)
        return error_set(err, ERROR_INPUT, "the limit is %d", STORE_MOST_MATCHES);
    options->matches[(*count)++] =
        (struct store_match){slice_head(text, equals), slice_skip(text, equals + 1)};
    return true;
}

static bool parse_faster_than(struct slice text, int64_t *most_ns, struct error *err) {
    if (!duration_parse(text, most_ns) || *most_ns < 2)
        return error_set(err, ERROR_INPUT,
                         "\"%.*s\" is not a duration above 1ns; write one with its unit, such as 500ms",
                         SLICE_ARGS(text));
    --*most_ns;
    return true;
}

static bool set_once(struct slice *field, const char *text, struct error *err) {
    if (field->data) return error_set(err, ERROR_INPUT, "give it once");
    *field = slice_of(text);
    return true;
}

static bool take_flag(void *context, int flag, const char *text, struct error *err) {
    const struct parsing *parsing = context;
    struct query_options *options = parsing->options;
    struct store_filter *filter = &options->filter;
    switch (flag) {
    case FLAG_STORE: options->path = text; return true;
    case FLAG_NO_LABELS: options->drops_labels = true; return true;
    case FLAG_TENANT: return set_once(&filter->tenant, text, err);
    case FLAG_SERVICE: return set_once(&filter->service, text, err);
    case FLAG_ENDPOINT: return set_once(&filter->endpoint, text, err);
    case FLAG_FROM: return parse_time(slice_of(text), parsing->now_ns, &filter->from_ns, err);
    case FLAG_TO: return parse_time(slice_of(text), parsing->now_ns, &filter->to_ns, err);
    case FLAG_ATTRIBUTE: return parse_attribute(slice_of(text), options, err);
    default: return parse_faster_than(slice_of(text), &filter->most_duration_ns, err);
    }
}

/* What the store can test by itself. */
static bool move_selection(struct convert_options *output, struct store_filter *filter) {
    struct selection *selection = &output->selection;
    uint8_t *traces = arena_alloc(&output->arena, selection->traces.count * TRACE_ID_SIZE + 1),
            *spans = arena_alloc(&output->arena, selection->spans.count * SPAN_ID_SIZE + 1);
    if (!traces || !spans) return false;
    VECTOR_EACH(link, &selection->traces)
        memcpy(traces + TRACE_ID_SIZE * filter->trace_count++, link->trace_id, TRACE_ID_SIZE);
    VECTOR_EACH(link, &selection->spans)
        memcpy(spans + SPAN_ID_SIZE * filter->span_count++, link->span_id, SPAN_ID_SIZE);
    filter->trace_ids = traces;
    filter->span_ids = spans;
    filter->least_duration_ns = selection->slower_than_ns;
    filter->kinds = output->kinds;
    filter->types = output->types.items;
    filter->type_count = output->types.count;
    selection->traces.count = selection->spans.count = 0;
    selection->slower_than_ns = 0;
    return true;
}

bool query_options_parse(int argc, char **argv, int64_t now_ns, struct query_options *options,
                         struct error *err) {
    *options = (struct query_options){.filter.attributes = options->matches};
    struct convert_options *output = &options->output;
    const struct store_filter *filter = &options->filter;
    struct command_flags flags = {borrowed_flags, own_flags, take_flag, &(struct parsing){options, now_ns}};
    if (!convert_options_parse_for(argc, argv, &flags, output, err)) return false;
    if (output->wants_help) return true;
    if (output->input_count)
        return error_set(err, ERROR_INPUT, "\"%s\" is no option; name the store with --store",
                         output->inputs[0]);
    if (!options->path) return error_set(err, ERROR_INPUT, "name the store with --store FILE");
    if (filter->from_ns && filter->to_ns && filter->from_ns >= filter->to_ns)
        return error_set(err, ERROR_INPUT, "--from must be earlier than --to");
    if (!output->title)
        output->title = filter->service.size ? (const char *)filter->service.data : "All services";
    return move_selection(output, &options->filter) || error_no_memory(err);
}
