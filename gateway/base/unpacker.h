/* base/unpacker.h: unpacks gzip, zlib, zstd or lz4 piece by piece, in bounded memory. */
#pragma once

#include "base/buffer.h"
#include "base/compression_kind.h"
#include "base/error.h"

struct unpacker;

/* `limit` is the most plain bytes that the caller will take: a zstd window far beyond it is refused. */
struct unpacker *unpacker_new(enum compression kind, size_t limit); /* NULL when memory runs out. */
void unpacker_free(struct unpacker *unpacker);                      /* Accepts NULL. */

/* Takes bytes off the front of `packed` and appends at most `most` to `out`. If it did neither, it needs
 * more. */
bool unpacker_step(struct unpacker *unpacker, struct slice *packed, size_t most, struct buffer *out,
                   struct error *err);

/* At the end of the input: fails if that was in the middle of a member or frame. */
bool unpacker_finish(const struct unpacker *unpacker, struct error *err);
