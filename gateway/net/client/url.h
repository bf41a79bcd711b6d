/* net/client/url.h: the address of a backend, as users write it. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum url_scheme { URL_NO_SCHEME, URL_HTTP, URL_HTTPS };

struct url {
    enum url_scheme scheme;
    char host[256];      /* Without the brackets of an IPv6 address. */
    char authority[272]; /* As written. It holds no secret, so messages name the peer by it. */
    uint16_t port;
    struct slice path, query; /* Borrowed. The query keeps its `?`. */
};

/* Errors never repeat the text, which may hold a password. */
bool url_parse(const char *text, struct url *url, struct error *err);

/* Parses the URL `base`, and gives it with `path` added to its own, in `arena`; or NULL. */
const char *url_join(const char *base, const char *path, struct arena *arena, struct url *url,
                     struct error *err);

/* host:port, also after http://, https:// or dns:///. */
bool url_parse_grpc(const char *text, struct url *url, struct error *err);

bool url_is_loopback(const struct url *url);
bool url_same_origin(const struct url *a, const struct url *b);
