/* pipeline/api/memory.h: the process's one memory budget, in shares. Any thread may call. */
#pragma once

#include "base/util.h"

enum memory_share {
    MEMORY_REQUESTS, /* Bodies, and what they unpack to. */
    MEMORY_HELD,     /* Processors' shards, and what is kept for each JVM. */
    MEMORY_QUEUES,   /* Split evenly between the exporters. */
    MEMORY_SHARE_COUNT,
};

void memory_set_budget(size_t bytes);
size_t memory_budget(void);
size_t memory_limit(enum memory_share share);
size_t memory_used(enum memory_share share);

bool memory_try_charge(enum memory_share share, size_t bytes); /* False, with no charge, past the limit. */
void memory_charge(enum memory_share share, size_t bytes);
void memory_refund(enum memory_share share, size_t bytes);

/* Room for what a request decodes to. It is charged to the requests' share even past its limit, so that a
 * large chunk keeps other requests out and is not kept out by them. All loans together stay within that
 * limit: a worker waits for others to return theirs, so it may hold only one. */
void memory_borrow_to_decode(size_t bytes);
void memory_return_from_decoding(size_t bytes);
