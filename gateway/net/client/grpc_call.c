#include "net/client/grpc_call.h"

#include "base/base64.h"
#include "base/text.h"

#include <stdio.h>

#define LONGEST_TIMEOUT_MS 99999999 /* grpc-timeout has eight digits. */
#define OWN_HEADERS 10

static ssize_t give_body(nghttp2_session *session, int32_t stream, uint8_t *room, size_t size,
                         uint32_t *flags, nghttp2_data_source *source, void *client) {
    (void)session, (void)stream, (void)client;
    struct grpc_call *call = source->ptr;
    size_t given = 0;
    for (size_t i = 0; i < COUNT_OF(call->unsent); i++) {
        struct slice part = slice_head(call->unsent[i], size - given);
        if (part.size) memcpy(room + given, part.data, part.size);
        given += part.size;
        call->unsent[i] = slice_skip(call->unsent[i], part.size);
    }
    if (!call->unsent[0].size && !call->unsent[1].size) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)given;
}

static nghttp2_nv pair(const char *name, const char *value) {
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), NGHTTP2_NV_FLAG_NONE};
}

bool grpc_call_submit(struct grpc_call *call, nghttp2_session *session,
                      const struct grpc_client_options *options, const struct grpc_client_request *request,
                      const struct deadline *deadline, struct error *err) {
    grpc_call_clear(call);
    grpc_put_prefix(call->prefix, request->compression != COMPRESSION_NONE, request->message.size);
    call->unsent[0] = slice_from(call->prefix, sizeof call->prefix);
    call->unsent[1] = request->message;

    nghttp2_nv *pairs = calloc(OWN_HEADERS + request->headers->lines.count, sizeof *pairs), *end = pairs;
    if (!pairs) return error_no_memory(err);
    char timeout[16];
    int left_ms = deadline_left_ms(deadline);
    snprintf(timeout, sizeof timeout, "%dm", MIN(left_ms, LONGEST_TIMEOUT_MS));
    const char *authority =
        options->authority ? options->authority : header_list_get(request->headers, "host");
    *end++ = pair(":method", "POST");
    *end++ = pair(":scheme", options->tls ? "https" : "http");
    *end++ = pair(":path", request->path);
    *end++ = pair(":authority", authority ? authority : options->endpoint.authority);
    *end++ = pair("te", "trailers");
    *end++ = pair("content-type", "application/grpc");
    *end++ = pair("grpc-timeout", timeout);
    *end++ = pair("grpc-accept-encoding", "gzip,zstd");
    if (request->compression != COMPRESSION_NONE)
        *end++ = pair("grpc-encoding", compression_name(request->compression));
    if (!header_list_get(request->headers, "user-agent"))
        *end++ = pair("user-agent", "profgate/" PROFGATE_VERSION);
    VECTOR_EACH(line, &request->headers->lines)
        if (strcmp(line->name, "host") != 0 && strcmp(line->name, "content-type") != 0)
            *end++ = pair(line->name, line->value);

    nghttp2_data_provider body = {.source.ptr = call, .read_callback = give_body};
    call->stream = nghttp2_submit_request(session, NULL, pairs, (size_t)(end - pairs), &body, call);
    free(pairs);
    return call->stream > 0 || error_set(err, ERROR_RETRYABLE, "HTTP/2: %s", nghttp2_strerror(call->stream));
}

static int take_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name_bytes,
                       size_t name_size, const uint8_t *value_bytes, size_t value_size, uint8_t flags,
                       void *client) {
    (void)flags, (void)client;
    struct grpc_call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    struct slice name = slice_from(name_bytes, name_size), value = slice_from(value_bytes, value_size);
    int64_t number = 0;
    if (!call) return 0;
    if (slice_is(name, ":status") && text_parse_integer(value, &number)) {
        call->http_status = (int)number;
    } else if (slice_is(name, "grpc-status")) {
        bool known =
            text_parse_integer(value, &number) && number >= GRPC_OK && number <= GRPC_UNAUTHENTICATED;
        call->has_code = true;
        call->code = known ? (enum grpc_code)number : GRPC_UNKNOWN;
    } else if (slice_is(name, "grpc-message") && !call->status_text.size) {
        percent_decode(&call->status_text, value, false);
    } else if (slice_is(name, "grpc-status-details-bin") && !call->status_details.size) {
        base64_append_decoded(&call->status_details, value);
    }
    return 0;
}

static int take_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                     size_t size, void *client) {
    (void)flags, (void)client;
    struct grpc_call *call = nghttp2_session_get_stream_user_data(session, stream);
    if (call)
        buffer_append(&call->body,
                      slice_head(slice_from(bytes, size), GRPC_CLIENT_MOST_REPLY_BYTES - call->body.size));
    return 0;
}

/* A server may refuse a message by its prefix, and then never read the rest. */
static int take_frame(nghttp2_session *session, const nghttp2_frame *frame, void *client) {
    (void)client;
    bool ends = (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
                (frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
    if (ends && nghttp2_session_get_stream_local_close(session, frame->hd.stream_id) == 0)
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_CANCEL);
    return 0;
}

static int take_close(nghttp2_session *session, int32_t stream, uint32_t code, void *client) {
    (void)client;
    struct grpc_call *call = nghttp2_session_get_stream_user_data(session, stream);
    if (!call) return 0;
    call->closed = true;
    call->reset_code = code;
    return 0;
}

void grpc_call_set_callbacks(nghttp2_session_callbacks *callbacks) {
    nghttp2_session_callbacks_set_on_header_callback(callbacks, take_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, take_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, take_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, take_close);
}

/* gRPC's rule for an answer from a proxy, which has no grpc-status. */
static enum grpc_code code_of_proxy(int http_status) {
    switch (http_status) {
    case 400: return GRPC_INTERNAL;
    case 401: return GRPC_UNAUTHENTICATED;
    case 403: return GRPC_PERMISSION_DENIED;
    case 404: return GRPC_UNIMPLEMENTED;
    case 413: return GRPC_RESOURCE_EXHAUSTED;
    case 429:
    case 502:
    case 503:
    case 504: return GRPC_UNAVAILABLE;
    default: return GRPC_UNKNOWN;
    }
}

static struct slice read_message(struct grpc_call *call) {
    struct slice message;
    bool compressed;
    struct error ignored;
    bool ok = grpc_unframe(buffer_slice(&call->body), &message, &compressed, &ignored) &&
              (!compressed ||
               compression_open(message, GRPC_CLIENT_MOST_REPLY_BYTES, &call->plain, &message, &ignored));
    return ok ? message : (struct slice){0};
}

bool grpc_call_read_reply(struct grpc_call *call, struct grpc_client_reply *reply) {
    *reply = (struct grpc_client_reply){0};
    if (!call->has_code) {
        bool whole = call->closed && call->reset_code == NGHTTP2_NO_ERROR;
        if (call->http_status < 200 || (call->http_status == 200 && !whole)) return false;
        call->code = code_of_proxy(call->http_status);
        buffer_printf(&call->status_text, "HTTP %d with no gRPC status; is this a gRPC port?",
                      call->http_status);
    }
    if (!grpc_status_read(buffer_slice(&call->status_details), &reply->status))
        reply->status = (struct grpc_status){0};
    reply->status.code = call->code;
    if (call->status_text.size) reply->status.message = buffer_slice(&call->status_text);
    reply->message = read_message(call);
    return true;
}

void grpc_call_clear(struct grpc_call *call) {
    buffer_free(&call->body);
    buffer_free(&call->plain);
    buffer_free(&call->status_text);
    buffer_free(&call->status_details);
    *call = (struct grpc_call){0};
}
