/* pipeline/delivery/queue_figures.h: what a queue holds, and has done. */
#pragma once

#include "pipeline/api/component.h"

struct queue_figures {
    uint64_t size, capacity; /* In the unit of its `sizer`. */
    uint64_t memory, retries, dead_letters;
    uint64_t held[ITEM_KIND_COUNT], send_failed[ITEM_KIND_COUNT], enqueue_failed[ITEM_KIND_COUNT];
    bool is_durable, failing;
    struct error failure; /* The last, while it is failing. */
};
