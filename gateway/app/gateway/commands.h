/* app/gateway/commands.h: the commands around the gateway. argv[0] is the command's name; each gives an exit
 * code. */
#pragma once

int run_command(int argc, char **argv);
int validate_command(int argc, char **argv);
int print_config_command(int argc, char **argv);
int components_command(int argc, char **argv);
int queue_command(int argc, char **argv);
