#include "exporters/file/output.h"

#include "base/file.h"
#include "base/hash.h"
#include "net/client/deadline.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_MODE 0755
#define LOCK_COUNT 16

/* Two exporters may share a file, and do during a reload. */
static pthread_mutex_t locks[LOCK_COUNT] = {[0 ... LOCK_COUNT - 1] = PTHREAD_MUTEX_INITIALIZER};

static pthread_mutex_t *lock_path(const char *path) {
    pthread_mutex_t *lock = &locks[hash_bytes(slice_of(path)) % LOCK_COUNT];
    pthread_mutex_lock(lock);
    return lock;
}

int output_open(const char *path, bool is_private, struct error *err) {
    const mode_t mode = is_private ? 0600 : 0644;
    const int flags = O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC;
    int fd = open(path, flags, mode);
    size_t slash = slice_find_last(slice_of(path), '/');
    if (fd < 0 && errno == ENOENT && slash != SLICE_NOT_FOUND) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s", (int)slash, path);
        if (!file_make_folders(folder, FOLDER_MODE, err)) return -1;
        fd = open(path, flags, mode);
    }
    if (fd < 0) error_errno(err, "cannot open %s", path);
    return fd;
}

static bool append_whole(const char *path, bool is_private, struct slice record, struct error *err) {
    int fd = output_open(path, is_private, err);
    if (fd < 0) return false;
    off_t before = lseek(fd, 0, SEEK_END);
    bool ok = file_write_all(fd, record, err);
    /* On a full disk, half a record would spoil all that follow. */
    if (!ok && before >= 0 && ftruncate(fd, before) != 0) error_wrap(err, "part of a record stays");
    if (close(fd) != 0 && ok) ok = error_errno(err, "cannot write");
    return ok || error_wrap(err, "%s", path);
}

static bool is_full(const struct output *output, size_t record_size) {
    struct stat status;
    return output->rotation && stat(output->path, &status) == 0 && status.st_size > 0 &&
           (double)status.st_size + (double)record_size > output->rotation->max_megabytes * MIB;
}

bool output_append(const struct output *output, struct slice record, struct error *err) {
    pthread_mutex_t *lock = lock_path(output->path);
    bool ok =
        (!is_full(output, record.size) ||
         rotation_set_aside(output->path, output->path, output->extension_size, output->rotation, err)) &&
        append_whole(output->path, output->is_private, record, err);
    pthread_mutex_unlock(lock);
    return ok;
}

void output_end_line(const char *path) {
    pthread_mutex_t *lock = lock_path(path);
    int fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    char last;
    if (fd >= 0 && lseek(fd, -1, SEEK_END) >= 0 && read(fd, &last, 1) == 1 && last != '\n')
        file_write_all(fd, SLICE("\n"), &(struct error){0});
    if (fd >= 0) close(fd);
    pthread_mutex_unlock(lock);
}

/* Writes the record under another name first, so that no reader sees a part of it. */
static bool write_own_file(const struct output *output, struct slice record, bool replaces,
                           struct error *err) {
    char draft[PATH_MAX + 8];
    snprintf(draft, sizeof draft, "%s.part", output->path);
    pthread_mutex_t *lock = lock_path(output->path);
    unlink(draft);
    bool ok = append_whole(draft, output->is_private, record, err);
    if (ok && replaces)
        ok = rename(draft, output->path) == 0 || error_errno(err, "cannot replace %s", output->path);
    else if (ok)
        ok = rotation_set_aside(draft, output->path, output->extension_size, output->rotation, err);
    if (!ok) unlink(draft);
    pthread_mutex_unlock(lock);
    return ok;
}

bool output_add_file(const struct output *output, struct slice record, struct error *err) {
    return write_own_file(output, record, false, err);
}

bool output_replace(const struct output *output, struct slice record, struct error *err) {
    return write_own_file(output, record, true, err);
}

bool output_stream(int fd, struct slice record, int cancel_fd, struct error *err) {
    struct deadline never = deadline_after(INT64_MAX, cancel_fd);
    while (record.size) {
        ssize_t size = write(fd, record.data, record.size);
        if (size >= 0) {
            record = slice_skip(record, (size_t)size);
        } else if (errno != EAGAIN && errno != EINTR) {
            return error_errno(err, "cannot write");
        } else if (!deadline_explain(&never, deadline_wait(&never, fd, POLLOUT), "waiting for the reader",
                                     err)) {
            return false;
        }
    }
    return true;
}
