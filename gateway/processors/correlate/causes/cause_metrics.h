/* processors/correlate/causes/cause_metrics.h: one JVM's request time by endpoint and cause, as a metric. */
#pragma once

#include "base/clock.h"
#include "model/cause.h"
#include "pipeline/api/processor.h"
#include "processors/correlate/directory.h"

#define CAUSE_METRICS_PERIOD_NS (10 * NS_PER_S)

/* A zeroed one is ready. */
struct cause_metrics {
    struct map times_ns; /* By the number of an endpoint's name, and a cause. */
    struct resource *resource;
    int64_t since_ns; /* By the gateway's clock. */
    int64_t since_epoch_ns;
};

/* When memory runs out, the request is not counted. */
void cause_metrics_add(struct cause_metrics *metrics, struct resource *resource, struct endpoint_id endpoint,
                       const int64_t times_ns[CAUSE_COUNT], int64_t now_ns);

/* Appends an ExportMetricsServiceRequest of what was added since the last call. It takes the service's lock.
 */
void cause_metrics_take(struct cause_metrics *metrics, struct service *service,
                        const struct endpoint_settings *settings, struct buffer *out);

void cause_metrics_free(struct cause_metrics *metrics);
