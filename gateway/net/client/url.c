#include "net/client/url.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>

static bool take_prefix(const char **text, const char *prefix) {
    if (strncasecmp(*text, prefix, strlen(prefix)) != 0) return false;
    *text += strlen(prefix);
    return true;
}

static bool parse_authority(struct slice authority, struct url *url, struct error *err) {
    if (slice_find(authority, SLICE("@")) != SLICE_NOT_FOUND)
        return error_set(err, ERROR_INPUT,
                         "an address must not hold a user or password; use auth or headers");
    bool bracketed = slice_starts_with(authority, SLICE("["));
    size_t host_end = slice_find(authority, bracketed ? SLICE("]") : SLICE(":"));
    struct slice host = slice_skip(slice_head(authority, host_end), bracketed);
    struct slice rest = host_end == SLICE_NOT_FOUND ? SLICE("") : slice_skip(authority, host_end + bracketed);
    if ((bracketed && host_end == SLICE_NOT_FOUND) || (rest.size && slice_find_last(rest, ':') != 0))
        return error_set(err, ERROR_INPUT, "write an IPv6 address in brackets, as in [::1]:4317");
    if (!host.size || host.size >= sizeof url->host || authority.size >= sizeof url->authority)
        return error_set(err, ERROR_INPUT, "the host name is %s", host.size ? "too long" : "missing");
    int64_t port = url->scheme == URL_HTTP ? 80 : 443;
    if (!rest.size && url->scheme == URL_NO_SCHEME)
        return error_set(err, ERROR_INPUT, "the port is missing; write host:port, as in collector:4317");
    if (rest.size && (!text_parse_integer(slice_skip(rest, 1), &port) || port < 1 || port > UINT16_MAX))
        return error_set(err, ERROR_INPUT, "the port must be a number from 1 to 65535");
    url->port = (uint16_t)port;
    snprintf(url->host, sizeof url->host, "%.*s", SLICE_ARGS(host));
    snprintf(url->authority, sizeof url->authority, "%.*s", SLICE_ARGS(authority));
    return true;
}

static bool parse(const char *text, struct url *url, struct error *err) {
    *url = (struct url){0};
    for (const char *at = text; *at; at++)
        if ((uint8_t)*at <= ' ' || *at == 0x7f)
            return error_set(err, ERROR_INPUT, "an address must not hold spaces or control characters");
    if (take_prefix(&text, "http://")) {
        url->scheme = URL_HTTP;
    } else if (take_prefix(&text, "https://")) {
        url->scheme = URL_HTTPS;
    } else if (strstr(text, "://")) {
        return error_set(err, ERROR_INPUT, "the scheme is not supported; use http:// or https://");
    }
    struct slice authority = slice_from(text, strcspn(text, "/?#"));
    url->path = slice_from(text + authority.size, strcspn(text + authority.size, "?#"));
    const char *query = text + authority.size + url->path.size;
    url->query = slice_from(query, strcspn(query, "#"));
    return parse_authority(authority, url, err);
}

bool url_parse(const char *text, struct url *url, struct error *err) {
    if (!strstr(text, "://")) return error_set(err, ERROR_INPUT, "a URL must start with http:// or https://");
    return parse(text, url, err);
}

const char *url_join(const char *base, const char *path, struct arena *arena, struct url *url,
                     struct error *err) {
    if (!url_parse(base, url, err)) return NULL;
    struct slice head = slice_from(base, strcspn(base, "?#"));
    while (slice_ends_with(head, SLICE("/"))) head.size--;
    const char *joined = arena_printf(arena, "%.*s%s%.*s", SLICE_ARGS(head), path, SLICE_ARGS(url->query));
    if (!joined) error_no_memory(err);
    return joined;
}

bool url_parse_grpc(const char *text, struct url *url, struct error *err) {
    if (!take_prefix(&text, "dns:///")) take_prefix(&text, "dns://");
    if (!parse(text, url, err)) return false;
    if (url->path.size <= 1 && !url->query.size) return true;
    return error_set(err, ERROR_INPUT, "a gRPC address has no path; write host:port, or use otlp_http");
}

bool url_is_loopback(const struct url *url) {
    struct in_addr address;
    if (inet_pton(AF_INET, url->host, &address) == 1) return ntohl(address.s_addr) >> 24 == 127;
    return strcasecmp(url->host, "localhost") == 0 || strcmp(url->host, "::1") == 0;
}

bool url_same_origin(const struct url *a, const struct url *b) {
    return a->scheme == b->scheme && a->port == b->port && strcasecmp(a->host, b->host) == 0;
}
