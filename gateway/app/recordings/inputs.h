/* app/recordings/inputs.h: opens what a command-line argument names: a file, `-`, a zip archive or a folder.
 */
#pragma once

#include "base/stream.h"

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

/* A folder gives its recordings and those of its subfolders, by name, as a JFR repository orders them. */
void inputs_visit(const char *argument, const struct input_visitor *visitor);
