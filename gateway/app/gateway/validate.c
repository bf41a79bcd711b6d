/* `profgate validate` and `profgate print-config`. Neither starts a component. */
#include "app/cli/commands.h"
#include "app/cli/console.h"
#include "app/gateway/configuration.h"

/* Gives NULL if the command must end with the line's exit code. */
static struct graph *load(struct command_line *line, int argc, char **argv, bool needs_file) {
    struct configuration configuration = {0};
    struct graph *graph = NULL;
    if (configuration_parse(&configuration, line, NULL, argc, argv) &&
        (!needs_file || configuration.files.list.count || command_line_refuse(line, "--config is missing"))) {
        graph = configuration_load(&configuration, LOAD_TO_READ);
        line->exit_code = EXIT_NOTHING_USABLE;
    }
    configuration_free(&configuration);
    return graph;
}

int validate_command(int argc, char **argv) {
    struct command_line line = {
        .usage = "Usage: profgate validate --config FILE [--set KEY=VALUE]...\n\n"
                 "Reports every problem with its file and line, and exits with 1 if there is one.\n"
                 "It opens no port and reads no certificate.\n"};
    struct graph *graph = load(&line, argc, argv, true);
    if (!graph) return (int)line.exit_code;
    struct buffer text = {0};
    buffer_printf(&text, "The configuration is valid, with %zu pipeline%s.\n", graph->pipeline_count,
                  graph->pipeline_count == 1 ? "" : "s");
    graph_free(graph);
    return (int)console_deliver(NULL, &text);
}

int print_config_command(int argc, char **argv) {
    struct command_line line = {
        .usage = "Usage: profgate print-config [--config FILE] [--set KEY=VALUE]...\n\n"
                 "Prints the settings that would run, with defaults filled in and secrets masked.\n"
                 "Without --config, those of the built-in configuration.\n"};
    struct graph *graph = load(&line, argc, argv, false);
    if (!graph) return (int)line.exit_code;
    struct buffer text = {0};
    graph_write_yaml(graph, &text);
    graph_free(graph);
    return (int)console_deliver(NULL, &text);
}
