/* formats/nflx/nflx_write.h: one profile as nflxprofile, the protobuf that FlameScope opens (not gzipped). */
#pragma once

#include "model/batch.h"

#define NFLX_MOST_SAMPLES 50000000 /* Keeps the file well under protobuf's 2 GiB. */

/* Appends to `out`. Every sample needs its time. A batched sample becomes its single ones, since FlameScope
 * weighs each as 1; the weights are in `samples_value`. With `lines`, a frame's name ends in `:line`. */
bool nflx_write(const struct batch *batch, const struct profile *profile, bool lines, struct buffer *out,
                struct error *err);
