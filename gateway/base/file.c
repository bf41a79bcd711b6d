#include "base/file.h"

#include "base/hash.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static bool read_to_end(int fd, size_t limit, struct buffer *out, struct error *err) {
    for (size_t total = 0; total <= limit;) {
        uint8_t *room = buffer_reserve(out, 16 * KIB);
        if (!room) return error_no_memory(err);
        ssize_t size = read(fd, room, out->capacity - out->size - 1);
        if (size == 0) return true;
        if (size < 0 && errno == EINTR) continue;
        if (size < 0) return error_errno(err, "cannot read");
        out->size += (size_t)size;
        total += (size_t)size;
    }
    return error_set(err, ERROR_TOO_LARGE, "larger than the limit of %s", size_text(limit).text);
}

bool file_read(const char *path, size_t limit, struct buffer *out, struct error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return error_errno(err, "cannot open %s", path);
    bool ok = read_to_end(fd, limit, out, err);
    close(fd);
    return ok || error_wrap(err, "%s", path);
}

bool file_write_all(int fd, struct slice bytes, struct error *err) {
    while (bytes.size) {
        ssize_t size = write(fd, bytes.data, bytes.size);
        if (size < 0 && errno != EINTR) return error_errno(err, "cannot write");
        if (size > 0) bytes = slice_skip(bytes, (size_t)size);
    }
    return true;
}

static bool write_and_close(int fd, struct slice bytes, bool durable, struct error *err) {
    if (fd < 0) return error_errno(err, "cannot create");
    bool ok = file_write_all(fd, bytes, err) &&
              (!durable || fdatasync(fd) == 0 || error_errno(err, "cannot write"));
    if (close(fd) != 0 && ok) ok = error_errno(err, "cannot write");
    return ok;
}

static bool write_then_rename(const char *path, struct slice bytes, mode_t mode, struct error *err) {
    char draft[PATH_MAX + 32];
    size_t slash = slice_find_last(slice_of(path), '/');
    snprintf(draft, sizeof draft, "%.*s.profgate-%016llx", slash == SLICE_NOT_FOUND ? 0 : (int)slash + 1,
             path, (unsigned long long)random_number());
    /* An interrupt waits until the draft is renamed or removed. */
    sigset_t interrupts, before;
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    sigaddset(&interrupts, SIGTERM);
    sigaddset(&interrupts, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &interrupts, &before);
    bool ok = write_and_close(open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), bytes, true, err) &&
              (rename(draft, path) == 0 || error_errno(err, "cannot replace"));
    if (!ok) unlink(draft);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return ok;
}

bool file_replace(const char *path, struct slice bytes, mode_t mode, struct error *err) {
    struct stat status;
    char target[PATH_MAX];
    bool special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    bool ok = special ? write_and_close(open(path, O_WRONLY | O_CLOEXEC), bytes, false, err)
                      : write_then_rename(realpath(path, target) ? target : path, bytes, mode, err);
    return ok || error_wrap(err, "%s", path);
}

bool file_make_folders(const char *path, mode_t mode, struct error *err) {
    char prefix[PATH_MAX];
    size_t size = strlen(path);
    if (size >= sizeof prefix) return error_set(err, ERROR_INPUT, "the path %.60s... is too long", path);
    for (size_t end = 1; end <= size; end++) {
        if (path[end] != '/' && path[end] != '\0') continue;
        snprintf(prefix, sizeof prefix, "%.*s", (int)end, path);
        if (mkdir(prefix, mode) != 0 && errno != EEXIST) return error_errno(err, "cannot create %s", prefix);
    }
    return true;
}

void file_allow_all_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit)) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}
