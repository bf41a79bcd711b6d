/* pipeline/api/metrics.h: the gateway's own counters, and the Prometheus page that shows them. */
#pragma once

#include "pipeline/api/message.h"

/* What is counted. The first four equal their signals. */
enum item_kind {
    ITEM_SAMPLES,
    ITEM_SPANS,
    ITEM_METRIC_REQUESTS,
    ITEM_LOG_REQUESTS,
    ITEM_CHUNKS,
    ITEM_KIND_COUNT
};

static inline enum item_kind message_item_kind(const struct message *message) {
    return message->payload == PAYLOAD_JFR ? ITEM_CHUNKS : (enum item_kind)message->signal;
}

const char *item_kind_name(enum item_kind kind); /* "profile_samples", "spans"... */

/* For every component, in + created = out + merged + dropped + held. The pipeline counts in and out. */
enum flow {
    FLOW_IN,
    FLOW_CREATED,
    FLOW_OUT,
    FLOW_MERGED,
    FLOW_DROPPED,
    FLOW_COUNT,
};

/* A component's own metric. Declare it static, and keep its value in an atomic. */
struct metric {
    const char *name; /* profgate_correlate_inferred_spans: no _total, as in the Collector. */
    const char *help;
    bool is_gauge;
};

struct metrics_page;

/* For a `collect` hook. The label `component` is added. `label` may be NULL. */
void metrics_add(struct metrics_page *page, const struct metric *metric, const char *label,
                 const char *label_value, double value);
