#include "pipeline/storage/queue_folder.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "sqlite/database.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define RESERVE_NAME "reserve"

int queue_folder_lock(const char *folder, int64_t wait_ns, struct error *err) {
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        error_errno(err, "cannot open %s", folder);
        return -1;
    }
    int64_t deadline_ns = clock_monotonic_ns() + wait_ns;
    while (flock(fd, LOCK_EX | LOCK_NB)) {
        if (errno == EWOULDBLOCK && clock_monotonic_ns() < deadline_ns) {
            usleep(20000);
            continue;
        }
        if (errno == EWOULDBLOCK)
            error_set(err, ERROR_INPUT, "another gateway is using %s; give each its own directory", folder);
        else
            error_errno(err, "cannot lock %s", folder);
        close(fd);
        return -1;
    }
    return fd;
}

static struct queue_file *replace_damaged(const char *path, const char *source, struct error *err) {
    struct error damage = *err, ignored;
    struct buffer name = {0};
    struct queue_file *file = database_set_aside(path, &name, err) ? queue_file_open(path, err) : NULL;
    if (!file) {
        buffer_free(&name);
        return NULL;
    }
    const char *aside = buffer_terminate(&name);
    struct queue_file *damaged = queue_file_inspect(aside, &ignored);
    size_t saved = damaged ? queue_file_salvage(file, damaged) : 0;
    queue_file_close(damaged);
    log_error(source,
              "%s is damaged (%s); it is set aside as %s. %zu records could be read and are queued; any "
              "others are lost",
              path, damage.text, aside, saved);
    buffer_free(&name);
    return file;
}

struct queue_file *queue_folder_open_file(const char *folder, const char *source, struct error *err) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" QUEUE_FILE_NAME, folder);
    struct queue_file *file = queue_file_open(path, err);
    if (!file && err->kind == ERROR_DAMAGED) file = replace_damaged(path, source, err);
    if (!file) error_wrap(err, "%s", path);
    return file;
}

bool queue_folder_reserve(int folder_fd, size_t size, struct error *err) {
    int fd = openat(folder_fd, RESERVE_NAME, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int cause = fd < 0 ? errno : posix_fallocate(fd, 0, (off_t)size);
    if (fd >= 0) close(fd);
    if (!cause) return true;
    queue_folder_give_up_reserve(folder_fd);
    errno = cause;
    return error_errno(err, "cannot reserve %s", size_text(size).text);
}

void queue_folder_give_up_reserve(int folder_fd) {
    unlinkat(folder_fd, RESERVE_NAME, 0);
}
