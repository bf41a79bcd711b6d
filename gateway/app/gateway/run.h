/* app/gateway/run.h: the gateway, for a command that wants only its viewer. Main thread only. */
#pragma once

#include <stdbool.h>

/* Prints the viewer's address, and serves until a signal comes. It logs why if it cannot start. */
bool run_viewer(const char *store_path, const char *endpoint);
