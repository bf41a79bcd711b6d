/* pipeline/api/metrics_page.h: Prometheus' text format, with each metric's lines kept together. A zeroed page
 * is ready. */
#pragma once

#include "pipeline/api/metrics.h"

struct metric_family {
    char name[96];
    struct buffer text;
};

struct metrics_page {
    VECTOR(struct metric_family) families;
    const char *component, *pipeline; /* For metrics_add(). */
    bool failed;
};

/* `labels` holds names and values by turns, and ends with NULL. An empty value leaves its label out. */
void metrics_page_add(struct metrics_page *page, const struct metric *metric, const char *const *labels,
                      double value);
void metrics_page_finish(struct metrics_page *page, struct buffer *out); /* Frees the page. */
