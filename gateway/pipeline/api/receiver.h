/* pipeline/api/receiver.h: how a request gets from the loop thread into the pipelines, and its reply back.
 *
 *     loop thread   ingest_begin()     once the headers are in: may push back before the body is read
 *                   ingest_reserve()   as the body grows
 *                   ingest_submit()
 *     a worker      ops->parse()        unpacks the body and calls parse_*(), which run the pipelines
 *     loop thread   on_response()          the data is now held, queued or, with storage, committed
 */
#pragma once

#include "base/compression.h"
#include "pipeline/api/component.h"

enum response_status {
    RESPONSE_OK,
    RESPONSE_PARTIAL,     /* The good part was taken; the text says what was not. Don't send it again. */
    RESPONSE_BAD_INPUT,   /* 400, INVALID_ARGUMENT */
    RESPONSE_TOO_LARGE,   /* 413, RESOURCE_EXHAUSTED with no retry delay */
    RESPONSE_NO_PIPELINE, /* 404, UNIMPLEMENTED */
    RESPONSE_THROTTLED,   /* 429, UNAVAILABLE: this client has more than its share */
    RESPONSE_UNAVAILABLE, /* 503, UNAVAILABLE */
};

/* The pipeline has already counted and logged it. */
struct response {
    enum response_status status;
    int64_t retry_after_ns; /* Of the last two. */
    uint64_t rejected;      /* Of RESPONSE_PARTIAL: items, where their number is known. */
    char text[512];
};

#define SENDER_LONGEST 63

/* parse() may use only this and the component, since the journal stores it and replays it after a restart. */
struct ingest_request {
    enum signal signal;
    char sender[SENDER_LONGEST + 1]; /* The address with no port. Clients get fair shares. */

    /* The receiver fills these in before it submits. The request frees both buffers. */
    struct tenant tenant;
    uint32_t format; /* The receiver's own: which route, which content type. Stored, so never renumber. */
    enum compression compression; /* Of the body. */
    struct buffer parameters;     /* The receiver's own, such as the query. No credentials. */
    struct buffer body;
    /* If not 0, requests with the same key are parsed one at a time, in the order submitted: for JFR, hash
     * whatever names the JVM. */
    uint64_t order_key;
};

/* Loop thread only. A request keeps its receiver alive, and may still be submitted after `stop`. */

struct ingest_head {
    enum signal signal;
    const char *sender;
    const struct tenant *tenant; /* NULL if it is not known yet, and any full queue then pushes back. */
    size_t size;                 /* Of the body, or 0. */
    /* The body is still to come from a client, which may stall. So `size` must fit the budget, but is charged
     * only by ingest_reserve(). Any other request must be given ingest_on_settled(). */
    bool is_from_client;
};

/* NULL, with `refusal` filled in, to push back. */
struct ingest_request *ingest_begin(struct component *self, struct ingest_head head,
                                    struct response *refusal);

/* Charges the memory budget for a body of `size` bytes in all. After a refusal, cancel the request. */
bool ingest_reserve(struct ingest_request *incoming, size_t size, struct response *refusal);
void ingest_cancel(struct ingest_request *incoming); /* Instead of a submit. Accepts NULL. */

/* Takes the request. `on_response` runs exactly once, later, on the loop thread, even if the client has gone.
 */
void ingest_submit(struct ingest_request *incoming,
                   void (*on_response)(void *context, const struct response *response), void *context);

/* Optional, before the submit, for a source that remembers its place. Runs once on the loop thread, after
 * `on_response`, when all the request's data is sent, durably queued or dropped. It does not run for data
 * that a shutdown abandons. Such a source is paused by a full queue, which never drops for it. */
void ingest_on_settled(struct ingest_request *incoming, void (*on_settled)(void *context), void *context);

/* Counts and logs a request that the receiver turns away by itself: a wrong token, a body past the limit. */
void receiver_refused(struct component *self, enum signal signal, const char *sender, const char *reason);

/* On a worker, inside parse(). After a false, return false. */
struct parse_context;
struct jfr_reader;

/* As compression_unpack(), charged to the budget. COMPRESSION_NONE sniffs. `plain` lasts until parse()
 * returns. */
bool parse_unpack(struct parse_context *parsing, enum compression kind, struct slice packed, size_t limit,
                  struct slice *plain, struct error *err);

/* Charges the budget for other large working memory, until parse() returns. */
bool parse_reserve(struct parse_context *parsing, size_t size, struct error *err);

/* The worker's reader, for a receiver that looks into chunks itself. Borrowed until parse() returns. */
struct jfr_reader *parse_jfr_reader(struct parse_context *parsing);

/* After the last emit: whether the journal may keep this request. After a false, it does not. */
bool parse_is_journaled(struct parse_context *parsing);

/* Makes the journal keep `body`, which is read as if it had no Content-Encoding, in place of the request's
 * own: for a request that holds what must not reach the disk. parse() must read both alike. Takes the buffer
 * and leaves it zeroed. Reserve its size first, with parse_reserve(). */
void parse_replace_body(struct parse_context *parsing, struct buffer *body);

/* Takes the message, even on failure, and runs it through the pipelines. Set its payload and resource; this
 * sets its signal, tenant and ticket. Emit one message for each resource. Not for JFR. */
bool parse_emit(struct parse_context *parsing, struct message *message, struct error *err);

/* Emits each chunk of an uncompressed recording, but for those seen before. It borrows all its arguments.
 * Errors as jfr_walk_finish(); more than `most_chunks` is ERROR_TOO_LARGE, with none emitted. */
bool parse_emit_jfr(struct parse_context *parsing, struct resource *resource, struct slice recording,
                    const struct jfr_options *options, size_t most_chunks, struct error *err);

/* Counts items that could not be read beside others that could, and makes the reply RESPONSE_PARTIAL. */
void parse_reject(struct parse_context *parsing, uint64_t items, const char *reason);

struct receiver_ops {
    /* Several workers may be in here at once. The error's kind picks the reply: ERROR_DAMAGED is
     * RESPONSE_PARTIAL if something was emitted and else RESPONSE_BAD_INPUT; ERROR_RETRYABLE and ERROR_SYSTEM
     * are RESPONSE_UNAVAILABLE. */
    bool (*parse)(struct component *self, const struct ingest_request *incoming,
                  struct parse_context *parsing, struct error *err);
};
