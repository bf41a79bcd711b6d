#include "net/server/request.h"
#include "base/text.h"

struct slice request_media_type(const struct request *request) {
    struct slice type = request_header(request, "content-type");
    return slice_trim(slice_split(&type, ';'));
}

bool query_next(struct slice *query, struct buffer *key, struct buffer *value) {
    struct slice pair = {0};
    while (query->size && !pair.size) pair = slice_split(query, '&');
    if (!pair.size) return false;
    key->size = value->size = 0;
    percent_decode(key, slice_split(&pair, '='), true);
    percent_decode(value, pair, true);
    return true;
}

void request_reply_text(struct request *request, int status, const char *format, ...) {
    struct buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    if (text.size && text.data[text.size - 1] != '\n') buffer_byte(&text, '\n');
    request_reply(request, &(struct reply){.status = status, .body = buffer_slice(&text)});
    buffer_free(&text);
}
