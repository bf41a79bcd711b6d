#include "processors/correlate/state.h"

#include <assert.h>
#include <stdio.h>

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

static struct directory *directory_of(const struct component *self) {
    return &shared_state_of(self)->directory;
}

static uint64_t instance_key(const struct correlate_settings *settings, const struct message *message,
                             uint64_t service) {
    const struct value *instance = resource_get(message->resource, SLICE(INSTANCE_ATTRIBUTE));
    bool is_named =
        instance && settings->matches_instance && !(value_has_bytes(*instance) && !instance->text.size);
    return is_named ? hash_pair(service, value_hash(*instance)) : service;
}

uint64_t jvm_key_of(const struct component *self, const struct message *message) {
    uint64_t service = service_key(self->settings, message);
    uint64_t instance = instance_key(self->settings, message, service);
    return message->payload == PAYLOAD_SPANS ? directory_route(directory_of(self), service, instance)
                                             : instance;
}

static struct jvm_state *add_jvm(struct correlator *correlator, const struct message *message,
                                 uint64_t service_id, uint64_t key, int64_t now_ns) {
    struct jvm_state *jvm = map_reserve(&correlator->jvms_by_key, 1) ? malloc(sizeof *jvm) : NULL;
    struct service *service =
        jvm ? directory_retain(directory_of(correlator->self), service_id, message) : NULL;
    if (!service) {
        free(jvm);
        return NULL;
    }
    *jvm = (struct jvm_state){.key = key,
                              .service = service,
                              .chunk_heard_ns = now_ns,
                              .awaits_roots = true,
                              .emitted_spans.young_since_ns = now_ns};
    if (key != service_id) name_copy(jvm->instance, message->resource, INSTANCE_ATTRIBUTE);
    span_table_init(&jvm->span_table, &correlator->tree);
    TAILQ_INIT(&jvm->span_batches);
    TAILQ_INIT(&jvm->profiles);
    map_put_pointer(&correlator->jvms_by_key, key, jvm);
    LIST_INSERT_HEAD(&correlator->jvms, jvm, in_shard);
    return jvm;
}

static struct jvm_state *find_jvm(struct correlator *correlator, const struct message *message,
                                  bool may_borrow, int64_t now_ns) {
    uint64_t service = service_key(correlator->settings, message);
    uint64_t key = instance_key(correlator->settings, message, service);
    struct jvm_state *anonymous = may_borrow ? map_get_pointer(&correlator->jvms_by_key, service) : NULL;
    bool borrows = anonymous && anonymous->is_profiled &&
                   directory_route(directory_of(correlator->self), service, key) == service;
    struct jvm_state *jvm = borrows ? anonymous : map_get_pointer(&correlator->jvms_by_key, key);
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

static bool awaits_spans(const struct jvm_state *jvm) {
    if (!jvm_is_anonymous(jvm)) return jvm_has_chunks(jvm);
    return (jvm->is_labelled && !jvm->is_silent) || jvm->span_table.by_span.count;
}

static void set_profiled(struct correlator *correlator, struct jvm_state *jvm, bool is_profiled) {
    if (is_profiled != jvm->is_profiled &&
        directory_set_profiled(directory_of(correlator->self), jvm->service, jvm->key, is_profiled))
        jvm->is_profiled = is_profiled;
}

static void describe_unmatched(const struct jvm_state *jvm, struct unmatched_jvm *unmatched) {
    const char *obstacle = jvm->evidence.agent.facts[OBSTACLE_TO_SPANS];
    unmatched->key = jvm->key;
    unmatched->runs_pyroscope = jvm->runs_pyroscope;
    unmatched->can_label = jvm_can_label(jvm);
    memcpy(unmatched->instance, jvm->instance, sizeof jvm->instance);
    snprintf(unmatched->obstacle, sizeof unmatched->obstacle, "%s", obstacle ? obstacle : "");
}

/* Gives the bytes of the service, if this JVM is the one that counts them. */
static size_t update_service(const struct jvm_state *jvm, bool is_leaving) {
    struct service *service = jvm->service;
    bool is_unmatched = !is_leaving && jvm_has_chunks(jvm) && !jvm->has_spans;
    pthread_mutex_lock(&service->lock);
    if (is_unmatched && (!service->unmatched.key || service->unmatched.key == jvm->key)) {
        describe_unmatched(jvm, &service->unmatched);
    } else if (!is_unmatched && service->unmatched.key == jvm->key) {
        service->unmatched.key = 0;
    }
    if (!service->payer || service->payer == jvm) service->payer = is_leaving ? NULL : jvm;
    size_t bytes = service->payer == jvm ? sizeof *service + endpoints_bytes(&service->endpoints) : 0;
    pthread_mutex_unlock(&service->lock);
    return bytes;
}

void jvm_settle(struct correlator *correlator, struct jvm_state *jvm) {
    set_profiled(correlator, jvm, awaits_spans(jvm));
    size_t bytes =
        sizeof *jvm + jvm->held_bytes + jvm->recordings.bytes + agent_setup_bytes(&jvm->evidence.agent) +
        span_table_bytes(&jvm->span_table) +
        (jvm->batches_by_root.capacity + jvm->cause_metrics.times_ns.capacity) * sizeof(struct map_entry) +
        emitted_spans_bytes(&jvm->emitted_spans) + update_service(jvm, false);
    correlator->jvm_bytes += bytes - jvm->counted_bytes;
    jvm->counted_bytes = bytes;
}

void jvm_remove(struct correlator *correlator, struct jvm_state *jvm) {
    assert(TAILQ_EMPTY(&jvm->span_batches) && TAILQ_EMPTY(&jvm->profiles));
    assert(!jvm->held_bytes && !jvm->batched_spans);
    set_profiled(correlator, jvm, false);
    update_service(jvm, true);
    directory_release(directory_of(correlator->self), jvm->service);
    correlator->jvm_bytes -= jvm->counted_bytes;
    map_remove(&correlator->jvms_by_key, jvm->key);
    LIST_REMOVE(jvm, in_shard);
    map_free(&jvm->batches_by_root);
    recordings_free(&jvm->recordings);
    cause_metrics_free(&jvm->cause_metrics);
    agent_setup_free(&jvm->evidence.agent);
    span_table_free(&jvm->span_table);
    emitted_spans_free(&jvm->emitted_spans);
    free(jvm);
}
