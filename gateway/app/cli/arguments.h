/* app/cli/arguments.h: the one parser of command lines. It also prints each command's help, from which the
 * man page and the shell completions are made. Main thread only. */
#pragma once

#include "app/cli/exit_code.h"
#include "settings/parameters.h"

struct command_line {
    const char *usage; /* The help's first part. It starts with "Usage: ". */
    const struct parameter_group
        *groups;          /* The flags, besides --help. Of two with one name, the first counts. */
    const char *epilogue; /* The help's last part, or NULL. */

    /* command_line_parse() sets the rest. */
    char **operands; /* The arguments that are not flags. */
    size_t operand_count;
    enum exit_code exit_code;
};

/* argv[0] is the command's name. Gives false if the command must end with `exit_code`, since the help or a
 * complaint has been printed. */
bool command_line_parse(struct command_line *line, int argc, char **argv);

/* Prints a complaint and the usage, and sets `exit_code`. Gives false. */
bool command_line_refuse(struct command_line *line, const char *format, ...) PRINTF_LIKE(2, 3);

void command_line_print_flags(const struct parameter_group *groups);
