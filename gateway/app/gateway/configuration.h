/* app/gateway/configuration.h: from --config and --set to a graph. */
#pragma once

#include "app/cli/arguments.h"
#include "app/gateway/built_in.h"

/* A command's flags, borrowed, so that a reload can read the files again. */
struct configuration {
    struct parameter_strings files, assignments; /* With no file, it is the built-in configuration. */
    int64_t most_depth, most_values;             /* 0 stands for the default. */
    struct busy_ports busy;
};

extern const struct parameter configuration_parameters[];

/* Parses as command_line_parse() does, and refuses operands. `own` has the command's other flags, or is NULL.
 * Zero `configuration` first, and free it whatever this returns. */
bool configuration_parse(struct configuration *configuration, struct command_line *line,
                         const struct parameter_group *own, int argc, char **argv);
void configuration_free(struct configuration *configuration);

enum load_purpose { LOAD_TO_READ, LOAD_TO_START, LOAD_TO_RELOAD };

/* Gives NULL if there are problems. Those go to stderr as they are, or to the log if a gateway is running. */
struct graph *configuration_load(const struct configuration *configuration, enum load_purpose purpose);

/* A graph that has only the viewer, for that store. It reports problems in the same way. */
struct graph *configuration_of_viewer(const char *store_path, const char *endpoint);
