/* processors/correlate/sdk_metrics.h: remembers which JVM metrics an SDK sends through the gateway, so that
 * ours of the same names do not double them. A request of metrics has many resources and may reach any shard,
 * so all shards share this. Any thread may call. */
#pragma once

#include "base/map.h"
#include "pipeline/api/message.h"
#include "processors/correlate/settings.h"

#include <pthread.h>

/* A JVM is remembered for one or two of these after its last request. SDKs send every minute by default. */
#define SDK_METRICS_GENERATION_NS (300 * NS_PER_S)
#define SDK_METRICS_MOST_KEYS 65536 /* Of a generation. A JVM takes one, and its service another. */

struct sdk_metrics {
    pthread_mutex_t lock;
    struct map newer, older; /* To bits of enum jvm_metric. */
    int64_t newer_since_ns;
};

void sdk_metrics_init(struct sdk_metrics *known);
void sdk_metrics_free(struct sdk_metrics *known);

/* What cannot be read, or remembered, is passed over. */
void sdk_metrics_note(struct sdk_metrics *known, const struct correlate_settings *settings,
                      const struct message *metrics);

/* The bits of enum jvm_metric that the SDK in this chunk's JVM sends. */
unsigned sdk_metrics_of(struct sdk_metrics *known, const struct correlate_settings *settings,
                        const struct message *chunk);
