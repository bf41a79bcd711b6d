/* formats/pprof/pprof_write.h: one profile as uncompressed pprof.
 * Samples that are alike but for their time are added up. A link becomes the labels `span_id` and `trace_id`.
 */
#pragma once

#include "formats/pprof/pprof_options.h"

/* Appends to `out`. `samples`, if not NULL, gets the number of pprof samples. */
bool pprof_write(const struct batch *batch, const struct profile *profile,
                 const struct pprof_options *options, struct buffer *out, size_t *samples, struct error *err);
