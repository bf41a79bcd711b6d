#include "extensions/viewer/answer.h"

#include "base/compression.h"
#include "base/text.h"
#include "model/dictionary.h"

#define WORTH_PACKING (16 * KIB)

/* A download may be a page with users' text in it, which must never run as ours. */
static const struct fixed_header data_headers[] = {
    {"content-security-policy", "default-src 'none'; frame-ancestors 'none'; sandbox"},
    {"cross-origin-resource-policy", "same-origin"},
    {"cache-control", "no-store"},
    {0},
};

void answer_exact(struct buffer *out, const char *key, int64_t number) {
    json_begin_value(out, key);
    buffer_printf(out, "\"%lld\"", (long long)number);
}

void answer_if_known(struct buffer *out, const char *key, int64_t number) {
    if (number < 0) return json_null(out, key);
    json_number(out, key, number);
}

void answer_instant(struct buffer *out, const char *key, int64_t epoch_ns) {
    answer_if_known(out, key, epoch_ns > 0 ? epoch_ns / NS_PER_US : -1);
}

void answer_id(struct buffer *out, const char *key, const uint8_t *id, size_t size) {
    if (id_is_zero(id, size)) return json_null(out, key);
    char hex[2 * TRACE_ID_SIZE + 1];
    hex_encode(slice_from(id, size), hex);
    json_text(out, key, slice_of(hex));
}

void answer_numbers(struct buffer *out, const char *key, const int64_t *numbers, size_t count) {
    json_open(out, key, '[');
    for (size_t i = 0; i < count; i++) json_number(out, NULL, numbers[i]);
    json_close(out, ']');
}

void answer_refuse(struct request *request, struct reply reply, const char *text) {
    struct buffer json = {0};
    json_open(&json, NULL, '{');
    json_text(&json, "error", slice_of(text));
    buffer_text(&json, "}\n");
    reply.content_type = "application/json";
    reply.body = buffer_slice(&json);
    reply.fixed_headers = data_headers;
    if (reply.status == 503) reply.retry_after_ns = NS_PER_S;
    request_reply(request, &reply);
    buffer_free(&json);
}

void answer_send(struct request *request, struct reply reply, const struct buffer *body) {
    if (body->failed) return answer_refuse(request, (struct reply){.status = 503}, "out of memory");
    reply.status = 200;
    reply.body = buffer_slice(body);
    reply.fixed_headers = data_headers;
    request_reply(request, &reply);
}

static bool takes_gzip(const struct request *request) {
    for (struct slice rest = request_header(request, "accept-encoding"); rest.size;)
        if (slice_is(slice_trim(slice_split(&rest, ',')), "gzip")) return true;
    return false;
}

struct reply answer_finish_json(const struct request *request, struct buffer *json) {
    buffer_byte(json, '\n');
    struct reply reply = {.content_type = "application/json"};
    if (json->failed || json->size < WORTH_PACKING || !takes_gzip(request)) return reply;
    struct buffer packed = {0};
    struct error ignored;
    buffer_shrink(json);
    if (!compression_pack(COMPRESSION_GZIP, buffer_slice(json), &packed, &ignored)) {
        buffer_free(&packed);
        return reply;
    }
    buffer_free(json);
    *json = packed;
    reply.header_name = "content-encoding";
    reply.header_value = "gzip";
    return reply;
}
