#include "net/server/server.h"
#include "net/server/connection.h"

#include <errno.h>
#include <event2/event.h>
#include <netdb.h>
#include <sys/resource.h>
#include <unistd.h>

static struct binding *newest_binding(const struct listener *listener) {
    return listener->bindings.count ? listener->bindings.items[listener->bindings.count - 1] : NULL;
}

static bool serves(const struct binding *binding) {
    const struct server *server = binding->server;
    return !server->is_reloading || binding->generation != server->generation || binding->has_priority;
}

struct binding *listener_newest_binding(const struct listener *listener) {
    for (size_t i = listener->bindings.count; i--;)
        if (serves(listener->bindings.items[i])) return listener->bindings.items[i];
    return NULL;
}

const char *listener_name(const struct listener *listener) {
    const struct binding *binding = newest_binding(listener);
    return binding ? binding->options.name : NULL;
}

struct route_match listener_route(const struct listener *listener, struct slice method, struct slice path) {
    struct route_match found = {0};
    if (slice_is(method, "HEAD")) method = SLICE("GET");
    for (size_t i = listener->bindings.count; i-- > 0;) {
        const struct binding *binding = listener->bindings.items[i];
        if (!serves(binding)) continue;
        for (const struct route *route = binding->options.routes; route->path; route++) {
            if (!slice_is(path, route->path)) continue;
            struct route_match match = {binding, route, slice_is(method, route->method)};
            if (match.method_fits && !route->is_fallback) return match;
            if (!found.method_fits) found = match;
        }
    }
    return found;
}

static void on_acceptable(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    listener_accept(context);
}

static void resume_accepting(void *context) {
    struct listener *listener = context;
    if (listener->event) event_add(listener->event, NULL);
}

static void listener_close(struct listener *listener) {
    if (listener->fd < 0) return;
    if (listener->event) event_free(listener->event);
    close(listener->fd);
    listener->event = NULL;
    listener->fd = -1;
    for (struct connection *next, *connection = LIST_FIRST(&listener->connections); connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        connection_drain(connection);
    }
    timer_once(listener->server->tidy, 0);
}

static void listener_free(struct listener *listener) {
    listener_close(listener);
    while (!LIST_EMPTY(&listener->connections)) connection_free(LIST_FIRST(&listener->connections));
    LIST_REMOVE(listener, link);
    timer_free(listener->pause);
    VECTOR_FREE(&listener->bindings);
    free(listener);
}

void listener_forget(struct listener *listener, struct connection *connection) {
    LIST_REMOVE(connection, link);
    server_keep_spare_descriptors(listener->server);
    if (--listener->connection_count == 0 && listener->fd < 0) timer_once(listener->server->tidy, 0);
}

/* Runs from a timer, so that nothing is freed under a caller's feet. */
static void tidy(void *context) {
    struct server *server = context;
    for (struct listener *next, *listener = LIST_FIRST(&server->listeners); listener; listener = next) {
        next = LIST_NEXT(listener, link);
        if (!listener->bindings.count && !listener->connection_count) listener_free(listener);
    }
    void (*done)(void *) = server->on_drained;
    if (!done || server_connection_count(server)) return;
    server->on_drained = NULL;
    done(server->drained_context);
}

/* NULL with errno set. */
static struct listener *listener_at(struct server *server, const struct addrinfo *address) {
    struct listener *listener;
    LIST_FOREACH(listener, &server->listeners, link) {
        if (listener->fd >= 0 && slice_equal(slice_from(&listener->address, listener->address_size),
                                             slice_from(address->ai_addr, address->ai_addrlen)))
            return listener;
    }
    int fd = endpoint_listen(address);
    if (fd < 0) return NULL;
    if (!(listener = calloc(1, sizeof *listener))) {
        close(fd);
        errno = ENOMEM;
        return NULL;
    }
    *listener = (struct listener){.server = server, .fd = fd, .address_size = address->ai_addrlen};
    memcpy(&listener->address, address->ai_addr, address->ai_addrlen);
    LIST_INSERT_HEAD(&server->listeners, listener, link);
    listener->event = event_new(loop_base(server->loop), fd, EV_READ | EV_PERSIST, on_acceptable, listener);
    listener->pause = timer_new(server->loop, resume_accepting, listener);
    if (listener->event && listener->pause && event_add(listener->event, NULL) == 0) return listener;
    listener_free(listener);
    errno = ENOMEM;
    return NULL;
}

static void listener_follow_bindings(struct listener *listener) {
    const struct binding *newest = newest_binding(listener);
    if (!newest) {
        listener_close(listener);
        return;
    }
    listener->limits = newest->settings;
    listener->limits.tls = (struct tls_settings){0};
}

static bool check_sharing(const struct binding *binding, const struct binding *other, struct error *err) {
    if (other->generation != binding->generation) return true;
    if ((binding->tls || other->tls) && !tls_settings_equal(&binding->settings.tls, &other->settings.tls))
        return error_set(
            err, ERROR_INPUT,
            "%s also listens on %s, with other tls settings; give both the same, or one another endpoint",
            other->options.name, binding->options.endpoint);
    for (const struct route *ours = binding->options.routes; ours->path; ours++)
        for (const struct route *theirs = other->options.routes; theirs->path; theirs++)
            if (strcmp(ours->path, theirs->path) == 0 && ours->is_fallback == theirs->is_fallback)
                return error_set(err, ERROR_INPUT,
                                 "%s already serves %s on %s; give one of them another endpoint",
                                 other->options.name, ours->path, binding->options.endpoint);
    return true;
}

static bool attach(struct binding *binding, struct listener *listener, struct error *err) {
    if (newest_binding(listener) == binding) return true; /* A hosts file may list an address twice. */
    bool ok = true;
    VECTOR_EACH(other, &listener->bindings) ok = ok && check_sharing(binding, *other, err);
    ok = ok && ((VECTOR_RESERVE(&binding->listeners, 1) && VECTOR_PUSH(&listener->bindings, binding)) ||
                error_no_memory(err));
    if (ok) binding->listeners.items[binding->listeners.count++] = listener;
    listener_follow_bindings(listener);
    return ok;
}

static bool listen_on_all(struct binding *binding, const struct addrinfo *addresses, struct error *err) {
    int cause = 0;
    for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
        struct listener *listener = listener_at(binding->server, address);
        if (listener && !attach(binding, listener, err)) return false;
        if (listener) continue;
        cause = errno;
        /* `localhost` also names ::1 where IPv6 is off. */
        if (cause != EADDRNOTAVAIL && cause != EAFNOSUPPORT) break;
    }
    if (binding->listeners.count && (!cause || cause == EADDRNOTAVAIL || cause == EAFNOSUPPORT)) return true;
    return error_set(err, ERROR_SYSTEM, "cannot listen on %s: %s%s", binding->options.endpoint,
                     strerror(cause),
                     cause == EADDRINUSE ? "; stop what has that port, or set another endpoint" : "");
}

struct binding *server_bind(struct server *server, const struct binding_options *options, struct error *err) {
    struct binding *binding = malloc(sizeof *binding);
    if (!binding) {
        error_no_memory(err);
        return NULL;
    }
    *binding = (struct binding){.server = server,
                                .options = *options,
                                .generation = server->generation,
                                .settings = server_settings_with_defaults(options->settings)};
    struct addrinfo *addresses = NULL;
    bool ok = (!tls_is_wanted_by_server(&binding->settings.tls) ||
               (binding->tls = tls_context_new(&binding->settings.tls, TLS_SERVER, options->name, err))) &&
              endpoint_resolve(options->endpoint, &addresses, err) && listen_on_all(binding, addresses, err);
    if (addresses) freeaddrinfo(addresses);
    if (ok) return binding;
    server_unbind(binding);
    return NULL;
}

void server_unbind(struct binding *binding) {
    if (!binding) return;
    VECTOR_EACH(each, &binding->listeners) {
        struct listener *listener = *each;
        size_t kept = 0;
        VECTOR_EACH(other, &listener->bindings)
            if (*other != binding) listener->bindings.items[kept++] = *other;
        listener->bindings.count = kept;
        listener_follow_bindings(listener);
    }
    VECTOR_FREE(&binding->listeners);
    tls_context_free(binding->tls);
    free(binding);
}

struct server *server_new(struct loop *loop) {
    /* The usual soft limit of 1,024 files is for programs that use select(). */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    struct server *server = calloc(1, sizeof *server);
    if (!server) return NULL;
    server->loop = loop;
    TAILQ_INIT(&server->arriving);
    server->tidy = timer_new(loop, tidy, server);
    if (!server->tidy) {
        free(server);
        return NULL;
    }
    server_keep_spare_descriptors(server);
    return server;
}

void server_free(struct server *server) {
    if (!server) return;
    for (struct listener *next, *listener = LIST_FIRST(&server->listeners); listener; listener = next) {
        next = LIST_NEXT(listener, link);
        listener_free(listener);
    }
    while (server->spare_count) close(server->spare_fds[--server->spare_count]);
    timer_free(server->tidy);
    free(server);
}

void server_give_priority(struct binding *binding) {
    binding->has_priority = true;
}

void server_end_reload(struct server *server) {
    server->is_reloading = false;
    struct listener *listener;
    LIST_FOREACH(listener, &server->listeners, link) resume_accepting(listener);
}

void server_begin_reload(struct server *server) {
    server->is_reloading = true;
    server->generation++;
    tls_recheck_files();
}

void server_drain(struct server *server, void (*done)(void *context), void *context) {
    server->on_drained = done;
    server->drained_context = context;
    struct listener *listener;
    LIST_FOREACH(listener, &server->listeners, link) listener_close(listener);
    timer_once(server->tidy, 0);
}

size_t server_connection_count(const struct server *server) {
    size_t count = 0;
    const struct listener *listener;
    LIST_FOREACH(listener, &server->listeners, link) count += listener->connection_count;
    return count;
}
