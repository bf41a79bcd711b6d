/* pipeline/api/receiver.h: how a request gets from the loop thread into the pipelines, and its reply back.
 *
 *     loop thread   upload_begin()     once the headers are in: may push back before the body is read
 *                   upload_reserve()   as the body grows
 *                   upload_submit()
 *     a worker      ops->parse()        unpacks the body and calls intake_*(), which run the pipelines
 *     loop thread   on_verdict()          the data is now held, queued or, with storage, committed
 */
#pragma once

#include "base/compression.h"
#include "pipeline/api/component.h"

enum verdict_status {
    VERDICT_OK,
    VERDICT_PARTIAL,     /* The good part was taken; the text says what was not. Don't send it again. */
    VERDICT_BAD_INPUT,   /* 400, INVALID_ARGUMENT */
    VERDICT_TOO_LARGE,   /* 413, RESOURCE_EXHAUSTED with no retry delay */
    VERDICT_NO_PIPELINE, /* 404, UNIMPLEMENTED */
    VERDICT_THROTTLED,   /* 429, UNAVAILABLE: this sender has more than its share */
    VERDICT_UNAVAILABLE, /* 503, UNAVAILABLE */
};

/* The pipeline has already counted and logged it. */
struct verdict {
    enum verdict_status status;
    int64_t retry_after_ns; /* Of the last two. */
    uint64_t rejected;      /* Of VERDICT_PARTIAL: items, where their number is known. */
    char text[512];
};

#define SENDER_LONGEST 63

/* parse() may use only this and the component, since the journal stores it and replays it after a restart. */
struct upload {
    enum signal signal;
    char sender[SENDER_LONGEST + 1]; /* The address with no port. Senders get fair shares. */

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

struct upload_head {
    enum signal signal;
    const char *sender;
    const struct tenant *tenant; /* NULL if it is not known yet, and any full queue then pushes back. */
    size_t size;                 /* Of the body, or 0. */
    /* The body is still to come from a client, which may stall. So `size` must fit the budget, but is charged
     * only by upload_reserve(). Any other upload must be given upload_on_settled(). */
    bool is_from_client;
};

/* NULL, with `refusal` filled in, to push back. */
struct upload *upload_begin(struct component *self, struct upload_head head, struct verdict *refusal);

/* Charges the memory budget for a body of `size` bytes in all. After a refusal, cancel the request. */
bool upload_reserve(struct upload *upload, size_t size, struct verdict *refusal);
void upload_cancel(struct upload *upload); /* Instead of a submit. Accepts NULL. */

/* Takes the request. `on_verdict` runs exactly once, later, on the loop thread, even if the client has gone.
 */
void upload_submit(struct upload *upload, void (*on_verdict)(void *context, const struct verdict *verdict),
                   void *context);

/* Optional, before the submit, for a source that remembers its place. Runs once on the loop thread, after
 * `on_verdict`, when all the request's data is sent, durably queued or dropped. It does not run for data that
 * a shutdown abandons. Such a source is paused by a full queue, which never drops for it. */
void upload_on_settled(struct upload *upload, void (*on_settled)(void *context), void *context);

/* Counts and logs a request that the receiver turns away by itself: a wrong token, a body past the limit. */
void receiver_refused(struct component *self, enum signal signal, const char *sender, const char *reason);

/* On a worker, inside parse(). After a false, return false. */
struct intake;
struct jfr_reader;

/* As compression_unpack(), charged to the budget. COMPRESSION_NONE sniffs. `plain` lasts until parse()
 * returns. */
bool intake_unpack(struct intake *intake, enum compression kind, struct slice packed, size_t limit,
                   struct slice *plain, struct error *err);

/* Charges the budget for other large working memory, until parse() returns. */
bool intake_reserve(struct intake *intake, size_t size, struct error *err);

/* The worker's reader, for a receiver that looks into chunks itself. Borrowed until parse() returns. */
struct jfr_reader *intake_jfr_reader(struct intake *intake);

/* After the last emit: whether the journal may keep this request. After a false, it does not. */
bool intake_is_journaled(struct intake *intake);

/* Makes the journal keep `body`, which is read as if it had no Content-Encoding, in place of the request's
 * own: for a request that holds what must not reach the disk. parse() must read both alike. Takes the buffer
 * and leaves it zeroed. Reserve its size first, with intake_reserve(). */
void intake_replace_body(struct intake *intake, struct buffer *body);

/* Takes the message, even on failure, and runs it through the pipelines. Set its payload and resource; this
 * sets its signal, tenant and ticket. Emit one message for each resource. Not for JFR. */
bool intake_emit(struct intake *intake, struct message *message, struct error *err);

/* Emits each chunk of an uncompressed recording, but for those seen before. It borrows all its arguments.
 * Errors as jfr_walk_finish(); more than `most_chunks` is ERROR_TOO_LARGE, with none emitted. */
bool intake_jfr(struct intake *intake, struct resource *resource, struct slice recording,
                const struct jfr_options *options, size_t most_chunks, struct error *err);

/* Counts items that could not be read beside others that could, and makes the reply VERDICT_PARTIAL. */
void intake_reject(struct intake *intake, uint64_t items, const char *reason);

struct receiver_ops {
    /* Several workers may be in here at once. The error's kind picks the reply: ERROR_DAMAGED is
     * VERDICT_PARTIAL if something was emitted and else VERDICT_BAD_INPUT; ERROR_RETRYABLE and ERROR_SYSTEM
     * are VERDICT_UNAVAILABLE. */
    bool (*parse)(struct component *self, const struct upload *upload, struct intake *intake,
                  struct error *err);
};
