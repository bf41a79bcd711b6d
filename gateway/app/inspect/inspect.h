/* app/inspect/inspect.h: `profgate inspect`. */
#pragma once

int inspect_command(int argc, char **argv); /* Gives the exit code. argv[0] is the subcommand. */
