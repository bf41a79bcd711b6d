#include "app/bench/options.h"

#include "base/clock.h"

#define MOST_JVMS 1000000
#define MOST_CHUNKS 1000000000
#define MOST_SPANS 1000000
#define LONGEST_TIME_NS (NS_PER_S * 3600 * 24 * 30)
#define USUAL_DURATION_NS (60 * NS_PER_S)

static const char usage[] =
    "Usage: profgate bench --endpoint URL [OPTIONS] FILE...\n\n"
    "Replays JFR recordings as many JVMs, to size a gateway of yours. Each JVM has its own connection\n"
    "and instance ID, and each chunk gets a fresh time and fresh span IDs. The data goes on to the\n"
    "gateway's backends. Exits with 0 if every request was accepted, and else with 1.\n";

static bool parse_compression(struct argument argument) {
    enum compression *kind = argument.field;
    for (*kind = COMPRESSION_NONE; *kind <= COMPRESSION_ZSTD; (*kind)++)
        if (slice_is(argument.text, compression_name(*kind))) return true;
    return argument_refuse(argument, "gzip, zstd or none");
}

static bool parse_header(struct argument argument) {
    struct slice name, value;
    return argument_split(argument, &name, &value) &&
           header_list_set(argument.field, name, value, argument.err);
}

#define AT(field) offsetof(struct bench_options, field)

static const struct parameter parameters[] = {
    {"endpoint", "URL", parse_string, AT(endpoint),
     .help = "The gateway's jfr receiver, such as http://localhost:4319."},
    {"jvms", "N", parse_count, AT(jvms), "How many JVMs. Default: 100.", .max = MOST_JVMS},
    {"interval", "TIME", parse_duration, AT(interval_ns),
     "Between a JVM's chunks; 0 waits only for the reply. Default: 10s.", .max = LONGEST_TIME_NS},
    {"duration", "TIME", parse_duration, AT(duration_ns),
     "When to stop. Default: 1m, unless --chunks is given.", .min = NS_PER_MS, .max = LONGEST_TIME_NS},
    {"chunks", "N", parse_count, AT(chunks), "Stops each JVM after this many chunks.", .max = MOST_CHUNKS},
    {"compression", "NAME", parse_compression, AT(compression),
     .help = "Of requests: gzip, zstd or none. Default: gzip."},
    {"spans-endpoint", "URL", parse_string, AT(spans_endpoint),
     .help = "Also sends the spans that the chunks' labels name to this OTLP/HTTP receiver, such as "
             "http://localhost:4318."},
    {"spans", "N", parse_count, AT(spans),
     "Adds short spans with no samples, to make this many for each chunk.", .max = MOST_SPANS},
    {"services", "N", parse_count, AT(services), "Spreads the JVMs over this many services. Default: 10.",
     .max = MOST_JVMS},
    {"service", "NAME", parse_string, AT(service), .help = "What their names start with. Default: bench."},
    {"header", "NAME=VALUE", parse_header, AT(headers),
     .help = "For every request, such as a token or a tenant. May be repeated."},
    {"ca-file", "FILE", parse_string, AT(ca_file),
     .help = "The CAs to trust for https, in place of the system's."},
    {"timeout", "TIME", parse_duration, AT(timeout_ns), "The longest wait for a reply. Default: 10s.",
     .min = NS_PER_MS, .max = LONGEST_TIME_NS},
    {"json", NULL, parse_switch, AT(as_json), .help = "Reports as one line of JSON."},
    {0},
};

bool bench_options_parse(int argc, char **argv, struct bench_options *options) {
    *options = (struct bench_options){.service = "bench",
                                      .jvms = 100,
                                      .services = 10,
                                      .interval_ns = 10 * NS_PER_S,
                                      .timeout_ns = 10 * NS_PER_S,
                                      .compression = COMPRESSION_GZIP};
    struct command_line *line = &options->line;
    *line = (struct command_line){
        usage, .groups = (struct parameter_group[]){{"Options:", parameters, options}, {0}}};
    if (!command_line_parse(line, argc, argv)) return false;
    if (!options->duration_ns) options->duration_ns = options->chunks ? LONGEST_TIME_NS : USUAL_DURATION_NS;
    if (!options->endpoint)
        return command_line_refuse(line, "name the gateway, as in --endpoint http://localhost:4319");
    if (options->spans && !options->spans_endpoint)
        return command_line_refuse(line, "--spans needs --spans-endpoint, such as http://localhost:4318");
    return line->operand_count || command_line_refuse(line, "name a recording to replay");
}
