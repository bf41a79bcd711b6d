/* From `host:port` to listening sockets. */
#include "base/text.h"
#include "net/server/listener.h"
#include "net/server/server.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

struct endpoint {
    char host[256], port[8];
};

static bool endpoint_parse(const char *text, struct endpoint *out, struct error *err) {
    struct slice whole = slice_of(text);
    size_t colon = slice_find_last(whole, ':');
    if (slice_find(whole, SLICE("://")) != SLICE_NOT_FOUND)
        return error_set(err, ERROR_INPUT, "\"%.*s\" is a URL; write only host:port", SLICE_ARGS(whole));
    int64_t port = 0;
    if (colon == SLICE_NOT_FOUND || !text_parse_integer(slice_skip(whole, colon + 1), &port) || port < 1 ||
        port > 65535)
        return error_set(err, ERROR_INPUT, "\"%.*s\" has no port from 1 to 65535; write host:port",
                         SLICE_ARGS(whole));
    struct slice host = slice_head(whole, colon);
    if (slice_starts_with(host, SLICE("[")) && slice_ends_with(host, SLICE("]")))
        host = slice_from(host.data + 1, host.size - 2);
    else if (slice_find_last(host, ':') != SLICE_NOT_FOUND)
        return error_set(err, ERROR_INPUT, "\"%s\": write an IPv6 address in brackets, as in [::1]:4317",
                         text);
    if (host.size >= sizeof out->host) return error_set(err, ERROR_INPUT, "the host name is too long");
    snprintf(out->host, sizeof out->host, "%.*s", SLICE_ARGS(host));
    snprintf(out->port, sizeof out->port, "%d", (int)port);
    return true;
}

bool server_check_endpoint(const char *endpoint, struct error *err) {
    struct endpoint parsed;
    return endpoint_parse(endpoint, &parsed, err);
}

static const char *every_interface(void) {
    int probe = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe < 0) return "0.0.0.0";
    close(probe);
    return "::";
}

bool endpoint_resolve(const char *endpoint, struct addrinfo **addresses, struct error *err) {
    struct endpoint parsed = {0};
    if (!endpoint_parse(endpoint, &parsed, err)) return false;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int result = getaddrinfo(*parsed.host ? parsed.host : every_interface(), parsed.port, &hints, addresses);
    return result == 0 || error_set(err, ERROR_INPUT, "cannot find the address of \"%s\": %s", parsed.host,
                                    gai_strerror(result));
}

int endpoint_listen(const struct addrinfo *address) {
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), on = 1, off = 0;
    if (fd < 0) return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on); /* Accepted sockets inherit it. */
    if (address->ai_family == AF_INET6) setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0) return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

bool server_endpoint_is_busy(const char *endpoint) {
    struct addrinfo *addresses = NULL;
    struct error err;
    if (!endpoint_resolve(endpoint, &addresses, &err)) return false;
    bool busy = false;
    for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
        int fd = endpoint_listen(address);
        busy |= fd < 0 && errno == EADDRINUSE;
        if (fd >= 0) close(fd);
    }
    freeaddrinfo(addresses);
    return busy;
}
