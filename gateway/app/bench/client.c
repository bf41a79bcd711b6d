#include "app/bench/client.h"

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

static void hang_up(struct bench_client *client) {
    if (client->readable) event_free(client->readable);
    if (client->writable) event_free(client->writable);
    if (client->transport.fd > 0) transport_close(&client->transport);
    client->readable = client->writable = NULL;
}

void bench_client_close(struct bench_client *client) {
    hang_up(client);
    buffer_free(&client->request);
    buffer_free(&client->reply);
}

static void finish(struct bench_client *client, int status, struct slice text) {
    struct buffer reply = client->reply;
    client->reply = (struct buffer){0};
    buffer_free(&client->request);
    client->busy = false;
    client->done(client->context, status, text);
    buffer_free(&reply);
}

void bench_client_give_up(struct bench_client *client, const char *cause) {
    hang_up(client);
    if (client->busy) finish(client, 0, slice_of(cause));
}

static int keep_text(llhttp_t *parser, const char *at, size_t size) {
    struct buffer *reply = &((struct bench_client *)parser->data)->reply;
    buffer_append(reply, slice_head(slice_from(at, size), MOST_REPLY_TEXT - reply->size));
    return 0;
}

static int pause_after_reply(llhttp_t *parser) {
    return parser->status_code >= 200 ? HPE_PAUSED : HPE_OK;
}

static const llhttp_settings_t callbacks = {.on_body = keep_text, .on_message_complete = pause_after_reply};

/* Gives false once the request has ended. */
static bool read_reply(struct bench_client *client) {
    uint8_t bytes[4 * KIB];
    struct error err = {.text = "the peer does not speak HTTP/1.1: is this its gRPC port?"};
    llhttp_errno_t result = HPE_OK;
    for (size_t size;
         result == HPE_OK && transport_read(&client->transport, bytes, sizeof bytes, &size, &err);) {
        if (!size) return true;
        if (!client->busy) break;
        result = llhttp_execute(&client->parser, (const char *)bytes, size);
    }
    /* Some replies end with their connection. */
    bool has_status = client->busy && client->parser.status_code >= 200;
    if (result != HPE_PAUSED || client->sent < client->request.size ||
        !llhttp_should_keep_alive(&client->parser))
        hang_up(client);
    if (has_status)
        finish(client, client->parser.status_code, buffer_slice(&client->reply));
    else
        bench_client_give_up(client, err.text);
    return false;
}

static void write_request(struct bench_client *client) {
    struct error err;
    client->transport.awaits = 0;
    for (size_t moved = 1; moved && client->sent < client->request.size; client->sent += moved) {
        struct slice rest = slice_skip(buffer_slice(&client->request), client->sent);
        if (!transport_write(&client->transport, rest, &moved, &err))
            return bench_client_give_up(client, err.text);
    }
    if (client->sent == client->request.size) buffer_free(&client->request);
    if (client->transport.awaits & POLLOUT) event_add(client->writable, NULL);
}

static void on_ready(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    struct bench_client *client = context;
    if ((what & EV_WRITE || read_reply(client)) && client->sent < client->request.size) write_request(client);
}

/* A gateway shares itself out by address, so each JVM gets its own where the machine has enough. */
static void choose_source(const struct bench_client *client) {
    const struct sockaddr_in *target = (const struct sockaddr_in *)&client->destination->address;
    if (target->sin_family != AF_INET || ntohl(target->sin_addr.s_addr) >> 24 != IN_LOOPBACKNET) return;
    struct sockaddr_in source = {.sin_family = AF_INET,
                                 .sin_addr.s_addr = htonl(FIRST_LOOPBACK_SOURCE + client->number)};
    setsockopt(client->transport.fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1}, sizeof(int));
    (void)!bind(client->transport.fd, (const struct sockaddr *)&source, sizeof source);
}

static bool start_tls(struct bench_client *client, struct error *err) {
    SSL *tls = client->transport.tls =
        tls_session_new(client->destination->tls, client->destination->url.host, err);
    if (!tls) return false;
    SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
    SSL_set_connect_state(tls);
    return SSL_set_fd(tls, client->transport.fd) || error_no_memory(err);
}

static bool dial(struct bench_client *client, struct error *err) {
    const struct destination *to = client->destination;
    int fd = socket(to->address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    client->transport = (struct transport){.fd = fd};
    if (fd < 0) return error_errno(err, "cannot open a connection for each JVM; see `ulimit -Hn`");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    choose_source(client);
    if (connect(fd, (const struct sockaddr *)&to->address, to->address_size) != 0 && errno != EINPROGRESS)
        return error_errno(err, "cannot connect");
    client->readable = event_new(loop_base(client->loop), fd, EV_READ | EV_PERSIST, on_ready, client);
    client->writable = event_new(loop_base(client->loop), fd, EV_WRITE, on_ready, client);
    if (!client->readable || !client->writable || event_add(client->readable, NULL) != 0)
        return error_no_memory(err);
    return !to->tls || start_tls(client, err);
}

void bench_client_send(struct bench_client *client, struct buffer *request) {
    client->request = *request;
    *request = (struct buffer){0};
    client->sent = 0;
    client->busy = true;
    llhttp_init(&client->parser, HTTP_RESPONSE, &callbacks);
    client->parser.data = client;
    struct error err;
    if (client->readable || dial(client, &err))
        write_request(client);
    else
        bench_client_give_up(client, err.text);
}
