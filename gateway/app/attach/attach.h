/* app/attach/attach.h: `profgate attach`, which loads the agent into a running JVM. */
#pragma once

/* argv[0] is "attach". Returns the exit code. May change the process's user and working folder. */
int attach_command(int argc, char **argv);
