#include "receivers/jfr_files/watch.h"

#include "base/map.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#define MOST_FILES 100000

struct folder_scan {
    const char *directory;
    struct setting_strings patterns;
    struct watch found;
};

static bool is_wanted(const struct folder_scan *scan, const char *name) {
    for (size_t i = 0; i < scan->patterns.count; i++)
        if (fnmatch(scan->patterns.items[i], name, 0) == 0) return true;
    return false;
}

static bool add_file(struct folder_scan *scan, const char *folder, const char *name,
                     const struct stat *status, struct error *err) {
    if (scan->found.files.count == MOST_FILES)
        return error_set(err, ERROR_TOO_LARGE, "%s has more than %d recordings; remove the old ones",
                         scan->directory, MOST_FILES);
    struct watched file = {.status = *status, .fd = -1};
    if (!VECTOR_RESERVE(&scan->found.files, 1) ||
        asprintf(&file.path, "%s/%s%s%s", scan->directory, folder, *folder ? "/" : "", name) < 0)
        return error_no_memory(err);
    file.folder = slice_from(file.path + strlen(scan->directory) + 1, strlen(folder));
    scan->found.files.items[scan->found.files.count++] = file;
    return true;
}

/* Takes `fd`. Links are not followed: whoever writes recordings must not choose what else we read. */
static bool scan_folder(struct folder_scan *scan, int fd, const char *folder, struct error *err) {
    DIR *listing = fdopendir(fd);
    if (!listing) {
        close(fd);
        return error_no_memory(err);
    }
    bool ok = true;
    for (const struct dirent *item; ok && (item = readdir(listing));) {
        struct stat status;
        if (item->d_name[0] == '.' || fstatat(fd, item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
        if (S_ISREG(status.st_mode) && is_wanted(scan, item->d_name))
            ok = add_file(scan, folder, item->d_name, &status, err);
        if (!S_ISDIR(status.st_mode) || *folder) continue;
        int inner = openat(fd, item->d_name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (inner >= 0) ok = scan_folder(scan, inner, item->d_name, err);
    }
    closedir(listing);
    return ok;
}

static int compare_times(const struct stat *a, const struct stat *b) {
    int seconds = COMPARE(a->st_mtim.tv_sec, b->st_mtim.tv_sec);
    return seconds ? seconds : COMPARE(a->st_mtim.tv_nsec, b->st_mtim.tv_nsec);
}

static int by_age(const void *first, const void *second) {
    const struct watched *a = first, *b = second;
    int order = compare_times(&a->status, &b->status);
    return order ? order : strcmp(a->path, b->path);
}

static uint64_t inode_key(const struct watched *file) {
    return hash_pair(file->status.st_dev, file->status.st_ino);
}

static void inherit(struct watched *file, struct watched *old) {
    file->is_still = file->status.st_size == old->status.st_size &&
                     compare_times(&file->status, &old->status) == 0 && strcmp(file->path, old->path) == 0;
    file->is_read = old->is_read && file->is_still;
    file->recording = old->recording;
    file->fd = old->fd;
    old->fd = -1;
}

static bool carry_over(struct watch *old, struct watch *found, struct error *err) {
    struct map by_inode = {0};
    bool ok = map_reserve(&by_inode, old->files.count) && VECTOR_RESERVE(&found->files, old->files.count);
    if (ok) {
        VECTOR_EACH(file, &old->files) map_put_pointer(&by_inode, inode_key(file), file);
        VECTOR_EACH(file, &found->files) {
            struct watched *before = map_get_pointer(&by_inode, inode_key(file));
            if (before) inherit(file, before);
        }
        VECTOR_EACH(file, &old->files) {
            if (file->fd < 0) continue;
            file->is_gone = true;
            found->files.items[found->files.count++] = *file;
            *file = (struct watched){.fd = -1};
        }
    }
    map_free(&by_inode);
    return ok || error_no_memory(err);
}

bool watch_scan(struct watch *watch, const char *directory, struct setting_strings patterns,
                struct error *err) {
    struct folder_scan scan = {.directory = directory, .patterns = patterns};
    /* A folder that is missing holds no recordings, and those that it held are gone. */
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = (fd >= 0 ? scan_folder(&scan, fd, "", err)
                       : errno == ENOENT || error_errno(err, "cannot list %s", directory)) &&
              carry_over(watch, &scan.found, err);
    watch_free(ok ? watch : &scan.found);
    if (!ok) return false;
    VECTOR_SORT(&scan.found.files, by_age);
    *watch = scan.found;
    return true;
}

void watched_close(struct watched *file) {
    if (file->fd >= 0) close(file->fd);
    file->fd = -1;
}

void watch_free(struct watch *watch) {
    VECTOR_EACH(file, &watch->files) {
        watched_close(file);
        free(file->path);
    }
    VECTOR_FREE(&watch->files);
}
