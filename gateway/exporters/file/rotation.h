/* exporters/file/rotation.h: sets full files aside, and deletes old ones.
 * The backup of NAME.EXT is NAME-2026-01-31T12-00-00.250.EXT, as in the Collector. */
#pragma once

#include "base/error.h"

struct rotation {
    double max_megabytes;
    int64_t max_days, max_backups; /* 0 for no limit. */
    bool localtime;
};

/* Moves the file at `from` to a new backup name of `path`. `extension_size` bytes end `path` and stay at the
 * end. With a `rotation`, then deletes the backups of `path` that are too old or too many. */
bool rotation_set_aside(const char *from, const char *path, size_t extension_size,
                        const struct rotation *rotation, struct error *err);

/* For JVMs that no longer send: deletes the files with this extension that are older than max_days and lie
 * two folders below `folder` or below a tenant's folder in it, and the folders that this leaves empty. */
void rotation_sweep(const char *folder, const char *extension, const struct rotation *rotation);
