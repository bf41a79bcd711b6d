/* `profgate validate` and `profgate print-config`. Neither starts a component. */
#include "app/gateway/commands.h"
#include "app/gateway/configuration.h"

static struct graph *load(int argc, char **argv, const char *usage, bool may_be_built_in, int *exit_code) {
    struct configuration configuration = {.may_be_built_in = may_be_built_in};
    if (!configuration_from_arguments(&configuration, argc, argv, usage, NULL, exit_code)) return NULL;
    *exit_code = EXIT_FAILURE;
    return configuration_load(&configuration, LOAD_TO_READ);
}

int validate_command(int argc, char **argv) {
    static const char usage[] =
        "Usage: profgate validate --config FILE [--set KEY=VALUE]...\n\n"
        "Reports every problem with its file and line, and exits with 1 if there is one.\n"
        "It opens no port and reads no certificate.\n\n" CONFIGURATION_OPTIONS_HELP;
    int exit_code;
    struct graph *graph = load(argc, argv, usage, false, &exit_code);
    if (!graph) return exit_code;
    struct buffer text = {0};
    buffer_printf(&text, "The configuration is valid, with %zu pipeline%s.\n", graph->pipeline_count,
                  graph->pipeline_count == 1 ? "" : "s");
    graph_free(graph);
    return print_and_free(&text);
}

int print_config_command(int argc, char **argv) {
    static const char usage[] =
        "Usage: profgate print-config [--config FILE] [--set KEY=VALUE]...\n\n"
        "Prints the settings that would run, with defaults filled in and secrets "
        "masked.\nWithout --config, those of the built-in configuration.\n\n" CONFIGURATION_OPTIONS_HELP;
    int exit_code;
    struct graph *graph = load(argc, argv, usage, true, &exit_code);
    if (!graph) return exit_code;
    struct buffer text = {0};
    graph_write_yaml(graph, &text);
    graph_free(graph);
    return print_and_free(&text);
}
