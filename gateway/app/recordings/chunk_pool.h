/* app/recordings/chunk_pool.h: reads a recording's chunks on all cores, and hands them back in order.
 * Threads: one thread makes all the calls. */
#pragma once

#include "base/stream.h"
#include "formats/jfr/jfr.h"

struct chunk_job {
    struct buffer bytes;
    uint64_t offset; /* It counts from the recording's start. */
    struct jfr_history history;
    struct batch *batch; /* It is as jfr_read() left it. Take it and leave NULL. */
    bool ok, done;
    struct error err;
};

struct chunk_pool;

struct chunk_pool *chunk_pool_new(const struct jfr_options *options); /* Gives NULL when memory runs out. */
void chunk_pool_free(struct chunk_pool *pool);                        /* Accepts NULL. */

/* The oldest job, once it is done, if the pool has no room for `size` more bytes. With SIZE_MAX, if there is
 * one at all. Else NULL. Valid until the next call. */
struct chunk_job *chunk_pool_make_room(struct chunk_pool *pool, size_t size);

/* Takes the chunk off the front of the stream. There must be room. It gives false when memory runs out. */
bool chunk_pool_submit(struct chunk_pool *pool, struct stream *stream, size_t size, uint64_t offset,
                       struct jfr_history *history);
