/* net/client/header_list.h: the headers of an outgoing request. Nothing gets in that could break one.
 * A zeroed list is ready. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

struct header_line {
    const char *name, *value; /* The name is in lower case. */
};

struct header_list {
    struct arena arena;
    VECTOR(struct header_line) lines;
};

/* ERROR_INPUT for a name that is no token or that the transport sets, and for a control character inside a
 * value. White space around a value is no fault, since a token from a file ends in a newline. Errors omit the
 * value. */
bool header_check(struct slice name, struct slice value, struct error *err);

/* Checks and copies both. Replaces a header of that name. */
bool header_list_set(struct header_list *list, struct slice name, struct slice value, struct error *err);
const char *header_list_get(const struct header_list *list, const char *name); /* Or NULL. */
void header_list_free(struct header_list *list);

/* Appends the value of an Authorization header. */
void header_append_basic_auth(struct buffer *value, const char *user, const char *password);
