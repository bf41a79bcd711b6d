/* extensions/viewer/answer.h: the API's conventions for values, on top of base/json_writer.h, and the sending
 * of an answer. */
#pragma once

#include "base/json_writer.h"
#include "net/server/request.h"

#define ANSWER_MOST_BYTES (128 * MIB)

/* It writes a string, for JavaScript. */
void answer_exact(struct buffer *out, const char *key, int64_t number);
void answer_if_known(struct buffer *out, const char *key, int64_t number);  /* null if it is negative. */
void answer_instant(struct buffer *out, const char *key, int64_t epoch_ns); /* Microseconds; null for 0. */
void answer_id(struct buffer *out, const char *key, const uint8_t *id, size_t size); /* null if all zeros. */
void answer_numbers(struct buffer *out, const char *key, const int64_t *numbers, size_t count);

/* Ends the JSON, compresses it if that is worthwhile, and gives the reply to send it with. */
struct reply answer_finish_json(const struct request *request, struct buffer *json);

/* Both reply to the request, from any thread. */
void answer_send(struct request *request, struct reply reply, const struct buffer *body);
/* `reply` has the status. */
void answer_refuse(struct request *request, struct reply reply, const char *text);
