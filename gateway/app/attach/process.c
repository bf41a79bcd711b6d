#include "app/attach/process.h"

#include "base/text.h"
#include "formats/common/lines.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LARGEST_PROC_FILE (256 * MIB)

/* Gives an empty buffer, and sets errno, if the entry cannot be read. */
static struct buffer read_entry(int folder, const char *name) {
    struct buffer text = {0};
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return text;
    for (uint8_t *room; text.size < LARGEST_PROC_FILE && (room = buffer_reserve(&text, 16 * KIB));) {
        ssize_t size = read(fd, room, 16 * KIB);
        if (size <= 0) break;
        text.size += (size_t)size;
    }
    close(fd);
    return text;
}

static bool holds(const struct buffer *text, const char *part) {
    return slice_find(buffer_slice(text), slice_of(part)) != SLICE_NOT_FOUND;
}

static struct slice status_field(const struct buffer *status, const char *name) {
    for (struct slice rest = buffer_slice(status); rest.size;) {
        struct slice line = slice_split(&rest, '\n');
        if (slice_is(slice_split(&line, ':'), name)) return slice_trim(line);
    }
    return (struct slice){0};
}

static int64_t number_or(struct slice word, int64_t otherwise) {
    int64_t number;
    return text_parse_integer(word, &number) ? number : otherwise;
}

/* The line lists the real ID, then the effective one. */
static int64_t effective_id(struct slice ids) {
    take_word(&ids);
    return number_or(take_word(&ids), -1);
}

static bool read_identity(struct jvm_process *jvm, struct error *err) {
    struct buffer status = read_entry(jvm->folder, "status");
    struct slice pids = status_field(&status, "NSpid");
    int64_t leader = number_or(status_field(&status, "Tgid"), 0);
    jvm->own_pid = (pid_t)number_or(take_last_word(&pids), jvm->pid);
    jvm->user = (uid_t)effective_id(status_field(&status, "Uid"));
    jvm->group = (gid_t)effective_id(status_field(&status, "Gid"));
    buffer_free(&status);
    if (!leader) return error_set(err, ERROR_INPUT, "it has ended");
    return leader == jvm->pid ||
           error_set(err, ERROR_INPUT, "this is a thread; give its process, %lld", (long long)leader);
}

static bool find_hotspot(struct jvm_process *jvm, struct error *err) {
    errno = 0;
    struct buffer maps = read_entry(jvm->folder, "maps");
    bool denied = !maps.size && (errno == EACCES || errno == EPERM);
    bool is_jvm = holds(&maps, "/libjvm.so"), is_openj9 = holds(&maps, "/libj9vm");
    jvm->has_perf_data = holds(&maps, "/hsperfdata_");
    buffer_free(&maps);
    if (denied)
        return error_set(err, ERROR_INPUT,
                         "not allowed to look into it; run this as its user (%u), or as root "
                         "with CAP_SYS_PTRACE",
                         jvm->user);
    if (is_openj9) return error_set(err, ERROR_INPUT, "it is OpenJ9; attaching needs a HotSpot JVM");
    return is_jvm || error_set(err, ERROR_INPUT, "it is not a JVM; `profgate attach --list` shows those");
}

bool jvm_process_open(struct jvm_process *jvm, pid_t pid, struct error *err) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    *jvm = (struct jvm_process){.pid = pid, .folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (jvm->folder < 0 && errno == ENOENT)
        return error_set(err, ERROR_INPUT,
                         "there is no such process; `profgate attach --list` shows the JVMs");
    if (jvm->folder < 0) return error_errno(err, "%s", path);
    return read_identity(jvm, err) && find_hotspot(jvm, err);
}

void jvm_process_close(struct jvm_process *jvm) {
    if (jvm->folder >= 0) close(jvm->folder);
    jvm->folder = -1;
}

static bool has_thread(const struct jvm_process *jvm, const char *name) {
    int fd = openat(jvm->folder, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *tasks = fd < 0 ? NULL : fdopendir(fd);
    if (!tasks) {
        if (fd >= 0) close(fd);
        return false;
    }
    bool found = false;
    for (struct dirent *task; !found && (task = readdir(tasks));) {
        char path[sizeof task->d_name + sizeof "/comm"];
        snprintf(path, sizeof path, "%s/comm", task->d_name);
        struct buffer comm = read_entry(fd, path);
        found = slice_is(slice_trim(buffer_slice(&comm)), name);
        buffer_free(&comm);
    }
    closedir(tasks);
    return found;
}

bool jvm_process_takes_signal(const struct jvm_process *jvm, struct error *err) {
    struct buffer status = read_entry(jvm->folder, "status");
    struct slice state = status_field(&status, "State");
    uint8_t letter = state.size ? state.data[0] : 'X';
    uint64_t caught;
    bool catches = parse_hex(status_field(&status, "SigCgt"), &caught) && caught >> (SIGQUIT - 1) & 1;
    buffer_free(&status);
    if (letter == 'X' || letter == 'Z') return error_set(err, ERROR_INPUT, "it has ended");
    if (letter == 'T') return error_set(err, ERROR_INPUT, "it is stopped; continue it first");
    /* The handler could be that of a program that embeds the JVM. Early builds of JDK 8 name no threads. */
    bool dispatches =
        has_thread(jvm, "Signal Dispatch") || (jvm->has_perf_data && !has_thread(jvm, "VM Thread"));
    return (catches && dispatches) ||
           error_set(err, ERROR_RETRYABLE,
                     "the JVM does not handle SIGQUIT, so none was sent; it is still "
                     "starting, or runs with -Xrs and has lost its socket in /tmp");
}

bool jvm_process_signal(const struct jvm_process *jvm, int signal) {
    if (syscall(SYS_pidfd_send_signal, jvm->folder, signal, NULL, 0) == 0) return true;
    /* Linux before 5.1 lacks that call, and seccomp filters of that time refuse it. */
    return (errno == ENOSYS || errno == EPERM) && kill(jvm->pid, signal) == 0;
}

bool jvm_process_refuses_attach(const struct jvm_process *jvm) {
    struct buffer command = read_entry(jvm->folder, "cmdline"),
                  environment = read_entry(jvm->folder, "environ");
    const char *disable = "-XX:+DisableAttachMechanism";
    bool refuses = (holds(&command, disable) || holds(&environment, disable)) &&
                   !holds(&command, "-XX:-DisableAttachMechanism");
    buffer_free(&command);
    buffer_free(&environment);
    return refuses;
}

static bool takes_a_value(struct slice option) {
    static const char *const options[] = {"-cp",
                                          "-classpath",
                                          "--class-path",
                                          "-p",
                                          "--module-path",
                                          "--add-modules",
                                          "--add-opens",
                                          "--add-exports",
                                          "--add-reads",
                                          "--patch-module",
                                          "--source",
                                          "--limit-modules",
                                          "--upgrade-module-path",
                                          "--enable-native-access"};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (slice_is(option, options[i])) return true;
    return false;
}

void jvm_process_append_program(const struct jvm_process *jvm, struct buffer *out) {
    struct buffer command = read_entry(jvm->folder, "cmdline");
    struct slice rest = buffer_slice(&command), program = slice_split(&rest, '\0');
    for (bool is_launcher = slice_ends_with(program, SLICE("java")); is_launcher && rest.size;) {
        struct slice word = slice_split(&rest, '\0');
        if (takes_a_value(word)) slice_split(&rest, '\0');
        if (slice_starts_with(word, SLICE("--module="))) slice_split(&word, '=');
        if (!word.size || word.data[0] == '-') continue;
        program = word;
        break;
    }
    text_append_printable(out, program);
    buffer_free(&command);
}
