/* app/recordings/inputs.h: opens what a command-line argument names: a file, `-`, a zip archive or a folder.
 */
#pragma once

#include "base/arena.h"
#include "base/stream.h"
#include "base/vector.h"

struct input {
    const char *name;
    struct stream *stream;
    bool is_member; /* Of a zip archive, where it may well be no profile at all. */
};

struct input_visitor {
    bool (*visit)(void *context, const struct input *input); /* False stops the walk. */
    void (*fault)(void *context, const char *name, const struct error *err);
    void *context;
};

struct exported_jvm {
    const char *path;
    struct slice service;
};

struct exported_jvms {
    VECTOR(struct exported_jvm) list;
};

/* If the argument is a folder that the file exporter wrote, this adds the folder of each of its JVMs, and
 * gives true. */
bool inputs_list_exported_jvms(const char *argument, struct arena *arena, struct exported_jvms *jvms);

/* A folder gives its recordings and those up to two levels below it, by name, as a JFR repository orders
 * them. */
void inputs_visit(const char *argument, const struct input_visitor *visitor);
