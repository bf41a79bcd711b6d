#include "served.h"

#include "app/registry.h"
#include "base/clock.h"
#include "net/grpc.h"
#include "net/loop.h"
#include "pipeline/api/memory.h"
#include "pipeline/runtime/gateway.h"
#include "settings/node.h"

#include <arpa/inet.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define DEADLINE_S 60

static const char config[] =
    "receivers:\n"
    "  jfr: &front {endpoint: '127.0.0.1:%d'}\n"
    "  pyroscope: *front\n"
    "  otlp: {protocols: {grpc: *front, http: *front}}\n"
    "  pyroscope/back: &back {endpoint: '127.0.0.1:%d'}\n"
    "  otlp/back: {protocols: {grpc: *back, http: *back}}\n"
    "processors: {correlate: {wait: 100ms, retention: 1s}}\n"
    "extensions: {%s}\n"
    "exporters:\n"
    "  otlp_grpc: {<<: *back, tls: {insecure: true}, retry_on_failure: &once {enabled: false}, "
    "sending_queue: {%s}}\n"
    "  otlp_http: {endpoint: &url 'http://127.0.0.1:%d', encoding: json, retry_on_failure: *once, "
    "sending_queue: &memory {storage: none}}\n"
    "  pyroscope: {endpoint: *url, retry_on_failure: *once, sending_queue: *memory}\n"
    "  debug: {sending_queue: *memory}\n"
    "service:\n"
    "  extensions: [%s]\n"
    "  workers: 1\n"
    "  duplicate_window: 0\n"
    "  memory_budget: 512MiB\n"
    "  telemetry: {metrics: {level: none}, logs: {level: error}}\n"
    "  pipelines:\n"
    "    profiles: {receivers: [jfr, otlp, pyroscope], exporters: [otlp_grpc, otlp_http, pyroscope]}\n"
    "    traces: {receivers: [otlp], exporters: [otlp_grpc, otlp_http]}\n"
    "    logs: {receivers: [otlp], exporters: [otlp_grpc, otlp_http]}\n"
    "    profiles/back: {receivers: [otlp/back, pyroscope/back], processors: [correlate], exporters: "
    "[debug]}\n"
    "    traces/back: {receivers: [otlp/back], processors: [correlate], exporters: [debug]}\n"
    "    logs/back: {receivers: [otlp/back], exporters: [debug]}\n";

static struct {
    struct loop *loop;
    struct gateway *gateway;
    pthread_t thread;
    struct sockaddr_in front;
} served;

static _Noreturn void give_up(const char *why) {
    fprintf(stderr, "the gateway under test: %s\n", why);
    abort();
}

/* Gives a socket that keeps the port until it is closed. */
static int reserve_port(struct sockaddr_in *address) {
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    socklen_t size = sizeof *address;
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    if (bind(fd, address, size) || getsockname(fd, address, &size)) give_up("no free port");
    return fd;
}

static struct graph *graph_on_free_ports(const char *storage_folder) {
    struct sockaddr_in back;
    int reserved[] = {reserve_port(&served.front), reserve_port(&back)};
    struct buffer storage = {0}, yaml = {0};
    if (storage_folder) buffer_printf(&storage, "file_storage: {directory: '%s'}", storage_folder);
    buffer_printf(&yaml, config, ntohs(served.front.sin_port), ntohs(back.sin_port),
                  buffer_terminate(&storage), storage_folder ? "storage: file_storage" : "storage: none",
                  ntohs(back.sin_port), storage_folder ? "file_storage" : "");
    struct document document = {0};
    document_add_text(&document, "served.yaml", buffer_slice(&yaml));
    struct graph *graph = graph_build(&registry, &document);
    if (!graph) give_up(document_problems(&document));
    document_free(&document);
    buffer_free(&storage);
    buffer_free(&yaml);
    close(reserved[0]);
    close(reserved[1]);
    return graph;
}

static void *run_loop(void *loop) {
    loop_run(loop);
    return NULL;
}

static void stop_loop(void *loop) {
    loop_stop(loop);
}

void served_start(const char *storage_folder) {
    if (served.gateway) return;
    struct error err;
    served.loop = loop_new(&err);
    /* Another process may take a port before the gateway does. */
    for (int tries = 0; served.loop && !served.gateway && tries < 5; tries++)
        served.gateway = gateway_start(served.loop, graph_on_free_ports(storage_folder), &err);
    if (!served.gateway) give_up(err.text);
    if (pthread_create(&served.thread, NULL, run_loop, served.loop)) give_up("no thread");
}

void served_stop(void) {
    if (!served.gateway) return;
    struct loop_task stop = {.run = stop_loop, .context = served.loop};
    loop_post(served.loop, &stop);
    pthread_join(served.thread, NULL);
    gateway_shut_down(served.gateway);
    loop_free(served.loop);
    served.gateway = NULL;
}

static void wait_until_idle(void) {
    int64_t deadline_ns = clock_monotonic_ns() + DEADLINE_S * NS_PER_S;
    while (memory_used(MEMORY_REQUESTS) || memory_used(MEMORY_QUEUES)) {
        if (clock_monotonic_ns() > deadline_ns) give_up("a request or a queue never gave its memory back");
        usleep(200);
    }
}

struct slice served_exchange(struct slice request, bool hang_up) {
    static uint8_t reply[4096], rest[4096];
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = DEADLINE_S}, sizeof(struct timeval));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = DEADLINE_S}, sizeof(struct timeval));
    /* Thousands of connections a second would use up the ports if each lingered. */
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    if (connect(fd, &served.front, sizeof served.front) && errno != ECONNRESET)
        give_up("it takes no connection");
    for (ssize_t sent; request.size && (sent = send(fd, request.data, request.size, MSG_NOSIGNAL)) > 0;)
        request = slice_skip(request, (size_t)sent);
    if (hang_up) shutdown(fd, SHUT_WR);
    size_t size = 0;
    for (ssize_t got = 1; got;) {
        got = size < sizeof reply ? read(fd, reply + size, sizeof reply - size) : read(fd, rest, sizeof rest);
        if (got < 0 && errno == EAGAIN) give_up("it neither answers nor closes the connection");
        if (got < 0 && errno != EINTR) break;
        if (got > 0) size = MIN(size + (size_t)got, sizeof reply);
    }
    close(fd);
    wait_until_idle();
    return slice_from(reply, size);
}

struct buffer http_post(const char *target, const char *content_type, struct buffer body) {
    struct buffer out = {0};
    buffer_printf(&out,
                  "POST %s HTTP/1.1\r\nHost: a\r\nConnection: close\r\nX-Scope-OrgID: blue\r\nContent-Type: "
                  "%s\r\nContent-Length: %zu\r\n\r\n",
                  target, content_type, body.size);
    buffer_append(&out, buffer_slice(&body));
    buffer_free(&body);
    return out;
}

enum {
    FRAME_DATA = 0,
    FRAME_HEADERS = 1,
    FRAME_SETTINGS = 4,
    FRAME_GOAWAY = 7,
    END_STREAM = 1,
    END_HEADERS = 4
};

static void append_frame(struct buffer *out, uint8_t type, uint8_t flags, uint8_t stream,
                         struct slice payload) {
    uint8_t header[] = {0, (uint8_t)(payload.size >> 8), (uint8_t)payload.size, type, flags, 0, 0, 0, stream};
    buffer_append(out, slice_from(header, sizeof header));
    buffer_append(out, payload);
}

struct buffer grpc_post(const char *path, struct buffer body) {
    const char *const headers[] = {":method", "POST",  ":scheme", "http",         ":authority",
                                   "a",       ":path", path,      "content-type", "application/grpc"};
    struct buffer out = {0}, block = {0};
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        if (i % 2 == 0) buffer_byte(&block, 0); /* A literal that is not indexed. */
        buffer_byte(&block, (uint8_t)strlen(headers[i]));
        buffer_text(&block, headers[i]);
    }
    uint8_t prefix[GRPC_PREFIX_SIZE];
    grpc_put_prefix(prefix, false, body.size);
    buffer_text(&out, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
    append_frame(&out, FRAME_SETTINGS, 0, 0, SLICE(""));
    append_frame(&out, FRAME_HEADERS, END_HEADERS, 1, buffer_slice(&block));
    append_frame(&out, FRAME_DATA, 0, 1, slice_from(prefix, sizeof prefix));
    append_frame(&out, FRAME_DATA, END_STREAM, 1, buffer_slice(&body));
    append_frame(&out, FRAME_GOAWAY, 0, 0, SLICE("\0\0\0\0\0\0\0\0"));
    buffer_free(&block);
    buffer_free(&body);
    return out;
}
