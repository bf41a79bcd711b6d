#include "app/attach/files.h"

#include "base/file.h"
#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LARGEST_JAR (256 * MIB)

/* A link in a container must not lead to the host's files. */
static bool enter_temp_folder(int root, struct error *err) {
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int folder = (int)syscall(SYS_openat2, root, "tmp", &how, sizeof how);
    if (folder < 0) folder = openat(root, "tmp", (int)how.flags | O_NOFOLLOW);
    bool ok = (folder >= 0 && fchdir(folder) == 0) || error_errno(err, "cannot enter its /tmp");
    if (folder >= 0) close(folder);
    return ok;
}

/* JDK 8 admits only its own user and group. Root's rights are also best left outside a container's files. */
static bool become_owner(const struct jvm_process *jvm, struct error *err) {
    if (geteuid() == jvm->user && getegid() == jvm->group) return true;
    bool ok = (geteuid() != 0 || setgroups(0, NULL) == 0) &&
              setresgid(jvm->group, jvm->group, jvm->group) == 0 &&
              setresuid(jvm->user, jvm->user, jvm->user) == 0;
    return ok || error_set(err, ERROR_INPUT, "it runs as user %u and group %u; run this as those, or as root",
                           jvm->user, jvm->group);
}

/* The JVM ends the path at the first `=`. */
static bool is_usable_in_place(int root, const char *jar, const struct stat *ours) {
    struct stat theirs;
    return !strchr(jar, '=') && fstatat(root, jar + 1, &theirs, 0) == 0 && theirs.st_dev == ours->st_dev &&
           theirs.st_ino == ours->st_ino && faccessat(root, jar + 1, R_OK, AT_EACCESS) == 0;
}

/* Not file_replace(), which would write into a pipe or a device that stood in the way. */
static bool write_copy(const char *name, struct slice bytes, struct error *err) {
    char draft[] = "profgate-agent-XXXXXX";
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0) return error_errno(err, "/tmp");
    bool ok =
        file_write_all(fd, bytes, err) && (rename(draft, name) == 0 || error_errno(err, "/tmp/%s", name));
    close(fd);
    if (!ok) unlink(draft);
    return ok;
}

/* The copy stays, since the JVM loads classes from it for as long as it runs. */
static bool copy_jar(struct slice bytes, struct buffer *path, struct error *err) {
    char name[64];
    snprintf(name, sizeof name, "profgate-agent-%u-%016" PRIx64 ".jar", geteuid(), hash_stable(bytes, 0));
    buffer_printf(path, "/tmp/%s", name);
    struct stat copy;
    if (lstat(name, &copy) == 0 && S_ISREG(copy.st_mode) && copy.st_uid == geteuid() &&
        (size_t)copy.st_size == bytes.size)
        return true;
    return write_copy(name, bytes, err) || error_wrap(err, "it cannot read the jar, and copying that failed");
}

bool attach_enter_with_jar(const struct jvm_process *jvm, const char *jar, struct buffer *path,
                           struct error *err) {
    struct stat file;
    if (stat(jar, &file) != 0) return error_errno(err, "%s", jar);
    int root = openat(jvm->folder, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0) return error_errno(err, "cannot reach its files");
    struct buffer bytes = {0};
    bool ok =
        file_read(jar, LARGEST_JAR, &bytes, err) && become_owner(jvm, err) && enter_temp_folder(root, err);
    if (ok && is_usable_in_place(root, jar, &file))
        buffer_text(path, jar);
    else
        ok = ok && copy_jar(buffer_slice(&bytes), path, err);
    buffer_free(&bytes);
    close(root);
    return ok;
}
