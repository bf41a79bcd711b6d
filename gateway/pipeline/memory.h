/* pipeline/memory.h: the process's one memory budget, in shares. Any thread may call. */
#pragma once

#include "base/util.h"

enum memory_share {
    MEMORY_REQUESTS, /* Bodies, and what they unpack to. */
    MEMORY_HELD,     /* Processors' shards, and what is kept for each JVM. */
    MEMORY_QUEUES,   /* Split evenly between the exporters. */
    MEMORY_SHARE_COUNT,
};

size_t memory_available(void); /* The cgroup's limit, or the machine's memory if that is less. */
size_t memory_resident(void);  /* Asks the kernel: microseconds. */

/* SIZE_MAX if there is none. /proc and /sys are looked for under `root`, which is "" outside tests. */
size_t memory_cgroup_limit(const char *root);

void memory_set_budget(size_t bytes);
size_t memory_budget(void);
size_t memory_limit(enum memory_share share);
size_t memory_used(enum memory_share share);

bool memory_try_charge(enum memory_share share, size_t bytes); /* False, with no charge, past the limit. */
void memory_charge(enum memory_share share, size_t bytes);
void memory_refund(enum memory_share share, size_t bytes);
