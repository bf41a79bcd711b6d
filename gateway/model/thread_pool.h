/* model/thread_pool.h: the name that the threads of a pool share. */
#pragma once

#include "model/dictionary.h"

/* The thread's name with a `*` for its number, as in `pool-1-thread-*`. That is also a pattern for the pool.
 */
void thread_pool_append_name(struct buffer *out, const struct dictionary *dictionary, uint32_t thread);
