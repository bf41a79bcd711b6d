/* HTTP/1.1 over llhttp. One request is served at a time, so pipelined ones wait in `backlog` or in the
 * socket. */
#include "base/clock.h"
#include "net/server/exchange.h"

#include <llhttp.h>

/* To keep its connection, a refused body of up to this size is read and thrown away. */
#define MOST_SKIPPED_BODY ((int64_t)MIB)
/* Many clients send their whole body before they look for a reply. */
#define UNREAD_BODY_LINGER_NS (5 * NS_PER_S)

struct http1 {
    llhttp_t parser;
    struct exchange *exchange; /* NULL between requests. */
    struct buffer backlog;
    size_t backlog_used;
    bool message_ended, replied, keep_alive;
    bool body_is_coming; /* Its headers are read, and it does not wait for a 100 Continue. */
    bool closing;
};

static struct http1 *state_of(llhttp_t *parser) {
    return ((struct connection *)parser->data)->state;
}

static int on_message_begin(llhttp_t *parser) {
    struct http1 *http = state_of(parser);
    if (!(http->exchange = exchange_new(parser->data))) {
        connection_fail(parser->data); /* Clients send a request again after a lost connection. */
        return -1;
    }
    exchange_add_head(http->exchange, SLICE(":path\0"), 0);
    return 0;
}

static int on_head_bytes(llhttp_t *parser, const char *at, size_t size) {
    exchange_add_head(state_of(parser)->exchange, slice_from(at, size), size);
    return 0;
}

/* On the wire, a name and a value are each followed by two bytes. */
static int on_head_item_end(llhttp_t *parser) {
    exchange_add_head(state_of(parser)->exchange, SLICE("\0"), 2);
    return 0;
}

static int on_headers_complete(llhttp_t *parser) {
    struct connection *connection = parser->data;
    struct http1 *http = connection->state;
    struct exchange *exchange = http->exchange;
    parser->upgrade = 0; /* Java's client offers h2c. We may ignore that. */
    http->keep_alive = llhttp_should_keep_alive(parser);
    bool waits = exchange->phase == EXCHANGE_HEAD && parser->http_minor &&
                 slice_is_ignoring_case(request_header(&exchange->request, "expect"), "100-continue");
    exchange_add_head(exchange, SLICE(":method\0"), 0);
    exchange_add_head(exchange, slice_of(llhttp_method_name(parser->method)), 0);
    exchange_end_head(exchange);
    http->body_is_coming = !waits || exchange_is_reading(exchange);
    if (waits && http->body_is_coming) buffer_text(&connection->out, "HTTP/1.1 100 Continue\r\n\r\n");
    return 0;
}

static int on_body(llhttp_t *parser, const char *at, size_t size) {
    exchange_add_body(state_of(parser)->exchange, slice_from(at, size));
    return 0;
}

static int on_message_complete(llhttp_t *parser) {
    struct http1 *http = state_of(parser);
    http->message_ended = true;
    exchange_end_body(http->exchange);
    return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
    .on_message_begin = on_message_begin,
    .on_url = on_head_bytes,
    .on_url_complete = on_head_item_end,
    .on_header_field = on_head_bytes,
    .on_header_field_complete = on_head_item_end,
    .on_header_value = on_head_bytes,
    .on_header_value_complete = on_head_item_end,
    .on_headers_complete = on_headers_complete,
    .on_body = on_body,
    .on_message_complete = on_message_complete,
};

static void await_request(struct connection *connection) {
    struct http1 *http = connection->state;
    exchange_let_go(http->exchange);
    http->exchange = NULL;
    http->message_ended = http->replied = http->keep_alive = http->body_is_coming = false;
    llhttp_init(&http->parser, HTTP_REQUEST, &callbacks);
    http->parser.data = connection;
    connection->paused = http->backlog.size > 0;
}

static bool start(struct connection *connection) {
    struct http1 *http = connection->state = calloc(1, sizeof *http);
    if (!http) return false;
    http->closing = connection->surplus;
    await_request(connection);
    return true;
}

static void refuse_syntax(struct connection *connection) {
    struct http1 *http = connection->state;
    http->closing = true;
    if (connection->phase == CONNECTION_DEAD) return;
    if (!http->exchange && !(http->exchange = exchange_new(connection)))
        connection_fail(connection);
    else if (http->replied)
        connection_end(connection, UNREAD_BODY_LINGER_NS);
    else
        exchange_refuse(http->exchange, 400, "the request is not valid HTTP: %s",
                        llhttp_get_error_reason(&http->parser));
}

/* Up to the end of one request. Gives the count of bytes used. */
static size_t parse(struct connection *connection, struct slice bytes) {
    struct http1 *http = connection->state;
    llhttp_errno_t result = llhttp_execute(&http->parser, (const char *)bytes.data, bytes.size);
    if (result == HPE_PAUSED)
        bytes.size = (size_t)(llhttp_get_error_pos(&http->parser) - (const char *)bytes.data);
    else if (result != HPE_OK)
        refuse_syntax(connection);
    if (!http->exchange) return bytes.size;
    connection->paused = result != HPE_OK || http->exchange->phase == EXCHANGE_LENT;
    connection->deadline_ns = connection->paused ? NO_DEADLINE : http->exchange->deadline_ns;
    return bytes.size;
}

static void receive(struct connection *connection, struct slice bytes) {
    struct http1 *http = connection->state;
    buffer_append(&http->backlog, slice_skip(bytes, parse(connection, bytes)));
    if (http->backlog.failed) connection_fail(connection);
}

static size_t room(struct connection *connection, uint8_t **at) {
    const struct exchange *exchange = ((struct http1 *)connection->state)->exchange;
    if (!exchange || exchange->phase != EXCHANGE_BODY || exchange->request.declared_size <= 0) return 0;
    const struct buffer *body = &exchange->request.body;
    if (!body->capacity) return 0;
    *at = body->data + body->size;
    return MIN((size_t)exchange->request.declared_size, body->capacity - 1) - body->size;
}

static const char *reason_phrase(int status) {
    switch (status) {
#define PHRASE(number, name, text)                                                                           \
    case number: return #text;
        HTTP_STATUS_MAP(PHRASE)
#undef PHRASE
    default: return "";
    }
}

static void reply(struct connection *connection, struct exchange *exchange) {
    struct http1 *http = connection->state;
    const struct reply *answer = &exchange->reply;
    int64_t size = exchange->request.declared_size;
    bool can_skip = http->message_ended || (http->body_is_coming && size >= 0 && size <= MOST_SKIPPED_BODY);
    bool goes_on = http->keep_alive && can_skip && !http->closing;
    struct buffer *out = &connection->out;
    buffer_printf(out, "HTTP/1.1 %d %s\r\ncontent-type: %s\r\ncontent-length: %zu\r\n", answer->status,
                  reason_phrase(answer->status), answer->content_type, answer->body.size);
    if (answer->retry_after_ns) buffer_printf(out, "retry-after: %lld\r\n", exchange_retry_seconds(exchange));
    if (answer->header_name) buffer_printf(out, "%s: %s\r\n", answer->header_name, answer->header_value);
    for (const struct fixed_header *fixed = answer->fixed_headers; fixed && fixed->name; fixed++)
        buffer_printf(out, "%s: %s\r\n", fixed->name, fixed->value);
    if (!goes_on)
        buffer_text(out, "connection: close\r\n");
    else if (!http->parser.http_minor)
        buffer_text(out, "connection: keep-alive\r\n");
    buffer_text(out, "x-content-type-options: nosniff\r\n\r\n");
    if (!exchange->is_head) buffer_append(out, answer->body);
    http->replied = true;
    connection->paused = http->message_ended;
    connection->deadline_ns =
        http->message_ended ? NO_DEADLINE : deadline_in(connection->listener->limits.read_timeout_ns);
    exchange->deadline_ns = connection->deadline_ns;
    if (goes_on) return;
    connection_end(connection, http->message_ended && !http->backlog.size ? 0 : UNREAD_BODY_LINGER_NS);
    /* Its owner counts the reply's memory until the exchange is freed, which stop() then does. */
    if (http->message_ended && answer->status == 200) return;
    exchange_let_go(exchange);
    http->exchange = NULL;
}

static void produce(struct connection *connection) {
    struct http1 *http = connection->state;
    if (!http->replied || !http->message_ended) return;
    if (http->closing) {
        connection_end(connection, 0);
        return;
    }
    await_request(connection);
    connection->deadline_ns = deadline_in(connection->listener->limits.idle_timeout_ns);
    if (!http->backlog.size) return;
    connection->paused = false;
    http->backlog_used += parse(connection, slice_skip(buffer_slice(&http->backlog), http->backlog_used));
    if (http->backlog_used < http->backlog.size) return;
    buffer_free(&http->backlog);
    http->backlog_used = 0;
}

static void interrupt(struct connection *connection) {
    struct http1 *http = connection->state;
    http->closing = connection->paused = true;
    connection->deadline_ns = NO_DEADLINE;
}

static void expire(struct connection *connection) {
    struct http1 *http = connection->state;
    if (!http->exchange || http->replied) {
        connection_end(connection, 0);
        return;
    }
    interrupt(connection);
    exchange_expire(http->exchange);
}

static void drain(struct connection *connection) {
    struct http1 *http = connection->state;
    http->closing = true;
    if (!http->exchange || http->replied) connection_end(connection, http->replied ? DRAIN_LINGER_NS : 0);
}

static void stop(struct connection *connection) {
    struct http1 *http = connection->state;
    exchange_let_go(http->exchange);
    buffer_free(&http->backlog);
    free(http);
}

const struct protocol http1_protocol = {
    .start = start,
    .receive = receive,
    .room = room,
    .reply = reply,
    .produce = produce,
    .expire = expire,
    .interrupt = interrupt,
    .drain = drain,
    .stop = stop,
};
