#include "app/cli/commands.h"
#include "app/gateway/configuration.h"

#include <commit.h>
#include <malloc.h>
#include <stdio.h>

static const struct {
    const char *name, *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"validate", "Checks a configuration", validate_command},
    {"print-config", "Prints the effective settings, with secrets masked", print_config_command},
    {"components", "Lists the components and their settings", components_command},
    {"queue", "Lists the durable queues and dead letters, or replays those", queue_command},
    {"convert", "Turns recordings into flame graphs, pprof, OTLP and more", convert_command},
    {"view", "Opens recordings in the viewer", view_command},
    {"inspect", "Says what a recording holds", inspect_command},
    {"query", "Reads profiles from the embedded store", query_command},
    {"explain", "Says why a request was slow, or what to look at first", explain_command},
    {"top", "Ranks methods, endpoints or any label by their cost", top_command},
    {"diff", "Names what got costlier between two recordings, versions or times", diff_command},
    {"mcp", "Offers those answers to an assistant", mcp_command},
    {"attach", "Loads the agent into a running JVM", attach_command},
    {"bench", "Replays recordings as many JVMs, to size a gateway", bench_command},
};

static int print_usage(void) {
    fputs("profgate is a collector for JVM profiles.\n\n"
          "Usage: profgate [--set KEY=VALUE]...                 Stores profiles and traces, and shows them\n"
          "       profgate --config FILE [--set KEY=VALUE]...   Runs the gateway\n"
          "       profgate COMMAND [--help]\n\nCommands:\n",
          stdout);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-14s %s\n", commands[i].name, commands[i].summary);
    command_line_print_flags((struct parameter_group[]){{"Options:", configuration_parameters, NULL}, {0}});
    puts("  --version             Prints the version and the commit.");
    return EXIT_SUCCESS;
}

/* A batch is freed a millisecond after it is made. Left to itself, malloc would hand that memory to the
 * kernel and fault it in again for the next. */
static void keep_freed_memory(void) {
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, 16 * MIB);
}

int main(int argc, char **argv) {
    keep_freed_memory();
    if (argc < 2) return run_command(argc, argv);
    const char *first = argv[1];
    if (!strcmp(first, "--help") || !strcmp(first, "-h") || !strcmp(first, "help")) return print_usage();
    if (!strcmp(first, "--version") || !strcmp(first, "version")) {
        puts("profgate " PROFGATE_VERSION " (commit " PROFGATE_COMMIT ")");
        return EXIT_SUCCESS;
    }
    if (first[0] == '-') return run_command(argc, argv);
    struct guess guess = {.typed = first};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (!strcmp(first, commands[i].name)) return commands[i].run(argc - 1, argv + 1);
        guess_offer(&guess, commands[i].name);
    }
    fprintf(stderr, "profgate: unknown command \"%s\"%s\n", first, guess_text(&guess));
    return EXIT_WRONG_USAGE;
}
