#include "net/client/header_list.h"

#include "base/base64.h"

#include <ctype.h>

static bool is_token(struct slice name) {
    for (size_t i = 0; i < name.size; i++)
        if (!isalnum(name.data[i]) && (!name.data[i] || !strchr("!#$%&'*+-.^_`|~", name.data[i])))
            return false;
    return name.size > 0;
}

static bool belongs_to_transport(struct slice name) {
    static const char *const names[] = {"connection",       "content-encoding",  "content-length", "expect",
                                        "grpc-encoding",    "grpc-timeout",      "keep-alive",     "te",
                                        "proxy-connection", "transfer-encoding", "upgrade"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (slice_is_ignoring_case(name, names[i])) return true;
    return false;
}

bool header_check(struct slice name, struct slice value, struct error *err) {
    if (!is_token(name))
        return error_set(err, ERROR_INPUT, "a header's name may hold only letters, digits, - and the like");
    if (belongs_to_transport(name))
        return error_set(err, ERROR_INPUT, "the exporter sets the header %.*s itself; remove it",
                         SLICE_ARGS(name));
    value = slice_trim(value);
    for (size_t i = 0; i < value.size; i++)
        if (iscntrl(value.data[i]) && value.data[i] != '\t')
            return error_set(err, ERROR_INPUT,
                             "the value of the header %.*s holds a line break or control character",
                             SLICE_ARGS(name));
    return true;
}

static struct header_line *find(const struct header_list *list, const char *name) {
    VECTOR_EACH(line, &list->lines)
        if (strcmp(line->name, name) == 0) return line;
    return NULL;
}

bool header_list_set(struct header_list *list, struct slice name, struct slice value, struct error *err) {
    if (!header_check(name, value, err)) return false;
    char *lower = arena_text(&list->arena, name);
    struct header_line line = {lower, arena_text(&list->arena, slice_trim(value))};
    if (!lower || !line.value) return error_no_memory(err);
    for (char *at = lower; *at; at++) *at = (char)tolower((uint8_t)*at);
    struct header_line *old = find(list, lower);
    if (old) *old = line;
    return old || VECTOR_PUSH(&list->lines, line) || error_no_memory(err);
}

const char *header_list_get(const struct header_list *list, const char *name) {
    const struct header_line *line = find(list, name);
    return line ? line->value : NULL;
}

void header_list_free(struct header_list *list) {
    arena_free(&list->arena);
    VECTOR_FREE(&list->lines);
}

void header_append_basic_auth(struct buffer *value, const char *user, const char *password) {
    struct buffer pair = {0};
    buffer_printf(&pair, "%s:%s", user, password ? password : "");
    buffer_text(value, "Basic ");
    base64_append(value, buffer_slice(&pair), true);
    value->failed |= pair.failed;
    buffer_free(&pair);
}
