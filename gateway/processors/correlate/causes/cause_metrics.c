#include "processors/correlate/causes/cause_metrics.h"

#include "formats/otlp/attributes.h"

enum { METRIC_NAME = 1, METRIC_DESCRIPTION = 2, METRIC_UNIT = 3, METRIC_SUM = 7 };
enum { SUM_POINTS = 1, SUM_TEMPORALITY = 2, SUM_IS_MONOTONIC = 3, DELTA = 1 };
enum { POINT_START = 2, POINT_TIME = 3, POINT_AS_DOUBLE = 4, POINT_ATTRIBUTES = 7 };

void cause_metrics_add(struct cause_metrics *metrics, struct resource *resource, struct endpoint_id endpoint,
                       const int64_t times_ns[CAUSE_COUNT], int64_t now_ns) {
    if (!metrics->times_ns.count) metrics->since_ns = now_ns;
    if (!metrics->since_epoch_ns) metrics->since_epoch_ns = clock_epoch_ns();
    if (!metrics->resource && resource) metrics->resource = resource_retain(resource);
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        uint64_t key = (uint64_t)endpoint.values[0] * CAUSE_COUNT + cause;
        if (times_ns[cause] > 0)
            map_put(&metrics->times_ns, key,
                    (uint64_t)clamped_add((int64_t)map_get(&metrics->times_ns, key), times_ns[cause]));
    }
}

static void write_point(const struct cause_metrics *metrics, const struct map_entry *total,
                        struct slice endpoint, int64_t epoch_ns, struct buffer *out) {
    size_t point = wire_begin(out, SUM_POINTS);
    wire_write_fixed64(out, POINT_START, (uint64_t)metrics->since_epoch_ns);
    wire_write_fixed64(out, POINT_TIME, (uint64_t)epoch_ns);
    wire_write_double(out, POINT_AS_DOUBLE, (double)total->value / NS_PER_S);
    if (endpoint.size)
        otlp_attribute_write(out, POINT_ATTRIBUTES, SLICE(ENDPOINT_NAME_ATTRIBUTE), value_string(endpoint));
    otlp_attribute_write(out, POINT_ATTRIBUTES, SLICE(ATTRIBUTE_CAUSE),
                         value_string(slice_of(cause_name((enum cause)(total->key % CAUSE_COUNT)))));
    wire_end(out, point);
}

/* A delta, so that no gateway has to remember a JVM that has moved to another. */
void cause_metrics_take(struct cause_metrics *metrics, struct service *service,
                        const struct endpoint_settings *settings, struct buffer *out) {
    int64_t epoch_ns = MAX(clock_epoch_ns(), metrics->since_epoch_ns + 1);
    size_t group = wire_begin(out, 1);
    otlp_resource_write(out, metrics->resource);
    size_t scope = wire_begin(out, 2);
    otlp_scope_write(out, SLICE("profgate"), SLICE(PROFGATE_VERSION));
    size_t metric = wire_begin(out, 2);
    wire_write_bytes(out, METRIC_NAME, SLICE("profgate.request.time"));
    wire_write_bytes(out, METRIC_DESCRIPTION,
                     SLICE("The time of requests on their critical paths, by cause."));
    wire_write_bytes(out, METRIC_UNIT, SLICE("s"));
    size_t sum = wire_begin(out, METRIC_SUM);
    wire_write_varint(out, SUM_TEMPORALITY, DELTA);
    wire_write_varint(out, SUM_IS_MONOTONIC, true);
    pthread_mutex_lock(&service->lock);
    MAP_EACH(total, &metrics->times_ns) {
        struct endpoint_id endpoint = {{(uint16_t)(total->key / CAUSE_COUNT)}};
        write_point(metrics, total, endpoint_name(&service->endpoints, settings, endpoint), epoch_ns, out);
    }
    pthread_mutex_unlock(&service->lock);
    wire_end(out, sum);
    wire_end(out, metric);
    wire_end(out, scope);
    wire_end(out, group);
    cause_metrics_free(metrics);
    metrics->since_epoch_ns = epoch_ns;
}

void cause_metrics_free(struct cause_metrics *metrics) {
    map_free(&metrics->times_ns);
    resource_release(metrics->resource);
    metrics->resource = NULL;
}
