#include "exporters/file/rotation.h"

#include "base/clock.h"
#include "base/slice.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define STAMP_SHAPE "-0000-00-00T00-00-00.000"
#define SECONDS_PER_DAY 86400
#define MOST_NAMES_TRIED 10000

struct stamp {
    char text[sizeof STAMP_SHAPE];
};

static struct stamp stamp_at(int64_t epoch_ms, bool local) {
    time_t seconds = epoch_ms / 1000;
    struct tm parts;
    struct stamp stamp;
    size_t size = strftime(stamp.text, sizeof stamp.text, "-%Y-%m-%dT%H-%M-%S",
                           local ? localtime_r(&seconds, &parts) : gmtime_r(&seconds, &parts));
    snprintf(stamp.text + size, sizeof stamp.text - size, ".%03u", (unsigned)(epoch_ms % 1000));
    return stamp;
}

static bool is_backup(struct slice name, struct slice stem, struct slice extension) {
    size_t stamp_size = strlen(STAMP_SHAPE);
    if (name.size != stem.size + stamp_size + extension.size || !slice_starts_with(name, stem) ||
        !slice_ends_with(name, extension))
        return false;
    for (size_t i = 0; i < stamp_size; i++) {
        uint8_t byte = name.data[stem.size + i];
        if ((isdigit(byte) ? '0' : byte) != STAMP_SHAPE[i]) return false;
    }
    return true;
}

static bool has_expired(int folder, const char *name, const struct rotation *rotation) {
    struct stat status;
    return rotation->max_days && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(status.st_mode) && time(NULL) - status.st_mtime > rotation->max_days * SECONDS_PER_DAY;
}

static int newest_first(const struct dirent **a, const struct dirent **b) {
    return strcmp((*b)->d_name, (*a)->d_name);
}

/* What cannot be deleted now is tried again at the next rotation. */
static void prune(struct slice path_stem, struct slice extension, const struct rotation *rotation) {
    size_t name_at = slice_find_last(path_stem, '/') + 1; /* Not found, it wraps to 0. */
    char folder_path[PATH_MAX];
    snprintf(folder_path, sizeof folder_path, "%.*s.", SLICE_ARGS(slice_head(path_stem, name_at)));
    int folder = open(folder_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, newest_first);
    for (int i = 0, backups = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (is_backup(slice_of(name), slice_skip(path_stem, name_at), extension) &&
            ((rotation->max_backups && ++backups > rotation->max_backups) ||
             has_expired(folder, name, rotation)))
            unlinkat(folder, name, 0);
        free(entries[i]);
    }
    free(entries);
    close(folder);
}

bool rotation_set_aside(const char *from, const char *path, size_t extension_size,
                        const struct rotation *rotation, struct error *err) {
    /* Names only go forward, or pruning would take the newest of a burst for the oldest. */
    static _Thread_local int64_t last_ms;
    struct slice stem = slice_from(path, strlen(path) - extension_size),
                 extension = slice_of(path + stem.size);
    int64_t now_ms = clock_epoch_ns() / NS_PER_MS;
    char backup[PATH_MAX + sizeof STAMP_SHAPE];
    for (int tries = 0; tries == 0 || access(backup, F_OK) == 0; tries++) {
        if (tries == MOST_NAMES_TRIED) return error_set(err, ERROR_RETRYABLE, "no free name for a backup");
        last_ms = MAX(last_ms + 1, now_ms);
        snprintf(backup, sizeof backup, "%.*s%s%.*s", SLICE_ARGS(stem),
                 stamp_at(last_ms, rotation && rotation->localtime).text, SLICE_ARGS(extension));
    }
    if (rename(from, backup) != 0) return error_errno(err, "cannot rename to %s", backup);
    if (rotation) prune(stem, extension, rotation);
    return true;
}

/* Tells whether it deleted anything. `depth` counts the folders that are still to come. */
static bool sweep(int parent, const char *name, int depth, const char *extension,
                  const struct rotation *rotation) {
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (parent == AT_FDCWD ? 0 : O_NOFOLLOW));
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        if (fd >= 0) close(fd);
        return false;
    }
    bool deleted = false;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *child = entry->d_name;
        bool is_tenant = parent == AT_FDCWD && child[0] == '@';
        if (child[0] == '.') continue;
        if (depth == 0) {
            deleted |= slice_ends_with(slice_of(child), slice_of(extension)) &&
                       has_expired(fd, child, rotation) && unlinkat(fd, child, 0) == 0;
        } else if (sweep(fd, child, is_tenant ? depth : depth - 1, extension, rotation)) {
            deleted = true;
            unlinkat(fd, child, AT_REMOVEDIR);
        }
    }
    closedir(folder);
    return deleted;
}

void rotation_sweep(const char *folder, const char *extension, const struct rotation *rotation) {
    if (rotation->max_days) sweep(AT_FDCWD, folder, 2, extension, rotation);
}
