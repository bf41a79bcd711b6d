/* app/analysis/output.h: what the commands that write selected samples share: their flags, and the writing.
 */
#pragma once

#include "app/cli/arguments.h"
#include "query/export.h"

#define SELECTION_EPILOGUE                                                                                   \
    "A sample must pass every test. Of a flag that is repeated, any value may match.\n"                      \
    "A pattern P matches any part of a name; with a * in it, the whole name.\n\n"                            \
    "Exit codes: 0 all read, 1 nothing usable, 2 wrong usage, 3 damaged data (the good part is written).\n"

/* Start with a selection of SELECTION_ALL, and free that afterwards. */
struct export_command {
    struct selection selection;
    struct export_options options;
    const char *path; /* It is NULL for stdout. */
};

extern const struct parameter output_parameters[];

/* After the flags are parsed: resolves the times and the format, or refuses the command line. */
bool output_prepare(struct export_command *output, struct command_line *line,
                    enum time_origin unsigned_origin);

/* Says what the user should know about the samples, and writes them. The batch must have some, and is
 * changed. `trailer` follows them. */
enum exit_code output_write(struct export_command *output, const struct selected_profile *profile,
                            struct slice trailer);

/* For a name in `--type` that the data does not have. Unless it is one of our sample types, this says that it
 * is unknown, and gives false. */
bool output_check_type(struct slice name);
