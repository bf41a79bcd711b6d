/* pipeline/api/exporter.h: an exporter encodes on workers, and sends on threads of its own. Between the two
 * lies its queue, which the pipeline owns, with retries and counters. Every exporter gets the settings
 * `sending_queue` and `retry_on_failure` without declaring them. */
#pragma once

#include "base/vector.h"
#include "pipeline/api/component.h"

/* One request to a backend. It may be stored, and sent after a reload or a restart by an exporter of the same
 * ID and type but other settings, so `format` must say all that is needed to read `body`. */
struct export_request {
    enum signal signal;
    enum item_kind item_kind;
    uint64_t items;
    uint32_t format; /* The exporter's own: encoding and compression. Stored, so never renumber. */
    struct tenant tenant;
    struct blob *body;
};

struct export_requests; /* What one message becomes. */

/* Takes `body`, even on failure. The export requests' `items` should add up to message_items(): any fewer are
 * counted as merged. The signal and tenant are the message's. */
bool export_requests_add(struct export_requests *exports, struct buffer *body, uint64_t items,
                         uint32_t format, struct error *err);

/* Counts and logs items that this exporter cannot carry. */
void export_requests_drop(struct export_requests *exports, uint64_t items, const char *reason);

enum send_status {
    SEND_OK,
    SEND_PARTIAL,   /* Taken, but for `rejected` items (0 for a warning). */
    SEND_RETRY,     /* Not before `retry_after_ns`, if the peer gave that. */
    SEND_PERMANENT, /* Refused for good. */
};

/* The pipeline counts and logs it. */
struct send_result {
    enum send_status status;
    uint64_t rejected;
    int64_t retry_after_ns;
    struct error why; /* Unless SEND_OK. */
    /* Where the exporter sent the export request in pieces: those that were refused whole. With SEND_PARTIAL
     * they become dead letters. Whoever called send() frees them. */
    VECTOR(struct export_request) refused;
};

static inline void send_result_free(struct send_result *result) {
    VECTOR_EACH(piece, &result->refused) blob_release(piece->body);
    VECTOR_FREE(&result->refused);
}

#define SEND_MANY_REQUESTS 256
#define SEND_MANY_BYTES (4 * MIB) /* Of bodies. The first export request goes whatever its size. */

struct exporter_ops {
    /* Any worker, several at once. On failure, the whole message is counted as dropped. */
    bool (*encode)(struct component *self, const struct message *message, struct export_requests *exports,
                   struct error *err);

    /* Optional. Exporters that give the same text get the same export requests from one encode(), so name all
     * that shapes them: "otlp/proto/gzip/4194304". */
    const char *(*encoding_key)(const struct component *self);

    /* Optional: one sender thread's connection, made on that thread before its first send. Threads start as
     * load needs them, up to `num_consumers`. `cancel_fd` turns readable, for good, when a send must give up
     * at once with SEND_RETRY: poll it, never read it. NULL when memory runs out. */
    void *(*sender_new)(struct component *self, int cancel_fd);
    void (*sender_free)(void *sender);

    /* Blocks for one attempt, within the exporter's own timeout. `result` starts as SEND_OK. */
    void (*send)(struct component *self, void *sender, const struct export_request *outgoing,
                 struct send_result *result);

    /* Optional, for a backend that takes many requests at once: starts an export request's first attempt, and
     * must not block. Export requests come here in the queue's order. send() follows for each, in the same
     * order and with the same sender, and then only waits. It also gets export requests that did not come
     * here. */
    void (*send_ahead)(struct component *self, void *sender, const struct export_request *outgoing);

    /* Optional, for a backend that answers slowly but takes many export requests in one call. It gets
     * export requests of one tenant and signal that wait together, and blocks for one attempt. Each has its
     * own result, which starts as SEND_OK. An export request that goes alone goes to send(). */
    void (*send_many)(struct component *self, void *sender, const struct export_request *const *exports,
                      size_t count, struct send_result *results);

    /* Optional: about once a second, on a sender thread that has nothing to send. */
    void (*idle)(struct component *self, void *sender);

    /* Optional, for an exporter that writes an embedded store: the file that the viewer reads. Loop thread.
     */
    const char *(*store_path)(const struct component *self);

    bool waits_for_result; /* The default of sending_queue.wait_for_result. */
    bool sends_in_order;   /* One sender thread, whatever `num_consumers` says. */
};
