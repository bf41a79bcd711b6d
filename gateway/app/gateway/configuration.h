/* app/gateway/configuration.h: from --config and --set to a graph. */
#pragma once

#include "app/cli/exit_code.h"
#include "app/gateway/built_in.h"

#define CONFIGURATION_OPTIONS_HELP                                                                           \
    "  --config FILE        A YAML file. Several are merged, and the later wins.\n"                          \
    "  --set KEY=VALUE      Overrides one setting: --set processors.correlate.wait=30s\n"                    \
    "  --max-yaml-depth N   How deep a file may be nested (64).\n"                                           \
    "  --max-yaml-values N  How many values it may have, with aliases written out (100000).\n"

/* A command's arguments, borrowed, so that a reload can read the files again. */
struct configuration {
    int argc;
    char **argv;
    size_t most_depth, most_values; /* 0 for the default. */
    bool may_be_built_in;           /* Set by the command. */
    bool is_built_in;
    struct busy_ports busy;
};

struct command_option {
    const char *name;   /* "--exporter" */
    const char **value; /* Gets its argument. */
};

/* True if the command should go on. Else it has printed the help or a complaint, and `exit_code` is set.
 * Zero `configuration` first. `extra` is NULL, or ends with a zeroed option. */
bool configuration_from_arguments(struct configuration *configuration, int argc, char **argv,
                                  const char *usage, const struct command_option *extra, int *exit_code);

enum load_purpose { LOAD_TO_READ, LOAD_TO_START, LOAD_TO_RELOAD };

/* NULL if there are problems. Those go to stderr as they are, or to the log if a gateway is running. */
struct graph *configuration_load(const struct configuration *configuration, enum load_purpose purpose);

int print_and_free(struct buffer *text); /* To stdout. Gives the exit code. */
