#include "app/bench/line.h"

#include <errno.h>
#include <event2/event.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>

#define MOST_REPLY_TEXT 300
#define FIRST_LOOPBACK_SOURCE 0x7f010001U /* 127.1.0.1 */

bool destination_find(struct destination *destination, const char *base, const char *path,
                      const char *ca_file, int64_t timeout_ns, struct arena *arena, struct error *err) {
    const char *joined = url_join(base, path, arena, &destination->url, err);
    if (!joined || !url_parse(joined, &destination->url, err)) return false;
    if (destination->url.scheme == URL_HTTPS &&
        !(destination->tls =
              tls_context_new(&(struct tls_settings){.ca_file = ca_file}, TLS_CLIENT, "bench", err)))
        return false;
    struct deadline deadline = deadline_after(timeout_ns, -1);
    struct transport probe;
    if (!transport_open(&probe, &destination->url, NULL, &deadline, err))
        return error_wrap(err, "%s", destination->url.authority);
    destination->address_size = sizeof destination->address;
    bool ok = !getpeername(probe.fd, (struct sockaddr *)&destination->address, &destination->address_size) ||
              error_errno(err, "%s", destination->url.authority);
    transport_close(&probe);
    return ok;
}

static void hang_up(struct line *line) {
    if (line->readable) event_free(line->readable);
    if (line->writable) event_free(line->writable);
    if (line->transport.fd > 0) transport_close(&line->transport);
    line->readable = line->writable = NULL;
}

static void finish(struct line *line, int status, struct slice text) {
    struct buffer reply = line->reply;
    line->reply = (struct buffer){0};
    buffer_free(&line->request);
    line->busy = false;
    line->done(line->context, status, text);
    buffer_free(&reply);
}

void line_give_up(struct line *line, const char *cause) {
    hang_up(line);
    if (line->busy) finish(line, 0, slice_of(cause));
}

static int keep_text(llhttp_t *parser, const char *at, size_t size) {
    struct buffer *reply = &((struct line *)parser->data)->reply;
    buffer_append(reply, slice_head(slice_from(at, size), MOST_REPLY_TEXT - reply->size));
    return 0;
}

static int pause_after_reply(llhttp_t *parser) {
    return parser->status_code >= 200 ? HPE_PAUSED : HPE_OK;
}

static const llhttp_settings_t callbacks = {.on_body = keep_text, .on_message_complete = pause_after_reply};

/* False once the request has ended. */
static bool read_reply(struct line *line) {
    uint8_t bytes[4 * KIB];
    struct error err = {.text = "the peer does not speak HTTP/1.1: is this its gRPC port?"};
    llhttp_errno_t result = HPE_OK;
    for (size_t size;
         result == HPE_OK && transport_read(&line->transport, bytes, sizeof bytes, &size, &err);) {
        if (!size) return true;
        if (!line->busy) break;
        result = llhttp_execute(&line->parser, (const char *)bytes, size);
    }
    /* Some replies end with their connection. */
    bool has_status = line->busy && line->parser.status_code >= 200;
    if (result != HPE_PAUSED || line->sent < line->request.size || !llhttp_should_keep_alive(&line->parser))
        hang_up(line);
    if (has_status)
        finish(line, line->parser.status_code, buffer_slice(&line->reply));
    else
        line_give_up(line, err.text);
    return false;
}

static void write_request(struct line *line) {
    struct error err;
    line->transport.awaits = 0;
    for (size_t moved = 1; moved && line->sent < line->request.size; line->sent += moved) {
        struct slice rest = slice_skip(buffer_slice(&line->request), line->sent);
        if (!transport_write(&line->transport, rest, &moved, &err)) return line_give_up(line, err.text);
    }
    if (line->sent == line->request.size) buffer_free(&line->request);
    if (line->transport.awaits & POLLOUT) event_add(line->writable, NULL);
}

static void on_ready(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    struct line *line = context;
    if ((what & EV_WRITE || read_reply(line)) && line->sent < line->request.size) write_request(line);
}

/* A gateway shares itself out by address, so each JVM gets its own where the machine has enough. */
static void choose_source(const struct line *line) {
    const struct sockaddr_in *target = (const struct sockaddr_in *)&line->destination->address;
    if (target->sin_family != AF_INET || ntohl(target->sin_addr.s_addr) >> 24 != IN_LOOPBACKNET) return;
    struct sockaddr_in source = {.sin_family = AF_INET,
                                 .sin_addr.s_addr = htonl(FIRST_LOOPBACK_SOURCE + line->number)};
    setsockopt(line->transport.fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1}, sizeof(int));
    (void)!bind(line->transport.fd, (const struct sockaddr *)&source, sizeof source);
}

static bool start_tls(struct line *line, struct error *err) {
    SSL *tls = line->transport.tls =
        tls_session_new(line->destination->tls, line->destination->url.host, err);
    if (!tls) return false;
    SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
    SSL_set_connect_state(tls);
    return SSL_set_fd(tls, line->transport.fd) || error_no_memory(err);
}

static bool dial(struct line *line, struct error *err) {
    const struct destination *to = line->destination;
    int fd = socket(to->address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    line->transport = (struct transport){.fd = fd};
    if (fd < 0) return error_errno(err, "cannot open a connection for each JVM; see `ulimit -Hn`");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    choose_source(line);
    if (connect(fd, (const struct sockaddr *)&to->address, to->address_size) != 0 && errno != EINPROGRESS)
        return error_errno(err, "cannot connect");
    line->readable = event_new(loop_base(line->loop), fd, EV_READ | EV_PERSIST, on_ready, line);
    line->writable = event_new(loop_base(line->loop), fd, EV_WRITE, on_ready, line);
    if (!line->readable || !line->writable || event_add(line->readable, NULL) != 0)
        return error_no_memory(err);
    return !to->tls || start_tls(line, err);
}

void line_send(struct line *line, struct buffer *request) {
    line->request = *request;
    *request = (struct buffer){0};
    line->sent = 0;
    line->busy = true;
    llhttp_init(&line->parser, HTTP_RESPONSE, &callbacks);
    line->parser.data = line;
    struct error err;
    if (line->readable || dial(line, &err))
        write_request(line);
    else
        line_give_up(line, err.text);
}
