/* app/cli/commands.h: the commands that app/main.c chooses from. argv[0] is the command's name, and each
 * gives an exit code. */
#pragma once

int run_command(int argc, char **argv);
int validate_command(int argc, char **argv);
int print_config_command(int argc, char **argv);
int components_command(int argc, char **argv);
int queue_command(int argc, char **argv);
int convert_command(int argc, char **argv);
int view_command(int argc, char **argv);
int inspect_command(int argc, char **argv);
int query_command(int argc, char **argv);
int explain_command(int argc, char **argv);
int top_command(int argc, char **argv);
int diff_command(int argc, char **argv);
int mcp_command(int argc, char **argv);
int attach_command(int argc, char **argv);
int bench_command(int argc, char **argv);
