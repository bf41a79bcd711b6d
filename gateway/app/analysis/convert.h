/* app/analysis/convert.h: `profgate convert`. */
#pragma once

int convert_command(int argc, char **argv); /* Gives the exit code. argv[0] is the subcommand. */
