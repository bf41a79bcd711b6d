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

static void separate(struct buffer *out) {
    if (out->size && !strchr("[{:", out->data[out->size - 1])) buffer_byte(out, ',');
}

static void begin(struct buffer *out, const char *key) {
    separate(out);
    if (key) buffer_printf(out, "\"%s\":", key);
}

void answer_open(struct buffer *out, const char *key, char bracket) {
    begin(out, key);
    buffer_byte(out, (uint8_t)bracket);
}

void answer_text(struct buffer *out, const char *key, struct slice text) {
    begin(out, key);
    text_append_json(out, text);
}

/* A flame graph has millions, for which printf() is too slow. */
void answer_number(struct buffer *out, const char *key, int64_t number) {
    uint8_t digits[20], *at = digits + sizeof digits;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do *--at = (uint8_t)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0) *--at = '-';
    begin(out, key);
    buffer_append(out, slice_from(at, (size_t)(digits + sizeof digits - at)));
}

void answer_exact(struct buffer *out, const char *key, int64_t number) {
    begin(out, key);
    buffer_printf(out, "\"%lld\"", (long long)number);
}

void answer_flag(struct buffer *out, const char *key, bool flag) {
    begin(out, key);
    buffer_text(out, flag ? "true" : "false");
}

void answer_null(struct buffer *out, const char *key) {
    begin(out, key);
    buffer_text(out, "null");
}

void answer_if_known(struct buffer *out, const char *key, int64_t number) {
    if (number < 0) return answer_null(out, key);
    answer_number(out, key, number);
}

void answer_instant(struct buffer *out, const char *key, int64_t epoch_ns) {
    answer_if_known(out, key, epoch_ns > 0 ? epoch_ns / NS_PER_US : -1);
}

void answer_id(struct buffer *out, const char *key, const uint8_t *id, size_t size) {
    if (id_is_zero(id, size)) return answer_null(out, key);
    char hex[2 * TRACE_ID_SIZE + 1];
    hex_encode(slice_from(id, size), hex);
    answer_text(out, key, slice_of(hex));
}

void answer_numbers(struct buffer *out, const char *key, const int64_t *numbers, size_t count) {
    answer_open(out, key, '[');
    for (size_t i = 0; i < count; i++) answer_number(out, NULL, numbers[i]);
    buffer_byte(out, ']');
}

void answer_user_pair(struct buffer *out, struct slice key, struct slice text) {
    answer_text(out, NULL, key);
    buffer_byte(out, ':');
    text_append_json(out, text);
}

void answer_refuse(struct request *request, struct reply reply, const char *text) {
    struct buffer json = {0};
    answer_open(&json, NULL, '{');
    answer_text(&json, "error", slice_of(text));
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

struct reply answer_for_file(struct arena *arena, const char *name, const char *content_type) {
    return (struct reply){.content_type = content_type,
                          .header_name = "content-disposition",
                          .header_value = arena_printf(arena, "attachment; filename=\"%s\"", name)};
}
