/* base/stream.h: a file's bytes, unpacked on the way, through a window that the reader moves. */
#pragma once

#include "base/compression.h"

#include <sys/types.h>

/* Gives the bytes read, 0 at the end, or -1 with `err` set. */
typedef ssize_t (*stream_source)(void *context, uint8_t *room, size_t size, struct error *err);

/* Zero it and set `source` and `context`. */
struct stream {
    stream_source source;
    void *context;
    enum compression compression; /* Known after the first fill. A zip archive is not unpacked. */
    bool ended, failed;           /* A failure ends it too, and what came before is still there. */
    struct error failure;
    struct buffer plain, packed;
    size_t taken, packed_taken;
    struct unpacker *unpacker;
    bool started, source_ended;
};

/* Returns the window, with at least `size` bytes unless the stream has ended. Valid until the next fill. */
struct slice stream_fill(struct stream *stream, size_t size);
void stream_take(struct stream *stream, size_t size); /* Off the front of the window. */

/* The same, leaving those bytes in `into`. Where it can, it swaps memory with that instead of copying them.
 */
void stream_take_into(struct stream *stream, size_t size, struct buffer *into);

void stream_free(struct stream *stream);
