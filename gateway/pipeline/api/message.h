/* pipeline/api/message.h: what moves through a pipeline: an envelope around the data of one resource.
 * A message is a small value that owns one reference to each thing it points to. A zeroed one is empty. To
 * move it, copy it and zero the old one, as message_take() does. Other pipelines may share the payload and
 * the resource: before a change, call batch_own() or the like, and change only a copy of the resource. */
#pragma once

#include "model/batch.h"
#include "model/resource.h"
#include "pipeline/api/blob.h"
#include "pipeline/api/ticket.h"

enum signal { SIGNAL_PROFILES, SIGNAL_TRACES, SIGNAL_METRICS, SIGNAL_LOGS, SIGNAL_COUNT };

#define SIGNAL_BIT(signal) (1U << (signal))
#define SIGNALS_ALL (SIGNAL_BIT(SIGNAL_COUNT) - 1)

const char *signal_name(enum signal signal); /* "profiles", "traces", "metrics", "logs" */

/* Data of two tenants never merges or correlates. The name is empty when the client gave none. */
#define TENANT_LONGEST 150
struct tenant {
    char name[TENANT_LONGEST + 1];
};

/* Refuses a name that is too long, or is not printable ASCII, so a tenant is safe in a header. */
bool tenant_set(struct tenant *tenant, struct slice name, struct error *err);

static inline bool tenant_equal(const struct tenant *a, const struct tenant *b) {
    return strcmp(a->name, b->name) == 0;
}

enum payload {
    PAYLOAD_NONE,
    PAYLOAD_JFR, /* Only components that ask for it see this: see `jfr_form` in component.h. */
    PAYLOAD_PROFILES,
    PAYLOAD_SPANS,
    PAYLOAD_OPAQUE, /* A whole OTLP export request of metrics or logs. It has no resource. */
};

struct jfr_options;
struct span_list;

/* One whole, uncompressed chunk. Borrowed from its request, so it cannot be held. */
struct raw_chunk {
    struct slice bytes;
    const struct jfr_options *options; /* With the label snapshot. */
};

struct message {
    enum signal signal;
    enum payload payload;
    union {
        const struct raw_chunk *chunk;
        struct batch *batch;
        struct span_list *spans;
        struct blob *opaque;
    };
    bool opaque_is_json;
    struct resource *resource;
    int64_t waited_ns; /* Only while a processor reroutes it: how long it has been held. */
    struct ticket *ticket;
    struct tenant tenant;
};

void message_release(struct message *message); /* Leaves it zeroed. */
struct message message_share(const struct message *message);

/* The same tenant, resource and ticket, with no payload yet: for data made from `message`. */
struct message message_envelope(const struct message *message);

static inline struct message message_take(struct message *message) {
    struct message taken = *message;
    *message = (struct message){0};
    return taken;
}

size_t
message_items(const struct message *message); /* Sample rows or spans; 1 for a chunk or opaque bytes. */
size_t message_bytes(const struct message *message); /* Of memory. */

/* A hash of the tenant and of these resource attributes. It differs from one process to the next. */
uint64_t message_key(const struct message *message, const char *const *attributes, size_t count);

/* Of the tenant, service.name and service.instance.id. */
uint64_t message_jvm_key(const struct message *message);
