#include "extensions/viewer/origin.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <ctype.h>

#define LONGEST_HOST 255

/* In lower case, and without its port, brackets or final dot. Empty if it cannot be a host. */
static struct slice host_of(struct slice authority, char host[LONGEST_HOST + 1]) {
    size_t colon = slice_find_last(authority, ':');
    int64_t port;
    if (colon < authority.size && text_parse_integer(slice_skip(authority, colon + 1), &port))
        authority.size = colon;
    if (slice_starts_with(authority, SLICE("[")) && slice_ends_with(authority, SLICE("]")))
        authority = slice_from(authority.data + 1, authority.size - 2);
    if (slice_ends_with(authority, SLICE("."))) authority.size--;
    size_t size = authority.size <= LONGEST_HOST ? authority.size : 0;
    for (size_t i = 0; i < size; i++) host[i] = (char)tolower(authority.data[i]);
    host[size] = '\0';
    return slice_of(host);
}

/* A site can point a name of its own at this machine, and so read the answers. It cannot own an address, or
 * localhost. */
static bool is_allowed(const char *name, const char *endpoint, const struct setting_strings *patterns) {
    char own[LONGEST_HOST + 1];
    struct slice host = slice_of(name);
    struct in6_addr address;
    if (slice_is(host, "localhost") || slice_is(host_of(slice_of(endpoint), own), name) ||
        inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1)
        return true;
    for (size_t i = 0; i < patterns->count; i++)
        if (text_matches(host, host_of(slice_of(patterns->items[i]), own))) return true;
    return false;
}

bool origin_check(const struct request *request, const char *endpoint,
                  const struct setting_strings *allowed_hosts, struct error *err) {
    char room[LONGEST_HOST + 1];
    struct slice authority = request_header(request, "host");
    struct slice host = host_of(authority.size ? authority : request_header(request, ":authority"), room);
    if (!host.size) return error_set(err, ERROR_INPUT, "the request has no usable Host header");
    if (!is_allowed(room, endpoint, allowed_hosts))
        return error_set(err, ERROR_INPUT,
                         "the viewer does not answer to the name \"%s\"; add it to allowed_hosts", room);
    /* Another site cannot read an answer, but it could keep the query threads busy. Its links still work. */
    return !slice_is(request_header(request, "sec-fetch-site"), "cross-site") ||
           slice_is(request_header(request, "sec-fetch-dest"), "document") ||
           error_set(err, ERROR_INPUT, "another site may link to the viewer, but not load from it");
}
