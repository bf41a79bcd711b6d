/* base/json_writer.h: writes JSON onto a buffer, which keeps any error. It sets the commas itself, by the
 * byte that the buffer ends with, so a document starts on an empty buffer or a new line. Inside an object,
 * `key` is one of our own names and needs no escaping. Anywhere else it is NULL. */
#pragma once

#include "base/buffer.h"

void json_open(struct buffer *out, const char *key, char bracket); /* `bracket` is { or [. */
void json_close(struct buffer *out, char bracket);                 /* `bracket` is } or ]. */

void json_text(struct buffer *out, const char *key, struct slice text);
void json_number(struct buffer *out, const char *key, int64_t number);
void json_real(struct buffer *out, const char *key, double number, int decimals); /* It must be finite. */
void json_flag(struct buffer *out, const char *key, bool flag);
void json_null(struct buffer *out, const char *key);

/* Writes a key that came from outside. Its value follows, with a NULL key. */
void json_user_key(struct buffer *out, struct slice key);

/* Starts a value that the caller writes itself. */
void json_begin_value(struct buffer *out, const char *key);
