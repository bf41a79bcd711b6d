#include "app/bench/options.h"

#include "base/text.h"
#include "settings/node.h"

#include <getopt.h>
#include <inttypes.h>

#define MOST_JVMS 1000000
#define MOST_CHUNKS 1000000000
#define MOST_SPANS 1000000
#define LONGEST_TIME_NS (NS_PER_S * 3600 * 24 * 30)
#define USUAL_DURATION_NS (60 * NS_PER_S)

const char bench_help[] =
    "Usage: profgate bench --endpoint URL [OPTIONS] FILE...\n"
    "\n"
    "Replays JFR recordings as many JVMs, to size a gateway of yours. Each JVM has its own connection\n"
    "and instance ID, and each chunk gets a fresh time and fresh span IDs. The data goes on to the\n"
    "gateway's backends. Exits with 0 if every request was accepted, and else with 1.\n"
    "\n"
    "Options:\n"
    "  --endpoint URL        The gateway's jfr receiver, such as http://localhost:4319.\n"
    "  --jvms N              How many JVMs. Default: 100.\n"
    "  --interval TIME       Between a JVM's chunks; 0 waits only for the reply. Default: 10s.\n"
    "  --duration TIME       When to stop. Default: 1m, unless --chunks is given.\n"
    "  --chunks N            Stops each JVM after this many chunks.\n"
    "  --compression NAME    Of requests: gzip, zstd or none. Default: gzip.\n"
    "  --spans-endpoint URL  Also sends the spans that the chunks' labels name to this OTLP/HTTP\n"
    "                        receiver, such as http://localhost:4318.\n"
    "  --spans N             Adds short spans with no samples, to make this many for each chunk.\n"
    "  --services N          Spreads the JVMs over this many services. Default: 10.\n"
    "  --service NAME        What their names start with. Default: bench.\n"
    "  --header NAME=VALUE   For every request, such as a token or a tenant. May be repeated.\n"
    "  --ca-file FILE        The CAs to trust for https, in place of the system's.\n"
    "  --timeout TIME        The longest wait for a reply. Default: 10s.\n"
    "  --json                Reports as one line of JSON.\n";

enum flag {
    FLAG_ENDPOINT = 256,
    FLAG_JVMS,
    FLAG_INTERVAL,
    FLAG_DURATION,
    FLAG_CHUNKS,
    FLAG_COMPRESSION,
    FLAG_SPANS_ENDPOINT,
    FLAG_SPANS,
    FLAG_SERVICES,
    FLAG_SERVICE,
    FLAG_HEADER,
    FLAG_CA_FILE,
    FLAG_TIMEOUT,
    FLAG_JSON,
};

static const struct option flags[] = {
    {"endpoint", required_argument, NULL, FLAG_ENDPOINT},
    {"jvms", required_argument, NULL, FLAG_JVMS},
    {"interval", required_argument, NULL, FLAG_INTERVAL},
    {"duration", required_argument, NULL, FLAG_DURATION},
    {"chunks", required_argument, NULL, FLAG_CHUNKS},
    {"compression", required_argument, NULL, FLAG_COMPRESSION},
    {"spans-endpoint", required_argument, NULL, FLAG_SPANS_ENDPOINT},
    {"spans", required_argument, NULL, FLAG_SPANS},
    {"services", required_argument, NULL, FLAG_SERVICES},
    {"service", required_argument, NULL, FLAG_SERVICE},
    {"header", required_argument, NULL, FLAG_HEADER},
    {"ca-file", required_argument, NULL, FLAG_CA_FILE},
    {"timeout", required_argument, NULL, FLAG_TIMEOUT},
    {"json", no_argument, NULL, FLAG_JSON},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static bool parse_count(const char *text, int64_t most, int64_t *count, struct error *err) {
    return (text_parse_integer(slice_of(text), count) && *count >= 1 && *count <= most) ||
           error_set(err, ERROR_INPUT, "\"%s\" is not a number from 1 to %" PRId64, text, most);
}

static bool parse_time(const char *text, int64_t least_ns, int64_t *ns, struct error *err) {
    return (duration_parse(slice_of(text), ns) && *ns >= least_ns && *ns <= LONGEST_TIME_NS) ||
           error_set(err, ERROR_INPUT, "\"%s\" is not a time from %s to 30d; write it like 10s or 5m", text,
                     duration_text(least_ns).text);
}

static bool parse_compression(const char *text, enum compression *kind, struct error *err) {
    for (*kind = COMPRESSION_NONE; *kind <= COMPRESSION_ZSTD; (*kind)++)
        if (strcmp(text, compression_name(*kind)) == 0) return true;
    return error_set(err, ERROR_INPUT, "\"%s\" is none of gzip, zstd and none", text);
}

static bool parse_header(const char *text, struct header_list *headers, struct error *err) {
    if (!strchr(text, '=')) return error_set(err, ERROR_INPUT, "write NAME=VALUE");
    struct slice value = slice_of(text), name = slice_split(&value, '=');
    return header_list_set(headers, name, value, err);
}

static bool parse_flag(int flag, const char *text, struct bench_options *options, struct error *err) {
    switch (flag) {
    case FLAG_JVMS: return parse_count(text, MOST_JVMS, &options->jvms, err);
    case FLAG_SERVICES: return parse_count(text, MOST_JVMS, &options->services, err);
    case FLAG_CHUNKS: return parse_count(text, MOST_CHUNKS, &options->chunks, err);
    case FLAG_SPANS: return parse_count(text, MOST_SPANS, &options->spans, err);
    case FLAG_INTERVAL: return parse_time(text, 0, &options->interval_ns, err);
    case FLAG_DURATION: return parse_time(text, NS_PER_MS, &options->duration_ns, err);
    case FLAG_TIMEOUT: return parse_time(text, NS_PER_MS, &options->timeout_ns, err);
    case FLAG_COMPRESSION: return parse_compression(text, &options->compression, err);
    case FLAG_HEADER: return parse_header(text, &options->headers, err);
    case FLAG_ENDPOINT: options->endpoint = text; break;
    case FLAG_SPANS_ENDPOINT: options->spans_endpoint = text; break;
    case FLAG_SERVICE: options->service = text; break;
    case FLAG_CA_FILE: options->ca_file = text; break;
    case FLAG_JSON: options->as_json = true; break;
    default: options->wants_help = true;
    }
    return true;
}

static bool refuse_unknown(const char *typed, struct error *err) {
    struct guess guess = {.typed = typed + strspn(typed, "-")};
    for (const struct option *flag = flags; flag->name; flag++) guess_offer(&guess, flag->name);
    return error_set(err, ERROR_INPUT, "unknown option %s%s", typed, guess_text(&guess));
}

static bool check_combination(const struct bench_options *options, struct error *err) {
    if (!options->endpoint)
        return error_set(err, ERROR_INPUT, "name the gateway, as in --endpoint http://localhost:4319");
    if (options->spans && !options->spans_endpoint)
        return error_set(err, ERROR_INPUT, "--spans needs --spans-endpoint, such as http://localhost:4318");
    return options->input_count || error_set(err, ERROR_INPUT, "name a recording to replay");
}

bool bench_options_parse(int argc, char **argv, struct bench_options *options, struct error *err) {
    *options = (struct bench_options){.service = "bench",
                                      .jvms = 100,
                                      .services = 10,
                                      .interval_ns = 10 * NS_PER_S,
                                      .timeout_ns = 10 * NS_PER_S,
                                      .compression = COMPRESSION_GZIP};
    optind = 0;
    for (int flag, at = 0; (flag = getopt_long(argc, argv, ":h", flags, &at)) != -1;) {
        if (flag == '?') return refuse_unknown(argv[optind - 1], err);
        if (flag == ':') return error_set(err, ERROR_INPUT, "%s needs a value", argv[optind - 1]);
        if (!parse_flag(flag, optarg, options, err)) return error_wrap(err, "--%s", flags[at].name);
    }
    if (!options->duration_ns) options->duration_ns = options->chunks ? LONGEST_TIME_NS : USUAL_DURATION_NS;
    options->inputs = argv + optind;
    options->input_count = (size_t)(argc - optind);
    return options->wants_help || check_combination(options, err);
}
