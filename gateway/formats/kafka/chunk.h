/* formats/kafka/chunk.h: the value of a `jfr` message: a chunk with all that is needed to read it elsewhere.
 */
#pragma once

#include "formats/jfr/jfr.h"
#include "model/resource.h"

/* Of `options`, it keeps what belongs to the chunk, and not what a receiver's settings chose. */
bool kafka_chunk_write(const struct resource *resource, struct slice chunk, const struct jfr_options *options,
                       struct buffer *out, struct error *err);

/* Gives a new resource, or NULL after an error. `chunk`, and the fields that it sets in `options`, borrow
 * from `value`. */
struct resource *kafka_chunk_read(struct slice value, struct slice *chunk, struct jfr_options *options,
                                  struct error *err);
