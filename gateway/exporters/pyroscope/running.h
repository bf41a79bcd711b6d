/* exporters/pyroscope/running.h: the CPU profile that Pyroscope makes from a recording in wall mode.
 * Its JFR parser files each wall sample of a running thread under CPU as well. A Pyroscope client that
 * records only wall samples relies on that, and the server cannot do it for the pprof that we send. */
#pragma once

#include "pipeline/api/message.h"

/* Gives a new reference to the message's batch, or to a copy that has such a profile too. NULL when memory
 * runs out. */
struct batch *running_add_cpu_profile(const struct message *message);
