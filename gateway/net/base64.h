/* net/base64.h: for basic auth and for gRPC's `-bin` headers. Both append to `out`. */
#pragma once

#include "base/buffer.h"

void base64_append(struct buffer *out, struct slice bytes, bool padded);
bool base64_append_decoded(struct buffer *out, struct slice text); /* With or without padding. */
