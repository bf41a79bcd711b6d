#include "processors/correlate/sdk_metrics.h"

#include "base/clock.h"
#include "formats/otlp/attributes.h"
#include "formats/otlp/json.h"
#include "formats/otlp/jvm_metrics.h"

/* JVMs are told apart as for spans. One that names no instance matches every instance of its service. */
struct sdk_keys {
    uint64_t service;      /* For what names no instance. */
    uint64_t any_instance; /* For what does. */
    uint64_t instance;     /* Or 0. */
};

static struct sdk_keys keys_of(const struct correlate_settings *settings, const struct message *message) {
    struct sdk_keys keys = {.service = message_key(message, settings->service_attributes.items,
                                                   settings->service_attributes.count)};
    keys.any_instance = hash_pair(keys.service, 0);
    struct slice instance = resource_text(message->resource, INSTANCE_ATTRIBUTE);
    if (instance.size && settings->matches_instance)
        keys.instance = hash_pair(keys.service, hash_bytes(instance));
    return keys;
}

void sdk_metrics_init(struct sdk_metrics *known) {
    *known = (struct sdk_metrics){.newer_since_ns = clock_monotonic_ns()};
    pthread_mutex_init(&known->lock, NULL);
}

void sdk_metrics_free(struct sdk_metrics *known) {
    pthread_mutex_destroy(&known->lock);
    map_free(&known->newer);
    map_free(&known->older);
}

/* The shards' own clocks differ, so this reads the gateway's. */
static void lock_and_age(struct sdk_metrics *known) {
    pthread_mutex_lock(&known->lock);
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns - known->newer_since_ns < SDK_METRICS_GENERATION_NS &&
        known->newer.count < SDK_METRICS_MOST_KEYS)
        return;
    map_free(&known->older);
    known->older = known->newer;
    known->newer = (struct map){0};
    known->newer_since_ns = now_ns;
}

static void remember(struct sdk_metrics *known, uint64_t key, unsigned metrics) {
    map_put(&known->newer, key, map_get(&known->newer, key) | metrics);
}

static unsigned recall(const struct sdk_metrics *known, uint64_t key) {
    return (unsigned)(map_get(&known->newer, key) | map_get(&known->older, key));
}

static void note_group(struct sdk_metrics *known, const struct correlate_settings *settings,
                       const struct tenant *tenant, struct slice group) {
    unsigned metrics = otlp_jvm_metrics_in(group);
    if (!metrics) return;
    struct error ignored;
    struct message resource_key = {.tenant = *tenant, .resource = otlp_resource_read(group, &ignored)};
    if (!resource_key.resource) return;
    struct sdk_keys keys = keys_of(settings, &resource_key);
    resource_release(resource_key.resource);
    lock_and_age(known);
    remember(known, keys.instance ? keys.instance : keys.service, metrics);
    if (keys.instance) remember(known, keys.any_instance, metrics);
    pthread_mutex_unlock(&known->lock);
}

void sdk_metrics_note(struct sdk_metrics *known, const struct correlate_settings *settings,
                      const struct message *metrics) {
    struct buffer protobuf = {0};
    struct slice request = metrics->opaque->bytes;
    if (metrics->opaque_is_json) {
        struct error ignored;
        otlp_from_json(OTLP_METRICS_REQUEST, request, &protobuf, &ignored);
        request = buffer_slice(&protobuf);
    }
    struct cursor in = cursor_over(request);
    for (struct wire_field group; wire_next(&in, &group);)
        if (group.tag == WIRE_TAG(1, WIRE_BYTES)) note_group(known, settings, &metrics->tenant, group.bytes);
    buffer_free(&protobuf);
}

unsigned sdk_metrics_of(struct sdk_metrics *known, const struct correlate_settings *settings,
                        const struct message *chunk) {
    struct sdk_keys keys = keys_of(settings, chunk);
    lock_and_age(known);
    unsigned metrics =
        recall(known, keys.service) | recall(known, keys.instance ? keys.instance : keys.any_instance);
    pthread_mutex_unlock(&known->lock);
    return metrics;
}
