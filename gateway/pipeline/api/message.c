#include "pipeline/api/message.h"

#include "base/hash.h"
#include "model/spans.h"

const char *signal_name(enum signal signal) {
    static const char *const names[SIGNAL_COUNT] = {"profiles", "traces", "metrics", "logs"};
    return names[signal];
}

bool tenant_set(struct tenant *tenant, struct slice name, struct error *err) {
    if (name.size > TENANT_LONGEST)
        return error_set(err, ERROR_INPUT, "the tenant's name has %zu bytes; the limit is %d", name.size,
                         TENANT_LONGEST);
    for (size_t i = 0; i < name.size; i++)
        if (name.data[i] < ' ' || name.data[i] > '~')
            return error_set(err, ERROR_INPUT, "the tenant's name must be printable ASCII");
    *tenant = (struct tenant){0};
    if (name.size) memcpy(tenant->name, name.data, name.size);
    return true;
}

void message_release(struct message *message) {
    if (message->payload == PAYLOAD_PROFILES) batch_release(message->batch);
    if (message->payload == PAYLOAD_SPANS) span_list_release(message->spans);
    if (message->payload == PAYLOAD_OPAQUE) blob_release(message->opaque);
    resource_release(message->resource);
    ticket_release(message->ticket);
    *message = (struct message){0};
}

struct message message_share(const struct message *message) {
    if (message->payload == PAYLOAD_PROFILES) batch_retain(message->batch);
    if (message->payload == PAYLOAD_SPANS) span_list_retain(message->spans);
    if (message->payload == PAYLOAD_OPAQUE) blob_retain(message->opaque);
    if (message->resource) resource_retain(message->resource);
    ticket_retain(message->ticket);
    return *message;
}

struct message message_envelope(const struct message *message) {
    return message_share(&(struct message){.signal = message->signal,
                                           .resource = message->resource,
                                           .ticket = message->ticket,
                                           .tenant = message->tenant});
}

size_t message_items(const struct message *message) {
    switch (message->payload) {
    case PAYLOAD_NONE: return 0;
    case PAYLOAD_PROFILES: return batch_sample_rows(message->batch);
    case PAYLOAD_SPANS: return message->spans->spans.count;
    default: return 1;
    }
}

size_t message_bytes(const struct message *message) {
    size_t envelope = sizeof *message + (message->resource ? resource_bytes(message->resource) : 0);
    switch (message->payload) {
    case PAYLOAD_JFR: return envelope + message->chunk->bytes.size;
    case PAYLOAD_PROFILES: return envelope + batch_bytes(message->batch);
    case PAYLOAD_SPANS: return envelope + span_list_bytes(message->spans);
    case PAYLOAD_OPAQUE: return envelope + message->opaque->bytes.size;
    default: return envelope;
    }
}

uint64_t message_key(const struct message *message, const char *const *attributes, size_t count) {
    uint64_t key = hash_bytes(slice_of(message->tenant.name));
    for (size_t i = 0; i < count; i++) {
        const struct value *value = resource_get(message->resource, slice_of(attributes[i]));
        key = hash_pair(key, value ? value_hash(*value) : 0);
    }
    return key;
}

uint64_t message_jvm_key(const struct message *message) {
    static const char *const attributes[] = {"service.name", "service.instance.id"};
    return message_key(message, attributes, COUNT_OF(attributes));
}
