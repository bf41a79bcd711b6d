/* app/attach/files.h: reaches the files of a JVM that may be in a container, or another user's. */
#pragma once

#include "app/attach/process.h"

/* Becomes the JVM's user for good, and makes the JVM's /tmp the working folder. Appends the path by which the
 * JVM can read `jar`, an absolute path: the same one, or that of a copy in its /tmp. */
bool attach_enter_with_jar(const struct jvm_process *jvm, const char *jar, struct buffer *path,
                           struct error *err);
