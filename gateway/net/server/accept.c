/* New connections, and who gets one when there are too many or descriptors run out. */
#include "base/log.h"
#include "net/server/exchange.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#define ACCEPTS_IN_A_TURN 64
#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)
/* Past max_connections, this many more are kept open just long enough to be told so. */
#define MOST_SURPLUS_CONNECTIONS 64
/* Clients leave these to the health check, the backends and the files; but at most a quarter of all. */
#define KEPT_DESCRIPTORS 64

void server_keep_spare_descriptors(struct server *server) {
    while (server->spare_count < SPARE_DESCRIPTORS) {
        int fd = open("/", O_PATH | O_CLOEXEC);
        if (fd < 0) return;
        server->spare_fds[server->spare_count++] = fd;
    }
}

static bool has_priority(const struct listener *listener) {
    VECTOR_EACH(binding, &listener->bindings)
        if ((*binding)->has_priority) return true;
    return false;
}

/* A new descriptor gets the lowest free number. */
static bool has_descriptor(const struct listener *listener) {
    int fd = fcntl(listener->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0) return false;
    close(fd);
    struct rlimit files;
    if (has_priority(listener) || getrlimit(RLIMIT_NOFILE, &files)) return true;
    return (rlim_t)fd < files.rlim_cur - MIN(files.rlim_cur / 4, KEPT_DESCRIPTORS);
}

/* Of any listener, if that is NULL. False if none is stalled. */
static bool close_stalled_connection(struct server *server, const struct listener *listener) {
    struct connection *connection = server_stalled_connection(server, listener);
    if (!connection) return false;
    log_warn(listener_name(connection->listener),
             "closed the connection from %s: its request had stalled, and another client needs its place",
             connection->peer);
    connection_free(connection);
    return true;
}

static bool find_descriptor(struct listener *listener) {
    struct server *server = listener->server;
    if (has_descriptor(listener)) return true;
    if (has_priority(listener) && server->spare_count) {
        close(server->spare_fds[--server->spare_count]);
        return true;
    }
    return close_stalled_connection(server, NULL) && has_descriptor(listener);
}

static void pause_accepting(struct listener *listener, int cause) {
    log_warn(listener_name(listener),
             "cannot accept a connection: %s; raise the limit on open files, or lower max_connections",
             strerror(cause));
    event_del(listener->event);
    timer_once(listener->pause, ACCEPT_PAUSE_NS);
}

static bool has_caller(const struct listener *listener) {
    return poll(&(struct pollfd){.fd = listener->fd, .events = POLLIN}, 1, 0) > 0;
}

static void welcome(struct listener *listener, int client, const struct sockaddr_storage *peer) {
    size_t limit = (size_t)listener->limits.max_connections;
    bool has_place =
        listener->connection_count < limit || close_stalled_connection(listener->server, listener);
    if (has_place || listener->connection_count < limit + MOST_SURPLUS_CONNECTIONS) {
        connection_open(listener, client, peer, listener_newest_binding(listener)->tls, !has_place);
        return;
    }
    log_warn(listener_name(listener), "closed a new connection: max_connections (%zu) are open", limit);
    close(client);
}

void listener_accept(struct listener *listener) {
    /* Its clients wait in the kernel until server_end_reload(). */
    if (!listener_newest_binding(listener)) {
        event_del(listener->event);
        return;
    }
    for (int i = 0; i < ACCEPTS_IN_A_TURN && has_caller(listener); i++) {
        if (!find_descriptor(listener)) return pause_accepting(listener, EMFILE);
        struct sockaddr_storage peer = {0};
        socklen_t size = sizeof peer;
        int client = accept4(listener->fd, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (client < 0) {
            if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
                pause_accepting(listener, errno);
            return;
        }
        welcome(listener, client, &peer);
    }
}
