#include "processors/correlate/state.h"

#include "base/text.h"

uint64_t service_key(const struct correlate_settings *settings, const struct message *message) {
    return message_key(message, settings->service_attributes.items, settings->service_attributes.count);
}

uint64_t resource_key_of(const struct resource *resource) {
    if (!resource) return 0;
    uint64_t key = hash_pair(hash_bytes(resource->schema_url), hash_bytes(resource->other_fields));
    VECTOR_EACH(attribute, &resource->attributes)
        key += hash_pair(hash_bytes(attribute->key), value_hash(attribute->value));
    return key;
}

static void copy_name(char name[NAME_LONGEST + 1], const struct resource *resource, const char *key) {
    struct slice text = utf8_head(resource_text(resource, key), NAME_LONGEST);
    if (text.size) memcpy(name, text.data, text.size);
}

static uint64_t instance_key(const struct correlator *correlator, const struct message *message,
                             uint64_t service) {
    const struct value *instance = resource_get(message->resource, SLICE(INSTANCE_ATTRIBUTE));
    bool is_named = instance && correlator->settings->matches_instance &&
                    !(value_has_bytes(*instance) && !instance->text.size);
    return is_named ? hash_pair(service, value_hash(*instance)) : service;
}

static struct jvm_state *add_jvm(struct correlator *correlator, const struct message *message,
                                 uint64_t service_id, uint64_t key, int64_t now_ns) {
    struct service *known = map_get_pointer(&correlator->services, service_id);
    struct service *service = known ? known : calloc(1, sizeof *service);
    struct jvm_state *jvm = malloc(sizeof *jvm);
    if (!service || !jvm || !map_reserve(&correlator->services, 1) ||
        !map_put_pointer(&correlator->jvms_by_key, key, jvm)) {
        if (!known) free(service);
        free(jvm);
        return NULL;
    }
    if (!known) {
        service->key = service_id;
        service->tenant = message->tenant;
        copy_name(service->name, message->resource, "service.name");
        map_put_pointer(&correlator->services, service_id, service);
    }
    *jvm = (struct jvm_state){.key = key,
                              .service = service,
                              .chunk_heard_ns = now_ns,
                              .awaits_roots = true,
                              .emitted_spans.young_since_ns = now_ns};
    if (key != service_id) copy_name(jvm->instance, message->resource, INSTANCE_ATTRIBUTE);
    span_table_init(&jvm->span_table, &correlator->tree);
    TAILQ_INIT(&jvm->span_batches);
    TAILQ_INIT(&jvm->profiles);
    LIST_INSERT_HEAD(&service->jvms, jvm, in_service);
    LIST_INSERT_HEAD(&correlator->jvms, jvm, in_shard);
    return jvm;
}

static struct jvm_state *find_jvm(struct correlator *correlator, const struct message *message,
                                  bool may_borrow, int64_t now_ns) {
    uint64_t service = service_key(correlator->settings, message),
             key = instance_key(correlator, message, service);
    struct jvm_state *jvm = map_get_pointer(&correlator->jvms_by_key, key);
    if (may_borrow && !(jvm && jvm_has_chunks(jvm))) {
        struct jvm_state *anonymous = map_get_pointer(&correlator->jvms_by_key, service);
        if (anonymous && anonymous->is_labelled && !anonymous->is_silent) jvm = anonymous;
        if (anonymous && anonymous->span_table.by_span.count) jvm = anonymous;
    }
    if (!jvm) jvm = add_jvm(correlator, message, service, key, now_ns);
    if (jvm) jvm->used_ns = now_ns;
    return jvm;
}

struct jvm_state *jvm_of_chunk(struct correlator *correlator, const struct message *message, int64_t now_ns) {
    return find_jvm(correlator, message, false, now_ns);
}

struct jvm_state *jvm_of_spans(struct correlator *correlator, const struct message *message, int64_t now_ns) {
    return find_jvm(correlator, message, true, now_ns);
}

static void recount(struct correlator *correlator, size_t *counted, size_t bytes) {
    correlator->jvm_bytes += bytes - *counted;
    *counted = bytes;
}

void jvm_recount(struct correlator *correlator, struct jvm_state *jvm) {
    recount(correlator, &jvm->counted_bytes,
            sizeof *jvm + jvm->held_bytes + jvm->recordings.bytes + span_table_bytes(&jvm->span_table) +
                emitted_spans_bytes(&jvm->emitted_spans));
    recount(correlator, &jvm->service->counted_bytes,
            sizeof *jvm->service + endpoints_bytes(&jvm->service->endpoints));
}

void jvm_remove(struct correlator *correlator, struct jvm_state *jvm) {
    struct service *service = jvm->service;
    recount(correlator, &jvm->counted_bytes, 0);
    map_remove(&correlator->jvms_by_key, jvm->key);
    LIST_REMOVE(jvm, in_service);
    LIST_REMOVE(jvm, in_shard);
    recordings_free(&jvm->recordings);
    span_table_free(&jvm->span_table);
    emitted_spans_free(&jvm->emitted_spans);
    free(jvm);
    if (!LIST_EMPTY(&service->jvms)) return;
    recount(correlator, &service->counted_bytes, 0);
    map_remove(&correlator->services, service->key);
    endpoints_free(&service->endpoints);
    free(service);
}
