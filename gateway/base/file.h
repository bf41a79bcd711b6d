/* base/file.h: whole files, and outputs that appear complete or not at all. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

/* Appends to `out`. Errors name the path. */
bool file_read(const char *path, size_t limit, struct buffer *out, struct error *err);
bool file_write_all(int fd, struct slice bytes, struct error *err);

/* Writes beside `path`, then renames. A device or a pipe is written directly. `mode` is less the umask. */
bool file_replace(const char *path, struct slice bytes, mode_t mode, struct error *err);

bool file_make_folders(const char *path, mode_t mode, struct error *err);

/* The usual soft limit of 1,024 descriptors is fewer than the connections of a modest fleet. */
void file_allow_all_descriptors(void);
