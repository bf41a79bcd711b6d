/* receivers/jfr_files/watch.h: the recordings in a folder and in its subfolders. */
#pragma once

#include "base/vector.h"
#include "settings/setting.h"

#include <sys/stat.h>

struct watched {
    char *path;
    struct slice folder; /* In `path`: the subfolder's name, or empty. */
    struct stat status;  /* At the last scan. */
    uint64_t recording;  /* Its identity, once it has one. */
    int fd;        /* Or -1. Open while a chunk is unfinished, since a JVM deletes its files as it exits. */
    bool is_read;  /* To its end, and unchanged since. */
    bool is_still; /* Unchanged between the last two scans. */
    bool is_gone;
};

struct watch {
    VECTOR(struct watched) files; /* Oldest first. */
};

/* Keeps a file that is gone while its `fd` is open. After an error, the list is as it was. */
bool watch_scan(struct watch *watch, const char *directory, struct setting_strings patterns,
                struct error *err);
void watched_close(struct watched *file);
void watch_free(struct watch *watch);
