/* A stand-in for a full disk, since a test may not be allowed to mount one. Preloaded, it lets the files in
 * the folder SMALL_DISK grow to SMALL_DISK_BYTES together, and then fails with ENOSPC. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static off_t bytes_in(const char *folder) {
    DIR *listing = opendir(folder);
    off_t total = 0;
    struct stat status;
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        if (!fstatat(dirfd(listing), entry->d_name, &status, 0) && S_ISREG(status.st_mode))
            total += status.st_size;
    if (listing) closedir(listing);
    return total;
}

static bool has_room(int fd, off_t end) {
    const char *folder = getenv("SMALL_DISK"), *capacity = getenv("SMALL_DISK_BYTES");
    char link[64], path[PATH_MAX] = "";
    struct stat status;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (!folder || !capacity || readlink(link, path, sizeof path - 1) < 0 ||
        strncmp(path, folder, strlen(folder)) != 0)
        return true;
    return fstat(fd, &status) || end <= status.st_size ||
           bytes_in(folder) + end - status.st_size <= strtoll(capacity, NULL, 10);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset) {
    if (has_room(fd, offset + (off_t)n)) return syscall(SYS_pwrite64, fd, buf, n, offset);
    errno = ENOSPC;
    return -1;
}

int posix_fallocate(int fd, off_t offset, off_t len) {
    if (!has_room(fd, offset + len)) return ENOSPC;
    return ftruncate(fd, offset + len) ? errno : 0;
}
