#include "net/client/transport.h"

#include "base/clock.h"
#include "net/client/resolver.h"

#include <errno.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <unistd.h>

static bool fail_with_errno(struct error *err, const char *what) {
    error_errno(err, "%s", what);
    err->kind = ERROR_RETRYABLE;
    return false;
}

static void tune(int fd) {
    int on = 1, seconds = TRANSPORT_KEEP_ALIVE_S;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
}

static bool connect_socket(int fd, const struct addrinfo *address, const struct deadline *deadline,
                           struct error *err) {
    if (connect(fd, address->ai_addr, address->ai_addrlen) == 0) return true;
    if (errno != EINPROGRESS) return fail_with_errno(err, "cannot connect");
    if (!deadline_explain(deadline, deadline_wait(deadline, fd, POLLOUT), "connecting", err)) return false;
    int fault = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &fault, &(socklen_t){sizeof fault}) == 0) {
        if (!fault) return true;
        errno = fault;
    }
    return fail_with_errno(err, "cannot connect");
}

static int connect_to_any(const struct addrinfo *addresses, const struct deadline *deadline,
                          struct error *err) {
    for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
        /* An address that swallows packets must leave time for the next. */
        int64_t now_ns = clock_monotonic_ns(), left_ns = deadline->at_ns - now_ns;
        struct deadline share =
            deadline_no_later_than(deadline, now_ns + (address->ai_next ? left_ns / 2 : left_ns));
        int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (fd < 0) {
            fail_with_errno(err, "cannot open a socket");
        } else if (connect_socket(fd, address, &share, err)) {
            tune(fd);
            return fd;
        } else {
            close(fd);
        }
    }
    return -1;
}

static bool closed_by_peer(struct error *err) {
    return error_set(err, ERROR_RETRYABLE, "the peer closed the connection");
}

/* True if the SSL call that gave `result` only has to wait. */
static bool tls_must_wait(struct transport *transport, int result, struct error *err) {
    switch (SSL_get_error(transport->tls, result)) {
    case SSL_ERROR_WANT_READ: transport->awaits |= POLLIN; return true;
    case SSL_ERROR_WANT_WRITE: transport->awaits |= POLLOUT; return true;
    case SSL_ERROR_ZERO_RETURN: return closed_by_peer(err);
    default: return tls_explain(transport->tls, result, err);
    }
}

static bool shake_hands(struct transport *transport, struct tls_context *context, const char *host,
                        const struct deadline *deadline, struct error *err) {
    static const uint8_t protocols[] = {2, 'h', '2'};
    SSL *tls = transport->tls = tls_session_new(context, host, err);
    if (!tls) return false;
    SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    if (!SSL_set_fd(tls, transport->fd) || SSL_set_alpn_protos(tls, protocols, sizeof protocols) != 0)
        return error_no_memory(err);
    for (;;) {
        ERR_clear_error();
        int result = SSL_connect(tls);
        if (result == 1) return true;
        transport->awaits = 0;
        if (!tls_must_wait(transport, result, err)) return false;
        enum wait_result waited = deadline_wait(deadline, transport->fd, transport->awaits);
        if (!deadline_explain(deadline, waited, "setting up TLS", err)) return false;
    }
}

bool transport_open(struct transport *transport, const struct url *endpoint, struct tls_context *tls,
                    const struct deadline *deadline, struct error *err) {
    struct addrinfo *addresses = resolver_look_up(endpoint->host, endpoint->port, deadline, err);
    if (!addresses) return false;
    *transport = (struct transport){.fd = connect_to_any(addresses, deadline, err)};
    freeaddrinfo(addresses);
    if (transport->fd < 0) return false;
    if (!tls || shake_hands(transport, tls, endpoint->host, deadline, err)) return true;
    transport_close(transport);
    return false;
}

void transport_close(struct transport *transport) {
    SSL_free(transport->tls);
    close(transport->fd);
    *transport = (struct transport){.fd = -1};
}

static bool after_tls(struct transport *transport, int result, size_t *moved, struct error *err) {
    *moved = (size_t)MAX(result, 0);
    return result > 0 || tls_must_wait(transport, result, err);
}

static bool after_socket(struct transport *transport, ssize_t result, short event, size_t *moved,
                         struct error *err) {
    *moved = (size_t)MAX(result, 0);
    if (result >= 0) return result > 0 || closed_by_peer(err);
    transport->awaits |= event;
    return errno == EAGAIN || errno == EINTR || fail_with_errno(err, "the connection was lost");
}

bool transport_read(struct transport *transport, uint8_t *bytes, size_t size, size_t *moved,
                    struct error *err) {
    if (!transport->tls)
        return after_socket(transport, recv(transport->fd, bytes, size, 0), POLLIN, moved, err);
    ERR_clear_error();
    return after_tls(transport, SSL_read(transport->tls, bytes, (int)MIN(size, INT_MAX)), moved, err);
}

bool transport_write(struct transport *transport, struct slice bytes, size_t *moved, struct error *err) {
    if (!transport->tls)
        return after_socket(transport, send(transport->fd, bytes.data, bytes.size, MSG_NOSIGNAL), POLLOUT,
                            moved, err);
    ERR_clear_error();
    return after_tls(transport, SSL_write(transport->tls, bytes.data, (int)MIN(bytes.size, INT_MAX)), moved,
                     err);
}
