/* formats/otlp/jvm_metrics.h: a batch's memory counters and GC pauses as an OTLP ExportMetricsServiceRequest,
 * under the names of the semantic conventions: jvm.memory.used, .committed and .limit, process.memory.usage
 * and jvm.gc.duration. */
#pragma once

#include "model/batch.h"
#include "model/resource.h"

/* Appends to `out`; nothing, if the batch has no such rows. `resource` may be NULL. */
bool otlp_jvm_metrics_write(const struct resource *resource, const struct batch *batch, struct buffer *out,
                            struct error *err);
