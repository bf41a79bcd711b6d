/* app/attach/hotspot.h: HotSpot's attach protocol.
 *
 * A JVM that gets SIGQUIT while /tmp/.attach_pidN exists starts to listen on the socket /tmp/.java_pidN, for
 * its own user. Both are in the JVM's mount namespace, and N is its PID in its own PID namespace. */
#pragma once

#include "app/attach/process.h"

/* Runs the jar's agentmain(options). Becomes the JVM's user for good, and moves to the JVM's /tmp. */
bool hotspot_load_agent(const struct jvm_process *jvm, const char *jar, struct slice options,
                        struct error *err);
