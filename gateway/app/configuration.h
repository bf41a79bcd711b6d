/* app/configuration.h: from --config and --set to a graph. */
#pragma once

#include "pipeline/graph.h"

#define EXIT_USAGE 2

#define CONFIGURATION_OPTIONS_HELP \
    "  --config FILE    A YAML file. Several are merged, and the later wins.\n" \
    "  --set KEY=VALUE  Overrides one setting: --set processors.correlate.wait=30s\n"

/* A command's arguments, borrowed, so that a reload can read the files again. */
struct configuration {
    int argc;
    char **argv;
};

struct command_option {
    const char *name;   /* "--exporter" */
    const char **value; /* Gets its argument. */
};

/* True if the command should go on. Else it has printed the help or a complaint, and `exit_code` is set.
 * `extra` is NULL, or ends with a zeroed option. */
bool configuration_from_arguments(struct configuration *configuration, int argc, char **argv, const char *usage,
                                  const struct command_option *extra, int *exit_code);

/* NULL if there are problems. Those go to the log if `in_log`, and else to stderr as they are. */
struct graph *configuration_load(const struct configuration *configuration, bool in_log);

int print_and_free(struct buffer *text); /* To stdout. Gives the exit code. */
