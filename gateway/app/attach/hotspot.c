#include "app/attach/hotspot.h"

#include "app/attach/files.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define LONGEST_ARGUMENT 1024 /* The JVM hangs up on a longer one. */
#define LONGEST_REPLY (16 * KIB)
#define START_WAIT_S 3
#define LISTEN_WAIT_S 30
#define REPLY_WAIT_S 60
#define POLL_MS 20

/* A connected socket, or -1. */
static int try_connect(const struct jvm_process *jvm) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, ".java_pid%d", jvm->own_pid);
    struct stat file;
    if (lstat(address.sun_path, &file) != 0 || !S_ISSOCK(file.st_mode) || file.st_uid != jvm->user) return -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return -1;
    struct timeval wait = {.tv_sec = REPLY_WAIT_S};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof wait);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof wait);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0) return fd;
    close(fd);
    return -1;
}

static bool pause_before(int64_t deadline_ns) {
    poll(NULL, 0, POLL_MS);
    return clock_monotonic_ns() < deadline_ns;
}

/* One signal only: a JVM that does not take it as a request prints its threads. */
static bool signal_and_connect(const struct jvm_process *jvm, int *fd, struct error *err) {
    if (!jvm_process_signal(jvm, SIGQUIT)) return error_errno(err, "cannot signal it");
    int64_t deadline_ns = clock_monotonic_ns() + LISTEN_WAIT_S * NS_PER_S;
    while ((*fd = try_connect(jvm)) < 0) {
        if (!jvm_process_signal(jvm, 0)) return error_set(err, ERROR_INPUT, "it has ended");
        if (!pause_before(deadline_ns))
            return error_set(
                err, ERROR_RETRYABLE,
                "the JVM did not open /tmp/.java_pid%d within %d s: it hangs, has attaching turned "
                "off, or its socket was deleted; try again, or restart it with -javaagent",
                jvm->own_pid, LISTEN_WAIT_S);
    }
    return true;
}

static bool open_connection(const struct jvm_process *jvm, int *fd, struct error *err) {
    int64_t deadline_ns = clock_monotonic_ns() + START_WAIT_S * NS_PER_S;
    while ((*fd = try_connect(jvm)) < 0 && !jvm_process_takes_signal(jvm, err))
        if (err->kind != ERROR_RETRYABLE || !pause_before(deadline_ns)) return false;
    if (*fd >= 0) return true;
    char trigger[32];
    snprintf(trigger, sizeof trigger, ".attach_pid%d", jvm->own_pid);
    unlink(trigger);
    if (mknod(trigger, S_IFREG | 0600, 0) != 0)
        return error_errno(err, "cannot make /tmp/%s for it", trigger);
    bool ok = signal_and_connect(jvm, fd, err);
    unlink(trigger);
    return ok;
}

/* The settings may hold secrets, and containers that share a /tmp may each have a process N. */
static bool check_peer(const struct jvm_process *jvm, int fd, struct error *err) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return error_errno(err, "its socket");
    return peer.pid == jvm->pid ||
           error_set(err, ERROR_INPUT,
                     "another process (%d) listens on its /tmp/.java_pid%d; give each "
                     "container a /tmp of its own",
                     peer.pid, jvm->own_pid);
}

static bool exchange(int fd, struct slice argument, struct buffer *reply, struct error *err) {
    /* The protocol's version, the command and its three arguments, each ending in NUL. */
    if (!file_write_all(fd, SLICE("1\0load\0instrument\0false\0"), err) ||
        !file_write_all(fd, argument, err) || !file_write_all(fd, SLICE("\0"), err))
        return error_wrap(err, "cannot send the request");
    for (uint8_t *room; reply->size < LONGEST_REPLY && (room = buffer_reserve(reply, KIB));) {
        ssize_t size = read(fd, room, KIB);
        if (size == 0) break;
        if (size < 0 && errno == EAGAIN)
            return error_set(err, ERROR_RETRYABLE,
                             "the JVM did not answer within %d s; the agent may still load", REPLY_WAIT_S);
        if (size < 0) return error_errno(err, "cannot read the JVM's answer");
        reply->size += (size_t)size;
    }
    return !reply->failed || error_no_memory(err);
}

/* The command's status, then the agent's: a number from JDK 8, `return code: N` or a message from later ones.
 */
static bool check_reply(struct slice reply, struct error *err) {
    struct slice status = slice_split(&reply, '\n'), result = slice_trim(reply);
    if (!status.size) return error_set(err, ERROR_INPUT, "the JVM hung up without an answer; see its output");
    if (slice_starts_with(result, SLICE("return code: ")))
        result = slice_skip(result, strlen("return code: "));
    if (slice_is(status, "0") && slice_is(result, "0")) return true;
    if (slice_is(result, "100"))
        return error_set(err, ERROR_INPUT, "the JVM cannot open the jar, or it is not an agent; check --jar");
    if (slice_is(result, "102"))
        return error_set(err, ERROR_INPUT, "the agent failed to start; the JVM's output says why");
    struct buffer text = {0};
    text_append_printable(&text, result.size ? result : status);
    bool lacks_module = slice_find(result, SLICE("instrument")) != SLICE_NOT_FOUND;
    error_set(err, ERROR_INPUT, "the JVM refused the agent%s: %s",
              lacks_module ? " (its runtime needs the module java.instrument)" : "", buffer_terminate(&text));
    buffer_free(&text);
    return false;
}

static bool append_options(struct buffer *argument, struct slice options, struct error *err) {
    if (options.size) buffer_byte(argument, '=');
    buffer_append(argument, options);
    if (argument->failed) return error_no_memory(err);
    return argument->size <= LONGEST_ARGUMENT ||
           error_set(
               err, ERROR_TOO_LARGE,
               "the jar's path and the settings take %zu bytes, and a JVM accepts %d; put the settings in a "
               "properties file, and pass --set config.file=PATH",
               argument->size, LONGEST_ARGUMENT);
}

bool hotspot_load_agent(const struct jvm_process *jvm, const char *jar, struct slice options,
                        struct error *err) {
    if (jvm_process_refuses_attach(jvm))
        return error_set(err, ERROR_INPUT,
                         "it runs with -XX:+DisableAttachMechanism; restart it with -javaagent");
    signal(SIGPIPE, SIG_IGN);
    struct buffer argument = {0}, reply = {0};
    int fd = -1;
    bool ok = attach_enter_with_jar(jvm, jar, &argument, err) && append_options(&argument, options, err) &&
              open_connection(jvm, &fd, err) && check_peer(jvm, fd, err) &&
              exchange(fd, buffer_slice(&argument), &reply, err) && check_reply(buffer_slice(&reply), err);
    if (fd >= 0) close(fd);
    buffer_free(&argument);
    buffer_free(&reply);
    return ok;
}
