/* exporters/file/output.h: puts records in files, each whole or not at all.
 * A regular file is opened for each record, so that it may be moved or deleted at any time. Threads: any. */
#pragma once

#include "base/slice.h"
#include "exporters/file/rotation.h"

struct output {
    const char *path;
    size_t extension_size;
    const struct rotation *rotation; /* Or NULL. */
    bool is_private;                 /* A raw chunk may hold secrets (keep_secrets). */
};

/* Opens `path` for appending, and makes it and its folders if need be. -1 on failure. */
int output_open(const char *path, bool is_private, struct error *err);

bool output_append(const struct output *output, struct slice record, struct error *err);

/* If a crash cut the last line of this text file, ends it, so that the next record stands alone. */
void output_end_line(const char *path);

/* Makes the record a file of its own, named as a backup of `path`. */
bool output_add_file(const struct output *output, struct slice record, struct error *err);

/* Makes the record all that the file holds. */
bool output_replace(const struct output *output, struct slice record, struct error *err);

/* To a pipe or a device from output_open(). It waits for room until `cancel_fd` is readable. */
bool output_stream(int fd, struct slice record, int cancel_fd, struct error *err);
