/* base/compression.h: packs and unpacks bytes in memory. Any thread may call; each keeps its own contexts. */
#pragma once

#include "base/buffer.h"
#include "base/compression_kind.h"
#include "base/error.h"

enum compression compression_sniff(struct slice bytes);

/* Appends to `out`. `kind` is none, gzip or zstd. The level is chosen for speed. */
bool compression_pack(enum compression kind, struct slice plain, struct buffer *out, struct error *err);

/* For bytes that are sent and not kept: zstd takes a fifth less time, for 4% more bytes of a profile. */
bool compression_pack_request(enum compression kind, struct slice plain, struct buffer *out,
                              struct error *err);

/* Appends to `out`: all members, frames or entries, one after another. More than `limit` bytes is
 * ERROR_TOO_LARGE. After ERROR_DAMAGED, `out` holds what came before the damage. */
bool compression_unpack(enum compression kind, struct slice packed, size_t limit, struct buffer *out,
                        struct error *err);

/* Sniffs and unpacks. `plain` is `bytes` itself if they are not compressed, and else lies in `storage`,
 * which starts empty. Errors as above. */
bool compression_open(struct slice bytes, size_t limit, struct buffer *storage, struct slice *plain,
                      struct error *err);
