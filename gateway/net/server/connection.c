#include "net/server/connection.h"

#include "base/clock.h"
#include "base/log.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/event.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#define BYTES_IN_A_TURN MIB /* Then the other connections get theirs. */
#define ALERT_LINGER_NS NS_PER_S
#define HTTP2_PREFACE_START SLICE("PRI")
#define TLS_HANDSHAKE_RECORD 0x16

int64_t deadline_in(int64_t timeout_ns) {
    return clamped_add(clock_monotonic_ns(), timeout_ns);
}

void connection_end(struct connection *connection, int64_t linger_ns) {
    if (connection->phase != CONNECTION_OPEN) return;
    connection->phase = CONNECTION_ENDING;
    connection->deadline_ns = NO_DEADLINE;
    connection->linger_ns = linger_ns;
}

void connection_fail(struct connection *connection) {
    connection->phase = CONNECTION_DEAD;
}

static void fail_handshake(struct connection *connection, int result) {
    int reason = ERR_GET_REASON(ERR_peek_error());
    struct error err;
    tls_explain(connection->tls, result, &err);
    /* A port check connects and leaves. */
    if (reason && reason != SSL_R_UNEXPECTED_EOF_WHILE_READING)
        log_warn(listener_name(connection->listener), "TLS with %s failed: %s", connection->peer, err.text);
    SSL_free(connection->tls);
    connection->tls = NULL;
    if (reason == SSL_R_HTTP_REQUEST)
        buffer_text(&connection->out,
                    "HTTP/1.0 400 Bad Request\r\n\r\nthis endpoint speaks TLS; use https://\n");
    connection_end(connection, ALERT_LINGER_NS);
}

/* Both give 0 if the socket is not ready, or has ended. */
static size_t read_some(struct connection *connection, uint8_t *room, size_t size) {
    if (!connection->tls) {
        ssize_t got = recv(connection->fd, room, size, 0);
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) connection_fail(connection);
        return (size_t)MAX(got, 0);
    }
    ERR_clear_error();
    int got = SSL_read(connection->tls, room, (int)MIN(size, BYTES_IN_A_TURN));
    if (got > 0) return (size_t)got;
    int cause = SSL_get_error(connection->tls, got);
    connection->read_needs_write = cause == SSL_ERROR_WANT_WRITE;
    if (cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE) return 0;
    if (connection->protocol)
        connection_fail(connection);
    else
        fail_handshake(connection, got);
    return 0;
}

static size_t write_some(struct connection *connection, struct slice bytes) {
    if (!connection->tls) {
        ssize_t sent = send(connection->fd, bytes.data, bytes.size, MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN && errno != EINTR) connection_fail(connection);
        return (size_t)MAX(sent, 0);
    }
    ERR_clear_error();
    int sent = SSL_write(connection->tls, bytes.data, (int)MIN(bytes.size, BYTES_IN_A_TURN));
    if (sent <= 0 && SSL_get_error(connection->tls, sent) != SSL_ERROR_WANT_WRITE)
        connection_fail(connection);
    return (size_t)MAX(sent, 0);
}

/* An HTTP/2 client starts with its preface, with or without ALPN. */
static void choose_protocol(struct connection *connection, struct slice bytes) {
    struct slice seen = slice_head(HTTP2_PREFACE_START, connection->preface_matched);
    struct slice rest = slice_skip(HTTP2_PREFACE_START, connection->preface_matched);
    if (bytes.size < rest.size && slice_starts_with(rest, bytes)) {
        connection->preface_matched += bytes.size;
        return;
    }
    if (!seen.size && bytes.data[0] == TLS_HANDSHAKE_RECORD)
        log_warn(listener_name(connection->listener),
                 "%s speaks TLS, but this endpoint has none; set tls.cert_file and tls.key_file, or turn the "
                 "client's TLS off",
                 connection->peer);
    const struct protocol *protocol = slice_starts_with(bytes, rest) ? &http2_protocol : &http1_protocol;
    if (!protocol->start(connection)) {
        connection_fail(connection);
        return;
    }
    connection->protocol = protocol;
    if (seen.size) protocol->receive(connection, seen);
    if (connection->phase == CONNECTION_OPEN) protocol->receive(connection, bytes);
}

static void read_input(struct connection *connection) {
    struct server *server = connection->listener->server;
    for (size_t total = 0;
         total < BYTES_IN_A_TURN && connection->phase == CONNECTION_OPEN && !connection->paused;) {
        const struct protocol *protocol = connection->protocol;
        uint8_t *room = NULL;
        size_t size = protocol && protocol->room ? protocol->room(connection, &room) : 0;
        if (!size) {
            /* Little at first over HTTP/1.1, so that most of a body goes straight to its place. */
            room = server->scratch;
            size = protocol == &http2_protocol || total ? sizeof server->scratch : 4 * KIB;
        }
        size_t got = read_some(connection, room, size);
        if (!got) return;
        if (protocol)
            protocol->receive(connection, slice_from(room, got));
        else
            choose_protocol(connection, slice_from(room, got));
        if (got < size && !connection->tls) return;
        total += got;
    }
}

static void discard_input(struct connection *connection) {
    struct server *server = connection->listener->server;
    ssize_t got = recv(connection->fd, server->scratch, sizeof server->scratch, 0);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) connection_fail(connection);
}

/* Gives true if all is sent. */
static bool write_output(struct connection *connection) {
    while (connection->phase <= CONNECTION_ENDING) {
        if (connection->out.failed) break;
        if (connection->out_sent == connection->out.size) {
            connection->out.size = connection->out_sent = 0;
            connection->write_deadline_ns = NO_DEADLINE;
            if (connection->phase == CONNECTION_OPEN && connection->protocol)
                connection->protocol->produce(connection);
            if (connection->out.size || connection->out.failed) continue;
            buffer_free(&connection->out);
            return true;
        }
        size_t sent =
            write_some(connection, slice_skip(buffer_slice(&connection->out), connection->out_sent));
        connection->out_sent += sent;
        if (sent) continue;
        if (connection->write_deadline_ns == NO_DEADLINE)
            connection->write_deadline_ns = deadline_in(connection->listener->limits.write_timeout_ns);
        return false;
    }
    if (connection->out.failed) connection_fail(connection);
    return true;
}

static void start_lingering(struct connection *connection) {
    if (connection->tls && SSL_is_init_finished(connection->tls)) SSL_shutdown(connection->tls);
    shutdown(connection->fd, SHUT_WR);
    connection->phase = connection->linger_ns ? CONNECTION_LINGERING : CONNECTION_DEAD;
    connection->deadline_ns = deadline_in(connection->linger_ns);
    connection->read_needs_write = false;
}

static void set_reading(struct connection *connection, bool reading) {
    if (reading == connection->reading) return;
    connection->reading = reading;
    if ((reading ? event_add(connection->readable, NULL) : event_del(connection->readable)) != 0)
        connection_fail(connection);
}

static bool wants_input(const struct connection *connection) {
    if (connection->phase != CONNECTION_OPEN) return connection->phase == CONNECTION_LINGERING;
    return !connection->paused && !connection->out.size && !connection->read_needs_write;
}

void connection_proceed(struct connection *connection) {
    bool flushed = write_output(connection);
    if (flushed && connection->phase == CONNECTION_ENDING) start_lingering(connection);
    if ((!flushed || connection->read_needs_write) && event_add(connection->writable, NULL) != 0)
        connection_fail(connection);
    if (wants_input(connection)) {
        set_reading(connection, true);
        if (connection->phase == CONNECTION_OPEN && connection->tls && SSL_pending(connection->tls))
            event_active(connection->readable, EV_READ, 0);
    }
    if (connection->phase == CONNECTION_DEAD) {
        connection_free(connection);
        return;
    }
    /* A timer that fires early only sets itself again, so most changes of the deadline cost nothing. */
    int64_t deadline_ns = MIN(connection->deadline_ns, connection->write_deadline_ns);
    if (deadline_ns >= connection->timer_ns) return;
    connection->timer_ns = deadline_ns;
    timer_once(connection->timer, deadline_ns - clock_monotonic_ns() + NS_PER_MS);
}

static void on_readable(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct connection *connection = context;
    /* Turned off only when input does come at the wrong time, which spares two system calls a request. */
    if (!wants_input(connection))
        set_reading(connection, false);
    else if (connection->phase == CONNECTION_LINGERING)
        discard_input(connection);
    else
        read_input(connection);
    connection_proceed(connection);
}

static void on_writable(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct connection *connection = context;
    if (connection->read_needs_write) {
        connection->read_needs_write = false;
        read_input(connection);
    }
    connection_proceed(connection);
}

static void expire(struct connection *connection) {
    const struct listener *listener = connection->listener;
    if (connection->phase == CONNECTION_OPEN && connection->protocol) {
        connection->protocol->expire(connection);
        return;
    }
    if (connection->phase == CONNECTION_OPEN && connection->tls)
        log_warn(listener_name(listener),
                 "closed the connection from %s: no request came over TLS within read_header_timeout (%s)",
                 connection->peer, duration_text(listener->limits.read_header_timeout_ns).text);
    connection_fail(connection);
}

static void on_timer(void *context) {
    struct connection *connection = context;
    int64_t now_ns = clock_monotonic_ns();
    connection->timer_ns = NO_DEADLINE;
    /* What the client sent in time may still be unread, if the loop was held up. */
    if (now_ns >= connection->deadline_ns && wants_input(connection)) read_input(connection);
    if (now_ns >= connection->write_deadline_ns) {
        log_warn(listener_name(connection->listener),
                 "closed the connection from %s: it did not read its reply within write_timeout (%s)",
                 connection->peer, duration_text(connection->listener->limits.write_timeout_ns).text);
        connection_fail(connection);
    } else if (now_ns >= connection->deadline_ns) {
        expire(connection);
    }
    connection_proceed(connection);
}

static void format_peer(const struct sockaddr_storage *peer, char text[INET6_ADDRSTRLEN]) {
    const struct in6_addr *six = &((const struct sockaddr_in6 *)peer)->sin6_addr;
    if (peer->ss_family == AF_INET)
        inet_ntop(AF_INET, &((const struct sockaddr_in *)peer)->sin_addr, text, INET6_ADDRSTRLEN);
    else if (IN6_IS_ADDR_V4MAPPED(six))
        inet_ntop(AF_INET, six->s6_addr + 12, text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, six, text, INET6_ADDRSTRLEN);
}

void connection_open(struct listener *listener, int fd, const struct sockaddr_storage *peer,
                     struct tls_context *tls, bool surplus) {
    struct connection *connection = malloc(sizeof *connection);
    if (!connection) {
        close(fd);
        return;
    }
    struct loop *loop = listener->server->loop;
    *connection = (struct connection){
        .listener = listener,
        .fd = fd,
        .surplus = surplus,
        .deadline_ns = deadline_in(listener->limits.read_header_timeout_ns),
        .write_deadline_ns = NO_DEADLINE,
        .timer_ns = NO_DEADLINE,
        .readable = event_new(loop_base(loop), fd, EV_READ | EV_PERSIST, on_readable, connection),
        .writable = event_new(loop_base(loop), fd, EV_WRITE, on_writable, connection),
        .timer = timer_new(loop, on_timer, connection),
    };
    format_peer(peer, connection->peer);
    LIST_INSERT_HEAD(&listener->connections, connection, link);
    listener->connection_count++;
    struct error err;
    if (connection->readable && connection->writable && connection->timer &&
        (!tls || ((connection->tls = tls_session_new(tls, NULL, &err)) && SSL_set_fd(connection->tls, fd)))) {
        connection_proceed(connection);
        return;
    }
    log_warn(listener_name(listener), "closed a new connection: out of memory");
    connection_free(connection);
}

void connection_drain(struct connection *connection) {
    /* A request that has arrived, but is not read yet, is still served. */
    if (wants_input(connection) && connection->listener->bindings.count) read_input(connection);
    if (connection->phase == CONNECTION_OPEN && connection->protocol)
        connection->protocol->drain(connection);
    else
        connection_end(connection, 0);
    if (connection->phase == CONNECTION_LINGERING)
        connection->deadline_ns = MIN(connection->deadline_ns, deadline_in(DRAIN_LINGER_NS));
    connection_proceed(connection);
}

void connection_free(struct connection *connection) {
    if (connection->protocol) connection->protocol->stop(connection);
    if (connection->readable) event_free(connection->readable);
    if (connection->writable) event_free(connection->writable);
    timer_free(connection->timer);
    SSL_free(connection->tls);
    close(connection->fd);
    buffer_free(&connection->out);
    listener_forget(connection->listener, connection);
    free(connection);
}
