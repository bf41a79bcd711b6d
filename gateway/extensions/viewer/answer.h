/* extensions/viewer/answer.h: writes the API's JSON, and sends it. Commas take care of themselves.
 * `key` is ours and needs no escaping; inside a list it is NULL. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "net/server/request.h"

#define ANSWER_MOST_BYTES (128 * MIB)

void answer_open(struct buffer *out, const char *key, char bracket); /* Close it with buffer_byte(). */
void answer_text(struct buffer *out, const char *key, struct slice text);
void answer_number(struct buffer *out, const char *key, int64_t number);
void answer_exact(struct buffer *out, const char *key, int64_t number); /* As a string, for JavaScript. */
void answer_flag(struct buffer *out, const char *key, bool flag);
void answer_null(struct buffer *out, const char *key);
void answer_if_known(struct buffer *out, const char *key, int64_t number);  /* null if it is negative. */
void answer_instant(struct buffer *out, const char *key, int64_t epoch_ns); /* Microseconds; null for 0. */
void answer_id(struct buffer *out, const char *key, const uint8_t *id, size_t size); /* null if all zeros. */
void answer_numbers(struct buffer *out, const char *key, const int64_t *numbers, size_t count);
void answer_user_pair(struct buffer *out, struct slice key, struct slice text); /* The key is escaped too. */

/* Both give the reply to send a body with. The first ends the JSON, and compresses it if
 * that is worthwhile. */
struct reply answer_finish_json(const struct request *request, struct buffer *json);
struct reply answer_for_file(struct arena *arena, const char *name, const char *content_type);

/* Both reply to the request, from any thread. */
void answer_send(struct request *request, struct reply reply, const struct buffer *body);
void answer_refuse(struct request *request, struct reply reply,
                   const char *text); /* `reply` has the status. */
