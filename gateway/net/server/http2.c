/* HTTP/2 over nghttp2, and gRPC's unary calls on top of it. */
#include "base/base64.h"
#include "base/log.h"
#include "base/text.h"
#include "net/grpc.h"
#include "net/server/exchange.h"

#include <nghttp2/nghttp2.h>
#include <stdio.h>

/* The budget bounds memory, so the windows only need to be wide enough not to slow a sender. */
#define STREAM_WINDOW (4 * MIB)
#define CONNECTION_WINDOW (16 * MIB)
#define LARGEST_FRAME (256 * KIB)
#define OUTPUT_IN_A_WRITE (64 * KIB)
#define RESET_WINDOW_NS (10 * NS_PER_S)
#define RESET_DELAY_NS NS_PER_S
#define GOAWAY_LINGER_NS (200 * NS_PER_MS)

struct http2 {
    nghttp2_session *session;
    LIST_HEAD(, exchange) exchanges;
    size_t stream_count, most_streams;
    int64_t idle_deadline_ns;
    int64_t resets, reset_window_end_ns;
    bool going_away;
};

static struct exchange *exchange_of(nghttp2_session *session, int32_t stream) {
    return nghttp2_session_get_stream_user_data(session, stream);
}

static void go_away(struct connection *connection, uint32_t code, const char *why) {
    struct http2 *http = connection->state;
    if (http->going_away) return;
    http->going_away = true;
    if (nghttp2_submit_goaway(http->session, NGHTTP2_FLAG_NONE,
                              nghttp2_session_get_last_proc_stream_id(http->session), code,
                              (const uint8_t *)why, strlen(why)))
        connection_fail(connection);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    struct connection *connection = context;
    struct http2 *http = connection->state;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
    struct exchange *exchange = exchange_new(connection);
    if (!exchange) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    exchange->stream = frame->hd.stream_id;
    LIST_INSERT_HEAD(&http->exchanges, exchange, link);
    http->stream_count++;
    return nghttp2_session_set_stream_user_data(session, exchange->stream, exchange);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *context) {
    (void)flags, (void)context;
    struct exchange *exchange = exchange_of(session, frame->hd.stream_id);
    if (!exchange || exchange->phase != EXCHANGE_HEAD) return 0;
    if (slice_is(slice_from(name, name_size), "content-type")) {
        struct slice type = slice_from(value, value_size);
        exchange->request.is_grpc = slice_starts_with(type, SLICE("application/grpc")) &&
                                    !slice_starts_with(type, SLICE("application/grpc-web"));
    }
    /* nghttp2 puts a NUL after both. */
    exchange_add_head(exchange, slice_from(name, name_size + 1), name_size + 2);
    exchange_add_head(exchange, slice_from(value, value_size + 1), value_size + 2);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data, size_t size,
                   void *context) {
    (void)flags, (void)context;
    struct exchange *exchange = exchange_of(session, stream);
    if (exchange) exchange_add_body(exchange, slice_from(data, size));
    return 0;
}

/* A reset frees a stream's place at once, but not the work that it started. */
static int count_reset(struct connection *connection) {
    struct http2 *http = connection->state;
    int64_t now_ns = clock_monotonic_ns(), limit = connection->listener->limits.max_stream_resets;
    if (now_ns >= http->reset_window_end_ns) {
        http->reset_window_end_ns = now_ns + RESET_WINDOW_NS;
        http->resets = 0;
    }
    if (++http->resets <= limit) return 0;
    char why[100];
    snprintf(why, sizeof why, "more than max_stream_resets (%lld) in 10s", (long long)limit);
    log_warn(listener_name(connection->listener), "closed the connection from %s: %s", connection->peer, why);
    go_away(connection, NGHTTP2_ENHANCE_YOUR_CALM, why);
    return NGHTTP2_ERR_CALLBACK_FAILURE;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    struct exchange *exchange = exchange_of(session, frame->hd.stream_id);
    /* After a refusal, a reset is how a client stops sending. */
    if (frame->hd.type == NGHTTP2_RST_STREAM && exchange && exchange->phase != EXCHANGE_REPLIED)
        return count_reset(context);
    if (!exchange || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA)) return 0;
    exchange_end_head(exchange);
    if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) exchange_end_body(exchange);
    return 0;
}

static int on_invalid_frame(nghttp2_session *session, const nghttp2_frame *frame, int cause, void *context) {
    (void)session;
    struct connection *connection = context;
    struct http2 *http = connection->state;
    const char *name = listener_name(connection->listener);
    if (frame->hd.type == NGHTTP2_HEADERS && http->stream_count >= http->most_streams)
        log_warn(name, "refused a stream from %s: max_concurrent_streams (%zu) are open", connection->peer,
                 http->most_streams);
    else
        log_warn(name, "bad HTTP/2 from %s: %s", connection->peer, nghttp2_strerror(cause));
    /* The client can also make us do the resetting. */
    return count_reset(connection);
}

static int stop_sender(nghttp2_session *session, struct exchange *exchange) {
    exchange->deadline_ns = NO_DEADLINE;
    return nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, exchange->stream, NGHTTP2_NO_ERROR);
}

/* After a reply that precedes the request's end, a reset stops the client. curl would lose the reply to a
 * reset that comes with it, so only gRPC gets one at once. */
static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    (void)context;
    bool ends = (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
                frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (!ends || nghttp2_session_get_stream_remote_close(session, frame->hd.stream_id)) return 0;
    struct exchange *exchange = exchange_of(session, frame->hd.stream_id);
    if (!exchange) return 0;
    exchange->deadline_ns = deadline_in(RESET_DELAY_NS);
    return exchange->request.is_grpc ? stop_sender(session, exchange) : 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream, uint32_t code, void *context) {
    (void)code;
    struct connection *connection = context;
    struct http2 *http = connection->state;
    struct exchange *exchange = exchange_of(session, stream);
    if (!exchange) return 0;
    LIST_REMOVE(exchange, link);
    exchange_let_go(exchange);
    if (--http->stream_count == 0)
        http->idle_deadline_ns = deadline_in(connection->listener->limits.idle_timeout_ns);
    return 0;
}

static bool open_session(struct connection *connection, nghttp2_session **session) {
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    bool ok = nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0;
    if (ok) {
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
        nghttp2_option_set_no_closed_streams(options, 1);
        ok = nghttp2_session_server_new2(session, callbacks, connection, options) == 0;
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return ok;
}

static void stop(struct connection *connection) {
    struct http2 *http = connection->state;
    nghttp2_session_del(http->session);
    for (struct exchange *next, *exchange = LIST_FIRST(&http->exchanges); exchange; exchange = next) {
        next = LIST_NEXT(exchange, link);
        exchange_let_go(exchange);
    }
    free(http);
}

static bool start(struct connection *connection) {
    struct http2 *http = connection->state = calloc(1, sizeof *http);
    if (!http) return false;
    const struct server_settings *limits = &connection->listener->limits;
    http->most_streams = (size_t)limits->max_concurrent_streams;
    http->idle_deadline_ns =
        connection->surplus ? connection->deadline_ns : deadline_in(limits->idle_timeout_ns);
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, (uint32_t)http->most_streams},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW},
        {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, LARGEST_FRAME},
    };
    nghttp2_session *session = NULL;
    if (open_session(connection, &session)) http->session = session;
    if (http->session &&
        nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings)) == 0 &&
        nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW) == 0)
        return true;
    stop(connection);
    return false;
}

static void gather_output(struct connection *connection) {
    struct http2 *http = connection->state;
    while (connection->out.size < OUTPUT_IN_A_WRITE) {
        const uint8_t *data;
        ssize_t size = nghttp2_session_mem_send(http->session, &data);
        if (size < 0) connection_fail(connection);
        if (size <= 0) return;
        buffer_append(&connection->out, slice_from(data, (size_t)size));
    }
}

static void end_after_goaway(struct connection *connection) {
    gather_output(connection);
    connection_end(connection, GOAWAY_LINGER_NS);
}

static void receive(struct connection *connection, struct slice bytes) {
    struct http2 *http = connection->state;
    ssize_t result = nghttp2_session_mem_recv(http->session, bytes.data, bytes.size);
    if (result >= 0) return;
    if (!http->going_away)
        log_warn(listener_name(connection->listener), "closed the connection from %s: %s", connection->peer,
                 nghttp2_strerror((int)result));
    go_away(connection, NGHTTP2_PROTOCOL_ERROR, nghttp2_strerror((int)result));
    end_after_goaway(connection);
}

static nghttp2_nv header(const char *name, const char *value) {
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), NGHTTP2_NV_FLAG_NONE};
}

static ssize_t read_reply_body(nghttp2_session *session, int32_t stream, uint8_t *room, size_t size,
                               uint32_t *flags, nghttp2_data_source *source, void *context) {
    (void)context;
    struct exchange *exchange = source->ptr;
    struct slice part = slice_head(slice_skip(exchange->reply.body, exchange->reply_sent), size);
    if (part.size) memcpy(room, part.data, part.size);
    exchange->reply_sent += part.size;
    if (exchange->reply_sent < exchange->reply.body.size) return (ssize_t)part.size;
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (exchange->request.is_grpc) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        nghttp2_nv trailer = header("grpc-status", "0");
        if (nghttp2_submit_trailer(session, stream, &trailer, 1)) return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    return (ssize_t)part.size;
}

static bool submit(struct http2 *http, struct exchange *exchange, const nghttp2_nv *headers, size_t count,
                   bool with_body) {
    nghttp2_data_provider body = {.source.ptr = exchange, .read_callback = read_reply_body};
    return nghttp2_submit_response(http->session, exchange->stream, headers, count,
                                   with_body ? &body : NULL) == 0;
}

static bool submit_grpc(struct http2 *http, struct exchange *exchange) {
    const struct reply *answer = &exchange->reply;
    nghttp2_nv headers[6] = {header(":status", "200"), header("content-type", "application/grpc"),
                             header("grpc-accept-encoding", "identity,gzip,deflate,zstd")};
    size_t count = 3;
    if (answer->status == 200) return submit(http, exchange, headers, count, true);
    struct buffer text = {0}, message = {0}, details = {0}, encoded = {0};
    utf8_append_repaired(&text, slice_trim(answer->body));
    struct grpc_status status = {grpc_code_for_http(answer->status), buffer_slice(&text), true,
                                 answer->retry_after_ns};
    char code[12];
    snprintf(code, sizeof code, "%d", (int)status.code);
    grpc_message_encode(&message, status.message);
    headers[count++] = header("grpc-status", code);
    headers[count++] = header("grpc-message", buffer_terminate(&message));
    if (answer->retry_after_ns) {
        grpc_status_write(&details, &status);
        base64_append(&encoded, buffer_slice(&details), false);
        if (!details.failed) headers[count++] = header("grpc-status-details-bin", buffer_terminate(&encoded));
    }
    bool ok = submit(http, exchange, headers, count, false);
    buffer_free(&text);
    buffer_free(&message);
    buffer_free(&details);
    buffer_free(&encoded);
    return ok;
}

static bool submit_plain(struct http2 *http, struct exchange *exchange) {
    const struct reply *answer = &exchange->reply;
    char status[12], size[24], retry[24];
    snprintf(status, sizeof status, "%d", answer->status);
    snprintf(size, sizeof size, "%zu", answer->body.size);
    snprintf(retry, sizeof retry, "%lld", exchange_retry_seconds(exchange));
    nghttp2_nv headers[6 + REPLY_MOST_FIXED_HEADERS] = {
        header(":status", status), header("content-type", answer->content_type),
        header("content-length", size), header("x-content-type-options", "nosniff")};
    size_t count = 4;
    if (answer->retry_after_ns) headers[count++] = header("retry-after", retry);
    if (answer->header_name) headers[count++] = header(answer->header_name, answer->header_value);
    for (const struct fixed_header *fixed = answer->fixed_headers; fixed && fixed->name; fixed++)
        if (count < COUNT_OF(headers)) headers[count++] = header(fixed->name, fixed->value);
    return submit(http, exchange, headers, count, answer->body.size && !exchange->is_head);
}

static void reply(struct connection *connection, struct exchange *exchange) {
    exchange->deadline_ns = deadline_in(connection->listener->limits.write_timeout_ns);
    bool ok = exchange->request.is_grpc ? submit_grpc(connection->state, exchange)
                                        : submit_plain(connection->state, exchange);
    if (!ok) connection_fail(connection);
    if (connection->surplus) go_away(connection, NGHTTP2_NO_ERROR, "max_connections");
}

static void produce(struct connection *connection) {
    struct http2 *http = connection->state;
    gather_output(connection);
    connection->deadline_ns = http->stream_count ? NO_DEADLINE : http->idle_deadline_ns;
    const struct exchange *exchange;
    LIST_FOREACH(exchange, &http->exchanges, link) {
        if (exchange->phase != EXCHANGE_LENT)
            connection->deadline_ns = MIN(connection->deadline_ns, exchange->deadline_ns);
    }
    if (!nghttp2_session_want_read(http->session) && !nghttp2_session_want_write(http->session))
        connection_end(connection, GOAWAY_LINGER_NS);
}

static void expire(struct connection *connection) {
    struct http2 *http = connection->state;
    int64_t now_ns = clock_monotonic_ns();
    const char *stuck = !http->stream_count && now_ns >= http->idle_deadline_ns ? "idle_timeout" : NULL;
    struct exchange *exchange;
    LIST_FOREACH(exchange, &http->exchanges, link) {
        if (now_ns < exchange->deadline_ns) continue;
        if (exchange->phase == EXCHANGE_BODY)
            exchange_expire(exchange);
        else if (exchange->phase == EXCHANGE_HEAD)
            stuck = "read_header_timeout";
        else if (exchange->phase == EXCHANGE_LENT)
            continue;
        else if (!nghttp2_session_get_stream_local_close(http->session, exchange->stream))
            stuck = "write_timeout";
        else if (stop_sender(http->session, exchange))
            connection_fail(connection);
    }
    connection->deadline_ns = NO_DEADLINE;
    if (!stuck) return;
    if (http->stream_count)
        log_warn(listener_name(connection->listener),
                 "closed the connection from %s: a stream is stuck past %s", connection->peer, stuck);
    go_away(connection, NGHTTP2_NO_ERROR, stuck);
    end_after_goaway(connection);
}

static void drain(struct connection *connection) {
    go_away(connection, NGHTTP2_NO_ERROR, "shutting down");
}

const struct protocol http2_protocol = {
    .start = start,
    .receive = receive,
    .reply = reply,
    .produce = produce,
    .expire = expire,
    .drain = drain,
    .stop = stop,
};
