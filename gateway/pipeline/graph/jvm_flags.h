/* pipeline/graph/jvm_flags.h: what to tell a user, so that their JVM and their browser find this gateway. */
#pragma once

#include "pipeline/graph/graph.h"

#include <limits.h>

#define AGENT_JAR_NAME "profgate-agent.jar"

bool agent_jar_find(char found[PATH_MAX], struct error *err); /* Beside profgate, or in ../share/profgate. */

/* The URL by which this machine reaches a listener. `group` leads to its settings: "" or "protocols.http.".
 * False, with nothing appended, if the instance is NULL or has no such listener. */
bool listener_append_url(struct buffer *out, const struct instance *instance, const char *group);

/* Quoted for a shell, with `separator` between them. Nothing if no receiver would take what they send. */
void jvm_flags_append(struct buffer *out, const struct graph *graph, bool with_traces, const char *separator);
