#include "net/client/grpc_client.h"

#include "base/clock.h"
#include "net/client/grpc_call.h"

#include <poll.h>

#define READ_SIZE (16 * KIB)
#define WRITE_SIZE (64 * KIB)
#define MOST_READS_WHILE_IDLE 16
#define MOST_TRIES 3 /* Of a call that the peer says it has not begun. */

struct grpc_client {
    struct grpc_client_options options;
    nghttp2_session *session; /* NULL while there is no connection. */
    struct transport transport;
    struct buffer outgoing;
    size_t written; /* Of `outgoing`. */
    bool greeted;   /* The peer has sent something. */
    int64_t heard_ns;
    int64_t pinged_ns; /* 0 unless a ping is unanswered. */
    struct grpc_call call;
};

struct grpc_client *grpc_client_new(const struct grpc_client_options *options) {
    struct grpc_client *client = calloc(1, sizeof *client);
    if (client) client->options = *options;
    return client;
}

static void disconnect(struct grpc_client *client) {
    if (!client->session) return;
    nghttp2_session_del(client->session);
    client->session = NULL;
    transport_close(&client->transport);
    buffer_free(&client->outgoing);
}

void grpc_client_free(struct grpc_client *client) {
    if (!client) return;
    disconnect(client);
    grpc_call_clear(&client->call);
    free(client);
}

static bool start_session(struct grpc_client *client) {
    static const nghttp2_settings_entry settings[] = {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}};
    nghttp2_session_callbacks *callbacks;
    if (nghttp2_session_callbacks_new(&callbacks) != 0) return false;
    grpc_call_set_callbacks(callbacks);
    nghttp2_session *session = NULL;
    bool ok = nghttp2_session_client_new(&session, callbacks, NULL) == 0;
    nghttp2_session_callbacks_del(callbacks);
    if (ok && nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings)) != 0) {
        nghttp2_session_del(session);
        return false;
    }
    if (ok) client->session = session;
    return ok;
}

static bool connect_afresh(struct grpc_client *client, const struct deadline *deadline, struct error *err) {
    if (!transport_open(&client->transport, &client->options.endpoint, client->options.tls, deadline, err))
        return false;
    client->written = 0;
    client->greeted = false;
    client->heard_ns = clock_monotonic_ns();
    client->pinged_ns = 0;
    if (start_session(client)) return true;
    transport_close(&client->transport);
    return error_no_memory(err);
}

static bool protocol_fault(ssize_t code, struct error *err) {
    return error_set(err, ERROR_RETRYABLE, "HTTP/2: %s", nghttp2_strerror((int)code));
}

/* nghttp2 gives one frame at a time; gathering them saves system calls. */
static bool gather(struct grpc_client *client, struct error *err) {
    client->outgoing.size = client->written = 0;
    for (ssize_t size = 1; size > 0 && client->outgoing.size < WRITE_SIZE;) {
        const uint8_t *bytes;
        size = nghttp2_session_mem_send(client->session, &bytes);
        if (size < 0) return protocol_fault(size, err);
        if (size > 0) buffer_append(&client->outgoing, slice_from(bytes, (size_t)size));
    }
    return !client->outgoing.failed || error_no_memory(err);
}

/* Until the socket is full, or nothing is left. */
static bool send_pending(struct grpc_client *client, struct error *err) {
    for (size_t moved = 1; moved; client->written += moved) {
        if (client->written == client->outgoing.size && !gather(client, err)) return false;
        struct slice pending = slice_skip(buffer_slice(&client->outgoing), client->written);
        if (!pending.size) break;
        if (!transport_write(&client->transport, pending, &moved, err)) return false;
    }
    return true;
}

static bool check_greeting(struct slice bytes, struct error *err) {
    if (slice_starts_with(bytes, SLICE("\x15\x03")))
        return error_set(err, ERROR_RETRYABLE, "the peer speaks TLS; remove tls.insecure");
    if (bytes.data[0] != 0) /* A SETTINGS frame starts with the high byte of its size. */
        return error_set(err, ERROR_RETRYABLE,
                         "the peer does not speak HTTP/2; use its gRPC port, or otlp_http");
    return true;
}

static bool receive_once(struct grpc_client *client, size_t *moved, struct error *err) {
    uint8_t bytes[READ_SIZE];
    if (!transport_read(&client->transport, bytes, sizeof bytes, moved, err)) {
        if (!client->greeted && !client->options.tls)
            error_wrap(err, "no HTTP/2 greeting (does the peer expect TLS?)");
        return false;
    }
    if (!*moved) return true;
    if (!client->greeted && !check_greeting(slice_from(bytes, *moved), err)) return false;
    client->greeted = true;
    client->heard_ns = clock_monotonic_ns();
    client->pinged_ns = 0;
    ssize_t taken = nghttp2_session_mem_recv(client->session, bytes, *moved);
    return taken >= 0 || protocol_fault(taken, err);
}

static int64_t next_keep_alive_ns(const struct grpc_client *client) {
    if (!client->options.ping_after_ns) return INT64_MAX;
    return client->pinged_ns ? clamped_add(client->pinged_ns, client->options.ping_timeout_ns)
                             : clamped_add(client->heard_ns, client->options.ping_after_ns);
}

static bool keep_alive(struct grpc_client *client, struct error *err) {
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns < next_keep_alive_ns(client)) return true;
    if (client->pinged_ns)
        return error_set(err, ERROR_RETRYABLE, "no answer to a keep-alive ping within %s",
                         duration_text(client->options.ping_timeout_ns).text);
    client->pinged_ns = now_ns;
    return nghttp2_submit_ping(client->session, NGHTTP2_FLAG_NONE, NULL) == 0 || error_no_memory(err);
}

/* Reads what has come, without waiting. */
static bool catch_up(struct grpc_client *client, struct error *err) {
    size_t moved = 1;
    for (int reads = 0; moved && reads < MOST_READS_WHILE_IDLE; reads++)
        if (!receive_once(client, &moved, err)) return false;
    return true;
}

void grpc_client_poll(struct grpc_client *client, bool may_ping) {
    struct error ignored;
    if (client->session &&
        !(catch_up(client, &ignored) && nghttp2_session_check_request_allowed(client->session) &&
          (!may_ping || keep_alive(client, &ignored)) && send_pending(client, &ignored)))
        disconnect(client);
}

/* A write fails with no reason, but the peer may have sent one before it hung up: a status, or a TLS alert.
 */
static bool hear_last_words(struct grpc_client *client, struct error *err) {
    struct error reason;
    if (!catch_up(client, &reason)) *err = reason;
    return false;
}

static bool run_call(struct grpc_client *client, const struct deadline *deadline, struct error *err) {
    while (!client->call.closed) {
        size_t moved;
        client->transport.awaits = 0;
        if (!keep_alive(client, err)) return false;
        if (!send_pending(client, err)) return hear_last_words(client, err);
        if (client->call.closed) break;
        if (!nghttp2_session_want_read(client->session) && !nghttp2_session_want_write(client->session))
            return error_set(err, ERROR_RETRYABLE, "the HTTP/2 connection ended before the reply");
        /* TLS may hold bytes that poll() does not see, so it is read before any wait. */
        if (!receive_once(client, &moved, err)) return false;
        if (client->call.closed) break;
        struct deadline turn = deadline_no_later_than(deadline, next_keep_alive_ns(client));
        enum wait_result waited =
            moved ? WAIT_READY : deadline_wait(&turn, client->transport.fd, client->transport.awaits);
        if (waited != WAIT_INTERRUPTED) waited = deadline_left_ms(deadline) ? WAIT_READY : WAIT_TIMED_OUT;
        if (!deadline_explain(deadline, waited, "waiting for the reply", err)) return false;
    }
    return true;
}

bool grpc_client_call(struct grpc_client *client, const struct grpc_client_request *request,
                      const struct deadline *deadline, struct grpc_client_reply *reply, struct error *err) {
    struct grpc_call *call = &client->call;
    grpc_client_poll(client, false);
    for (int tries = 1;; tries++) {
        if (!client->session && !connect_afresh(client, deadline, err)) return false;
        bool ended = grpc_call_submit(call, client->session, &client->options, request, deadline, err) &&
                     run_call(client, deadline, err);
        bool answered = grpc_call_read_reply(call, reply);
        if (!ended || !answered) disconnect(client);
        if (answered) return true;
        /* Such as a call that crossed a GOAWAY. */
        if (call->reset_code == NGHTTP2_REFUSED_STREAM && tries < MOST_TRIES) continue;
        if (!ended) return false;
        return error_set(err, ERROR_RETRYABLE, "the peer reset the call: %s",
                         nghttp2_http2_strerror(call->reset_code));
    }
}
