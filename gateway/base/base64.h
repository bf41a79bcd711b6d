/* base/base64.h: base64. Both append to `out`. */
#pragma once

#include "base/buffer.h"

void base64_append(struct buffer *out, struct slice bytes, bool padded);
bool base64_append_decoded(struct buffer *out,
                           struct slice text); /* Either alphabet, with or without padding. */
