#include "net/server/exchange.h"

#include "base/cursor.h"
#include "base/log.h"
#include "base/text.h"
#include "net/grpc.h"
#include "net/server/server.h"

#include <stdio.h>
#include <sys/ioctl.h>

/* A body's room doubles as it arrives, so a client that only announces one takes none from the others. */
#define FIRST_BODY_SIZE (64 * KIB)

/* A request is stalled if less than this much of it came in this time. It then gives way, but only to another
 * that would be refused. */
#define STALL_BYTES (16 * KIB)
#define STALL_NS (250 * NS_PER_MS)

/* The budget pays for headers once they are complete. Until then, what exceeds the usual size shares one
 * pool. */
#define USUAL_HEAD_SIZE (4 * KIB)
#define HEAD_POOL_SIZE (16 * MIB)

static bool draw_on_head_pool(struct exchange *exchange, size_t size) {
    struct server *server = exchange->connection->listener->server;
    server->head_pool_used += size - exchange->head_pooled;
    exchange->head_pooled = size;
    return !size || server->head_pool_used <= HEAD_POOL_SIZE;
}

static void leave_arriving(struct exchange *exchange) {
    if (exchange->is_arriving)
        TAILQ_REMOVE(&exchange->connection->listener->server->arriving, exchange, arrival);
    exchange->is_arriving = false;
}

static void note_progress(struct exchange *exchange) {
    leave_arriving(exchange);
    TAILQ_INSERT_TAIL(&exchange->connection->listener->server->arriving, exchange, arrival);
    exchange->is_arriving = true;
    exchange->moved_ns = clock_monotonic_ns();
    exchange->moved_size = exchange->request.body.size;
}

static void lend(struct exchange *exchange) {
    leave_arriving(exchange);
    exchange->phase = EXCHANGE_LENT;
}

/* What waits in the socket shows that it is the loop that is behind, and not the client. */
static bool has_unread_input(const struct exchange *exchange) {
    int size = 0;
    return ioctl(exchange->connection->fd, FIONREAD, &size) == 0 && (size_t)size >= STALL_BYTES;
}

static struct exchange *find_stalled(const struct server *server, const struct listener *listener,
                                     bool has_charge) {
    int64_t before_ns = clock_monotonic_ns() - STALL_NS;
    struct exchange *exchange;
    TAILQ_FOREACH(exchange, &server->arriving, arrival) {
        if (exchange->moved_ns > before_ns) break;
        if (listener && exchange->connection->listener != listener) continue;
        if ((!has_charge || exchange->request.charge) && !has_unread_input(exchange)) return exchange;
    }
    return NULL;
}

struct connection *server_stalled_connection(const struct server *server, const struct listener *listener) {
    const struct exchange *exchange = find_stalled(server, listener, false);
    return exchange ? exchange->connection : NULL;
}

bool server_refuse_stalled_upload(struct server *server) {
    struct exchange *exchange = find_stalled(server, NULL, true);
    if (!exchange) return false;
    struct connection *connection = exchange->connection;
    if (connection->protocol->interrupt) connection->protocol->interrupt(connection);
    exchange_refuse(exchange, 503, "the body had stalled, and other requests need its memory; send it again");
    return true;
}

static void exchange_free(struct exchange *exchange) {
    buffer_free(&exchange->request.body);
    if (exchange->request.settle) exchange->request.settle(&exchange->request);
    buffer_free(&exchange->head);
    buffer_free(&exchange->reply_storage);
    free(exchange);
}

static void deliver_reply(void *context) {
    struct exchange *exchange = context;
    struct connection *connection = exchange->connection;
    exchange->phase = EXCHANGE_REPLIED;
    if (!connection) {
        exchange_free(exchange);
        return;
    }
    buffer_free(&exchange->request.body);
    buffer_free(&exchange->head);
    draw_on_head_pool(exchange, 0);
    if (connection->phase == CONNECTION_OPEN) connection->protocol->reply(connection, exchange);
    connection_proceed(connection);
}

struct exchange *exchange_new(struct connection *connection) {
    struct exchange *exchange = malloc(sizeof *exchange);
    if (!exchange) return NULL;
    *exchange = (struct exchange){
        .request = {.peer = exchange->peer, .declared_size = -1},
        .loop = connection->listener->server->loop,
        .task = {.run = deliver_reply, .context = exchange},
        .connection = connection,
        .deadline_ns = deadline_in(connection->listener->limits.read_header_timeout_ns),
    };
    memcpy(exchange->peer, connection->peer, sizeof exchange->peer);
    note_progress(exchange);
    return exchange;
}

void exchange_let_go(struct exchange *exchange) {
    if (!exchange) return;
    draw_on_head_pool(exchange, 0);
    leave_arriving(exchange);
    exchange->connection = NULL;
    if (exchange->phase != EXCHANGE_LENT) exchange_free(exchange);
}

void request_reply(struct request *request, const struct reply *reply) {
    struct exchange *exchange = (struct exchange *)request;
    const char *texts[] = {reply->content_type ? reply->content_type : "text/plain; charset=utf-8",
                           reply->header_name, reply->header_value};
    size_t offsets[COUNT_OF(texts)];
    struct buffer *storage = &exchange->reply_storage;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        offsets[i] = storage->size;
        buffer_text(storage, texts[i]);
        buffer_byte(storage, 0);
    }
    size_t body_at = storage->size;
    if (request->is_grpc && reply->status == 200) {
        uint8_t prefix[GRPC_PREFIX_SIZE];
        grpc_put_prefix(prefix, false, reply->body.size);
        buffer_append(storage, slice_from(prefix, sizeof prefix));
    }
    buffer_append(storage, reply->body);
    const char *base = (const char *)storage->data;
    if (storage->failed)
        exchange->reply =
            (struct reply){.status = 503, .content_type = "text/plain", .body = SLICE("out of memory\n")};
    else
        exchange->reply = (struct reply){
            .status = reply->status,
            .content_type = base + offsets[0],
            .body = slice_skip(buffer_slice(storage), body_at),
            .retry_after_ns = reply->retry_after_ns,
            .header_name = reply->header_name ? base + offsets[1] : NULL,
            .header_value = base + offsets[2],
            .fixed_headers = reply->fixed_headers,
        };
    loop_post(exchange->loop, &exchange->task);
}

long long exchange_retry_seconds(const struct exchange *exchange) {
    return clamped_add(exchange->reply.retry_after_ns, NS_PER_S - 1) / NS_PER_S;
}

static struct route_match route_of(const struct exchange *exchange) {
    return listener_route(exchange->connection->listener, exchange->request.method, exchange->request.path);
}

void exchange_refuse(struct exchange *exchange, int status, const char *format, ...) {
    if (!exchange_is_reading(exchange)) return;
    char text[400];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    lend(exchange);
    struct route_match match = route_of(exchange);
    if (match.method_fits && match.route->refuse) {
        match.route->refuse(match.binding->options.context, &exchange->request, status, text);
        return;
    }
    log_warn(listener_name(exchange->connection->listener), "refused a request from %s: %s", exchange->peer,
             text);
    char line[sizeof text + 1];
    snprintf(line, sizeof line, "%s\n", text);
    request_reply(&exchange->request,
                  &(struct reply){.status = status,
                                  .body = slice_of(line),
                                  .retry_after_ns = status == 503 ? NS_PER_S : 0,
                                  .header_name = status == 405 ? "allow" : NULL,
                                  .header_value = match.route ? match.route->method : NULL});
}

static void refuse_for_memory(struct exchange *exchange) {
    exchange_refuse(exchange, 503, "the gateway's memory budget is spent; send it again later");
}

void exchange_add_head(struct exchange *exchange, struct slice bytes, size_t counted_size) {
    if (exchange->phase != EXCHANGE_HEAD) return;
    size_t limit = (size_t)exchange->connection->listener->limits.max_header_size;
    exchange->head_size += counted_size;
    if (exchange->head_size > limit)
        exchange_refuse(exchange, 431, "the URL and headers are larger than max_header_size (%s)",
                        size_text(limit).text);
    else if (!draw_on_head_pool(exchange, exchange->head_size - MIN(exchange->head_size, USUAL_HEAD_SIZE)))
        exchange_refuse(exchange, 503, "large unfinished headers fill their %s; send it again later",
                        size_text(HEAD_POOL_SIZE).text);
    else
        buffer_append(&exchange->head, bytes);
}

static void refuse_as_too_large(struct exchange *exchange) {
    exchange_refuse(exchange, 413,
                    "the body is larger than %s (%s); send less in a request, or raise that setting",
                    exchange->limit_is_grpc ? "max_recv_msg_size_mib" : "max_request_body_size",
                    size_text(exchange->body_limit).text);
}

static size_t framing_size(const struct exchange *exchange) {
    return exchange->request.is_grpc ? GRPC_PREFIX_SIZE : 0;
}

/* Makes the body's room `size` bytes exactly, since the budget pays for all of it. */
static bool size_body(struct exchange *exchange, uint64_t size) {
    struct request *request = &exchange->request;
    if (size > exchange->body_limit + framing_size(exchange)) {
        refuse_as_too_large(exchange);
        return false;
    }
    if (size < request->body.capacity) return true;
    size_t capacity = size + 1;
    uint8_t *data = NULL;
    if (!request->charge || request->charge(request, capacity - request->body.capacity))
        data = realloc(request->body.data, capacity);
    if (!data) {
        refuse_for_memory(exchange);
        return false;
    }
    request->body.data = data;
    request->body.capacity = capacity;
    return true;
}

static void refuse_unknown_path(struct exchange *exchange) {
    const struct listener *listener = exchange->connection->listener;
    if (!listener->bindings.count || listener->server->is_reloading) {
        exchange_refuse(exchange, 503, "this endpoint is opening or closing");
        return;
    }
    struct buffer known = {0};
    VECTOR_EACH(binding, &listener->bindings) {
        for (const struct route *route = (*binding)->options.routes; route->path; route++)
            buffer_printf(&known, "%s%s", known.size ? ", " : "", route->path);
    }
    exchange_refuse(exchange, 404, "nothing is served at %.*s; this endpoint has %s",
                    SLICE_ARGS(utf8_head(exchange->request.path, 100)), buffer_terminate(&known));
    buffer_free(&known);
}

static void read_target(struct request *request) {
    request->method = request_header(request, ":method");
    request->query = request_header(request, ":path");
    request->path = slice_split(&request->query, '?');
    /* A client that talks through a proxy may name the whole URL. */
    size_t scheme_end = slice_find(request->path, SLICE("://"));
    if (slice_starts_with(request->path, SLICE("/")) || scheme_end == SLICE_NOT_FOUND) return;
    struct slice rest = slice_skip(request->path, scheme_end + 3);
    request->path = slice_skip(rest, slice_find(rest, SLICE("/")));
}

static void admit(struct exchange *exchange, struct route_match match) {
    struct request *request = &exchange->request;
    const struct server_settings *settings = &match.binding->settings;
    exchange->limit_is_grpc = request->is_grpc && settings->max_grpc_message_mib;
    exchange->body_limit = exchange->limit_is_grpc ? (size_t)settings->max_grpc_message_mib * MIB
                                                   : (size_t)settings->max_body_size;
    exchange->deadline_ns = deadline_in(settings->read_timeout_ns);
    if (request->declared_size > (int64_t)(exchange->body_limit + framing_size(exchange))) {
        refuse_as_too_large(exchange);
        return;
    }
    lend(exchange);
    if (match.route->admit && !match.route->admit(match.binding->options.context, request)) return;
    exchange->phase = EXCHANGE_BODY;
    if (!request->charge || request->charge(request, sizeof *exchange + exchange->head.capacity))
        note_progress(exchange);
    else
        refuse_for_memory(exchange);
}

void exchange_end_head(struct exchange *exchange) {
    if (exchange->phase != EXCHANGE_HEAD) return;
    if (exchange->head.failed) {
        refuse_for_memory(exchange);
        return;
    }
    struct request *request = &exchange->request;
    draw_on_head_pool(exchange, 0);
    read_target(request);
    exchange->is_head = slice_is(request->method, "HEAD");
    /* The protocol has checked that it is digits. */
    struct slice length = request_header(request, "content-length");
    if (length.size && !text_parse_integer(length, &request->declared_size))
        request->declared_size = INT64_MAX;
    struct route_match match = route_of(exchange);
    if (exchange->connection->surplus)
        exchange_refuse(exchange, 503, "max_connections (%lld) are open; send it again later",
                        (long long)exchange->connection->listener->limits.max_connections);
    else if (!match.route)
        refuse_unknown_path(exchange);
    else if (!match.method_fits)
        exchange_refuse(exchange, 405, "%s takes only %s", match.route->path, match.route->method);
    else
        admit(exchange, match);
}

/* As its headers or its gRPC frame give it, or else the most that it may have. */
static size_t whole_body_size(const struct exchange *exchange, struct slice bytes) {
    const struct request *request = &exchange->request;
    if (request->declared_size > 0) return (size_t)request->declared_size;
    struct slice start = request->body.size ? buffer_slice(&request->body) : bytes;
    if (!request->is_grpc || start.size < GRPC_PREFIX_SIZE)
        return exchange->body_limit + framing_size(exchange);
    struct cursor prefix = cursor_over(slice_skip(start, 1));
    return GRPC_PREFIX_SIZE + cursor_big_endian(&prefix, 4);
}

static size_t next_body_size(const struct exchange *exchange, struct slice bytes) {
    const struct buffer *body = &exchange->request.body;
    size_t needed = body->size + bytes.size, whole = whole_body_size(exchange, bytes);
    size_t limit = exchange->body_limit + framing_size(exchange);
    if (whole > limit) return whole;
    if (needed > whole) whole = limit;
    return MAX(needed, MIN(MAX(2 * body->capacity, FIRST_BODY_SIZE), whole));
}

void exchange_add_body(struct exchange *exchange, struct slice bytes) {
    if (exchange->phase != EXCHANGE_BODY || !bytes.size) return;
    struct buffer *body = &exchange->request.body;
    if (bytes.size >= body->capacity - body->size) {
        note_progress(exchange); /* So that it is not turned away for its own sake. */
        if (!size_body(exchange, next_body_size(exchange, bytes))) return;
    }
    if (bytes.data != body->data + body->size) memcpy(body->data + body->size, bytes.data, bytes.size);
    body->size += bytes.size;
    if (body->size - exchange->moved_size >= STALL_BYTES) note_progress(exchange);
}

void exchange_end_body(struct exchange *exchange) {
    if (exchange->phase != EXCHANGE_BODY) return;
    /* Looked up again, since a reload may have replaced the route while the body arrived. */
    struct route_match match = route_of(exchange);
    if (!match.method_fits) {
        exchange_refuse(exchange, 503, "the receiver was removed while the request arrived");
        return;
    }
    lend(exchange);
    match.route->handle(match.binding->options.context, &exchange->request);
}

/* Not 408, which an OTLP client must not retry. */
void exchange_expire(struct exchange *exchange) {
    const struct server_settings *limits = &exchange->connection->listener->limits;
    const struct binding *binding = route_of(exchange).binding;
    if (exchange->phase == EXCHANGE_HEAD)
        exchange_refuse(exchange, 503, "the headers did not arrive within read_header_timeout (%s)",
                        duration_text(limits->read_header_timeout_ns).text);
    else
        exchange_refuse(exchange, 503, "the body did not arrive within read_timeout (%s)",
                        duration_text((binding ? &binding->settings : limits)->read_timeout_ns).text);
}

struct slice request_header(const struct request *request, const char *name) {
    struct slice rest = buffer_slice(&((const struct exchange *)request)->head);
    while (rest.size) {
        struct slice found = slice_split(&rest, 0), value = slice_split(&rest, 0);
        if (slice_is_ignoring_case(found, name)) return slice_trim(value);
    }
    return (struct slice){0};
}
