/* net/client/grpc_call.h: one unary call on a client's nghttp2 session, without I/O. */
#pragma once

#include "net/client/grpc_request.h"

#include <nghttp2/nghttp2.h>

struct grpc_call {
    int32_t stream;
    uint8_t prefix[GRPC_PREFIX_SIZE];
    struct slice unsent[2]; /* Of the prefix, and of the message. */
    bool closed;
    uint32_t reset_code; /* Why the stream closed, in HTTP/2's terms. */
    int http_status;
    bool has_code;
    enum grpc_code code;
    struct buffer body, plain, status_text, status_details;
};

/* Takes `call` as the stream's user data. The request is borrowed until the stream or the session ends. */
bool grpc_call_submit(struct grpc_call *call, nghttp2_session *session,
                      const struct grpc_client_options *options, const struct grpc_client_request *request,
                      const struct deadline *deadline, struct error *err);
void grpc_call_set_callbacks(nghttp2_session_callbacks *callbacks);

/* False if no answer came. */
bool grpc_call_read_reply(struct grpc_call *call, struct grpc_client_reply *reply);
void grpc_call_clear(struct grpc_call *call);
