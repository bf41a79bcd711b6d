/* formats/otlp/jvm_metrics.h: a batch's memory counters and GC pauses as an OTLP ExportMetricsServiceRequest,
 * under the names of the semantic conventions: jvm.memory.used, .committed and .limit, process.memory.usage
 * and jvm.gc.duration. */
#pragma once

#include "model/batch.h"
#include "model/resource.h"

enum jvm_metric {
    JVM_MEMORY_USED,
    JVM_MEMORY_COMMITTED,
    JVM_MEMORY_LIMIT,
    JVM_PROCESS_MEMORY,
    JVM_GC_DURATION,
    JVM_METRIC_COUNT,
};

#define JVM_METRIC_BIT(metric) (1U << (metric))

/* Appends to `out`; nothing, if the batch has no such rows. `resource` may be NULL. `left_out` has
 * JVM_METRIC_BIT()s. */
bool otlp_jvm_metrics_write(const struct resource *resource, const struct batch *batch, unsigned left_out,
                            struct buffer *out, struct error *err);

/* The bits of those metrics that a ResourceMetrics has. */
unsigned otlp_jvm_metrics_in(struct slice group);
