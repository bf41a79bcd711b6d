#include "receivers/otlp_routes.h"

#include "base/text.h"
#include "formats/otlp/json.h"
#include "formats/otlp/response.h"
#include "net/grpc.h"

static bool is_json(const struct request *request) {
    return slice_is_ignoring_case(request_media_type(request), "application/json");
}

int otlp_prepare_http(const struct request *request, struct ingest_request *incoming, struct error *err) {
    struct slice type = request_media_type(request);
    incoming->format = is_json(request) ? OTLP_FORMAT_JSON : 0;
    if (incoming->format || slice_is_ignoring_case(type, "application/x-protobuf") ||
        slice_is_ignoring_case(type, "application/protobuf"))
        return 200;
    error_set(err, ERROR_INPUT,
              "the Content-Type is \"%.*s\"; send application/x-protobuf or application/json",
              SLICE_ARGS(utf8_head(type, 80)));
    return 415;
}

int otlp_prepare_grpc(const struct request *request, struct ingest_request *incoming, struct error *err) {
    (void)incoming;
    if (request->is_grpc) return 200;
    error_set(err, ERROR_INPUT,
              "this path takes only gRPC, which needs HTTP/2 and the Content-Type application/grpc");
    return 415;
}

static enum otlp_message response_for(struct slice path) {
    if (slice_ends_with(path, SLICE("traces"))) return OTLP_TRACES_RESPONSE;
    if (slice_ends_with(path, SLICE("metrics"))) return OTLP_METRICS_RESPONSE;
    return slice_ends_with(path, SLICE("logs")) ? OTLP_LOGS_RESPONSE : OTLP_PROFILES_RESPONSE;
}

void otlp_word(const struct request *request, const struct response *response, struct reply *reply,
               struct buffer *storage) {
    bool ok = reply->status == 200, as_json = is_json(request);
    struct buffer protobuf = {0}, *out = as_json ? &protobuf : storage;
    if (ok)
        otlp_response_write(out, (int64_t)response->rejected, reply->body);
    else
        grpc_status_write(out, &(struct grpc_status){grpc_code_for_http(reply->status), reply->body,
                                                     reply->retry_after_ns > 0, reply->retry_after_ns});
    struct error ignored; /* With no memory for the body, the status still tells. */
    if (as_json)
        otlp_to_json(ok ? response_for(request->path) : OTLP_STATUS, buffer_slice(&protobuf), storage,
                     &ignored);
    buffer_free(&protobuf);
    reply->content_type = as_json ? "application/json" : "application/x-protobuf";
    reply->body = storage->failed ? (struct slice){0} : buffer_slice(storage);
}
